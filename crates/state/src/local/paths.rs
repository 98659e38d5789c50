//! Where the files of a local state are.

use std::ffi::OsString;
use std::io;

use terrane_os::{Context, RunPath};

use crate::{Result, StateError};

pub const DEFAULT_WORKSPACE: &str = "default";
const STATE_FILE: &str = "terraform.tfstate";

/// One state file. Ours are named `STATE.*`, which the usual ignore rule `*.tfstate.*` keeps out of version control.
#[derive(Clone, Debug, PartialEq)]
pub struct LocalPaths {
    pub state: RunPath,
    pub keep: Backup,
}

/// Where a session keeps the state file as it was before its first write.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Backup {
    /// In [`LocalPaths::backup`], over the last one.
    #[default]
    Latest,
    /// In a file of its own, named after the time.
    Dated,
    At(RunPath),
    Nowhere,
}

impl LocalPaths {
    pub fn new(state: RunPath) -> LocalPaths {
        LocalPaths { state, keep: Backup::Latest }
    }

    pub fn backup(&self) -> RunPath {
        with_suffix(&self.state, ".backup")
    }

    /// A name that is not taken, even by a command in the same second.
    pub(super) fn dated_backup(&self) -> RunPath {
        let names =
            (jiff::Timestamp::now().as_second()..).map(|time| with_suffix(&self.state, &format!(".{time}.backup")));
        names.into_iter().find(|name| !name.exists()).expect("a folder holds only so many files")
    }

    pub fn journal(&self) -> RunPath {
        with_suffix(&self.state, ".journal")
    }

    /// The complete copy that exists while the state file is overwritten.
    pub(super) fn copy(&self) -> RunPath {
        with_suffix(&self.state, ".next")
    }

    /// Where a journal is kept if some of its changes could not be merged.
    pub(super) fn conflict(&self, serial: u64) -> RunPath {
        with_suffix(&self.state, &format!(".conflict-{serial}"))
    }

    /// tofu's name for it has exactly one leading dot.
    pub(super) fn lock_info(&self) -> RunPath {
        let name = self.state.file_name().unwrap_or_default().to_string_lossy();
        self.state.map(|state| state.with_file_name(format!(".{}.lock.info", name.strip_prefix('.').unwrap_or(&name))))
    }
}

fn with_suffix(path: &RunPath, suffix: &str) -> RunPath {
    path.map(|path| OsString::from_iter([path.as_os_str(), suffix.as_ref()]).into())
}

/// The arguments of `backend "local"`.
#[derive(Clone, Debug, PartialEq)]
pub struct Workspaces {
    /// The state file of the default workspace.
    pub path: RunPath,
    /// Holds a folder for each other workspace.
    pub workspace_dir: RunPath,
}

impl Workspaces {
    /// An argument that is not given has its default.
    pub fn new(context: &Context, path: Option<&str>, workspace_dir: Option<&str>) -> Workspaces {
        let workspace_dir = context.locate(workspace_dir.unwrap_or("terraform.tfstate.d"));
        Workspaces { path: context.locate(path.unwrap_or(STATE_FILE)), workspace_dir }
    }

    /// A name must be able to stand in a URL path unescaped, and must not lead out of `workspace_dir`.
    pub fn is_valid_name(name: &str) -> bool {
        !matches!(name, "" | "." | "..") && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.~$&+:=@".contains(c))
    }

    pub fn paths(&self, workspace: &str) -> LocalPaths {
        match workspace {
            DEFAULT_WORKSPACE => LocalPaths::new(self.path.clone()),
            name => LocalPaths::new(self.workspace_dir.join(name).join(STATE_FILE)),
        }
    }

    /// The default workspace, then the others in order.
    pub fn list(&self) -> Result<Vec<String>> {
        let entries = match std::fs::read_dir(&self.workspace_dir).and_then(Iterator::collect) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            entries => entries.map_err(StateError::io("list", &self.workspace_dir))?,
        };
        let folders = entries.into_iter().filter(|entry| entry.path().is_dir());
        let mut names: Vec<String> = folders.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        names.retain(|name| name != DEFAULT_WORKSPACE);
        names.sort();
        names.insert(0, DEFAULT_WORKSPACE.into());
        Ok(names)
    }
}
