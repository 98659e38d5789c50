//! `terrane validate`

use terrane_diag::{Diagnostic, Diagnostics};
use terrane_install::ModuleFolder;
use terrane_render::json;
use terrane_testing::{Purpose, Suite};

use super::{Command, Context, Exit, Outcome};
use crate::args::{Flag, flags};
use crate::project::modules::OnDisk;
use crate::project::providers::Plugins;
use crate::project::{Project, tests};
use crate::run;
use crate::ui::Output;

pub const COMMAND: Command = Command {
    name: "validate",
    summary: "Check that the configuration is valid.",
    description: "It needs the providers and modules that \"terrane init\" installs, but no state and no variables.",
    operands: "",
    max_operands: 0,
    flags: &[&[flags::JSON, NO_TESTS, tests::DIRECTORY], flags::VARIABLES, flags::DIAGNOSTICS],
    lacks: &[],
    output: Output::Data,
    run,
};

const NO_TESTS: Flag = Flag::switch("no-tests", "Do not check test files and their local modules.");

fn run(context: &'static Context) -> Outcome {
    let ui = &context.ui;
    ui.report(validate(context).err().unwrap_or_default());
    let diagnostics = ui.take_diagnostics();
    let exit = if diagnostics.iter().any(Diagnostic::is_error) { Exit::Failure } else { Exit::Success };
    if context.args.is_on(&flags::JSON) {
        ui.print(&json::validation(&diagnostics));
        return Ok(exit);
    }
    let gap = if diagnostics.is_empty() { "" } else { "\n" };
    ui.report(diagnostics);
    ui.show_diagnostics();
    if exit == Exit::Success {
        ui.print(&format!("{gap}{}\n", ui.style.success("The configuration is valid.")));
    }
    Ok(exit)
}

fn validate(context: &'static Context) -> Result<(), Diagnostics> {
    let project = Project::load(context)?;
    let modules = OnDisk(ModuleFolder::installed(&context.environment));
    let suite = match context.args.is_on(&NO_TESTS) {
        true => Suite::default(),
        false => tests::load(context, &project, &modules, Purpose::Use)?,
    };
    let plugins = Plugins::for_tests(context, project.config, &suite)?;
    let mut diagnostics = suite.faults();
    for config in [project.config].into_iter().chain(suite.local_modules()) {
        let engine = run::engine(context, config, &project.workspace, &plugins, &run::Silent);
        let found = engine.map_or_else(|errors| errors, |engine| engine.validate());
        // As in OpenTofu, only a plan warns of deprecated variables and outputs.
        diagnostics.extend(found.into_iter().filter(|diagnostic| !run::deprecation::is_deprecation(diagnostic)));
    }
    context.ui.check(diagnostics)
}
