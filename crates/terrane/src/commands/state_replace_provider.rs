//! `terrane state replace-provider`

use terrane_addr::Provider;
use terrane_diag::Diagnostic;
use terrane_run::Root;
use terrane_run::state::edit;
use terrane_state::edit::replace_provider;

use super::{Cli, Command, Exit, Outcome, Output};
use crate::args::{self, flags};
use crate::ui::Echo;

pub const COMMAND: Command = Command {
    name: "state replace-provider",
    summary: "Hand the instances of one provider to another.",
    description: "FROM and TO are source addresses, such as hashicorp/helm. No object is changed.",
    operands: "FROM TO",
    max_operands: 2,
    flags: &[&[flags::AUTO_APPROVE, flags::STATE, flags::DATED_BACKUP], flags::LOCKING, flags::VARIABLES],
    lacks: &["ignore-remote-version"],
    output: Output::Log,
    run,
};

fn run(cli: &Cli, root: &Root) -> Outcome {
    let Cli { args, ui, .. } = cli;
    let [from, to] = cli.args.exactly(["FROM", "TO"])?;
    let (from, to): (Provider, Provider) = (args::address(from)?, args::address(to)?);
    let held = edit::hold(root, "state-replace-provider")?;
    let mut state = held.state_to_edit()?;
    let changed = replace_provider(&mut state, &from, &to);
    if changed.is_empty() {
        ui.say(&format!("No instance has the provider {from}."));
        return Ok(Exit::Success);
    }
    ui.say(&format!("These instances go from {from} to {to}:"));
    changed.iter().for_each(|address| ui.say(&format!("  {address}")));
    if !args.is_on(&flags::AUTO_APPROVE) {
        let Some(answer) = ui.ask("Replace their provider?", "Only \"yes\" approves.", Echo::Shown) else {
            let detail = "No answer came, so nothing was changed. To go on without being asked, use -auto-approve.";
            return Err(Diagnostic::error("Not approved", detail).into());
        };
        if answer.trim() != "yes" {
            ui.say("The answer was not \"yes\", so nothing was changed.");
            return Ok(Exit::Success);
        }
    }
    held.commit(&state, |_| false)?;
    ui.say("Replaced the provider. Run \"terrane init\" to install it.");
    Ok(Exit::Success)
}
