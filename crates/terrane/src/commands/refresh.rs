//! `terrane refresh`

use terrane_plan::PlanMode;

use super::{Command, Context, Outcome};
use crate::args::flags;
use crate::run::apply::{Report, plan_and_apply};
use crate::run::options;
use crate::ui::Output;

pub const COMMAND: Command = Command {
    name: "refresh",
    summary: "Bring the state up to date with the real objects.",
    description: "It does not ask for approval. \"terrane apply -refresh-only\" shows what would change first.",
    operands: "",
    max_operands: 0,
    flags: &[
        flags::TARGETING,
        flags::VARIABLES,
        flags::RUNNING,
        flags::STATE_FILES,
        flags::LOCKING,
        flags::DIAGNOSTICS,
    ],
    lacks: &[],
    output: Output::Log,
    run,
};

fn run(context: &'static Context) -> Outcome {
    plan_and_apply(context, &options::parse(&context.args, PlanMode::RefreshOnly)?, Report::OutputsOnly)
}
