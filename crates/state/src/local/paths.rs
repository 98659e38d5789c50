//! Where the files of a local state are.

use std::io;
use std::path::{Path, PathBuf};

use crate::StateError;

pub const DEFAULT_WORKSPACE: &str = "default";
const STATE_FILE: &str = "terraform.tfstate";

/// One state file. Ours are named `STATE.*`, which the usual ignore rule `*.tfstate.*` keeps out of version control.
#[derive(Clone, Debug, PartialEq)]
pub struct LocalPaths {
    pub state: PathBuf,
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
    At(PathBuf),
    Nowhere,
}

impl LocalPaths {
    pub fn new(state: impl Into<PathBuf>) -> LocalPaths {
        LocalPaths { state: state.into(), keep: Backup::Latest }
    }

    pub fn backup(&self) -> PathBuf {
        with_suffix(&self.state, ".backup")
    }

    /// A name that is not taken, even by a command in the same second.
    pub(super) fn dated_backup(&self) -> PathBuf {
        let names =
            (jiff::Timestamp::now().as_second()..).map(|time| with_suffix(&self.state, &format!(".{time}.backup")));
        names.into_iter().find(|name| !name.exists()).expect("a folder holds only so many files")
    }

    pub fn journal(&self) -> PathBuf {
        with_suffix(&self.state, ".journal")
    }

    /// The complete copy that exists while the state file is overwritten.
    pub(super) fn copy(&self) -> PathBuf {
        with_suffix(&self.state, ".next")
    }

    /// Where a journal is kept if some of its changes could not be merged.
    pub(super) fn conflict(&self, serial: u64) -> PathBuf {
        with_suffix(&self.state, &format!(".conflict-{serial}"))
    }

    /// tofu's name for it has exactly one leading dot.
    pub(super) fn lock_info(&self) -> PathBuf {
        let name = self.state.file_name().unwrap_or_default().to_string_lossy();
        self.state.with_file_name(format!(".{}.lock.info", name.strip_prefix('.').unwrap_or(&name)))
    }
}

pub(super) fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

pub(super) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The arguments of `backend "local"`.
#[derive(Clone, Debug, PartialEq)]
pub struct Workspaces {
    /// The state file of the default workspace.
    pub path: PathBuf,
    /// Holds a folder for each other workspace.
    pub workspace_dir: PathBuf,
}

impl Default for Workspaces {
    fn default() -> Workspaces {
        Workspaces { path: STATE_FILE.into(), workspace_dir: "terraform.tfstate.d".into() }
    }
}

impl Workspaces {
    /// A name must be able to stand in a URL path unescaped, and must not lead out of `workspace_dir`.
    pub fn is_valid_name(name: &str) -> bool {
        !matches!(name, "" | "." | "..") && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.~$&+:=@".contains(c))
    }

    pub fn paths(&self, workspace: &str) -> LocalPaths {
        match workspace {
            DEFAULT_WORKSPACE => LocalPaths::new(&self.path),
            name => LocalPaths::new(self.workspace_dir.join(name).join(STATE_FILE)),
        }
    }

    /// The default workspace, then the others in order.
    pub fn list(&self) -> Result<Vec<String>, StateError> {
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
