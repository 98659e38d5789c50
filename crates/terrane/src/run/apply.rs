//! Applying a plan, fresh or saved: approval, the changes, and what is reported afterwards.

use terrane_diag::Diagnostic;
use terrane_engine::PlanOptions;
use terrane_plan::{Plan, PlanMode};
use terrane_render::text;
use terrane_secrets::Secrets;
use terrane_state::{DEFAULT_WORKSPACE, Operation};

use super::rounds::{Done, LaterRounds, Work};
use super::{Held, Run, engine, saved};
use crate::args::flags;
use crate::commands::{Context, Exit, Outcome};
use crate::project::Project;
use crate::project::providers::Plugins;
use crate::ui::Echo;
use crate::until_exit;

#[derive(Clone, Copy, PartialEq)]
pub enum Report {
    /// The plan, a request for approval, the counts and the outputs.
    Everything,
    /// For `refresh`.
    OutputsOnly,
}

pub fn plan_and_apply(context: &'static Context, options: &PlanOptions, report: Report) -> Outcome {
    let Context { args, ui, .. } = context;
    let needs_approval = report == Report::Everything && !args.is_on(&flags::AUTO_APPROVE);
    if needs_approval && ui.stream.is_some() {
        let detail = "With -json, terrane cannot ask for approval. Add -auto-approve, or apply a saved plan.";
        return Err(Diagnostic::error("Approval needed", detail).into());
    }
    let project = Project::load(context)?;
    project.require_files(options.mode)?;
    let operation = if report == Report::Everything { "OperationTypeApply" } else { "OperationTypeRefresh" };

    Run::redirected(context, &project.backend(context)?.place, operation, |run, held| {
        let planner = run.planner(&project)?;
        let engine = engine(context, project.config, &project.workspace, &planner.plugins, run.events())?;
        let (plan, diagnostics) = engine.plan(planner.state, &planner.inputs, options);
        let Some(plan) = plan.map(until_exit) else { return Err(diagnostics) };
        let failed = plan.errored || diagnostics.has_errors();
        ui.report(diagnostics);
        if report == Report::Everything {
            run.show_plan(plan, project.config, &planner.plugins)?;
        }
        if failed {
            return Ok(Exit::Failure);
        }
        if needs_approval && plan.has_changes() {
            approve(context, plan, &project.workspace)?;
        }
        let later = if needs_approval { LaterRounds::Ask(&project.workspace) } else { LaterRounds::Approved };
        let (config, plugins, inputs) = (project.config, &planner.plugins, &planner.inputs);
        run.apply(held, &Work { engine: &engine, config, plugins, inputs, options, later }, plan, report)
    })
}

pub fn apply_saved(context: &'static Context, path: &str, options: &PlanOptions) -> Outcome {
    let saved = saved::read(context, path)?;
    saved::check_request(context, saved, options)?;
    let (config, plan) = (saved::config(context, saved)?, &saved.plan);
    let encryption = saved::state_encryption(context, saved, config)?;
    let plugins = Plugins::locate(context, config, &[&plan.previous_state, &plan.prior_state])?;
    saved::check_providers(saved, &plugins)?;
    let origin = saved::Origin { path, saved, place: &saved::place(context, saved, encryption)? };

    Run::redirected(context, origin.place, "OperationTypeApply", |run, held| {
        saved::check_state(saved, run.snapshot)?;
        let inputs = saved::inputs(context, saved, config)?;
        let engine = engine(context, config, &saved.workspace, &plugins, run.events())?;
        if let Some(stream) = &context.ui.stream {
            stream.planned_changes(plan);
        }
        if !plan.targets.is_empty() || !plan.excludes.is_empty() {
            let detail = "The saved plan was made with -target or -exclude, so it may leave changes undone and outputs \
                          out of date. A plan without those options shows what remains.";
            context.ui.report([Diagnostic::warning("Partial plan", detail)]);
        }
        run.advise(plan, config)?;
        let later = if context.args.is_on(&flags::CONVERGE) {
            LaterRounds::Converge(&origin)
        } else {
            LaterRounds::Refused(&origin)
        };
        run.apply(
            held,
            &Work { engine: &engine, config, plugins: &plugins, inputs: &inputs, options, later },
            plan,
            Report::Everything,
        )
    })
}

pub(super) fn approve(context: &Context, plan: &Plan, workspace: &str) -> Result<(), Diagnostic> {
    let place = if workspace == DEFAULT_WORKSPACE { String::new() } else { format!(" in the workspace {workspace:?}") };
    let question = match plan.mode {
        PlanMode::Normal => format!("Make these changes{place}?"),
        PlanMode::Destroy => format!("Delete these objects{place}? This cannot be undone."),
        PlanMode::RefreshOnly => format!("Record these changes in the state{place}? No object is changed."),
    };
    context.ui.show_diagnostics();
    let detail = match context.ui.ask(&question, "Only \"yes\" approves.", Echo::Shown, &context.interrupt) {
        Some(answer) if answer.trim() == "yes" => return Ok(()),
        Some(_) => "The answer was not \"yes\", so the plan was not applied.",
        None => "No answer came, so the plan was not applied. To apply without being asked, use -auto-approve.",
    };
    Err(Diagnostic::error("Not approved", detail))
}

impl Run {
    fn apply(&self, held: &Held<'_>, work: &Work<'_>, plan: &'static Plan, report: Report) -> Outcome {
        let ui = &self.context.ui;
        let Done { counts, last, stopped } = self.apply_in_rounds(held, work, plan)?;
        self.settle_earlier_intents(held, last);
        held.finish()?;
        let next = match (work.later, stopped) {
            (LaterRounds::Converge(origin) | LaterRounds::Refused(origin), Some(stopped)) => {
                self.save_for_review(held, origin, &stopped)?
            }
            _ => None,
        };
        ui.show_diagnostics();

        // tofu reports any saved plan as an apply, and scripts look for that line.
        let destroy = plan.mode == PlanMode::Destroy && self.context.args.operands.is_empty();
        let mut outputs = held.session.outputs();
        if ui.style.show_sensitive && ui.stream.is_none() {
            outputs.values_mut().for_each(|output| output.sensitive = false);
        } else if !ui.secrets.is_empty() && outputs.values().any(|output| !output.sensitive) {
            let (state, confided) = (held.session.state(), work.engine.secrets());
            let secrets = Secrets::of_state(&state, &confided, &work.plugins.handles);
            outputs.values_mut().for_each(|output| output.sensitive |= secrets.in_outputs().is_in(&output.value));
        }
        if report == Report::Everything {
            match &ui.stream {
                Some(stream) => stream.applied(counts, destroy),
                None => ui.print(&text::applied(counts, destroy, ui.style)),
            }
        }
        match &ui.stream {
            Some(stream) => stream.outputs(&outputs),
            None if outputs.is_empty() => {}
            None => ui.print(&format!("\n{}\n\n{}", ui.style.success("Outputs:"), text::outputs(&outputs))),
        }
        if last.deferred.is_empty() {
            return Ok(Exit::Success);
        }
        self.show_remaining(last, next.as_deref());
        Ok(Exit::Changes)
    }

    /// The user was shown what a crash left unfinished, and went on to apply the whole stack. Without this, the
    /// warning about a resource that has since left the configuration would never end.
    fn settle_earlier_intents(&self, held: &Held<'_>, plan: &Plan) {
        if !plan.targets.is_empty() || !plan.excludes.is_empty() || !plan.deferred.is_empty() {
            return;
        }
        for intent in &self.snapshot.unfinished {
            // A refresh cannot find an object that the state does not know.
            if intent.operation != Operation::Create || plan.mode != PlanMode::RefreshOnly {
                held.session.settle(intent);
            }
        }
    }
}
