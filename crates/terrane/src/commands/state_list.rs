//! `terrane state list`

use std::fmt::Write;

use serde::Deserialize;
use terrane_addr::{ResourceInstance, Target};
use terrane_diag::Diagnostic;
use terrane_render::text;
use terrane_run::{Root, state};
use terrane_state::{Attributes, Instance};

use super::{Cli, Command, Exit, Outcome, Output};
use crate::args::{self, Flag, flags};

pub const COMMAND: Command = Command {
    name: "state list",
    summary: "List the resource instances in the state.",
    description: "Given addresses of modules, resources or instances, it lists only what is in those.",
    operands: "[ADDRESS...]",
    max_operands: usize::MAX,
    flags: &[&[ID, flags::STATE], flags::VARIABLES],
    lacks: &[],
    output: Output::Data,
    run,
};

const ID: Flag = Flag::with_value("id", "ID", "List only the instances whose id attribute is this.");

fn run(cli: &Cli, root: &Root) -> Outcome {
    let snapshot = state::read(root)?;
    state::require(&snapshot)?;
    let mut instances: Vec<_> = snapshot.state.instances.iter().collect();
    // As in tofu, what is nearer the root comes first.
    instances.sort_by_key(|(address, _)| address.module.len());
    if !cli.args.operands.is_empty() {
        let selections = cli.args.operands.iter().map(|address| select(&instances, address));
        instances = selections.collect::<Result<Vec<_>, _>>()?.concat();
    }
    if let Some(id) = cli.args.value(&ID) {
        instances.retain(|(_, instance)| id_of(instance).is_some_and(|found| found == id));
    }
    let mut list = String::new();
    for (address, _) in instances {
        let _ = writeln!(list, "{address}");
    }
    cli.ui.print(&text::printable(&list));
    cli.ui.exit(Exit::Success)
}

type Entry<'a> = (&'a ResourceInstance, &'a Instance);

fn select<'a>(instances: &[Entry<'a>], text: &str) -> Result<Vec<Entry<'a>>, Diagnostic> {
    let target: Target = args::address(text)?;
    let selected: Vec<_> = instances.iter().copied().filter(|(address, _)| target.contains(address)).collect();
    if selected.is_empty() {
        return Err(Diagnostic::error("Not in the state", format!("The state has nothing at {target}.")));
    }
    Ok(selected)
}

fn id_of(instance: &Instance) -> Option<String> {
    #[derive(Deserialize)]
    struct WithId {
        id: String,
    }
    match &instance.current.as_ref()?.attributes {
        Attributes::Json(json) => serde_json::from_str::<WithId>(json).ok().map(|object| object.id),
        Attributes::Flat(attributes) => attributes.get("id").cloned(),
    }
}
