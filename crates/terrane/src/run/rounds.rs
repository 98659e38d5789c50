//! The rounds of an apply, and who approves those after the first.

use std::collections::{BTreeMap, BTreeSet};

use terrane_addr::Name;
use terrane_config::{Config, Input};
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_engine::{Engine, PlanOptions};
use terrane_plan::{Counts, Link, Plan};
use terrane_render::{Progress, slowest_chain, text};

use super::apply::approve;
use super::saved::Origin;
use super::{Held, Run};
use crate::commands::Context;
use crate::project::providers::Plugins;
use crate::{ui, until_exit};

/// A later round was not in the plan that was approved.
#[derive(Clone, Copy)]
pub enum LaterRounds<'a> {
    /// In this workspace.
    Ask(&'a str),
    Approved,
    /// Only a round that the saved plan covers.
    Converge(&'a Origin<'a>),
    Refused(&'a Origin<'a>),
}

/// What every round of one apply works with.
pub struct Work<'a> {
    pub engine: &'a Engine<'a>,
    pub config: &'a Config,
    pub plugins: &'a Plugins,
    pub inputs: &'a BTreeMap<Name, Input>,
    pub options: &'a PlanOptions,
    pub later: LaterRounds<'a>,
}

pub struct Done {
    pub counts: Counts,
    /// The last plan that was applied. What it defers is still to do.
    pub last: &'static Plan,
    pub stopped: Option<Stopped>,
}

/// A round that was planned and needs a review of its own.
pub struct Stopped {
    plan: &'static Plan,
    /// The addresses at which `-converge` could not go on.
    unapproved: BTreeSet<String>,
}

pub fn deferral_is_on(context: &Context) -> Result<bool, Diagnostic> {
    let setting = context.os.variables().get(std::ffi::OsStr::new("TERRANE_DEFER"));
    match setting.map(|value| value.to_string_lossy()).as_deref() {
        None | Some("" | "on") => Ok(true),
        Some("off") => Ok(false),
        Some(other) => Err(Diagnostic::error("Invalid TERRANE_DEFER", format!("It must be on or off, not {other:?}."))),
    }
}

impl Run {
    pub(super) fn apply_in_rounds(
        &self,
        held: &Held<'_>,
        work: &Work<'_>,
        first: &'static Plan,
    ) -> Result<Done, Diagnostics> {
        let (ui, mut chain) = (&self.context.ui, Vec::new());
        let done = self.each_round(held, work, first, &mut chain)?;
        if self.live_progress().is_some() {
            ui.print(&slowest_chain(&chain, ui.style));
        }
        Ok(done)
    }

    fn live_progress(&self) -> Option<&Progress> {
        self.progress.as_ref().filter(|_| self.context.ui.can_redraw())
    }

    fn each_round(
        &self,
        held: &Held<'_>,
        work: &Work<'_>,
        first: &'static Plan,
        chain: &mut Vec<Link>,
    ) -> Result<Done, Diagnostics> {
        let Context { ui, interrupt, .. } = self.context;
        let (mut round, mut counts, mut plan) = (1, Counts::default(), first);
        loop {
            if interrupt.is_raised() {
                return Err(Diagnostic::error("Interrupted", "The run was stopped before it applied the plan.").into());
            }
            if ui.stream.is_none() && plan.counts() != Counts::default() {
                ui.print("\n");
            }
            held.replace(&plan.prior_state)?;
            let apply = || work.engine.apply(plan, work.inputs, held.session);
            // After one interrupt the next may end the process at any moment, and would leave the status behind.
            let screen = move || ui::screen().filter(|_| !interrupt.is_raised());
            let applied = match self.live_progress() {
                Some(progress) => progress.live(round, screen, apply),
                None => apply(),
            };
            chain.extend(applied.slowest_chain);
            counts += applied.counts;
            ui.check(applied.diagnostics)?;
            if plan.deferred.is_empty() {
                return Ok(Done { counts, last: plan, stopped: None });
            }
            if let LaterRounds::Refused(_) = work.later {
                // The plan was applied as asked. A round that cannot be planned yet is for the next plan to report.
                let next = work.engine.plan_next(&held.session.state(), work.inputs, work.options, plan).0;
                let next = next.filter(|next| !next.errored).map(until_exit);
                let stopped = next.map(|plan| Stopped { plan, unapproved: BTreeSet::new() });
                return Ok(Done { counts, last: plan, stopped });
            }

            round += 1;
            let next = self.plan_round(held, work, round, plan)?;
            match work.later {
                LaterRounds::Ask(workspace) if next.has_changes() => approve(self.context, next, workspace)?,
                LaterRounds::Converge(_) => {
                    let unapproved = work.engine.unapproved(first, next);
                    if !unapproved.is_empty() {
                        return Ok(Done { counts, last: plan, stopped: Some(Stopped { plan: next, unapproved }) });
                    }
                }
                _ => {}
            }
            plan = next;
        }
    }

    fn plan_round(
        &self,
        held: &Held<'_>,
        work: &Work<'_>,
        round: usize,
        last: &Plan,
    ) -> Result<&'static Plan, Diagnostics> {
        let ui = &self.context.ui;
        // The wait for an answer may be long, and tofu reads only the state file. The end reports a fault that lasts.
        let _ = held.session.checkpoint();
        ui.show_diagnostics();
        ui.say(&format!("\nRound {round}: planning what was deferred.\n"));
        let (plan, diagnostics) = work.engine.plan_next(&held.session.state(), work.inputs, work.options, last);
        let Some(plan) = plan.filter(|plan| !plan.errored) else { return Err(diagnostics) };
        ui.report(diagnostics);
        self.show_plan(&plan, work.config, work.plugins)?;
        Ok(until_exit(plan))
    }

    /// Call it once the state is written. Returns the file that holds the round, if the round still fits the state.
    pub(super) fn save_for_review(
        &self,
        held: &Held<'_>,
        origin: &Origin<'_>,
        stopped: &Stopped,
    ) -> Result<Option<String>, Diagnostics> {
        let list: String = stopped.unapproved.iter().map(|address| format!("\n  {address}")).collect();
        let saved = origin.save_next(self.context, stopped.plan, &held.session.state());
        let place =
            saved.iter().flatten().map(|path| format!("\n\nThat round is saved as {path}.")).collect::<String>();
        let detail = format!("The next round would do to these what the saved plan did not show:\n{list}{place}");
        if list.is_empty() {
            // As in a folder that is read only. Nothing has asked for the file.
            return Ok(saved.unwrap_or_default());
        }
        self.context.ui.report([Diagnostic::warning("Stopped for review", detail)]);
        saved
    }

    /// `next` is the file that holds the next round.
    pub(super) fn show_remaining(&self, plan: &Plan, next: Option<&str>) {
        let ui = &self.context.ui;
        if ui.stream.is_none() {
            ui.print(&text::remaining(&plan.deferred, ui.style));
        }
        ui.say(&match next.map(shell_words::quote) {
            Some(path) => format!("\nWork remains. Its next round is saved as {path}. Review that and apply it."),
            None => "\nWork remains. Make a new plan, review it and apply it.".to_owned(),
        });
    }
}
