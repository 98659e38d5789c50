//! `terrane metadata functions`

use terrane_render::json;

use super::{Command, Context, Exit, Outcome};
use crate::args::{self, flags};
use crate::ui::Output;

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

fn run(context: &'static Context) -> Outcome {
    if !context.args.is_on(&flags::JSON) {
        return Err(args::invalid(&flags::JSON, "is required, since signatures have no other form").into());
    }
    context.ui.print(&json::functions());
    Ok(Exit::Success)
}
