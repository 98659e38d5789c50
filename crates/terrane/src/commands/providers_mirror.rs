//! `terrane providers mirror`

use terrane_diag::Diagnostic;

use super::providers_lock::{PLATFORM, announce_packages, platforms};
use super::{Command, Context, Exit, Outcome};
use crate::args::flags;
use crate::project::{Project, providers};
use crate::ui::Output;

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

fn run(context: &'static Context) -> Outcome {
    let Some(dir) = context.args.operands.first().filter(|dir| !dir.is_empty()) else {
        let detail = "Name the folder to fill, as in \"terrane providers mirror ./mirror\".";
        return Err(Diagnostic::error("Missing argument", detail).into());
    };
    let platforms = platforms(&context.args)?;
    let requirements = Project::load(context)?.config.requirements();
    let (packages, warnings) = providers::with_installer(context, &requirements, |installer| {
        installer.mirror(&requirements, &platforms, dir.as_ref())
    })?;
    announce_packages(&context.ui, &packages);
    context.ui.report(warnings);
    Ok(Exit::Success)
}
