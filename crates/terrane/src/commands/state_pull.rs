//! `terrane state pull`

use terrane_run::{Root, state};

use super::{Cli, Command, Exit, Outcome, Output};
use crate::args::flags;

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

fn run(cli: &Cli, root: &Root) -> Outcome {
    let snapshot = state::read(root)?;
    if snapshot.exists() {
        cli.ui.print(&String::from_utf8_lossy(&terrane_state::encode(&snapshot.state)));
    }
    cli.ui.exit(Exit::Success)
}
