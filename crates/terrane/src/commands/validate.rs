//! `terrane validate`

use terrane_diag::{Diagnostic, Diagnostics};
use terrane_render::json;

use super::{Command, Context, Exit, Outcome};
use crate::args::{Flag, flags};
use crate::project::providers::Plugins;
use crate::project::{Project, modules};
use crate::run;
use crate::ui::Output;

pub const COMMAND: Command = Command {
    name: "validate",
    summary: "Check that the configuration is valid.",
    description: "It needs the providers and modules that \"terrane init\" installs, but no state and no variables.",
    operands: "",
    max_operands: 0,
    flags: &[&[flags::JSON, NO_TESTS], flags::VARIABLES, flags::DIAGNOSTICS],
    lacks: &["test-directory"],
    output: Output::Data,
    run,
};

const NO_TESTS: Flag = Flag::switch("no-tests", "Do not warn that test files go unchecked.");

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
    if !context.args.is_on(&NO_TESTS) {
        context.ui.report(unchecked_tests());
    }
    let plugins = Plugins::locate(context, project.config, &[])?;
    let diagnostics = run::engine(context, project.config, &project.workspace, &plugins, &run::Silent)?.validate();
    context.ui.check(diagnostics)
}

fn unchecked_tests() -> Option<Diagnostic> {
    let is_test = |name: &str| {
        let name = name.strip_suffix(".hcl").or(name.strip_suffix(".json"));
        name.is_some_and(|stem| stem.ends_with(".tftest") || stem.ends_with(".tofutest"))
    };
    let file = [".", "tests"].into_iter().find_map(|dir| modules::list(dir, is_test).ok()?.into_iter().next())?;
    let detail =
        format!("terrane does not validate test files such as {file}. Use -no-tests to leave out this warning.");
    Some(Diagnostic::warning("Test files are not checked", detail))
}
