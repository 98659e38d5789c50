//! `terrane state rm`

use terrane_addr::Target;
use terrane_diag::Diagnostic;
use terrane_state::edit::remove;

use super::{Command, Context, Exit, Outcome};
use crate::args::flags;
use crate::run::{Run, edit, files};
use crate::ui::Output;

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

fn run(context: &'static Context) -> Outcome {
    let Context { args, ui, .. } = context;
    if args.operands.is_empty() {
        edit::operands(context, ["ADDRESS"])?;
    }
    let targets = args.operands.iter().map(|text| edit::address(text)).collect::<Result<Vec<Target>, _>>()?;
    let place = files::with_dated_backup(context, &flags::DATED_BACKUP, &edit::place_to_edit(context)?, &[])?;
    let dry_run = args.is_on(&flags::DRY_RUN);

    Run::writing(context, &place, "state-rm", |run, held| {
        let mut state = run.state_to_edit()?;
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
    })
}
