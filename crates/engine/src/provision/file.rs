//! The `file` provisioner.

use std::sync::LazyLock;

use terrane_os::Context;
use terrane_provider::remote::{Failure, Task};
use terrane_schema::{Attribute, Block};
use terrane_value::{Type, Value};

use super::argument::text;

pub const ONE_OF: &[&str] = &["source", "content"];

pub static SCHEMA: LazyLock<Block> = LazyLock::new(|| {
    Block::of_attributes([
        ("source", Attribute::optional(Type::String)),
        ("content", Attribute::optional(Type::String)),
        ("destination", Attribute::required(Type::String)),
    ])
});

pub fn task(context: &Context, config: &Value) -> Result<Task, Failure> {
    let destination = text(config, "destination").ok_or_else(|| Failure::new("The `destination` is empty."))?.into();
    if let Some(content) = config.get("content").and_then(Value::as_str) {
        return Ok(Task::Write { content: content.into(), name: "tf-file-content", destination });
    }
    let written = text(config, "source").ok_or_else(|| Failure::new("The `source` is empty."))?;
    let source = match (written.strip_prefix('~'), context.home()) {
        (Some(rest), Some(home)) if rest.is_empty() || rest.starts_with('/') => home.join(rest.trim_start_matches('/')),
        _ => context.path(written),
    };
    // Found out now, and not after minutes of waiting for the machine.
    if let Err(error) = source.metadata() {
        return Err(Failure::new(format!("The `source` cannot be read: {error}.")).with(format!("Source: {written}")));
    }
    // A path that ends in a slash or in dots gives the folder no name to be created under.
    if matches!(written.rsplit('/').next(), Some("" | "." | "..")) {
        Ok(Task::CopyContents { source, destination })
    } else {
        Ok(Task::Copy { source, destination })
    }
}
