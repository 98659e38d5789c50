//! Copies the states of all workspaces when the local backend's paths change.

use terrane_diag::{Diagnostic, Diagnostics};
use terrane_state::{Backend, LocalBackend, LocalPaths, State, Workspaces};

use crate::commands::Context;
use crate::project::{recovery, state_error};
use crate::run;
use crate::ui::Echo;

/// What becomes of a state once it is copied.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Kept,
    /// Its backup still has the objects.
    Cleared,
}

pub fn migrate(
    context: &Context,
    from: &Workspaces,
    to: &Workspaces,
    source: Source,
    approved: bool,
) -> Result<(), Diagnostics> {
    for workspace in from.list().map_err(state_error)? {
        let (from, to) = (from.paths(&workspace), to.paths(&workspace));
        if is_same_file(&from, &to) || LocalBackend::new(from.clone()).read().map_err(state_error)?.state.is_empty() {
            continue;
        }
        let lock = |paths| run::lock(context, paths, "OperationTypeMigrate");
        let (old, new) = (lock(&from)?, lock(&to)?);
        context.ui.report(recovery::warnings(old.snapshot()));
        let (state, present) = (&old.snapshot().state, &new.snapshot().state);
        if !state.same_content(present) && !approved && !ask(context, &from, &to, present)? {
            continue;
        }
        new.replace(state);
        new.finish().map_err(state_error)?;
        if source == Source::Cleared {
            old.replace(&State::default());
        }
        old.finish().map_err(state_error)?;
        context.ui.say(&format!("Copied the state from {} to {}.", from.state.display(), to.state.display()));
    }
    Ok(())
}

fn is_same_file(a: &LocalPaths, b: &LocalPaths) -> bool {
    a == b || a.state.canonicalize().is_ok_and(|a| b.state.canonicalize().is_ok_and(|b| a == b))
}

fn ask(context: &Context, from: &LocalPaths, to: &LocalPaths, present: &State) -> Result<bool, Diagnostic> {
    let (from, to) = (from.state.display(), to.state.display());
    let loss = if present.is_empty() { "" } else { " Another state is there, and it would be overwritten." };
    let detail = format!("The backend moves it from {from} to {to}.{loss}");
    let question = format!("{detail}\nEnter \"yes\" to copy it, or \"no\" to go on without it.");
    let ask = || context.ui.ask("Copy the state?", &question, Echo::Shown, &context.interrupt);
    match context.ui.may_ask.then(ask).flatten().as_deref().map(str::trim) {
        Some("yes") => Ok(true),
        Some("no") => Ok(false),
        _ => {
            let detail = format!("The state was not copied. {detail} Answer \"yes\" or \"no\", or use -force-copy.");
            Err(Diagnostic::error("No approval to copy the state", detail))
        }
    }
}
