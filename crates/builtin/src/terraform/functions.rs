//! The functions that turn values into source text and back.

use std::borrow::Cow;

use terrane_diag::{Diagnostics, Source};
use terrane_escapes::{for_hcl, is_printable};
use terrane_syntax::{is_identifier, lay_out, parse_file};
use terrane_value::{Value, View};

pub(super) fn decode_tfvars(content: &Value) -> Result<Value, String> {
    let (body, diagnostics) = parse_file(&Source::new("<tfvars>", content.as_str().unwrap_or_default()));
    diagnostics.into_result(()).map_err(first_error)?;
    if let Some(block) = body.blocks.first() {
        return Err(format!(
            "line {} starts a block, but only arguments are allowed",
            block.header.start_position().line
        ));
    }
    let entries = body.attributes.iter().map(|a| Ok((a.name.text.clone(), terrane_eval::constant(&a.expr)?)));
    entries.collect::<Result<Vec<_>, _>>().map(Value::object).map_err(first_error)
}

/// Only the summary, since the detail may quote the text, which may be sensitive.
fn first_error(diagnostics: Diagnostics) -> String {
    let error = diagnostics.into_iter().find(|diagnostic| diagnostic.is_error());
    let line = error.as_ref().and_then(|error| error.subject.as_ref()).map_or(1, |span| span.start_position().line);
    format!("line {line} is not valid in a variables file: {}", error.map(|error| error.summary).unwrap_or_default())
}

pub(super) fn encode_expr(value: &Value) -> Result<Value, String> {
    let mut words = Vec::new();
    write_value(value, &mut words)?;
    Ok(Value::string(lay_out(&words)))
}

pub(super) fn encode_tfvars(value: &Value) -> Result<Value, String> {
    let View::Object(entries) = value.view() else {
        return Err(format!("an object is required, but this is a {}", value.ty().friendly_name()));
    };
    let mut words = Vec::new();
    for (name, value) in entries {
        if !is_identifier(name) {
            return Err("each attribute name must be an identifier, to name a variable".into());
        }
        write_entry(name, value, &mut words)?;
    }
    Ok(Value::string(lay_out(&words)))
}

fn quote(text: &str) -> Cow<'static, str> {
    format!("\"{}\"", for_hcl(text, is_printable)).into()
}

/// As in tofu, a key such as `for` gets no quotes, even where the result then does not parse.
fn write_entry<'a>(name: &'a str, value: &'a Value, words: &mut Vec<Cow<'a, str>>) -> Result<(), String> {
    words.extend([if is_identifier(name) { name.into() } else { quote(name) }, "=".into()]);
    write_value(value, words)?;
    words.push("\n".into());
    Ok(())
}

fn write_value<'a>(value: &'a Value, words: &mut Vec<Cow<'a, str>>) -> Result<(), String> {
    match value.view() {
        View::Unknown => return Err("the value is not wholly known".into()),
        View::Null => words.push("null".into()),
        View::Bool(value) => words.push(value.to_string().into()),
        View::Number(value) => words.push(value.to_string().into()),
        View::String(text) => words.push(quote(text)),
        View::List(items) | View::Set(items) | View::Tuple(items) => {
            words.push("[".into());
            for (index, item) in items.iter().enumerate() {
                words.extend((index > 0).then_some(",".into()));
                write_value(item, words)?;
            }
            words.push("]".into());
        }
        View::Map(entries) | View::Object(entries) => {
            words.push("{".into());
            words.extend((!entries.is_empty()).then_some("\n".into()));
            entries.iter().try_for_each(|(name, item)| write_entry(name, item, words))?;
            words.push("}".into());
        }
    }
    Ok(())
}
