//! `terrane state show`

use terrane_addr::ResourceInstance;
use terrane_diag::Diagnostic;
use terrane_render::text;
use terrane_review::StateReview;
use terrane_state::State;

use super::{Command, Context, Exit, Outcome};
use crate::args::flags;
use crate::project::providers::{Plugins, adopt_registry};
use crate::project::{Project, read_state};
use crate::run::edit;
use crate::ui::Output;
use crate::until_exit;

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

fn run(context: &'static Context) -> Outcome {
    let [address] = edit::operands(context, ["ADDRESS"])?;
    let address: ResourceInstance = edit::address(address)?;
    let snapshot = read_state(context)?;
    edit::require_state(snapshot)?;
    let instance = snapshot.state.instances.get(&address).ok_or_else(|| {
        let hint = edit::hint(&snapshot.state, &address);
        Diagnostic::error("Not in the state", format!("The state has no instance {address}.{hint}"))
    })?;
    let config = Project::load(context)?.config;
    let alone = State { instances: [(address.clone(), instance.clone())].into(), ..State::default() };
    let alone = adopt_registry(until_exit(alone), config);
    let plugins = Plugins::locate(context, config, &[alone])?;
    // The instance may hold a copy of a secret of any other.
    let (state, style) = (adopt_registry(&snapshot.state, config), context.ui.style);
    let borrowed = terrane_secrets::borrowed_by(state, Some(&plugins.handles).filter(|_| !style.show_sensitive));
    let review = StateReview::new(state, Some(config), &borrowed, &plugins.handles);
    context.ui.print(&text::instance(&address, &review, style)?);
    Ok(Exit::Success)
}
