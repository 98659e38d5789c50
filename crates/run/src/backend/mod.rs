//! Where the state is: the `backend` block, and the record of what `init` made of it.
//!
//! Other commands go by the record, and refuse to run if the block has changed since. Otherwise an edit of `path`
//! would start a new stack in silence.

mod migrate;
mod place;
mod reader;
mod record;
mod settings;

use terrane_diag::{Diagnostic, Result};
use terrane_state::{DEFAULT_WORKSPACE, Encryption, LocalPaths, Snapshot};

use crate::project::init::InitOptions;
use crate::project::{encryption, workspace};
use crate::{Project, Root};
use migrate::Migration;
pub(crate) use place::{Home, state_error};
pub use place::{Medium, Place, Remote};
pub(crate) use reader::Reader;
use record::Record;
pub use settings::Settings;

pub struct Location {
    pub settings: Settings,
    /// Of this workspace, or what `-state` names.
    pub place: Place,
}

/// What `init` does if the backend has changed.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Change {
    #[default]
    Refuse,
    Reconfigure,
    Migrate,
    ForceCopy,
}

/// The settings in the `backend` block, if there is one.
fn declared(root: &Root, project: &Project) -> Result<Option<Settings>> {
    let Some(block) = &project.config.root().backend else { return Ok(None) };
    let mut settings = Settings::of_type(&block.kind).map_err(|error| error.at(&block.span))?;
    for (name, value) in project.config.backend_settings(project.outside(root))? {
        let span = block.body.attribute(&name).map_or(&block.span, |attribute| &attribute.name.span);
        // The line would be shown, and an argument of a shared store may be a secret.
        let span = settings.kind.is_none().then_some(span);
        settings.set(&name, &value).map_err(|error| error.at(span))?;
    }
    Ok(Some(settings))
}

/// The settings that `init` recorded, if it did.
pub(crate) fn recorded(root: &Root) -> Result<Option<Settings>, Diagnostic> {
    Ok(Record::read(root)?.map(|record| record.settings))
}

/// The settings in force.
pub(crate) fn settings(root: &Root, project: &Project) -> Result<Settings> {
    let cause = match (declared(root, project)?, Record::read(root)?) {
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

pub fn locate(root: &Root, project: &Project) -> Result<Location> {
    let settings = settings(root, project)?;
    let encryption = &encryption::of(root, project)?.state;
    let place = with_state_option(root, Place::of(root.context(), &settings, &project.workspace, encryption)?);
    Ok(Location { settings, place })
}

pub(crate) fn with_state_option(root: &Root, place: Place) -> Place {
    match &root.options.state {
        Some(path) if place.paths().is_some() => return place.with_paths(LocalPaths::new(root.context().locate(path))),
        Some(_) => warn_of_local_option(root, "state", &place),
        None => {}
    }
    place
}

/// tofu passes over these options in silence, so scripts have them.
pub(crate) fn warn_of_local_option(root: &Root, name: &str, place: &Place) {
    let detail = format!("-{name} has no effect, since the state is at {place} and not in a local file.");
    root.report([Diagnostic::warning("Option for a local state", detail)]);
}

/// Records the backend for later commands, and moves the state if that is asked for. Gives the state.
pub(crate) fn initialize(root: &Root, project: &Project, options: &InitOptions<'_>) -> Result<Snapshot> {
    let (overrides, change) = (&options.backend_config, options.backend_change);
    let home = |settings: &Settings| Home::new(settings, root.context());
    let encryption = &encryption::of(root, project)?.state;
    let declared = declared(root, project)?;
    let old = if change == Change::Reconfigure { None } else { Record::read(root)? };
    let mut new = declared.clone().unwrap_or_else(Settings::local);
    match (&declared, &old) {
        (None, _) if !overrides.is_empty() => {
            let detail = "-backend-config has no effect, since the configuration has no backend block.";
            root.report([Diagnostic::warning("No backend block", detail)]);
        }
        (Some(declared), Some(old)) if overrides.is_empty() && old.is_of(declared) => {
            return read_current(root, &home(&old.settings)?, encryption);
        }
        _ => overrides.iter().filter(|text| !text.is_empty()).try_for_each(|text| new.add_override(root, text))?,
    }

    root.report(new.deprecations());
    let to = home(&new)?;
    let former = old.as_ref().map_or_else(Settings::local, |old| old.settings.clone());
    let is_same = match &to {
        Home::Local(to) if former.kind.is_none() => {
            matches!(home(&former)?, Home::Local(from) if from == *to)
        }
        _ => former == new,
    };
    if !is_same {
        if old.is_some() && change == Change::Refuse {
            let detail = "The backend's settings have changed since the last init. Use -migrate-state to copy the \
                          state to its new place, or -reconfigure to go on with whatever state is there.";
            return Err(Diagnostic::error("Backend changed", detail).into());
        }
        // A state in the default place is cleared once it is copied, or every fresh checkout would offer it again.
        let migration =
            Migration { root, encryption, clears_source: old.is_none(), approved: change == Change::ForceCopy };
        migration.run(&home(&former)?, &to, &project.workspace)?;
    }
    // Settings that do not work are not recorded, so that mending them does not count as a change of backend.
    let snapshot = read_current(root, &to, encryption)?;
    match declared {
        Some(declared) => Record::write(root, &declared, &new)?,
        None => Record::remove(root)?,
    }
    Ok(snapshot)
}

/// The workspace may have been selected for another backend, or deleted by a colleague.
fn read_current(root: &Root, home: &Home, encryption: &Encryption) -> Result<Snapshot> {
    let mut current = workspace::current(root)?;
    if matches!(home, Home::Remote { .. }) && current != DEFAULT_WORKSPACE {
        let names = home.workspaces()?;
        if names.len() == 1 && !workspace::is_overridden(root) && !root.options.keep_workspace {
            workspace::select(root, DEFAULT_WORKSPACE)?;
            root.operator.say(&format!("The backend has no workspace {current:?}, so the default one is selected."));
            current = DEFAULT_WORKSPACE.into();
        } else if home.has_workspaces() && !names.contains(&current) {
            let detail = format!(
                "The backend has no workspace {current:?}, so an apply would begin a new state. It has these: {}.",
                names.join(", ")
            );
            root.report([Diagnostic::warning("Unknown workspace", detail)]);
        }
    }
    let place = home.place(root.context(), &current, encryption)?;
    Ok(if place.paths().is_some() { with_state_option(root, place) } else { place }.read()?)
}
