//! `terrane import`

use terrane_addr::ResourceInstance;
use terrane_engine::keep_moves;
use terrane_state::edit::Move;

use super::{Command, Context, Exit, Outcome};
use crate::args::{Flag, flags};
use crate::project::{Project, variables};
use crate::run::{self, Run, edit};
use crate::ui::Output;

pub const COMMAND: Command = Command {
    name: "import",
    summary: "Put an object that exists already into the state.",
    description: "The configuration must declare ADDRESS. The provider's documentation gives the form of ID. An\n\
                  \"import\" block does the same as part of a plan that can be reviewed.",
    operands: "ADDRESS ID",
    max_operands: 2,
    flags: &[
        &[CONFIG, flags::INPUT, flags::PARALLELISM, flags::STATE],
        flags::STATE_FILES,
        flags::VARIABLES,
        flags::LOCKING,
        flags::DIAGNOSTICS,
    ],
    lacks: &["ignore-remote-version"],
    output: Output::Log,
    run,
};

const CONFIG: Flag = Flag::with_value("config", "DIR", "Read the root module from this folder.");

fn run(context: &'static Context) -> Outcome {
    let Context { args, ui, .. } = context;
    let [address, id] = edit::operands(context, ["ADDRESS", "ID"])?;
    let address: ResourceInstance = edit::address(address)?;
    let project = Project::load_from(context, args.value(&CONFIG).unwrap_or("."), variables::gather(context)?)?;

    Run::redirected(context, &project.backend(context)?.place, "OperationTypeImport", |run, held| {
        let planner = run.planner(&project)?;
        let engine = run::engine(context, project.config, &project.workspace, &planner.plugins, run.events())?;
        let (state, diagnostics) = engine.import(planner.state, &planner.inputs, &address, id);
        let Some(mut state) = state else { return Err(diagnostics) };
        ui.check(diagnostics)?;
        let moves = keep_moves(project.config, planner.state, &mut state)?;
        held.commit(&state, |unfinished| *unfinished == address)?;
        for Move { from, to } in moves {
            ui.say(&format!("Moved {from} to {to} now, since the import would block that move."));
        }
        ui.say(&format!("\nImported {address}. A plan shows how it differs from the configuration."));
        Ok(Exit::Success)
    })
}
