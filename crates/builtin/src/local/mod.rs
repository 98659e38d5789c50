//! The `local` provider.

mod command;
mod file;

use std::io::ErrorKind;

use terrane_os::Context;
use terrane_value::{Type, Value};

use crate::host::Catalog;
use command::Command;
use file::File;

pub(crate) fn catalog(context: &Context) -> Catalog {
    let file = |is_sensitive| File { is_sensitive, context: context.clone() };
    let command = || Command(context.clone());
    let context = context.clone();
    Catalog::default()
        .resource("local_file", file(false))
        .resource("local_sensitive_file", file(true))
        .data("local_command", command())
        .data("local_file", file(false))
        .data("local_sensitive_file", file(true))
        .ephemeral("local_command", command())
        .function("direxists", ("path", Type::String), Type::Bool, move |path| direxists(&context, path))
}

fn direxists(context: &Context, argument: &Value) -> Result<Value, String> {
    match context.absolute(argument.as_str().unwrap_or_default()).metadata() {
        Ok(metadata) if metadata.is_dir() => Ok(Value::bool(true)),
        Ok(_) => Err("this path exists, but is not a directory".into()),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Value::bool(false)),
        Err(error) => Err(format!("this path cannot be examined: {error}")),
    }
}

/// Each byte that is not UTF-8 becomes one replacement character, as in Go.
fn lossy_text(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|_| char::REPLACEMENT_CHARACTER));
    }
    text
}
