//! `terrane state push`

use terrane_run::Root;
use terrane_run::state::edit;

use super::{Cli, Command, Exit, Outcome, Output};
use crate::args::{Flag, flags};

pub const COMMAND: Command = Command {
    name: "state push",
    summary: "Replace the state with a state file.",
    description: "PATH may be \"-\" for standard input. The file must have the state's lineage and a higher serial.",
    operands: "PATH",
    max_operands: 1,
    flags: &[&[FORCE], flags::LOCKING, flags::VARIABLES],
    lacks: &["ignore-remote-version"],
    output: Output::Log,
    run,
};

const FORCE: Flag = Flag::switch("force", "Push it whatever its lineage and serial.");

fn run(cli: &Cli, root: &Root) -> Outcome {
    let [path] = cli.args.exactly(["PATH"])?;
    edit::push(root, edit::read_given(root, path, std::io::stdin())?, cli.args.is_on(&FORCE))?;
    Ok(Exit::Success)
}
