//! What a command works on: the workspace, the variables, the configuration and its state.

pub mod backend;
pub mod encryption;
pub mod modules;
pub mod providers;
pub mod recovery;
pub mod tests;
pub mod variables;

use std::io;
use std::path::Path;

use terrane_config::{Config, Inputs, Modules, load_module};
use terrane_diag::{Diagnostic, Diagnostics, Source};
use terrane_install::ModuleFolder;
use terrane_os::{Access, Durability, MAX_TEXT_FILE_BYTES, RunPath, read_file, replace_file};
use terrane_plan::PlanMode;
use terrane_state::{DEFAULT_WORKSPACE, Snapshot, StateError, Workspaces};

use crate::commands::Context;
use crate::log::log;
use crate::{args, until_exit};
use backend::Location;
use modules::{OnDisk, RootedAt};

pub struct Project {
    pub workspace: String,
    pub inputs: Inputs,
    pub config: &'static Config,
}

impl Project {
    pub fn load(context: &Context) -> Result<Project, Diagnostics> {
        Project::load_with(context, variables::gather(context)?)
    }

    pub fn load_with(context: &Context, inputs: Inputs) -> Result<Project, Diagnostics> {
        Project::load_from(context, ".", inputs)
    }

    /// Only the root module comes from `dir`. Installed modules and the state are still found from here.
    pub fn load_from(context: &Context, dir: &str, inputs: Inputs) -> Result<Project, Diagnostics> {
        let workspace = workspace(context)?;
        let modules = OnDisk(ModuleFolder::installed(&context.environment));
        let (config, diagnostics) = Config::load(&RootedAt(dir, modules), context.outside(&inputs, &workspace));
        let Some(config) = config else { return Err(diagnostics) };
        context.ui.report(diagnostics);
        log!(Info, "Loaded the configuration for the workspace {workspace}. Modules: {}", config.modules.len());
        Ok(Project { workspace, inputs, config: until_exit(config) })
    }

    /// Without the modules that the root calls. It is enough to find the state.
    pub fn load_root(context: &Context) -> Result<Project, Diagnostics> {
        let (workspace, inputs) = (workspace(context)?, variables::gather(context)?);
        let (root, diagnostics) = load_module(".", OnDisk(ModuleFolder::installed(&context.environment)).files(".")?);
        Ok(Project { workspace, inputs, config: until_exit(Config::of_root(diagnostics.into_result(root)?)) })
    }

    /// With the called modules if they can be loaded, for a command that must also work without them.
    pub fn load_most(context: &Context) -> Result<Project, Diagnostics> {
        let root = Project::load_root(context)?;
        let modules = OnDisk(ModuleFolder::installed(&context.environment));
        let (whole, _) = Config::load(&modules, context.outside(&root.inputs, &root.workspace));
        Ok(Project { config: whole.map_or(root.config, until_exit), ..root })
    }

    pub fn backend(&self, context: &Context) -> Result<Location, Diagnostics> {
        backend::locate(context, self)
    }

    pub fn require_configuration(&self) -> Result<(), Diagnostic> {
        match self.config.root().sources.is_empty() {
            true => Err(Diagnostic::error("No configuration files", "This folder has no .tf or .tofu files.")),
            false => Ok(()),
        }
    }

    /// A command that is run in the wrong folder must not plan to delete everything.
    pub fn require_files(&self, mode: PlanMode) -> Result<(), Diagnostic> {
        if mode != PlanMode::Destroy && self.config.root().sources.is_empty() {
            let detail = "This folder has no .tf or .tofu files. To delete every object in its state, use -destroy.";
            return Err(Diagnostic::error("No configuration files", detail));
        }
        Ok(())
    }
}

/// For commands that only look. It takes no lock.
pub fn read_state(context: &Context) -> Result<&'static Snapshot, Diagnostics> {
    let place = Project::load_root(context)?.backend(context)?.place;
    let snapshot = until_exit(place.read()?);
    context.ui.report(recovery::warnings(snapshot));
    Ok(snapshot)
}

/// `TF_WORKSPACE`, or the one that `tofu workspace select` chose.
pub fn workspace(context: &Context) -> Result<String, Diagnostic> {
    let path = context.environment.data_dir().join("environment");
    let (name, origin) = match args::variable("TF_WORKSPACE")? {
        Some(name) => (name, "TF_WORKSPACE".into()),
        None => match String::from_utf8_lossy(&read_if_present(&path)?.unwrap_or_default()).trim() {
            "" => return Ok(DEFAULT_WORKSPACE.into()),
            name => (name.into(), path.display().to_string()),
        },
    };
    if !Workspaces::is_valid_name(&name) {
        let detail = format!("{origin} names the workspace {name:?}. Use letters, digits, \"-\", \"_\" and \".\".");
        return Err(Diagnostic::error("Invalid workspace name", detail));
    }
    Ok(name)
}

pub fn is_workspace_overridden() -> Result<bool, Diagnostic> {
    Ok(args::variable("TF_WORKSPACE")?.is_some())
}

/// All at once, since an empty file would mean the default workspace.
pub fn select_workspace(context: &Context, name: &str) -> Result<(), Diagnostic> {
    let dir = context.environment.data_dir();
    let path = dir.join("environment");
    let write = |()| replace_file(&path, name.as_bytes(), Access::Everyone, Durability::Whole);
    std::fs::create_dir_all(&dir).and_then(write).map_err(|error| {
        Diagnostic::error("Cannot change the workspaces", format!("Cannot write {}: {error}.", path.display()))
    })
}

pub fn state_error(error: StateError) -> Diagnostic {
    Diagnostic::error(error.summary(), error.to_string())
}

pub fn read_source(path: &str) -> Result<Source, Diagnostics> {
    log!(Trace, "Reading {path}");
    let bytes = read_file(path, MAX_TEXT_FILE_BYTES).map_err(|error| unreadable(path.as_ref(), error))?;
    terrane_syntax::decode_text(path, bytes)
}

fn read_if_present(path: &RunPath) -> Result<Option<Vec<u8>>, Diagnostic> {
    match read_file(path, MAX_TEXT_FILE_BYTES) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some).map_err(|error| unreadable(path.written(), error)),
    }
}

fn unreadable(path: &Path, error: io::Error) -> Diagnostic {
    Diagnostic::error("Cannot read a file", format!("{} cannot be read: {error}.", path.display()))
}
