//! `terrane state replace-provider`

use terrane_addr::Provider;
use terrane_diag::Diagnostic;
use terrane_state::edit::replace_provider;

use super::{Command, Context, Exit, Outcome};
use crate::args::flags;
use crate::run::{Run, edit, files};
use crate::ui::{Echo, Output};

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

fn run(context: &'static Context) -> Outcome {
    let Context { args, ui, interrupt, .. } = context;
    let [from, to] = edit::operands(context, ["FROM", "TO"])?;
    let (from, to): (Provider, Provider) = (edit::address(from)?, edit::address(to)?);
    let place = files::with_dated_backup(context, &flags::DATED_BACKUP, &edit::place_to_edit(context)?, &[])?;

    Run::writing(context, &place, "state-replace-provider", |run, held| {
        let mut state = run.state_to_edit()?;
        let changed = replace_provider(&mut state, &from, &to);
        if changed.is_empty() {
            ui.say(&format!("No instance has the provider {from}."));
            return Ok(Exit::Success);
        }
        ui.say(&format!("These instances go from {from} to {to}:"));
        changed.iter().for_each(|address| ui.say(&format!("  {address}")));
        if !args.is_on(&flags::AUTO_APPROVE) {
            let Some(answer) = ui.ask("Replace their provider?", "Only \"yes\" approves.", Echo::Shown, interrupt)
            else {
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
    })
}
