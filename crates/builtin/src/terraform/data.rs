//! `terraform_data`, which keeps a value in the state.

use terrane_schema::{Attribute, Block};
use terrane_value::{Type, Value};

use super::RemoteStates;
use crate::entropy;
use crate::host::{Draft, Fields, ResourceType, decode_stored, string_map};

pub(super) const DATA: ResourceType<RemoteStates> = ResourceType {
    block: || {
        Block::of_attributes([
            ("id", Attribute::computed(Type::String)),
            ("input", Attribute::optional(Type::Dynamic)),
            ("output", Attribute::computed(Type::Dynamic)),
            ("triggers_replace", Attribute::optional(Type::Dynamic)),
        ])
    },
    plan: |plan| {
        plan.replace_on_change(&["triggers_replace"]);
        let is_new = plan.is_create() || !plan.replace.is_empty();
        if is_new {
            plan.planned.set("id", Value::unknown(Type::String).not_null());
        }
        if is_new || plan.changes("input") {
            let input = plan.planned.field("input");
            // An update to null leaves the output unknown, as in tofu.
            let output = if is_new && input.is_null() { input.clone() } else { Value::unknown(input.ty()) };
            plan.planned.set("output", output);
        }
        Ok(())
    },
    create: |planned, _| {
        let mut buffer = uuid::Uuid::encode_buffer();
        let id = entropy::unversioned_uuid()?.hyphenated().encode_lower(&mut buffer);
        Ok(with_output(planned).with_text("id", id).finish())
    },
    update: |planned| Ok(with_output(planned).finish()),
    import: Some(|id, empty| Ok(empty.with_text("id", id).finish())),
    adopt: |request, mut object| {
        (request.source.type_name == "null_resource").then(|| {
            let old =
                decode_stored(&request.source, &Type::object([("id", Type::String), ("triggers", string_map())]))?;
            if let Some(triggers) = old.field("triggers").entries() {
                object.set("triggers_replace", Value::object(triggers.iter().cloned()));
            }
            Ok(object.with("id", old.field("id").clone()).finish())
        })
    },
    ..ResourceType::PLAIN
};

fn with_output(planned: &Value) -> Draft {
    let mut object = Draft::of(planned);
    object.set_if_unknown("output", planned.field("input").clone());
    object
}
