//! Finds the Ignition configs in a plan, and checks them and the Kubernetes manifests that they write.

mod faults;
mod tables;

use std::borrow::Cow;
use std::cell::LazyCell;

use faults::Part;
use rustc_hash::FxHashSet;
use serde_json::{Value as Json, json};
use tables::{PIECES, RENDERERS, USER_DATA};
use terrane_addr::{Mode, Name, ResourceInstance};
use terrane_formats::{base64, gzip};
use terrane_plan::{Action, Plan, PlanMode, SecretSink};
use terrane_secrets::Watch;
use terrane_state::{Attributes, Object};
use terrane_value::{Path, Value};

use crate::kubernetes::{self, Document};
use crate::report::{Finding, Report, list};
use crate::{Topic, managed_changes};

/// Of what gzip may unpack to. Anything larger is not checked.
const MAX_UNPACKED_BYTES: usize = 16 << 20;

struct Found<'a> {
    address: &'a ResourceInstance,
    config: Result<Json, serde_json::Error>,
    is_secret: bool,
}

pub fn check<'a>(plan: &'a Plan, secrets: &LazyCell<Watch, impl FnOnce() -> Watch>, report: &mut Report<'a>) {
    let topics = [Topic::InvalidIgnition, Topic::RemovedApi, Topic::OpenNetworkPolicy];
    if plan.mode != PlanMode::Normal || !topics.into_iter().any(|topic| report.wants(topic)) {
        return;
    }
    let mut inspect = |found: Found<'a>| {
        let may_show = |text: &str| !found.is_secret && !secrets.is_in(&Value::string(text));
        findings(&found, &may_show).into_iter().for_each(|finding| report.add(found.address, finding));
    };
    // A config is checked once, where it is made, however many machines get it.
    let mut seen: FxHashSet<Name> = FxHashSet::default();
    let mut stale_secrets: FxHashSet<Name> = FxHashSet::default();

    for (address, object) in data_sources(plan).filter(|(it, _)| RENDERERS.contains(&it.resource.type_name.as_str())) {
        let Some(text) = rendered(object) else { continue };
        let is_secret = !object.sensitive_paths.is_empty();
        if may_be_stale(plan, address, &text) {
            stale_secrets.extend(is_secret.then_some(text));
        } else if seen.insert(text.clone()) {
            inspect(Found { address, config: serde_json::from_str(&text), is_secret });
        }
    }
    for change in plan.changes.iter().filter(|change| change.action == Action::Read) {
        if let Some(config) = known_pieces(&change.address, &change.after) {
            let is_secret = !change.after.deep_marks().is_empty();
            inspect(Found { address: &change.address, config: Ok(config), is_secret });
        }
    }
    for change in managed_changes(plan) {
        for names in USER_DATA {
            let value = names.iter().try_fold(&change.after, |value, name| value.get(name));
            let Some(text) = value.and_then(Value::as_str).and_then(config_text) else { continue };
            if !seen.contains(&*text) {
                seen.insert(Name::from(&*text));
                let is_secret = stale_secrets.contains(&*text)
                    || change.after.get(names[0]).is_some_and(|it| !it.deep_marks().is_empty());
                let config = serde_json::from_str(&text);
                // Other text that is not JSON may only mention Ignition.
                if config.is_ok() || text.trim_start()[1..].trim_start().starts_with("\"ignition\"") {
                    inspect(Found { address: &change.address, config, is_secret });
                }
            }
        }
    }
}

fn rendered(object: &Object) -> Option<Name> {
    let Attributes::Json(text) = &object.attributes else { return None };
    terrane_value::json::decode_implied(text).ok()?.get("rendered")?.as_name().cloned()
}

/// A partial plan keeps the last result of a data source that it does not reach, which may have been mended since.
fn may_be_stale(plan: &Plan, address: &ResourceInstance, text: &Name) -> bool {
    let last = || rendered(plan.previous_state.instances.get(address)?.current.as_ref()?);
    (plan.errored || !plan.targets.is_empty() || !plan.excludes.is_empty()) && last().as_ref() == Some(text)
}

fn data_sources(plan: &Plan) -> impl Iterator<Item = (&ResourceInstance, &Object)> {
    let instances = plan.prior_state.instances.iter().filter(|(address, _)| address.resource.mode == Mode::Data);
    instances.filter_map(|(address, instance)| Some((address, &**instance.current.as_ref()?)))
}

/// What is known of an `ignition_config` that will be read during apply. The rest cannot mend a fault in that.
fn known_pieces(address: &ResourceInstance, planned: &Value) -> Option<Json> {
    // Only the releases of the provider that write specification 2 have `networkd`.
    if address.resource.type_name != "ignition_config" || planned.get("networkd").is_some() {
        return None;
    }
    // The provider decides the version, so the latest features are allowed.
    let mut config = json!({"ignition": {"version": format!("3.{}.0", u32::MAX)}});
    for (argument, section, list) in PIECES {
        let pieces = planned.get(argument).and_then(Value::elements).unwrap_or_default().iter();
        // The others are null, so that each piece has the index that it has in the argument.
        config[section][list] =
            pieces.map(|it| it.as_str().and_then(|text| serde_json::from_str::<Json>(text).ok())).collect();
    }
    Some(config)
}

fn findings(found: &Found<'_>, may_show: &dyn Fn(&str) -> bool) -> Vec<Finding> {
    let config = match &found.config {
        Ok(config) => Part::root(config),
        Err(error) => {
            let fault = format!("It is not JSON, from line {} column {}.", error.line(), error.column());
            return vec![invalid(found.address, vec![fault])];
        }
    };
    // Specification 2 has other rules. A later entry may replace an earlier one, for example.
    let version = config.json["ignition"]["version"].as_str().and_then(|version| version.strip_prefix("3."));
    let minor = version.and_then(|rest| rest.split('.').next()?.parse().ok());
    let faults = minor.map(|minor| faults::faults(&config, minor, may_show)).filter(|faults| !faults.is_empty());
    let mut findings: Vec<_> = faults.map(|faults| invalid(found.address, faults)).into_iter().collect();

    for file in config.select("storage.files.*.contents") {
        let is_manifest = |path: &&str| [".yaml", ".yml", ".json"].iter().any(|ending| path.ends_with(ending));
        let Some(path) = file.label.filter(is_manifest) else { continue };
        let text = file.contents().ok().flatten().and_then(|bytes| String::from_utf8(bytes).ok());
        let Some(text) = text.filter(|text| kubernetes::may_have_faults(text)) else { continue };
        for mut document in Document::of_text(&text, false) {
            if kubernetes::faults(&document).next().is_none() {
                continue;
            }
            document.is_secret = !may_show(&text);
            let name = if may_show(path) { format!("{path:?}") } else { file.place.clone() };
            findings.extend(kubernetes::faults(&document).map(|finding| Finding {
                detail: format!("{} It is in the file {name} of this Ignition config.", finding.detail),
                ..finding
            }));
        }
    }
    findings
}

fn invalid(address: &ResourceInstance, faults: Vec<String>) -> Finding {
    Finding {
        topic: Topic::InvalidIgnition,
        summary: format!("Ignition config of {} would fail at boot", address.config_resource()),
        detail: format!("A machine that gets this config does not start:\n{}", list(faults.into_iter())),
        path: Path::default(),
    }
}

/// The text of what looks like an Ignition config: JSON, bare or in base64, with or without gzip.
fn config_text(text: &str) -> Option<Cow<'_, str>> {
    let text = match text.as_bytes() {
        // How an opening brace begins in base64, and how gzip does.
        [b'e', b'w' | b'y', ..] => Cow::Owned(String::from_utf8(base64::decode(text).ok()?).ok()?),
        [b'H', b'4', b's', b'I', ..] => {
            let unpacked = gzip::decompress(&base64::decode(text).ok()?, MAX_UNPACKED_BYTES).ok()??;
            Cow::Owned(String::from_utf8(unpacked).ok()?)
        }
        _ => Cow::Borrowed(text),
    };
    (text.trim_start().starts_with('{') && text.contains("\"ignition\"")).then_some(text)
}
