//! `terrane state mv`

use terrane_addr::Target;
use terrane_diag::Diagnostic;
use terrane_engine::keep_moves;
use terrane_state::Backup;
use terrane_state::edit::{Move, MoveError, move_between, move_within};

use super::{Command, Context, Exit, Outcome};
use crate::args::{self, Flag, flags};
use crate::project::backend::Place;
use crate::project::{Project, recovery};
use crate::run::{Held, Run, edit, files};
use crate::ui::Output;

pub const COMMAND: Command = Command {
    name: "state mv",
    summary: "Give an instance, a resource or a module another address in the state.",
    description: "No object is changed. A \"moved\" block does the same as part of a plan that can be reviewed.",
    operands: "SOURCE DESTINATION",
    max_operands: 2,
    flags: &[
        &[flags::DRY_RUN, flags::STATE, STATE_OUT, flags::DATED_BACKUP, BACKUP_OUT],
        flags::LOCKING,
        flags::VARIABLES,
    ],
    lacks: &["ignore-remote-version"],
    output: Output::Log,
    run,
};

const STATE_OUT: Flag = Flag { help: "Move into this other state file, which need not exist.", ..flags::STATE_OUT };
const BACKUP_OUT: Flag = Flag::with_value("backup-out", "PATH", "Like -backup, for the file of -state-out.");

const OPERATION: &str = "state-mv";

fn run(context: &'static Context) -> Outcome {
    let args = &context.args;
    let [from, to] = edit::operands(context, ["SOURCE", "DESTINATION"])?;
    let (from, to): (Target, Target) = (edit::address(from)?, edit::address(to)?);
    let refusal = |error: MoveError| Diagnostic::error("Cannot move", format!("{from} cannot move to {to}. {error}"));
    let (source, other) = locate(context)?;

    Run::writing(context, &source, OPERATION, |run, held| {
        let mut state = run.state_to_edit()?;
        let moves = match &other {
            None => {
                let mut moves = move_within(&mut state, &from, &to).map_err(refusal)?;
                moves.extend(keep_moves(Project::load_most(context)?.config, &run.snapshot.state, &mut state)?);
                moves
            }
            Some(place) => {
                let target = Held::take(context, place, OPERATION)?;
                context.ui.report(recovery::warnings(target.snapshot()));
                let mut destination = target.snapshot().state.clone();
                let moves = move_between(&mut state, &mut destination, &from, &to).map_err(refusal)?;
                // First, so that a crash leaves the objects in both states and never in neither.
                if !args.is_on(&flags::DRY_RUN) {
                    held.back_up_before(&state)?;
                    target.replace(&destination)?;
                }
                target.finish()?;
                moves
            }
        };
        if !args.is_on(&flags::DRY_RUN) {
            // Once the other state has the objects, an interrupt must not keep them in this one.
            held.replace(&state)?;
            held.finish()?;
        }
        let verb = if args.is_on(&flags::DRY_RUN) { "Would move" } else { "Moved" };
        moves.iter().for_each(|Move { from, to }| context.ui.say(&format!("{verb} {from} to {to}")));
        Ok(Exit::Success)
    })
}

/// The state to move from, and the one to move into if that is another.
fn locate(context: &Context) -> Result<(Place, Option<Place>), terrane_diag::Diagnostics> {
    let source = edit::place_to_edit(context)?;
    let other = files::other_output(context, &source);
    let source = files::with_dated_backup(context, &flags::DATED_BACKUP, &source, other.as_ref().as_slice())?;
    let other = other.map(|other| files::with_dated_backup(context, &BACKUP_OUT, &other, &[&source])).transpose()?;
    if let (Backup::At(one), Some(Backup::At(two))) = (source.backup(), other.as_ref().map(Place::backup))
        && files::resolved(one) == files::resolved(two)
        && (one.is_file() || !one.exists())
    {
        return Err(args::invalid(&BACKUP_OUT, "names the same file as -backup").into());
    }
    Ok((source, other))
}
