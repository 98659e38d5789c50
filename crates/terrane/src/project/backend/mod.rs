//! Where the state is: the `backend` block, and the record of what `init` made of it.
//!
//! Other commands go by the record, and refuse to run if the block has changed since. Otherwise an edit of `path`
//! would start a new stack in silence.

mod migrate;
mod record;

use std::collections::BTreeMap;

use terrane_addr::Name;
use terrane_diag::{Diagnostic, Diagnostics, did_you_mean};
use terrane_state::{LocalPaths, Workspaces};
use terrane_value::{Type, Value, convert};

use super::{Project, read_source};
use crate::args::flags;
use crate::commands::Context;
use record::Record;

pub const LOCAL: &str = "local";

/// The arguments of the local backend.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Settings {
    pub path: Option<String>,
    pub workspace_dir: Option<String>,
}

pub struct Location {
    pub settings: Settings,
    /// Of this workspace, or what `-state` names.
    pub paths: LocalPaths,
}

/// What `init` does if the backend has changed.
#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    Refuse,
    Reconfigure,
    Migrate,
    ForceCopy,
}

impl Settings {
    pub fn workspaces(&self) -> Workspaces {
        let Workspaces { path, workspace_dir } = Workspaces::default();
        Workspaces {
            path: self.path.as_ref().map_or(path, Into::into),
            workspace_dir: self.workspace_dir.as_ref().map_or(workspace_dir, Into::into),
        }
    }

    fn set(&mut self, name: &str, value: &Value) -> Result<(), Diagnostic> {
        let invalid = |detail: String| Diagnostic::error("Invalid backend setting", detail);
        let setting = match name {
            "path" => &mut self.path,
            "workspace_dir" => &mut self.workspace_dir,
            _ => {
                let hint = did_you_mean(name, ["path", "workspace_dir"]);
                return Err(invalid(format!("The local backend has no argument {name:?}.{hint}")));
            }
        };
        match convert(value, &Type::String) {
            Ok(text) if text.is_known() && text.marks().is_empty() && text.as_str() != Some("") => {
                *setting = text.as_str().map(Into::into);
                Ok(())
            }
            _ => Err(invalid(format!("The backend's {name} must be a string that is neither empty nor secret."))),
        }
    }

    /// `-backend-config`: `NAME=VALUE`, or a file of arguments.
    fn add_override(&mut self, text: &str) -> Result<(), Diagnostics> {
        if let Some((name, value)) = text.split_once('=') {
            return Ok(self.set(name.trim(), &Value::string(value))?);
        }
        let source = read_source(text)?;
        let parse = if text.ends_with(".json") { terrane_syntax::parse_json_file } else { terrane_syntax::parse_file };
        let (body, mut diagnostics) = parse(source);
        for block in &body.blocks {
            let error = Diagnostic::error("Invalid backend setting", "The local backend has no blocks.");
            diagnostics.push(error.at(block.kind.span));
        }
        for attribute in &diagnostics.into_result(body)?.attributes {
            let value = terrane_eval::constant(&attribute.expr)?;
            self.set(&attribute.name.text, &value).map_err(|error| error.at(attribute.name.span))?;
        }
        Ok(())
    }

    pub fn to_values(&self) -> BTreeMap<Name, Value> {
        let settings = [("path", &self.path), ("workspace_dir", &self.workspace_dir)];
        settings.into_iter().filter_map(|(name, text)| Some((name.into(), Value::string(text.as_ref()?)))).collect()
    }
}

/// The settings in the `backend` block, if there is one.
fn declared(project: &Project) -> Result<Option<Settings>, Diagnostics> {
    let Some(block) = &project.config.root().backend else { return Ok(None) };
    if block.kind != LOCAL {
        let detail = format!("terrane supports only the \"local\" backend, not {:?}.", block.kind);
        return Err(Diagnostic::error("Unsupported backend", detail).at(block.span).into());
    }
    let mut settings = Settings::default();
    for (name, value) in project.config.backend_settings(&project.inputs, &project.workspace)? {
        let span = block.body.attribute(&name).map_or(block.span, |attribute| attribute.name.span);
        settings.set(&name, &value).map_err(|error| error.at(span))?;
    }
    Ok(Some(settings))
}

/// The settings that `init` recorded, if it did.
pub fn recorded(context: &Context) -> Result<Option<Settings>, Diagnostic> {
    Ok(Record::read(context)?.map(|record| record.settings))
}

pub fn locate(context: &Context, project: &Project) -> Result<Location, Diagnostics> {
    let settings = match (declared(project)?, Record::read(context)?) {
        (None, None) => Settings::default(),
        (Some(declared), Some(record)) if record.is_of(&declared) || record.settings == declared => record.settings,
        (declared, record) => {
            let cause = match (declared, record) {
                (_, None) => "The backend block is new. Run \"terrane init\".",
                (None, _) => "The backend block was removed. Run \"terrane init -migrate-state\" or \"-reconfigure\".",
                _ => "The backend block has changed. Run \"terrane init -migrate-state\" or \"-reconfigure\".",
            };
            return Err(Diagnostic::error("Backend not initialized", cause).into());
        }
    };
    let given = context.args.flags.iter().rfind(|(flag, path)| **flag == flags::STATE && !path.is_empty());
    let paths =
        given.map_or_else(|| settings.workspaces().paths(&project.workspace), |(_, path)| LocalPaths::new(path));
    Ok(Location { settings, paths })
}

/// Records the backend for later commands, and moves the state if that is asked for.
pub fn initialize<'a>(
    context: &Context,
    project: &Project,
    overrides: impl Iterator<Item = &'a str>,
    change: Change,
) -> Result<(), Diagnostics> {
    let overrides: Vec<&str> = overrides.collect();
    let declared = declared(project)?;
    let old = if change == Change::Reconfigure { None } else { Record::read(context)? };
    let mut new = declared.clone().unwrap_or_default();
    match (&declared, &old) {
        (None, _) if !overrides.is_empty() => {
            let detail = "-backend-config has no effect, since the configuration has no backend block.";
            context.ui.report([Diagnostic::warning("No backend block", detail)]);
        }
        (Some(declared), Some(old)) if overrides.is_empty() && old.is_of(declared) => return Ok(()),
        _ => overrides.iter().filter(|text| !text.is_empty()).try_for_each(|text| new.add_override(text))?,
    }

    let from = old.as_ref().map(|old| old.settings.workspaces()).unwrap_or_default();
    if from != new.workspaces() {
        if old.is_some() && change == Change::Refuse {
            let detail = "The backend's settings have changed since the last init. Use -migrate-state to copy the \
                          state to its new place, or -reconfigure to go on with whatever state is there.";
            return Err(Diagnostic::error("Backend changed", detail).into());
        }
        // A state in the default place is cleared once it is copied, or every fresh checkout would offer it again.
        let source = if old.is_some() { migrate::Source::Kept } else { migrate::Source::Cleared };
        migrate::migrate(context, &from, &new.workspaces(), source, change == Change::ForceCopy)?;
    }
    match declared {
        Some(declared) => Record::new(&declared, new).write(context)?,
        None => Record::remove(context)?,
    }
    Ok(())
}
