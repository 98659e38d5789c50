//! Writes a configuration as a `resource` block.

use std::collections::{BTreeMap, BTreeSet};

use terrane_addr::{Name, ResourceInstance};
use terrane_config::ProviderRef;
use terrane_diag::Source;
use terrane_schema::{Attribute, Block, Nesting};
use terrane_syntax::{is_identifier, quote};
use terrane_value::{Path, PathStep, Value, View};

pub fn resource(
    address: &ResourceInstance,
    provider: Option<&ProviderRef>,
    block: &Block,
    config: &Value,
    secrets: &BTreeSet<Path>,
    ignored: &BTreeSet<Path>,
) -> String {
    let mut text = format!("resource {} {} {{\n", quote(&address.resource.type_name), quote(&address.resource.name));
    if let Some(ProviderRef { name, alias, .. }) = provider {
        text += &alias
            .as_ref()
            .map_or_else(|| format!("provider = {name}\n"), |alias| format!("provider = {name}.{alias}\n"));
    }
    attributes(&mut text, &block.attributes, config);
    blocks(&mut text, block, config);
    if !secrets.is_empty() {
        text += &format!("\n# Left out as sensitive: {}\n", list(secrets));
    }
    if !ignored.is_empty() {
        text +=
            "\nlifecycle {\n# The object keeps what it has here. Set each of these before you take it off the list.\n";
        text += &format!("ignore_changes = [{}]\n}}\n", list(ignored));
    }
    text += "}\n";
    terrane_syntax::format(&Source::new("generated", text.clone())).unwrap_or(text)
}

/// As `ignore_changes` has them.
pub fn list<'p>(paths: impl IntoIterator<Item = &'p Path>) -> String {
    let step =
        |step: &PathStep| if let PathStep::Key(key) = step { format!("[{}]", quote(key)) } else { step.to_string() };
    let written =
        paths.into_iter().map(|path| String::from_iter(path.0.iter().map(step)).trim_start_matches('.').to_owned());
    written.collect::<Vec<_>>().join(", ")
}

fn attributes(text: &mut String, all: &BTreeMap<Name, Attribute>, object: &Value) {
    for (name, attribute) in all {
        let Some(value) = object.get(name).filter(|value| attribute.required || !value.is_null()) else { continue };
        *text += &format!("{name} = ");
        expression(text, value, attribute.nested.as_ref().map(|nested| &nested.attributes));
        text.push('\n');
    }
}

fn blocks(text: &mut String, block: &Block, object: &Value) {
    for (kind, nested) in &block.blocks {
        let Some(value) = object.get(kind).filter(|value| !value.is_null()) else { continue };
        let bodies: Vec<(String, &Value)> = match nested.nesting {
            Nesting::Single | Nesting::Group => vec![(String::new(), value)],
            Nesting::Map => value.entries().unwrap_or_default().iter().map(|(key, body)| (quote(key), body)).collect(),
            Nesting::List | Nesting::Set => {
                value.elements().unwrap_or_default().iter().map(|body| (String::new(), body)).collect()
            }
        };
        for (label, body) in bodies {
            *text += &format!("{kind} {label} {{\n");
            attributes(text, &nested.block.attributes, body);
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
            attributes(text, nested, value);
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
