//! `terrane providers schema`

use terrane_render::json;
use terrane_review::Schemas;
use terrane_run::project::providers::{adopt_registry, requirements};
use terrane_run::{Plugins, Project, Root};

use super::{Cli, Command, Exit, Outcome, Output};
use crate::args::{self, flags};

pub const COMMAND: Command = Command {
    name: "providers schema",
    summary: "Print the schemas of the providers in use.",
    description: "It covers those of the configuration and of the state, and needs -json.",
    operands: "",
    max_operands: 0,
    flags: &[&[flags::JSON], flags::VARIABLES],
    lacks: &[],
    output: Output::Data,
    run,
};

fn run(cli: &Cli, root: &Root) -> Outcome {
    if !cli.args.is_on(&flags::JSON) {
        return Err(args::invalid(&flags::JSON, "is required, since schemas have no other form").into());
    }
    let project = Project::load(root)?;
    let snapshot = project.read_state(root)?;
    let state = adopt_registry(root, &snapshot.state, &project.config);
    let mut plugins = Plugins::locate(root, &project.config, &[&state])?;
    let required = requirements(&project.config, &[&state])?;
    plugins.handles.retain(|provider, _| required.contains_key(provider));
    // Which arguments are required can depend on the environment.
    plugins.handles.values().for_each(|handle| _ = handle.refresh_schemas());
    cli.ui.print(&json::provider_schemas(Schemas(&plugins.handles))?);
    Ok(Exit::Success)
}
