//! `terrane state mv`

use terrane_run::Root;
use terrane_run::state::edit::{MoveRequest, move_instances};
use terrane_state::edit::Move;

use super::{Cli, Command, Exit, Outcome, Output};
use crate::args::{self, Flag, flags};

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

fn run(cli: &Cli, root: &Root) -> Outcome {
    let Cli { args, ui, .. } = cli;
    let [from, to] = args.exactly(["SOURCE", "DESTINATION"])?;
    let (from, to, dry_run) = (args::address(from)?, args::address(to)?, args.is_on(&flags::DRY_RUN));
    let moves = move_instances(root, &MoveRequest { from, to, backup_out: args.value(&BACKUP_OUT), dry_run })?;
    let verb = if dry_run { "Would move" } else { "Moved" };
    moves.iter().for_each(|Move { from, to }| ui.say(&format!("{verb} {from} to {to}")));
    Ok(Exit::Success)
}
