//! Systemd units and their drop-ins.

use terrane_value::{Type, Value};

use super::{arguments, block, renamed, render, spec};
use crate::host::{Draft, Fields, Outcome, ResourceType, invalid, legacy};

const UNIT_SUFFIXES: &str =
    ".automount .device .mount .path .scope .service .slice .snapshot .socket .swap .target .timer";

const MAX_LINE: usize = 2048;

pub(super) const UNIT: ResourceType = ResourceType {
    block: || {
        let dropin = legacy::block_list(arguments(&["name"], &[(Type::String, &["content"])]));
        block(
            arguments(&["name"], &[(Type::Bool, &["enabled", "mask"]), (Type::String, &["content"])]),
            [("dropin", dropin)],
        )
    },
    create: |config, _| render(config, &spec::UNIT, build_unit),
    ..ResourceType::LEGACY
};

fn build_unit(unit: &mut Draft) -> Outcome {
    unit.set_if_null("enabled", Value::bool(true));
    let dropins = unit.items("dropin").iter().map(|dropin| file(dropin, "dropin", ".conf").map(Value::object));
    let dropins = Value::tuple(dropins.collect::<Outcome<_>>()?);
    let mut entries = file(unit, "name", UNIT_SUFFIXES)?;
    entries.extend(renamed(unit, &[("mask", "mask")]));
    entries.extend([("dropins", dropins), ("enabled", unit.field("enabled").clone())]);
    Ok(Value::object(entries))
}

/// The name and content of a unit or a drop-in. `argument` takes the blame for the name.
fn file(object: &impl Fields, argument: &str, suffixes: &str) -> Outcome<Vec<(&'static str, Value)>> {
    if !suffixes.split(' ').any(|suffix| object.text("name").ends_with(suffix)) {
        return Err(invalid(argument, format_args!("name a file that ends in one of: {suffixes}")));
    }
    let content = object.text("content");
    if let Err((rest, fault)) = check_syntax(content) {
        let line = content[..content.len() - rest].matches('\n').count() + 1;
        let argument = if argument == "name" { "content" } else { argument };
        return Err(invalid(argument, format_args!("hold a unit file, but line {line} {fault}")));
    }
    Ok(renamed(object, &[("contents", "content"), ("name", "name")]))
}

fn split_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}

/// Skips the rest of a line, and the next for as long as `continues`.
fn skip_lines(mut text: &str, continues: impl Fn(&str) -> bool) -> &str {
    loop {
        let line;
        (line, text) = split_line(text);
        if !continues(line) {
            return text;
        }
    }
}

/// Accepts what Ignition's parser does, which ignores any text before the first section.
/// The error has the number of bytes that were left.
fn check_syntax(text: &str) -> Result<(), (usize, &'static str)> {
    let (mut rest, mut in_section) = (text, false);
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() || !in_section && !matches!(c, '[' | '#' | ';'));
        let fault = |fault| (rest.len(), fault);
        // Whether Ignition notices a long line further on depends on its buffer, so those are let through.
        if text.len() - rest.len() < MAX_LINE && split_line(rest).0.trim_end_matches('\r').len() >= MAX_LINE {
            return Err(fault("has 2,048 bytes or more"));
        }
        rest = match rest.bytes().next() {
            None => return Ok(()),
            Some(b'#' | b';') => skip_lines(rest, |line| line.ends_with('\\') || line.ends_with("\\ ")),
            Some(b'[') => {
                let (after, next) =
                    split_line(rest.split_once(']').ok_or(fault("has a section name without an end"))?.1);
                if !after.trim().is_empty() {
                    return Err(fault("has text after a section name"));
                }
                in_section = true;
                next
            }
            Some(_) => match rest.find(['=', '\n', '\r']).map(|end| &rest[end..]) {
                Some(value) if value.starts_with('=') => skip_lines(value, |line| line.ends_with('\\')),
                _ => return Err(fault("is neither a section nor a setting")),
            },
        };
    }
}
