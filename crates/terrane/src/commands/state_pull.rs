//! `terrane state pull`

use super::{Command, Context, Exit, Outcome};
use crate::args::flags;
use crate::project::read_state;
use crate::ui::Output;

pub const COMMAND: Command = Command {
    name: "state pull",
    summary: "Print the state as a state file.",
    description: "It includes the changes that are still in the journal. It holds secrets.",
    operands: "",
    max_operands: 0,
    flags: &[flags::VARIABLES],
    lacks: &[],
    output: Output::Data,
    run,
};

fn run(context: &'static Context) -> Outcome {
    let snapshot = read_state(context)?;
    if snapshot.exists() {
        context.ui.print(&String::from_utf8_lossy(&terrane_state::encode(&snapshot.state)));
    }
    Ok(Exit::Success)
}
