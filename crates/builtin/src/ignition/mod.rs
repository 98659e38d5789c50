//! The `ignition` provider: data sources that each render one piece of a machine's configuration as JSON.

mod config;
mod nodes;
mod passwd;
mod spec;
mod storage;
mod systemd;

use sha2::{Digest, Sha256};
use terrane_addr::Mode;
use terrane_provider::Problem;
use terrane_schema::{Attribute, Block, NestedBlock};
use terrane_value::{Type, Value, View};

use crate::host::{Catalog, Draft, Fields, Outcome, invalid, legacy};

pub(crate) fn catalog() -> Catalog {
    Catalog::new(())
        .with(Mode::Data, "ignition_config", config::CONFIG)
        .with(Mode::Data, "ignition_directory", nodes::DIRECTORY)
        .with(Mode::Data, "ignition_disk", storage::DISK)
        .with(Mode::Data, "ignition_file", nodes::FILE)
        .with(Mode::Data, "ignition_filesystem", storage::FILESYSTEM)
        .with(Mode::Data, "ignition_group", passwd::GROUP)
        .with(Mode::Data, "ignition_link", nodes::LINK)
        .with(Mode::Data, "ignition_raid", storage::RAID)
        .with(Mode::Data, "ignition_systemd_unit", systemd::UNIT)
        .with(Mode::Data, "ignition_user", passwd::USER)
}

/// Reads a data source. `build` fills in defaults, checks the arguments, and arranges them as `kind` describes.
fn render(config: &Value, kind: &spec::Kind, build: fn(&mut Draft) -> Outcome) -> Outcome {
    let mut arguments = Draft::of(config);
    let piece = build(&mut arguments)?;
    let mut rendered = String::new();
    kind.write(Some(&piece), &mut rendered).map_err(|error| {
        Problem::error("Invalid Ignition entry", format!("The configuration is not valid {error}."))
    })?;
    let object = legacy::stored_arguments(&arguments.finish());
    Ok(object.with_text("id", hex::encode(Sha256::digest(&rendered))).with_text("rendered", rendered).finish())
}

/// The required arguments, which are all strings, and the optional ones by type.
fn arguments(required: &[&'static str], optional: &[(Type, &[&'static str])]) -> Vec<(&'static str, Attribute)> {
    let optional =
        optional.iter().flat_map(|(ty, names)| names.iter().map(|name| (*name, Attribute::optional(ty.clone()))));
    required.iter().map(|name| (*name, Attribute::required(Type::String))).chain(optional).collect()
}

fn block<const N: usize>(
    mut arguments: Vec<(&'static str, Attribute)>,
    blocks: [(&'static str, NestedBlock); N],
) -> Block {
    arguments.push(("rendered", Attribute::computed(Type::String)));
    legacy::block(arguments, blocks)
}

fn single_block(arguments: Vec<(&'static str, Attribute)>) -> NestedBlock {
    NestedBlock { max_items: 1, ..legacy::block_list(arguments) }
}

/// An argument as the plugin sees it: `0`, `false` and `""` count as not set, and lists skip their empty strings.
fn given(object: &impl Fields, name: &str) -> Value {
    let value = object.field(name);
    match value.view() {
        View::List(items) => {
            value.with_elements(items.iter().filter(|item| item.as_str() != Some("")).cloned().collect())
        }
        _ if value.as_bool() == Some(false) || value.as_i64() == Some(0) || value.as_str() == Some("") => {
            Value::null(value.ty())
        }
        _ => value.clone(),
    }
}

/// Each key with the argument of the name beside it.
fn renamed(object: &impl Fields, keys: &[(&'static str, &str)]) -> Vec<(&'static str, Value)> {
    keys.iter().map(|(key, name)| (*key, given(object, name))).collect()
}

/// For a piece whose keys are its arguments in camel case. Keys match in any case, so only the underscores must go.
fn as_given(piece: &mut Draft) -> Outcome {
    Ok(Value::object(piece.names().map(|name| (name.replace('_', ""), given(piece, name)))))
}

/// A block that points at content elsewhere.
fn reference(block: &Value) -> Value {
    let mut entries = renamed(block, &[("compression", "compression"), ("source", "source")]);
    entries.push(("verification", Value::object(renamed(block, &[("hash", "verification")]))));
    Value::object(entries)
}

fn check_path(object: &Draft, name: &str) -> Outcome<()> {
    let path = object.text(name);
    let is_clean = |rest: &str| rest.is_empty() || rest.split('/').all(|part| !matches!(part, "" | "." | ".."));
    if path.strip_prefix('/').is_some_and(is_clean) {
        return Ok(());
    }
    Err(invalid(name, "be an absolute path without \".\", \"..\", a double slash or a final slash"))
}
