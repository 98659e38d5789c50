//! Writes the `resource` block of an imported object.

use std::collections::BTreeMap;

use terrane_addr::{Name, ResourceInstance};
use terrane_config::ProviderRef;
use terrane_diag::Source;
use terrane_schema::{Attribute, Block, Nesting};
use terrane_syntax::{is_identifier, quote};
use terrane_value::{Value, View};

/// `object` carries its marks. A sensitive value is left null, for the user to fill in.
pub fn resource_block(
    address: &ResourceInstance,
    provider: Option<&ProviderRef>,
    block: &Block,
    object: &Value,
) -> String {
    let mut text = format!("resource {} {} {{\n", quote(&address.resource.type_name), quote(&address.resource.name));
    if let Some(ProviderRef { name, alias, .. }) = provider {
        text += &alias
            .as_ref()
            .map_or_else(|| format!("provider = {name}\n"), |alias| format!("provider = {name}.{alias}\n"));
    }
    // The legacy SDK calls `id` optional, and refuses it all the same.
    let settable = block.attributes.iter().filter(|(name, attribute)| !(*name == "id" && attribute.computed));
    attributes(&mut text, settable, object);
    blocks(&mut text, block, object);
    text += "}\n";
    terrane_syntax::format(Source::new("generated", text.clone())).unwrap_or(text)
}

fn attributes<'a>(text: &mut String, all: impl Iterator<Item = (&'a Name, &'a Attribute)>, object: &Value) {
    for (name, attribute) in all.filter(|(_, attribute)| attribute.required || attribute.optional) {
        let Some(value) = object.get(name) else { continue };
        *text += &format!("{name} = ");
        if attribute.sensitive || !value.marks().is_empty() {
            *text += "null # sensitive";
        } else {
            expression(text, value, attribute.nested.as_ref().map(|nested| &nested.attributes));
        }
        text.push('\n');
    }
}

fn blocks(text: &mut String, block: &Block, object: &Value) {
    for (kind, nested) in &block.blocks {
        let Some(value) = object.get(kind).filter(|value| !value.is_null()) else { continue };
        if !value.marks().is_empty() {
            *text += &format!("# The {kind} blocks hold a sensitive value, and are left out.\n");
            continue;
        }
        let bodies: Vec<(String, &Value)> = match nested.nesting {
            Nesting::Single | Nesting::Group => vec![(String::new(), value)],
            Nesting::Map => value.entries().unwrap_or_default().iter().map(|(key, body)| (quote(key), body)).collect(),
            Nesting::List | Nesting::Set => {
                value.elements().unwrap_or_default().iter().map(|body| (String::new(), body)).collect()
            }
        };
        for (label, body) in bodies {
            *text += &format!("{kind} {label} {{\n");
            attributes(text, nested.block.attributes.iter(), body);
            blocks(text, &nested.block, body);
            *text += "}\n";
        }
    }
}

/// `nested` describes the next objects within the value, if the schema does.
fn expression(text: &mut String, value: &Value, nested: Option<&BTreeMap<Name, Attribute>>) {
    match (value.view(), nested) {
        (View::Null | View::Unknown, _) => *text += "null",
        (View::Bool(flag), _) => *text += &flag.to_string(),
        (View::Number(number), _) => *text += &number.to_string(),
        (View::String(string), _) => *text += &quote(string),
        (View::List(items) | View::Set(items) | View::Tuple(items), _) => {
            text.push('[');
            for (at, item) in items.iter().enumerate() {
                *text += if at == 0 { "" } else { ", " };
                expression(text, item, nested);
            }
            text.push(']');
        }
        (View::Object(_), Some(nested)) => {
            *text += "{\n";
            attributes(text, nested.iter(), value);
            text.push('}');
        }
        (View::Map([]) | View::Object([]), _) => *text += "{}",
        (View::Map(entries) | View::Object(entries), _) => {
            *text += "{\n";
            for (key, item) in entries {
                // A leading `for` would start a for expression.
                *text += &if is_identifier(key) && key != "for" {
                    format!("{key} = ")
                } else {
                    format!("{} = ", quote(key))
                };
                expression(text, item, nested);
                text.push('\n');
            }
            text.push('}');
        }
    }
}
