//! `terrane metadata functions`

use terrane_render::json;
use terrane_run::Root;

use super::{Cli, Command, Exit, Outcome, Output};
use crate::args::{self, flags};

pub const COMMAND: Command = Command {
    name: "metadata functions",
    summary: "Print the signatures of the built-in functions.",
    description: "It needs -json.",
    operands: "",
    max_operands: 0,
    flags: &[&[flags::JSON]],
    lacks: &[],
    output: Output::Data,
    run,
};

fn run(cli: &Cli, _: &Root) -> Outcome {
    if !cli.args.is_on(&flags::JSON) {
        return Err(args::invalid(&flags::JSON, "is required, since signatures have no other form").into());
    }
    cli.ui.print(&json::functions());
    Ok(Exit::Success)
}
