//! `terrane taint` and `terrane untaint`

use terrane_addr::{Mode, ResourceInstance};
use terrane_diag::Diagnostic;
use terrane_state::edit::{TaintError, set_tainted};

use super::{Command, Context, Exit, Outcome};
use crate::args::{Flag, flags};
use crate::run::{Run, edit};
use crate::ui::Output;

pub const TAINT: Command = Command {
    name: "taint",
    summary: "Mark an instance, so that the next plan replaces it.",
    description: "\"terrane apply -replace=ADDRESS\" does the same, and shows the plan before the state changes.",
    operands: "ADDRESS",
    max_operands: 1,
    flags: &[&[ALLOW_MISSING, flags::STATE], flags::STATE_FILES, flags::LOCKING, flags::VARIABLES],
    lacks: &["ignore-remote-version"],
    output: Output::Log,
    run: |context| run(context, true),
};

pub const UNTAINT: Command = Command {
    name: "untaint",
    summary: "Clear the mark that makes the next plan replace an instance.",
    description: "The mark comes from \"terrane taint\", or from a create that failed part of the way.",
    run: |context| run(context, false),
    ..TAINT
};

const ALLOW_MISSING: Flag = Flag::switch("allow-missing", "Succeed even if the state has no such instance.");

fn run(context: &'static Context, tainted: bool) -> Outcome {
    let (name, summary) = if tainted { (TAINT.name, "Cannot taint") } else { (UNTAINT.name, "Cannot untaint") };
    let [address] = edit::operands(context, ["ADDRESS"])?;
    let address: ResourceInstance = edit::address(address)?;
    if address.resource.mode != Mode::Managed {
        return Err(Diagnostic::error(summary, format!("{address} is not a managed resource.")).into());
    }
    Run::redirected(context, &edit::current_place(context)?, name, |run, held| {
        let mut state = run.snapshot.state.clone();
        match set_tainted(&mut state, &address, tainted) {
            Ok(()) => held.commit(&state, |_| false)?,
            Err(error @ TaintError::Absent(_)) => {
                let detail = format!("{error}{}", edit::hint(&state, &address));
                if !context.args.is_on(&ALLOW_MISSING) {
                    return Err(Diagnostic::error(summary, detail).into());
                }
                context.ui.report([Diagnostic::warning("Not in the state", detail)]);
                return Ok(Exit::Success);
            }
            Err(error) => return Err(Diagnostic::error(summary, error.to_string()).into()),
        }
        context.ui.say(&format!("{address} is {} tainted.", if tainted { "now" } else { "no longer" }));
        Ok(Exit::Success)
    })
}
