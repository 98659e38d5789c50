//! The `local` provider.

mod command;
mod file;

use std::io::ErrorKind;

use terrane_addr::Mode;
use terrane_os::Context;
use terrane_value::{Type, Value};

use crate::host::Catalog;

pub(crate) fn catalog(context: Context) -> Catalog<Context> {
    Catalog::new(context.clone())
        .with(Mode::Managed, "local_file", file::FILE)
        .with(Mode::Managed, "local_sensitive_file", file::SENSITIVE_FILE)
        .with(Mode::Data, "local_command", command::COMMAND)
        .with(Mode::Data, "local_file", file::READ_FILE)
        .with(Mode::Data, "local_sensitive_file", file::READ_SENSITIVE_FILE)
        .with(Mode::Ephemeral, "local_command", command::COMMAND)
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
