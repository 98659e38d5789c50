//! Copies the states of all workspaces when the backend changes. Each keeps its lineage.

use terrane_diag::{Diagnostic, Result};
use terrane_state::{Backup, DEFAULT_WORKSPACE, Encryption, Snapshot, State};

use super::{Home, Place};
use crate::Root;
use crate::project::workspace;
use crate::state::{Held, resolved, warnings};

const OPERATION: &str = "OperationTypeMigrate";

pub struct Migration<'a> {
    pub root: &'a Root,
    pub encryption: &'a Encryption,
    /// Once a state is copied. Its backup still has the objects.
    pub clears_source: bool,
    pub approved: bool,
}

impl Migration<'_> {
    pub fn run(&self, from: &Home, to: &Home, current: &str) -> Result<()> {
        let place = |home: &Home, name: &str| home.place(self.root.context(), name, self.encryption);
        if to.has_workspaces() {
            return from.workspaces()?.iter().try_for_each(|name| self.copy(&place(from, name)?, &place(to, name)?));
        }
        // There is room for one state, and that of the current workspace takes it.
        let chosen = if from.has_workspaces() { current } else { DEFAULT_WORKSPACE };
        let mut left = String::new();
        for name in from.workspaces()?.iter().filter(|name| *name != chosen) {
            let place = place(from, name)?;
            if has_content(&place.read()?) {
                left += &format!("\n  {name}: {place}");
            }
        }
        if !left.is_empty() {
            let detail = format!(
                "The new backend has no workspaces, so only the state of {chosen:?} can go there. These stay where \
                 they are:\n{left}"
            );
            self.root.report([Diagnostic::warning("Workspaces left behind", detail)]);
        }
        self.copy(&place(from, chosen)?, &place(to, DEFAULT_WORKSPACE)?)?;
        if current != DEFAULT_WORKSPACE {
            workspace::select(self.root, DEFAULT_WORKSPACE)?;
        }
        Ok(())
    }

    fn copy(&self, from: &Place, to: &Place) -> Result<()> {
        if !is_needed(from, to)? {
            return Ok(());
        }
        let root = self.root;
        let to = &if to.remote().is_some() { to.with_backup(Backup::Dated) } else { to.clone() };
        let (old, new) = (Held::take_quietly(root, from, OPERATION)?, Held::take_quietly(root, to, OPERATION)?);
        root.report(warnings(old.snapshot()));
        let (state, present) = (&old.snapshot().state, &new.snapshot().state);
        if !state.same_content(present) && !self.approved && !self.ask(from, to, new.snapshot())? {
            return Ok(());
        }
        // Within one lineage a serial never goes back, or an older copy could be pushed over this one.
        let least = if state.lineage == present.lineage { present.serial.saturating_add(1) } else { 0 };
        new.overwrite(&State { serial: state.serial.max(least), ..state.clone() })?;
        // What a crashed run left unfinished goes along.
        old.snapshot().unfinished.iter().for_each(|intent| _ = new.session.append(intent.clone().into()));
        new.finish()?;
        if self.clears_source {
            old.replace(&State::default())?;
            old.settle(|_| true);
        }
        old.finish()?;
        root.operator.say(&format!("Copied the state from {from} to {to}."));
        Ok(())
    }

    fn ask(&self, from: &Place, to: &Place, present: &Snapshot) -> Result<bool, Diagnostic> {
        let loss = if has_content(present) { " Another state is there, and it would be overwritten." } else { "" };
        let detail = format!("The backend moves it from {from} to {to}.{loss}");
        self.root.operator.approve_copy(&detail).ok_or_else(|| {
            let detail = format!("The state was not copied. {detail} Answer \"yes\" or \"no\", or use -force-copy.");
            Diagnostic::error("No approval to copy the state", detail)
        })
    }
}

fn has_content(snapshot: &Snapshot) -> bool {
    !snapshot.state.is_empty() || !snapshot.unfinished.is_empty()
}

/// It is asked before locking, since the two may be one state with one lock.
fn is_needed(from: &Place, to: &Place) -> Result<bool, Diagnostic> {
    if from.paths().zip(to.paths()).is_some_and(|(a, b)| resolved(&a.state) == resolved(&b.state)) {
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
