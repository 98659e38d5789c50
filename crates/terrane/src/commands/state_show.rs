//! `terrane state show`

use terrane_addr::ResourceInstance;
use terrane_diag::{Diagnostic, did_you_mean};
use terrane_render::text;
use terrane_review::StateReview;
use terrane_run::project::providers::adopt_registry;
use terrane_run::{Plugins, Project, Root, state};
use terrane_state::State;

use super::{Cli, Command, Exit, Outcome, Output};
use crate::args::{self, flags};

pub const COMMAND: Command = Command {
    name: "state show",
    summary: "Show the attributes of one resource instance.",
    description: "The text is for people. Programs should read \"terrane show -json\".",
    operands: "ADDRESS",
    max_operands: 1,
    flags: &[&[flags::SHOW_SENSITIVE, flags::STATE], flags::VARIABLES],
    lacks: &[],
    output: Output::Data,
    run,
};

fn run(cli: &Cli, root: &Root) -> Outcome {
    let [address] = cli.args.exactly(["ADDRESS"])?;
    let address: ResourceInstance = args::address(address)?;
    let snapshot = state::read(root)?;
    state::require(&snapshot)?;
    let instance = snapshot.state.instances.get(&address).ok_or_else(|| {
        let hint = hint(&snapshot.state, &address);
        Diagnostic::error("Not in the state", format!("The state has no instance {address}.{hint}"))
    })?;
    let config = &Project::load(root)?.config;
    let alone = State { instances: [(address.clone(), instance.clone())].into(), ..State::default() };
    let plugins = Plugins::locate(root, config, &[&adopt_registry(root, &alone, config)])?;
    // The instance may hold a copy of a secret of any other.
    let (state, style) = (&*adopt_registry(root, &snapshot.state, config), cli.ui.style);
    let borrowed = terrane_secrets::borrowed_by(state, Some(&plugins.handles).filter(|_| !style.show_sensitive));
    cli.ui.print(&text::instance(
        &address,
        &StateReview::new(state, Some(config), &borrowed, &plugins.handles),
        style,
    )?);
    drop(plugins);
    cli.ui.exit(Exit::Success)
}

/// Names what the user may have meant by an instance that is not in the state.
pub fn hint(state: &State, address: &ResourceInstance) -> String {
    let mut known = state.instances.keys();
    match known.find(|known| known.resource == address.resource && known.module.path() == address.module.path()) {
        Some(sibling) => format!(" It has {sibling}."),
        None => did_you_mean(&address.to_string(), state.instances.keys().map(ToString::to_string)),
    }
}
