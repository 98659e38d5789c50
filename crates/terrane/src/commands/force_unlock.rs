//! `terrane force-unlock`

use terrane_diag::Diagnostic;

use super::{Command, Context, Outcome};
use crate::args::{Flag, flags};
use crate::run::edit;
use crate::ui::Output;

pub const COMMAND: Command = Command {
    name: "force-unlock",
    summary: "Explain the lock on the state.",
    description: "The lock on a local state ends with the process that holds it. It is never left behind and cannot\n\
                  be broken, so this command names the holder, if there is one, and fails.",
    operands: "LOCK_ID",
    max_operands: 1,
    flags: &[&[FORCE], flags::VARIABLES],
    lacks: &[],
    output: Output::Log,
    run,
};

const FORCE: Flag = Flag::switch("force", "Do not ask for approval.");

fn run(context: &'static Context) -> Outcome {
    edit::operands(context, ["LOCK_ID"])?;
    let paths = edit::state_paths(context)?;
    let detail = match terrane_state::LocalBackend::new(paths.clone()).check_unlocked() {
        Ok(()) => format!("{} is not locked. A local lock ends with the process that held it.", paths.state.display()),
        Err(error) => {
            format!("{error}\n\nThat process is still running. Wait for it, or end it, and the lock goes too.")
        }
    };
    Err(Diagnostic::error("Cannot unlock a local state", detail).into())
}
