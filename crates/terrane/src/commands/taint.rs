//! `terrane taint` and `terrane untaint`

use terrane_addr::{Mode, ResourceInstance};
use terrane_diag::Diagnostic;
use terrane_run::Root;
use terrane_run::state::edit;
use terrane_state::edit::{TaintError, set_tainted};

use super::state_show::hint;
use super::{Cli, Command, Exit, Outcome, Output};
use crate::args::{self, Flag, flags};

pub const TAINT: Command = Command {
    name: "taint",
    summary: "Mark an instance, so that the next plan replaces it.",
    description: "\"terrane apply -replace=ADDRESS\" does the same, and shows the plan before the state changes.",
    operands: "ADDRESS",
    max_operands: 1,
    flags: &[&[ALLOW_MISSING, flags::STATE], flags::STATE_FILES, flags::LOCKING, flags::VARIABLES],
    lacks: &["ignore-remote-version"],
    output: Output::Log,
    run: |cli, root| run(cli, root, true),
};

pub const UNTAINT: Command = Command {
    name: "untaint",
    summary: "Clear the mark that makes the next plan replace an instance.",
    description: "The mark comes from \"terrane taint\", or from a create that failed part of the way.",
    run: |cli, root| run(cli, root, false),
    ..TAINT
};

const ALLOW_MISSING: Flag = Flag::switch("allow-missing", "Succeed even if the state has no such instance.");

fn run(cli: &Cli, root: &Root, tainted: bool) -> Outcome {
    let (name, summary) = if tainted { (TAINT.name, "Cannot taint") } else { (UNTAINT.name, "Cannot untaint") };
    let [address] = cli.args.exactly(["ADDRESS"])?;
    let address: ResourceInstance = args::address(address)?;
    if address.resource.mode != Mode::Managed {
        return Err(Diagnostic::error(summary, format!("{address} is not a managed resource.")).into());
    }
    let held = edit::hold_redirected(root, name)?;
    let mut state = held.snapshot().state.clone();
    match set_tainted(&mut state, &address, tainted) {
        Ok(()) => held.commit(&state, |_| false)?,
        Err(error @ TaintError::Absent(_)) => {
            let detail = format!("{error}{}", hint(&state, &address));
            if !cli.args.is_on(&ALLOW_MISSING) {
                return Err(Diagnostic::error(summary, detail).into());
            }
            cli.ui.report([Diagnostic::warning("Not in the state", detail)]);
            return Ok(Exit::Success);
        }
        Err(error) => return Err(Diagnostic::error(summary, error.to_string()).into()),
    }
    cli.ui.say(&format!("{address} is {} tainted.", if tainted { "now" } else { "no longer" }));
    Ok(Exit::Success)
}
