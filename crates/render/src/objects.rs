//! Finds the schema of a resource, and reads a stored object with it.

use std::sync::Arc;

use terrane_addr::{self as addr, ResourceInstance};
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_provider::{Provider, Providers, Stored, Upgrade};
use terrane_schema::Schema;
use terrane_state::{Attributes, Object};
use terrane_value::{Marks, Value, json};

pub(crate) fn provider<'a>(
    providers: &'a Providers,
    address: &addr::Provider,
) -> Result<&'a dyn Provider, Diagnostics> {
    let found = providers.get(address).ok_or_else(|| {
        let detail = format!("The schemas of {address} are needed to show this. Run \"terrane init\" to install it.");
        Diagnostic::error("Provider not available", detail)
    })?;
    Ok(found.as_ref())
}

pub(crate) fn schema(
    providers: &Providers,
    address: &addr::Provider,
    resource: &addr::Resource,
) -> Result<Arc<Schema>, Diagnostics> {
    let found = provider(providers, address)?.resource_schema(resource.mode, &resource.type_name);
    found.map_err(Diagnostic::from)?.ok_or_else(|| {
        let detail = format!("The installed version of {address} has no schema for {resource}.");
        Diagnostic::error("Unknown resource type", detail).into()
    })
}

/// The attributes of a stored object under the provider's current schema, with their sensitive marks.
pub(crate) fn decode(
    providers: &Providers,
    provider_address: &addr::Provider,
    address: &ResourceInstance,
    object: &Object,
) -> Result<(Arc<Schema>, Value), Diagnostics> {
    let schema = schema(providers, provider_address, &address.resource)?;
    let unreadable = |cause: String| -> Diagnostics {
        let detail = format!("The stored attributes of {address} do not fit the schema of {provider_address}: {cause}");
        Diagnostic::error("Unreadable object in the state", detail).into()
    };
    let stored = match &object.attributes {
        Attributes::Json(text) => Stored::Json(text),
        Attributes::Flat(attributes) => Stored::Flat(attributes),
    };
    // Providers upgrade only managed resources.
    let is_current = object.schema_version == schema.version || address.resource.mode != addr::Mode::Managed;
    let value = match stored {
        Stored::Json(text) if is_current => {
            json::decode_lenient(text, &schema.block.ty()).map_err(|error| unreadable(format!("{error}.")))?
        }
        _ if object.schema_version > schema.version => {
            return Err(unreadable("a newer version of the provider wrote them.".to_owned()));
        }
        attributes => {
            let request =
                Upgrade { type_name: &address.resource.type_name, version: object.schema_version, attributes };
            let reply = provider(providers, provider_address)?.upgrade(request);
            let causes: Vec<String> = reply.problems.iter().map(|p| format!("{}. {}", p.summary, p.detail)).collect();
            let failed = reply.has_errors();
            reply.value.filter(|_| !failed).ok_or_else(|| unreadable(causes.join(" ")))?
        }
    };
    let declared = terrane_schema::sensitive_paths(&schema.block, &value);
    let value =
        value.with_marks_at(&declared, Marks::SENSITIVE).with_marks_at(&object.sensitive_paths, Marks::SENSITIVE);
    Ok((schema, value))
}
