//! `terrane providers mirror`

use terrane_diag::Diagnostic;
use terrane_run::project::providers;
use terrane_run::{Project, Root};

use super::providers_lock::{PLATFORM, announce_packages, platforms};
use super::{Cli, Command, Exit, Outcome, Output};
use crate::args::flags;

pub const COMMAND: Command = Command {
    name: "providers mirror",
    summary: "Download the providers that the configuration needs into a folder.",
    description: "The folder serves as a filesystem mirror or, on a web server, as a network mirror. \
                  What it already holds is kept.",
    operands: "DIR",
    max_operands: 1,
    flags: &[&[PLATFORM], flags::VARIABLES],
    lacks: &[],
    output: Output::Log,
    run,
};

fn run(cli: &Cli, root: &Root) -> Outcome {
    let Some(dir) = cli.args.operands.first().filter(|dir| !dir.is_empty()) else {
        let detail = "Name the folder to fill, as in \"terrane providers mirror ./mirror\".";
        return Err(Diagnostic::error("Missing argument", detail).into());
    };
    let platforms = platforms(&cli.args)?;
    let requirements = Project::load(root)?.config.requirements();
    let (packages, warnings) = providers::with_installer(root, &requirements, |installer| {
        installer.mirror(&requirements, &platforms, dir.as_ref())
    })?;
    announce_packages(&cli.ui, &packages);
    cli.ui.report(warnings);
    Ok(Exit::Success)
}
