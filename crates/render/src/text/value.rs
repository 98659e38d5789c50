//! Values and types as `output` and `console` print them. Scripts read this form, so it is OpenTofu's to the byte.

use std::collections::BTreeMap;
use std::fmt::Write;

use terrane_diag::{Diagnostic, Result};
use terrane_state::Output;
use terrane_value::{Marks, Name, Type, Value, View, go_quote};

use super::pad;
use crate::escape::{one_line, printable};

/// One `name = value` for each output. Sensitive ones are hidden.
pub fn outputs(outputs: &BTreeMap<Name, Output>) -> String {
    let mut out = String::new();
    for (name, output) in outputs {
        out.extend([&one_line(name), " = "]);
        if output.sensitive {
            out.push_str("<sensitive>");
        } else {
            write_value(&output.value, 0, &mut out);
        }
        out.push('\n');
    }
    out
}

/// Has no final newline.
pub fn value(value: &Value) -> String {
    let mut out = String::new();
    write_value(value, 0, &mut out);
    out
}

/// What the console's `type` function shows. Has no final newline.
pub fn type_of(ty: &Type) -> String {
    let mut out = String::new();
    write_type(ty, 0, &mut out);
    out
}

/// The exact text of a string, number or bool, for `output -raw`. Has no final newline, and nothing is escaped.
pub fn raw(name: &str, value: &Value) -> Result<String> {
    let what = match value.view() {
        View::String(text) => return Ok(text.to_string()),
        View::Number(number) => return Ok(number.to_string()),
        View::Bool(truth) => return Ok(truth.to_string()),
        View::Null => "null".to_owned(),
        View::Unknown => "not known yet".to_owned(),
        _ => format!("of type {}", value.ty().friendly_name()),
    };
    let detail = format!("-raw prints a string, number or bool, but the output {name:?} is {what}. Use -json instead.");
    Err(Diagnostic::error("Output has no raw form", detail).into())
}

fn new_line(indent: usize, out: &mut String) {
    out.push('\n');
    pad(indent, out);
}

fn write_value(value: &Value, indent: usize, out: &mut String) {
    match value.view() {
        View::Unknown => out.push_str("(known after apply)"),
        _ if value.marks().contains(Marks::SENSITIVE) => out.push_str("(sensitive value)"),
        _ if value.marks().contains(Marks::EPHEMERAL) => out.push_str("(ephemeral value)"),
        View::Null => write_null(&value.ty(), out),
        View::Bool(truth) => _ = write!(out, "{truth}"),
        View::Number(number) => _ = write!(out, "{number}"),
        View::String(text) if text.contains('\n') => write_heredoc(text, indent, out),
        View::String(text) => go_quote(text, out),
        View::Tuple(_) => write_collection(["[", "]"], value, indent, out),
        View::List(_) => write_collection(["tolist([", "])"], value, indent, out),
        View::Set(_) => write_collection(["toset([", "])"], value, indent, out),
        View::Object(_) => write_collection(["{", "}"], value, indent, out),
        View::Map(_) => write_collection(["tomap({", "})"], value, indent, out),
    }
}

fn write_null(ty: &Type, out: &mut String) {
    let _ = match ty {
        Type::Dynamic => write!(out, "null"),
        Type::Bool | Type::Number | Type::String => write!(out, "to{ty}(null)"),
        Type::List(element) => write!(out, "tolist(null) /* of {} */", element.friendly_name()),
        Type::Set(element) => write!(out, "toset(null) /* of {} */", element.friendly_name()),
        Type::Map(element) => write!(out, "tomap(null) /* of {} */", element.friendly_name()),
        Type::Tuple(_) | Type::Object(_) => write!(out, "null /* {} */", ty.friendly_name()),
    };
}

fn write_heredoc(text: &str, indent: usize, out: &mut String) {
    let taken = text.split('\n').filter_map(|line| line.trim().strip_prefix("EOT"));
    let taken: rustc_hash::FxHashSet<usize> =
        taken.filter(|tail| tail.bytes().all(|b| b == b'_')).map(str::len).collect();
    let marker = format!("EOT{}", "_".repeat((0..).find(|length| !taken.contains(length)).unwrap_or(0)));
    out.extend([if indent > 0 { "<<-" } else { "<<" }, &marker]);
    for line in text.split('\n').chain([marker.as_str()]) {
        new_line(indent, out);
        // A carriage return right before a newline cannot overwrite anything.
        let body = line.strip_suffix('\r').unwrap_or(line);
        out.extend([&printable(body), &line[body.len()..]]);
    }
}

fn write_collection([open, close]: [&str; 2], value: &Value, indent: usize, out: &mut String) {
    let (items, entries) = (value.elements().unwrap_or_default(), value.entries().unwrap_or_default());
    out.push_str(open);
    for item in items {
        new_line(indent + 2, out);
        write_value(item, indent + 2, out);
        out.push(',');
    }
    for (key, item) in entries {
        new_line(indent + 2, out);
        go_quote(key, out);
        out.push_str(" = ");
        write_value(item, indent + 2, out);
    }
    if !items.is_empty() || !entries.is_empty() {
        new_line(indent, out);
    }
    out.push_str(close);
}

fn write_type(ty: &Type, indent: usize, out: &mut String) {
    let (open, close, parts): (_, _, Vec<(Option<&Name>, &Type)>) = match ty {
        Type::Dynamic => return out.push_str("dynamic"),
        Type::Bool | Type::Number | Type::String => return out.push_str(&ty.to_string()),
        Type::List(element) => ("list(", ")", vec![(None, element)]),
        Type::Set(element) => ("set(", ")", vec![(None, element)]),
        Type::Map(element) => ("map(", ")", vec![(None, element)]),
        Type::Tuple(elements) => ("tuple([", "])", elements.iter().map(|element| (None, element)).collect()),
        Type::Object(object) => ("object({", "})", object.iter().map(|(name, ty)| (Some(name), ty)).collect()),
    };
    out.push_str(open);
    if let Some(element) = ty.element().filter(|element| element.is_primitive() || **element == Type::Dynamic) {
        write_type(element, indent, out);
    } else if !parts.is_empty() {
        for (name, part) in parts {
            new_line(indent + 4, out);
            if let Some(name) = name {
                out.extend([&one_line(name), ": "]);
            }
            write_type(part, indent + 4, out);
            out.push(',');
        }
        new_line(indent, out);
    }
    out.push_str(close);
}
