//! `terrane get`

use terrane_run::Root;
use terrane_run::project::init::{InitOptions, install_modules};

use super::{Cli, Command, Exit, Outcome, Output};
use crate::args::{Flag, flags};

pub const COMMAND: Command = Command {
    name: "get",
    summary: "Install the modules that the configuration calls.",
    description: "\"terrane init\" does this too.",
    operands: "",
    max_operands: 0,
    flags: &[&[UPDATE, flags::JSON, flags::TEST_DIRECTORY], flags::VARIABLES, flags::DIAGNOSTICS],
    lacks: &[],
    output: Output::Log,
    run,
};

const UPDATE: Flag = Flag::switch("update", "Install again those that are installed already.");

fn run(cli: &Cli, root: &Root) -> Outcome {
    let mut options = InitOptions::default();
    options.install.upgrade = cli.args.is_on(&UPDATE);
    install_modules(root, &options)?;
    Ok(Exit::Success)
}
