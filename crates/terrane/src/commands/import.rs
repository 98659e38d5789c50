//! `terrane import`

use terrane_addr::ResourceInstance;
use terrane_run::{Root, Run};
use terrane_state::edit::Move;

use super::{Cli, Command, Exit, Outcome, Output};
use crate::args::{self, Flag, flags};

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

fn run(cli: &Cli, root: &Root) -> Outcome {
    let Cli { args, ui, .. } = cli;
    let [address, id] = cli.args.exactly(["ADDRESS", "ID"])?;
    let address: ResourceInstance = args::address(address)?;
    for Move { from, to } in Run::import(root, args.value(&CONFIG).unwrap_or("."), &address, id)? {
        ui.say(&format!("Moved {from} to {to} now, since the import would block that move."));
    }
    ui.say(&format!("\nImported {address}. A plan shows how it differs from the configuration."));
    Ok(Exit::Success)
}
