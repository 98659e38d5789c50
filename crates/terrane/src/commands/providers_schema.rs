//! `terrane providers schema`

use terrane_render::json;
use terrane_review::Schemas;

use super::{Command, Context, Exit, Outcome};
use crate::args::{self, flags};
use crate::project::Project;
use crate::project::providers::{Plugins, adopt_registry, requirements};
use crate::ui::Output;
use crate::until_exit;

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

fn run(context: &'static Context) -> Outcome {
    if !context.args.is_on(&flags::JSON) {
        return Err(args::invalid(&flags::JSON, "is required, since schemas have no other form").into());
    }
    let project = Project::load(context)?;
    let snapshot = until_exit(project.backend(context)?.place.read()?);
    let state = adopt_registry(&snapshot.state, project.config);
    let mut plugins = Plugins::locate(context, project.config, &[state])?;
    let required = requirements(project.config, &[state])?;
    plugins.handles.retain(|provider, _| required.contains_key(provider));
    // Which arguments are required can depend on the environment.
    plugins.handles.values().for_each(|handle| _ = handle.refresh_schemas());
    context.ui.print(&json::provider_schemas(Schemas(&plugins.handles))?);
    Ok(Exit::Success)
}
