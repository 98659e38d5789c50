//! Reads stored objects without calling their providers.

use std::sync::Arc;

use terrane_addr::{Mode, Provider, ResourceInstance};
use terrane_plan::NotedSecrets;
use terrane_provider::Providers;
use terrane_schema::{Schema, sensitive_paths};
use terrane_state::{Attributes, Object, State};
use terrane_value::{Marks, Value, json};

/// Whether an object has a mark, or may be the result of reading another state. It needs no schema.
pub fn may_have_copies(state: &State) -> bool {
    let built_in = Provider::terraform();
    state.instances.iter().any(|(address, instance)| {
        (address.resource.mode == Mode::Data && instance.provider.config.provider == built_in)
            || instance.objects().any(|(_, object)| !object.sensitive_paths.is_empty())
    })
}

/// The secrets that a state took from others, for showing it without a run. It does not say which of their outputs
/// are sensitive, so they are read again. Without `providers` they are left alone, and all their outputs count.
pub fn borrowed_by(state: &State, providers: Option<&Providers>) -> NotedSecrets {
    let (built_in, mut unmarked) = (Provider::terraform(), Vec::new());
    for (address, instance) in state.instances.iter().filter(|(address, _)| address.resource.mode == Mode::Data) {
        let object = instance.current.as_ref().filter(|_| instance.provider.config.provider == built_in);
        let Some(result) = object.and_then(|object| decode(object, None)) else { continue };
        match providers.and_then(|providers| providers.get(&built_in)) {
            Some(provider) => unmarked.extend(provider.unmarked_secrets(address, &result.unmarked())),
            None => unmarked
                .extend(result.get("outputs").and_then(Value::entries).into_iter().flatten().map(|it| it.1.clone())),
        }
    }
    NotedSecrets { marked: Vec::new(), unmarked }
}

pub(crate) fn schema(providers: &Providers, provider: &Provider, address: &ResourceInstance) -> Option<Arc<Schema>> {
    providers.get(provider)?.resource_schema(address.resource.mode, &address.resource.type_name).ok()?
}

/// With its marks. An object that does not fit the schema is read without it.
pub(crate) fn decode(object: &Object, schema: Option<&Schema>) -> Option<Value> {
    let Attributes::Json(text) = &object.attributes else { return None };
    let typed = schema.filter(|schema| schema.version == object.schema_version).and_then(|schema| {
        let value = json::decode_lenient(text, &schema.block.ty()).ok()?;
        Some(value.with_marks_at(&sensitive_paths(&schema.block, &value), Marks::SENSITIVE))
    });
    let value = typed.or_else(|| Some(without_types(&json::decode_implied(text).ok()?)))?;
    Some(value.with_marks_at(&object.sensitive_paths, Marks::SENSITIVE))
}

/// An attribute that may have any type is stored beside its type, which the paths of its marks know nothing of.
fn without_types(object: &Value) -> Value {
    Value::object(object.entries().unwrap_or_default().iter().map(|(name, value)| match value.entries() {
        Some([(first, _), (second, inner)]) if first == "type" && second == "value" => (name.clone(), inner.clone()),
        _ => (name.clone(), value.clone()),
    }))
}
