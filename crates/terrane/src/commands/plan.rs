//! `terrane plan`

use terrane_diag::Diagnostic;

use super::{Command, Context, Exit, Outcome, init};
use crate::args::{Flag, flags};
use crate::project::Project;
use crate::run::{self, Run, options, saved};
use crate::ui::Output;

pub const COMMAND: Command = Command {
    name: "plan",
    summary: "Show the changes that an apply would make.",
    description: "It changes no object. To apply exactly what was shown, save the plan with -out.",
    operands: "",
    max_operands: 0,
    flags: &[
        &[OUT, DETAILED_EXITCODE, flags::INIT],
        flags::MODES,
        flags::TARGETING,
        flags::VARIABLES,
        flags::RUNNING,
        flags::LOCKING,
        flags::DIAGNOSTICS,
    ],
    lacks: &["generate-config-out", "show-sensitive", "deprecation", "state-out", "backup"],
    output: Output::Log,
    run,
};

const OUT: Flag = Flag::with_value("out", "PATH", "Save the plan to this file. It holds secrets.");
const DETAILED_EXITCODE: Flag = Flag::switch("detailed-exitcode", "Exit with 2 instead of 0 if there are changes.");

fn run(context: &'static Context) -> Outcome {
    let Context { args, ui, .. } = context;
    let options = options::parse(args, options::mode(args)?)?;
    init::if_asked(context)?;
    let project = Project::load(context)?;
    project.require_files(options.mode)?;
    let backend = project.backend(context)?;

    Run::planning(context, &backend.paths, |run| {
        let planner = run.planner(&project)?;
        let engine = run::engine(context, project.config, &project.workspace, &planner.plugins, run.events())?;
        let (plan, diagnostics) = engine.plan(planner.state, &planner.inputs, &options);
        let Some(mut plan) = plan else { return Err(diagnostics) };
        plan.errored |= diagnostics.has_errors();
        ui.report(diagnostics);

        let saved = crate::until_exit(saved::bundle(plan, &project, &planner.plugins, &backend, run.snapshot));
        let path = args.value(&OUT);
        if let Some(path) = path {
            saved.write(path).map_err(|error| {
                Diagnostic::error("Cannot save the plan", format!("The plan cannot be written to {path}: {error}."))
            })?;
        }
        run.show_plan(&saved.plan, &planner.plugins)?;
        if saved.plan.errored {
            return Ok(Exit::Failure);
        }
        ui.show_diagnostics();
        if let Some(path) = path.filter(|_| ui.stream.is_none()) {
            ui.say(&format!("\nSaved the plan. To apply it, run: terrane apply {}", shell_words::quote(path)));
        }
        Ok(if args.is_on(&DETAILED_EXITCODE) && saved.plan.has_changes() { Exit::Changes } else { Exit::Success })
    })
}
