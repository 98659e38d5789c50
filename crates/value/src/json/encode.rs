//! Writing JSON, byte for byte as tofu does. Marks are ignored.

use std::fmt::Write;

use super::search::plain_to_write;
use crate::{Name, PathError, Type, Value, View, convert};

/// Appends the form of state files: where `ty` is `Dynamic`, the value goes with its type.
pub fn encode(value: &Value, ty: &Type, out: &mut String) -> Result<(), PathError> {
    match value.conforms_to(ty) {
        Ok(()) => write_value(value, Some(ty), out),
        Err(_) => write_value(&convert(value, ty)?, Some(ty), out),
    }
}

/// Appends the form of `jsonencode`, which has no types.
pub fn encode_plain(value: &Value, out: &mut String) -> Result<(), PathError> {
    write_value(value, None, out)
}

fn write_value(value: &Value, ty: Option<&Type>, out: &mut String) -> Result<(), PathError> {
    if matches!(ty, Some(Type::Dynamic)) && !value.is_untyped() {
        out.push_str("{\"value\":");
        let actual = value.ty();
        write_value(value, Some(&actual), out)?;
        out.push_str(",\"type\":");
        encode_type(&actual, out);
        out.push('}');
        return Ok(());
    }
    let item_type = |index: usize| match ty? {
        Type::Tuple(elements) => elements.get(index),
        Type::Object(object) => object.attributes().get(index).map(|(_, ty)| ty),
        other => other.element(),
    };
    match value.view() {
        View::Null => out.push_str("null"),
        View::Unknown => return Err(PathError::new("an unknown value cannot be written as JSON")),
        View::Bool(value) => out.push_str(if value { "true" } else { "false" }),
        View::Number(number) if number.is_infinite() => {
            return Err(PathError::new("infinity cannot be written as JSON"));
        }
        View::Number(number) => _ = write!(out, "{number}"),
        View::String(text) => quote(text, out),
        View::List(items) | View::Set(items) | View::Tuple(items) => {
            out.push('[');
            for (index, item) in items.iter().enumerate() {
                separate(index, out);
                write_value(item, item_type(index), out).map_err(|error| error.in_element(index))?;
            }
            out.push(']');
        }
        View::Map(entries) | View::Object(entries) => {
            let locate = if let View::Map(_) = value.view() { PathError::in_key } else { PathError::in_attribute };
            out.push('{');
            for (index, (name, item)) in entries.iter().enumerate() {
                write_name(index, name, out);
                write_value(item, item_type(index), out).map_err(|error| locate(error, name))?;
            }
            out.push('}');
        }
    }
    Ok(())
}

fn separate(index: usize, out: &mut String) {
    if index > 0 {
        out.push(',');
    }
}

fn write_name(index: usize, name: &Name, out: &mut String) {
    separate(index, out);
    quote(name, out);
    out.push(':');
}

pub fn encode_type(ty: &Type, out: &mut String) {
    let mut collection = |start: &str, element: &Type| {
        out.push_str(start);
        encode_type(element, out);
        out.push(']');
    };
    match ty {
        Type::List(element) => collection("[\"list\",", element),
        Type::Set(element) => collection("[\"set\",", element),
        Type::Map(element) => collection("[\"map\",", element),
        Type::Dynamic => out.push_str("\"dynamic\""),
        Type::Bool => out.push_str("\"bool\""),
        Type::Number => out.push_str("\"number\""),
        Type::String => out.push_str("\"string\""),
        Type::Tuple(elements) => {
            out.push_str("[\"tuple\",[");
            for (index, element) in elements.iter().enumerate() {
                separate(index, out);
                encode_type(element, out);
            }
            out.push_str("]]");
        }
        Type::Object(object) => {
            out.push_str("[\"object\",{");
            for (index, (name, ty)) in object.iter().enumerate() {
                write_name(index, name, out);
                encode_type(ty, out);
            }
            out.push('}');
            if !object.optional().is_empty() {
                out.push_str(",[");
                for (index, name) in object.optional().iter().enumerate() {
                    separate(index, out);
                    quote(name, out);
                }
                out.push(']');
            }
            out.push(']');
        }
    }
}

/// Appends a JSON string with Go's escapes, which include `<`, `>`, `&` and the Unicode line separators.
pub fn quote(text: &str, out: &mut String) {
    out.reserve(text.len() + 2);
    out.push('"');
    let mut rest = text;
    loop {
        let (plain, after) = rest.split_at(plain_to_write(rest.as_bytes()));
        out.push_str(plain);
        let mut chars = after.chars();
        let Some(special) = chars.next() else { break };
        match special {
            '"' => out.push_str("\\\""),
            '\\' => out.push_str("\\\\"),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            '\x08' => out.push_str("\\b"),
            '\x0c' => out.push_str("\\f"),
            '<' => out.push_str("\\u003c"),
            '>' => out.push_str("\\u003e"),
            '&' => out.push_str("\\u0026"),
            c @ ('\0'..='\x7f' | '\u{2028}' | '\u{2029}') => _ = write!(out, "\\u{:04x}", c as u32),
            c => out.push(c),
        }
        rest = chars.as_str();
    }
    out.push('"');
}
