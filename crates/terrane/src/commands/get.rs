//! `terrane get`

use super::{Command, Context, Exit, Outcome, init};
use crate::args::{Flag, flags};
use crate::project::tests;
use crate::ui::Output;

pub const COMMAND: Command = Command {
    name: "get",
    summary: "Install the modules that the configuration calls.",
    description: "\"terrane init\" does this too.",
    operands: "",
    max_operands: 0,
    flags: &[&[UPDATE, flags::JSON, tests::DIRECTORY], flags::VARIABLES, flags::DIAGNOSTICS],
    lacks: &[],
    output: Output::Log,
    run,
};

const UPDATE: Flag = Flag::switch("update", "Install again those that are installed already.");

fn run(context: &'static Context) -> Outcome {
    init::install_modules(context, context.args.is_on(&UPDATE))?;
    Ok(Exit::Success)
}
