//! State, for `show` and `state show`.

use terrane_addr::{DeposedKey, ResourceInstance};
use terrane_config::Config;
use terrane_diag::Diagnostics;
use terrane_plan::Confided;
use terrane_provider::Providers;
use terrane_secrets::Secrets;
use terrane_state::{Instance, Object, State};
use terrane_value::{Type, Value};

use super::diff::{Keys, Page, Position};
use crate::escape::one_line;
use crate::objects;
use crate::style::Style;

pub fn state(
    state: &State,
    config: Option<&Config>,
    confided: &Confided,
    providers: &Providers,
    style: Style,
) -> Result<String, Diagnostics> {
    if state.instances.is_empty() && state.outputs.is_empty() {
        return Ok("The state is empty.\n".to_owned());
    }
    let mut page = Page::of_state(Secrets::of_state(state, confided, providers), config, style);
    for (address, instance) in &state.instances {
        write_instance(&mut page, address, instance, providers)?;
    }
    if !state.outputs.is_empty() {
        page.push(if page.out.is_empty() { "Outputs:\n\n" } else { "\n\nOutputs:\n\n" });
    }
    for (name, output) in &state.outputs {
        let value = page.output(&output.value, output.sensitive);
        let entry = (name.clone(), page.output_diff(None, Some(&value)));
        page.entries(&[entry], Keys::Attributes, Position { depth: 0, whole: true }, false);
    }
    Ok(page.out)
}

/// The current object of an instance, and its deposed ones. The state must have it.
pub fn instance(
    address: &ResourceInstance,
    state: &State,
    config: Option<&Config>,
    confided: &Confided,
    providers: &Providers,
    style: Style,
) -> Result<String, Diagnostics> {
    let mut page = Page::of_state(Secrets::of_state(state, confided, providers), config, style);
    write_instance(&mut page, address, &state.instances[address], providers)?;
    Ok(page.out)
}

fn write_instance(
    page: &mut Page,
    address: &ResourceInstance,
    instance: &Instance,
    providers: &Providers,
) -> Result<(), Diagnostics> {
    for (deposed, object) in instance.objects() {
        let (schema, value) = objects::decode(providers, &instance.provider.config.provider, address, object)?;
        if !page.out.is_empty() {
            page.push("\n");
        }
        page.push(&one_line(&heading(address, deposed, object)));
        page.push("\n");
        let nothing = Value::null(Type::Dynamic);
        page.resource(&address.resource, &page.diff(address, &schema.block, &nothing, &value, &[]), true);
    }
    Ok(())
}

fn heading(address: &ResourceInstance, deposed: Option<&DeposedKey>, object: &Object) -> String {
    match deposed {
        Some(key) => format!("# {address}: (deposed object {})", key.0),
        None if object.tainted => format!("# {address}: (tainted)"),
        None => format!("# {address}:"),
    }
}
