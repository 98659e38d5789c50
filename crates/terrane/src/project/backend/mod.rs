//! Where the state is: the `backend` block, and the record of what `init` made of it.
//!
//! Other commands go by the record, and refuse to run if the block has changed since. Otherwise an edit of `path`
//! would start a new stack in silence.

mod migrate;
mod place;
mod reader;
mod record;
mod settings;

use terrane_diag::{Diagnostic, Diagnostics};
use terrane_state::{DEFAULT_WORKSPACE, Encryption, LocalPaths, Snapshot};

use super::{Project, encryption, is_workspace_overridden, select_workspace, workspace};
use crate::args::{Flag, flags};
use crate::commands::Context;
use migrate::{Migration, Source};
pub use place::{Home, Medium, Place, Remote};
pub use reader::Reader;
use record::Record;
pub use settings::Settings;

pub struct Location {
    pub settings: Settings,
    /// Of this workspace, or what `-state` names.
    pub place: Place,
}

/// What `init` does if the backend has changed.
#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    Refuse,
    Reconfigure,
    Migrate,
    ForceCopy,
}

/// The settings in the `backend` block, if there is one.
fn declared(context: &Context, project: &Project) -> Result<Option<Settings>, Diagnostics> {
    let Some(block) = &project.config.root().backend else { return Ok(None) };
    let mut settings = Settings::of_type(&block.kind).map_err(|error| error.at(&block.span))?;
    for (name, value) in project.config.backend_settings(context.outside(&project.inputs, &project.workspace))? {
        let span = block.body.attribute(&name).map_or(&block.span, |attribute| &attribute.name.span);
        // The line would be shown, and an argument of a shared store may be a secret.
        let span = settings.kind.is_none().then_some(span);
        settings.set(&name, &value).map_err(|error| error.at(span))?;
    }
    Ok(Some(settings))
}

/// The settings that `init` recorded, if it did.
pub fn recorded(context: &Context) -> Result<Option<Settings>, Diagnostic> {
    Ok(Record::read(context)?.map(|record| record.settings))
}

/// The settings in force.
pub fn settings(context: &Context, project: &Project) -> Result<Settings, Diagnostics> {
    let cause = match (declared(context, project)?, Record::read(context)?) {
        (None, None) => return Ok(Settings::local()),
        (Some(declared), Some(record)) if record.is_of(&declared) || record.settings == declared => {
            return Ok(record.settings);
        }
        (_, None) => "The backend block is new. Run \"terrane init\".",
        (None, _) => "The backend block was removed. Run \"terrane init -migrate-state\" or \"-reconfigure\".",
        _ => "The backend block has changed. Run \"terrane init -migrate-state\" or \"-reconfigure\".",
    };
    Err(Diagnostic::error("Backend not initialized", cause).into())
}

pub fn home(context: &Context, settings: &Settings) -> Result<Home, Diagnostic> {
    Home::new(settings, &context.os)
}

pub fn locate(context: &Context, project: &Project) -> Result<Location, Diagnostics> {
    let settings = settings(context, project)?;
    let encryption = &encryption::of(context, project)?.state;
    let place = with_state_flag(context, home(context, &settings)?.place(&project.workspace, encryption)?);
    Ok(Location { settings, place })
}

/// The file that `-state` names.
pub fn given_file(context: &Context) -> Option<LocalPaths> {
    let given = context.args.flags.iter().rfind(|(flag, path)| **flag == flags::STATE && !path.is_empty());
    given.map(|(_, path)| LocalPaths::new(context.os.locate(path)))
}

pub fn with_state_flag(context: &Context, place: Place) -> Place {
    match given_file(context) {
        Some(paths) if place.paths().is_some() => return place.with_paths(paths),
        Some(_) => warn_of_local_option(context, &flags::STATE, &place),
        None => {}
    }
    place
}

/// tofu passes over these options in silence, so scripts have them.
pub fn warn_of_local_option(context: &Context, flag: &Flag, place: &Place) {
    let detail = format!("-{} has no effect, since the state is at {place} and not in a local file.", flag.name);
    context.ui.report([Diagnostic::warning("Option for a local state", detail)]);
}

/// Records the backend for later commands, and moves the state if that is asked for. Gives the state.
pub fn initialize<'a>(
    context: &'static Context,
    project: &Project,
    overrides: impl Iterator<Item = &'a str>,
    change: Change,
) -> Result<Snapshot, Diagnostics> {
    let overrides: Vec<&str> = overrides.collect();
    let encryption = &encryption::of(context, project)?.state;
    let declared = declared(context, project)?;
    let old = if change == Change::Reconfigure { None } else { Record::read(context)? };
    let mut new = declared.clone().unwrap_or_else(Settings::local);
    match (&declared, &old) {
        (None, _) if !overrides.is_empty() => {
            let detail = "-backend-config has no effect, since the configuration has no backend block.";
            context.ui.report([Diagnostic::warning("No backend block", detail)]);
        }
        (Some(declared), Some(old)) if overrides.is_empty() && old.is_of(declared) => {
            return read_current(context, &home(context, &old.settings)?, encryption);
        }
        _ => overrides.iter().filter(|text| !text.is_empty()).try_for_each(|text| new.add_override(text))?,
    }

    context.ui.report(new.deprecations());
    let to = home(context, &new)?;
    let former = old.as_ref().map_or_else(Settings::local, |old| old.settings.clone());
    let is_same = match &to {
        Home::Local(to) if former.kind.is_none() => matches!(home(context, &former)?, Home::Local(from) if from == *to),
        _ => former == new,
    };
    if !is_same {
        if old.is_some() && change == Change::Refuse {
            let detail = "The backend's settings have changed since the last init. Use -migrate-state to copy the \
                          state to its new place, or -reconfigure to go on with whatever state is there.";
            return Err(Diagnostic::error("Backend changed", detail).into());
        }
        // A state in the default place is cleared once it is copied, or every fresh checkout would offer it again.
        let source = if old.is_some() { Source::Kept } else { Source::Cleared };
        let migration = Migration { context, encryption, source, approved: change == Change::ForceCopy };
        migration.run(&home(context, &former)?, &to, &project.workspace)?;
    }
    // Settings that do not work are not recorded, so that mending them does not count as a change of backend.
    let snapshot = read_current(context, &to, encryption)?;
    match declared {
        Some(declared) => Record::new(&declared, new).write(context)?,
        None => Record::remove(context)?,
    }
    Ok(snapshot)
}

/// The workspace may have been selected for another backend, or deleted by a colleague.
fn read_current(context: &Context, home: &Home, encryption: &Encryption) -> Result<Snapshot, Diagnostics> {
    let mut current = workspace(context)?;
    if matches!(home, Home::Remote { .. }) && current != DEFAULT_WORKSPACE {
        let names = home.workspaces()?;
        // Under `-init` a plan follows at once, and must not be for another workspace than the user thinks.
        if names.len() == 1 && !is_workspace_overridden()? && !context.args.is_on(&flags::INIT) {
            select_workspace(context, DEFAULT_WORKSPACE)?;
            context.ui.say(&format!("The backend has no workspace {current:?}, so the default one is selected."));
            current = DEFAULT_WORKSPACE.into();
        } else if home.has_workspaces() && !names.contains(&current) {
            let detail = format!(
                "The backend has no workspace {current:?}, so an apply would begin a new state. It has these: {}.",
                names.join(", ")
            );
            context.ui.report([Diagnostic::warning("Unknown workspace", detail)]);
        }
    }
    let place = home.place(&current, encryption)?;
    Ok(if place.paths().is_some() { with_state_flag(context, place) } else { place }.read()?)
}
