//! Copies the states of all workspaces when the backend changes. Each keeps its lineage.

use terrane_diag::{Diagnostic, Diagnostics};
use terrane_state::{Backup, DEFAULT_WORKSPACE, Encryption, Snapshot, State};

use super::{Home, Place};
use crate::commands::Context;
use crate::project::{recovery, select_workspace};
use crate::run::{Held, files};
use crate::ui::Echo;

const OPERATION: &str = "OperationTypeMigrate";

/// What becomes of a state once it is copied.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Kept,
    /// Its backup still has the objects.
    Cleared,
}

pub struct Migration {
    pub context: &'static Context,
    pub encryption: &'static Encryption,
    pub source: Source,
    pub approved: bool,
}

impl Migration {
    pub fn run(&self, from: &Home, to: &Home, current: &str) -> Result<(), Diagnostics> {
        if to.has_workspaces() {
            return from.workspaces()?.iter().try_for_each(|name| {
                self.copy(&from.place(name, self.encryption)?, &to.place(name, self.encryption)?)
            });
        }
        // There is room for one state, and that of the current workspace takes it.
        let chosen = if from.has_workspaces() { current } else { DEFAULT_WORKSPACE };
        let mut left = String::new();
        for name in from.workspaces()?.iter().filter(|name| *name != chosen) {
            let place = from.place(name, self.encryption)?;
            if has_content(&place.read()?) {
                left += &format!("\n  {name}: {place}");
            }
        }
        if !left.is_empty() {
            let detail = format!(
                "The new backend has no workspaces, so only the state of {chosen:?} can go there. These stay where \
                 they are:\n{left}"
            );
            self.context.ui.report([Diagnostic::warning("Workspaces left behind", detail)]);
        }
        self.copy(&from.place(chosen, self.encryption)?, &to.place(DEFAULT_WORKSPACE, self.encryption)?)?;
        if current != DEFAULT_WORKSPACE {
            select_workspace(self.context, DEFAULT_WORKSPACE)?;
        }
        Ok(())
    }

    fn copy(&self, from: &Place, to: &Place) -> Result<(), Diagnostics> {
        if !is_needed(from, to)? {
            return Ok(());
        }
        let context = self.context;
        let to = &if to.remote().is_some() { to.with_backup(Backup::Dated) } else { to.clone() };
        let (old, new) = (Held::take(context, from, OPERATION)?, Held::take(context, to, OPERATION)?);
        context.ui.report(recovery::warnings(old.snapshot()));
        let (state, present) = (&old.snapshot().state, &new.snapshot().state);
        if !state.same_content(present) && !self.approved && !self.ask(from, to, new.snapshot())? {
            return Ok(());
        }
        // Within one lineage a serial never goes back, or an older copy could be pushed over this one.
        let least = if state.lineage == present.lineage { present.serial.saturating_add(1) } else { 0 };
        new.overwrite(&State { serial: state.serial.max(least), ..state.clone() })?;
        new.inherit(&old.snapshot().unfinished);
        new.finish()?;
        if self.source == Source::Cleared {
            old.replace(&State::default())?;
            old.settle(|_| true);
        }
        old.finish()?;
        context.ui.say(&format!("Copied the state from {from} to {to}."));
        Ok(())
    }

    fn ask(&self, from: &Place, to: &Place, present: &Snapshot) -> Result<bool, Diagnostic> {
        let Context { ui, interrupt, .. } = self.context;
        let loss = if has_content(present) { " Another state is there, and it would be overwritten." } else { "" };
        let detail = format!("The backend moves it from {from} to {to}.{loss}");
        let question = format!("{detail}\nEnter \"yes\" to copy it, or \"no\" to go on without it.");
        ui.show_diagnostics();
        let ask = || ui.ask("Copy the state?", &question, Echo::Shown, interrupt);
        match ui.may_ask.then(ask).flatten().as_deref().map(str::trim) {
            Some("yes") => Ok(true),
            Some("no") => Ok(false),
            _ => {
                let detail =
                    format!("The state was not copied. {detail} Answer \"yes\" or \"no\", or use -force-copy.");
                Err(Diagnostic::error("No approval to copy the state", detail))
            }
        }
    }
}

fn has_content(snapshot: &Snapshot) -> bool {
    !snapshot.state.is_empty() || !snapshot.unfinished.is_empty()
}

/// It is asked before locking, since the two may be one state with one lock.
fn is_needed(from: &Place, to: &Place) -> Result<bool, Diagnostic> {
    if from.paths().zip(to.paths()).is_some_and(|(a, b)| files::resolved(&a.state) == files::resolved(&b.state)) {
        return Ok(false);
    }
    let source = from.read()?;
    if !has_content(&source) || from.remote().is_none() || to.remote().is_none() {
        return Ok(has_content(&source));
    }
    // Settings that differ, in credentials for one, may still lead to the same object.
    let target = to.read()?;
    Ok(source.version != target.version || source.unfinished.len() != target.unfinished.len())
}
