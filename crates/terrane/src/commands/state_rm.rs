//! `terrane state rm`

use terrane_addr::Target;
use terrane_diag::Diagnostic;
use terrane_run::Root;
use terrane_run::state::edit;
use terrane_state::edit::remove;

use super::{Cli, Command, Exit, Outcome, Output};
use crate::args::{self, flags};

pub const COMMAND: Command = Command {
    name: "state rm",
    summary: "Forget instances, resources or modules, and leave their objects as they are.",
    description: "If the configuration still declares them, the next plan creates new objects.",
    operands: "ADDRESS...",
    max_operands: usize::MAX,
    flags: &[&[flags::DRY_RUN, flags::STATE, flags::DATED_BACKUP], flags::LOCKING, flags::VARIABLES],
    lacks: &["ignore-remote-version"],
    output: Output::Log,
    run,
};

fn run(cli: &Cli, root: &Root) -> Outcome {
    let Cli { args, ui, .. } = cli;
    if args.operands.is_empty() {
        cli.args.exactly(["ADDRESS"])?;
    }
    let targets = args.operands.iter().map(|text| args::address(text)).collect::<Result<Vec<Target>, _>>()?;
    let (held, dry_run) = (edit::hold(root, "state-rm")?, args.is_on(&flags::DRY_RUN));
    let mut state = held.state_to_edit()?;
    let removed = remove(&mut state, &targets);
    let is_void = removed.iter().all(Vec::is_empty);
    for (target, _) in targets.iter().zip(&removed).filter(|(_, removed)| removed.is_empty()) {
        let detail = format!("The state has nothing to remove at {target}. See \"terrane state list\".");
        let report = if is_void && !dry_run { Diagnostic::error } else { Diagnostic::warning };
        ui.report([report("Not in the state", detail)]);
    }
    if is_void {
        return Ok(if dry_run { Exit::Success } else { Exit::Failure });
    }
    if !dry_run {
        held.commit(&state, |address| targets.iter().any(|target| target.contains(address)))?;
    }
    let verb = if dry_run { "Would remove" } else { "Removed" };
    removed.iter().flatten().for_each(|address| ui.say(&format!("{verb} {address}")));
    Ok(Exit::Success)
}
