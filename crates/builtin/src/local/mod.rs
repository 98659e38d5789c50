//! The `local` provider.

mod command;
mod file;

use std::io::{self, ErrorKind};
use std::path::{Component, PathBuf};
use std::sync::LazyLock;

use terrane_value::{Type, Value};

use crate::host::Catalog;
use file::File;

pub(crate) static CATALOG: LazyLock<Catalog> = LazyLock::new(|| {
    Catalog::default()
        .resource("local_file", File::Plain)
        .resource("local_sensitive_file", File::Sensitive)
        .data("local_command", command::Command)
        .data("local_file", File::Plain)
        .data("local_sensitive_file", File::Sensitive)
        .ephemeral("local_command", command::Command)
        .function("direxists", ("path", Type::String), Type::Bool, direxists)
});

/// Resolves `..` by the text alone, as Go does.
fn absolute(path: &str) -> io::Result<PathBuf> {
    let mut clean = PathBuf::new();
    for component in terrane_diag::working_directory()?.join(path).components() {
        match component {
            Component::ParentDir => _ = clean.pop(),
            other => clean.push(other),
        }
    }
    Ok(clean)
}

fn direxists(argument: &Value) -> Result<Value, String> {
    match absolute(argument.as_str().unwrap_or_default()).and_then(std::fs::metadata) {
        Ok(metadata) if metadata.is_dir() => Ok(Value::bool(true)),
        Ok(_) => Err("this path exists, but is not a directory".into()),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Value::bool(false)),
        Err(error) => Err(format!("this path cannot be examined: {error}")),
    }
}
