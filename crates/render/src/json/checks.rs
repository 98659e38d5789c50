//! The results of conditions and `check` blocks.

use terrane_addr::{InstanceKey, ResourceInstance};
use terrane_state::{CheckKind, CheckObject, CheckResult};

use super::Writer;

/// Writes the member `checks`, if there are any.
pub(super) fn write_checks(json: &mut Writer, checks: &[CheckResult]) {
    let mut checks: Vec<&CheckResult> = checks.iter().collect();
    checks.sort_by_key(|check| &check.address);
    json.objects("checks", checks, write_check);
}

fn write_check(json: &mut Writer, check: &CheckResult) {
    let (module, name, instance) = split(check.kind, &check.address);
    json.key("address").object(|json| {
        json.key("kind").string(match check.kind {
            CheckKind::Resource => "resource",
            CheckKind::Output => "output_value",
            CheckKind::Check => "check",
            CheckKind::Variable => "var",
        });
        json.text("module", &module);
        match instance {
            Some(instance) => json.resource(&instance.resource),
            None => json.key("name").string(name),
        }
        json.key("to_display").string(&check.address);
    });
    json.key("status").string(check.status.name());
    let mut objects: Vec<&CheckObject> = check.objects.iter().collect();
    objects.sort_by_key(|object| &object.address);
    json.objects("instances", objects, |json, object| write_object(json, check.kind, object));
}

fn write_object(json: &mut Writer, kind: CheckKind, object: &CheckObject) {
    let (module, _, instance) = split(kind, &object.address);
    json.key("address").object(|json| {
        let key = instance.as_ref().map(|instance| &instance.key).filter(|key| **key != InstanceKey::None);
        json.optional("instance_key", key, Writer::instance_key);
        json.text("module", &module);
        json.key("to_display").string(&object.address);
    });
    json.key("status").string(object.status.name());
    json.objects("problems", &object.failures, |json, text| json.key("message").string(text));
}

/// The module of an address, its last name, and its parts if it is a resource's.
fn split(kind: CheckKind, address: &str) -> (String, &str, Option<ResourceInstance>) {
    let mut parts = address.rsplitn(3, '.');
    let name = parts.next().unwrap_or("");
    match (kind == CheckKind::Resource).then(|| address.parse::<ResourceInstance>()) {
        Some(Ok(instance)) => (instance.module.to_string(), name, Some(instance)),
        _ => (parts.nth(1).unwrap_or("").to_owned(), name, None),
    }
}
