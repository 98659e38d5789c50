//! `ignition_config`, which gathers the rendered pieces.

use terrane_value::{Path, PathStep, Type, Value, json};

use super::{arguments, block, reference, render, single_block, spec};
use crate::host::{Draft, Fields, Outcome, ResourceType, invalid, legacy, string_list};

pub(super) const CONFIG: ResourceType = ResourceType {
    block: || {
        let lists = ["arrays", "directories", "disks", "files", "filesystems", "groups", "links", "systemd", "users"];
        let reference = || arguments(&["source"], &[(Type::String, &["verification"])]);
        let blocks = [("merge", legacy::block_list(reference())), ("replace", single_block(reference()))];
        block(arguments(&[], &[(string_list(), &lists)]), blocks)
    },
    create: |config, _| render(config, &spec::CONFIG, build_config),
    ..ResourceType::LEGACY
};

fn build_config(config: &mut Draft) -> Outcome {
    let others = Value::object([
        ("merge", Value::tuple(config.items("merge").iter().map(reference).collect())),
        ("replace", config.items("replace").first().map_or_else(|| Value::null(Type::Dynamic), reference)),
    ]);
    let storage = [
        ("directories", "directories"),
        ("disks", "disks"),
        ("files", "files"),
        ("filesystems", "filesystems"),
        ("links", "links"),
        ("raid", "arrays"),
    ];
    Ok(Value::object([
        ("ignition", Value::object([("config", others), ("version", Value::string(spec::VERSION))])),
        ("passwd", section(config, &[("groups", "groups"), ("users", "users")])?),
        ("storage", section(config, &storage)?),
        ("systemd", section(config, &[("units", "systemd")])?),
    ]))
}

/// Each key with the pieces in the argument beside it.
fn section(config: &Draft, keys: &[(&str, &str)]) -> Outcome {
    let lists = keys.iter().map(|(key, name)| Ok((*key, pieces(config, name)?)));
    lists.collect::<Outcome<Vec<_>>>().map(Value::object)
}

/// Configurations switch a piece off by passing "".
fn pieces(config: &Draft, name: &str) -> Outcome {
    let texts = (0..).zip(config.items(name)).filter_map(|(index, item)| Some((index, item.as_str()?)));
    let pieces = texts.filter(|(_, text)| !text.is_empty()).map(|(index, text)| {
        json::decode_implied(text).map_err(|error| {
            let rule = format!("hold the rendered attributes of data sources, but in element {index} {error}");
            invalid(name, rule).at(Path::attribute(name).child(PathStep::Index(index)))
        })
    });
    pieces.collect::<Outcome<_>>().map(Value::tuple)
}
