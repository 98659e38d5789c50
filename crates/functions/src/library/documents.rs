//! JSON, YAML and CSV documents.

use rustc_hash::FxHashSet;
use terrane_formats::{csv, yaml};
use terrane_value::{Excess, MAX_VALUES, Name, Type, Value, json, normalize};

use super::{ANY, STRING, any, is_sequence, known_prefix, string, unknown_with_prefix};
use crate::function::{Call, Failure, Function, Outcome, allow_bytes, allow_values};

pub static FUNCTIONS: &[Function] = &[
    Function::new("csvdecode", &[string("str")], ANY, csvdecode),
    Function::new("jsondecode", &[string("str")], ANY, jsondecode).predicting(json_type).unrefined(),
    Function::new("jsonencode", &[any("val").null().unknown().dynamic()], STRING, jsonencode),
    Function::new("yamldecode", &[string("src")], ANY, yamldecode).unrefined(),
    Function::new("yamlencode", &[any("value").null().dynamic()], STRING, yamlencode).unrefined(),
];

/// Refuses a document of too many values before it is decoded. Each mark outside double quotes announces a value.
fn allow_document(text: &str, marks: [u8; 2], escape: Option<u8>) -> Result<(), Excess> {
    if text.len() <= MAX_VALUES {
        return Ok(());
    }
    let (mut bytes, mut quoted, mut count) = (text.bytes(), false, 0);
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => quoted = !quoted,
            _ if Some(byte) == escape => _ = bytes.next(),
            _ => count += usize::from(!quoted && marks.contains(&byte)),
        }
        allow_values(count)?;
    }
    Ok(())
}

fn csvdecode(call: &Call) -> Outcome {
    allow_document(call.string(0), *b",\n", None)?;
    let records =
        csv::records(call.string(0)).map_err(|fault| Failure::at(0, "the CSV is not valid").because(fault))?;
    let (header, rows) = records.split_first().ok_or_else(|| Failure::at(0, "the CSV has no header line"))?;
    let names: Vec<Name> = header.iter().map(|name| normalize(name.as_str().into())).collect();
    let mut seen = FxHashSet::default();
    if let Some(repeated) = names.iter().find(|&name| !seen.insert(name)) {
        return Err(Failure::at(0, "two columns have the same name").quoting(repeated));
    }
    let rows = rows.iter().map(|row| Value::object(names.iter().cloned().zip(row.iter().map(Value::string))));
    Ok(Value::list(Type::object(names.iter().map(|name| (name.clone(), Type::String))), rows.collect()))
}

fn jsondecode(call: &Call) -> Outcome {
    allow_document(call.string(0), *b",[", Some(b'\\'))?;
    json::decode_implied(call.string(0)).map_err(|error| Failure::at(0, "the JSON is not valid").because(error))
}

/// What the known start of an unknown document tells about its type.
fn json_type(call: &Call) -> Result<Type, Failure> {
    match known_prefix(&call[0]).trim_start().chars().next() {
        None | Some('{' | '[' | 'n') => Ok(Type::Dynamic),
        Some('"') => Ok(Type::String),
        Some('t' | 'f') => Ok(Type::Bool),
        Some('-' | '.' | '0'..='9') => Ok(Type::Number),
        Some(other) => Err(Failure::at(0, "the JSON is not valid").because(format_args!("it starts with {other:?}"))),
    }
}

fn jsonencode(call: &Call) -> Outcome {
    if !call[0].is_wholly_known() {
        return Ok(unknown_with_prefix(match call[0].ty() {
            _ if !call[0].is_never_null() => "",
            Type::String => "\"",
            Type::Map(_) | Type::Object(_) => "{",
            ty if is_sequence(&ty) => "[",
            _ => "",
        }));
    }
    allow_bytes(call[0].text_bytes())?;
    let mut text = String::new();
    json::encode_plain(&call[0], &mut text)
        .map_err(|error| Failure::at(0, "JSON cannot hold the value").because(error))?;
    allow_bytes(text.len())?;
    Ok(Value::string(text))
}

fn yamldecode(call: &Call) -> Outcome {
    yaml::decode(call.string(0)).map_err(|error| Failure::at(0, "the YAML is not valid").because(error))
}

fn yamlencode(call: &Call) -> Outcome {
    let Some(text) = yaml::encode(&call[0]) else { return Ok(Value::unknown(Type::String)) };
    allow_bytes(text.len())?;
    Ok(Value::string(text))
}
