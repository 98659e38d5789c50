//! The folders and environment variables that installation depends on, as data.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use terrane_os::Context;

#[derive(Clone, Default)]
pub struct Environment {
    /// The folder of the root module. Empty for the process's working directory.
    pub working_dir: PathBuf,
    /// Where the command was started, before any `-chdir`.
    pub launch_dir: PathBuf,
    pub variables: BTreeMap<OsString, OsString>,
}

impl Environment {
    /// That of this process, once it has changed to the root module's folder.
    pub fn of_process(launch_dir: &Path) -> Environment {
        let variables = std::env::vars_os().collect();
        Environment { working_dir: PathBuf::new(), launch_dir: launch_dir.to_owned(), variables }
    }

    pub fn context(&self) -> Context {
        Context::new(std::env::current_dir().unwrap_or_default().join(&self.working_dir), self.variables.clone())
    }

    /// `.terraform`, or what `TF_DATA_DIR` names.
    pub fn data_dir(&self) -> PathBuf {
        self.working_dir.join(self.data_dir_as_given())
    }

    pub fn lock_file(&self) -> PathBuf {
        self.working_dir.join(".terraform.lock.hcl")
    }

    /// Where terrane keeps what it can compute again. None for a user with no home.
    pub fn user_cache_dir(&self) -> Option<PathBuf> {
        let base = self.path("XDG_CACHE_HOME").filter(|path| path.is_absolute()).map(Path::to_owned);
        Some(base.or_else(|| Some(self.home()?.join(".cache")))?.join("terrane"))
    }

    pub(crate) fn data_dir_as_given(&self) -> &Path {
        self.path("TF_DATA_DIR").unwrap_or(Path::new(".terraform"))
    }

    pub(crate) fn home(&self) -> Option<&Path> {
        self.path("HOME")
    }

    /// An empty variable counts as unset.
    pub(crate) fn variable(&self, name: &str) -> Option<&OsStr> {
        self.variables.get(OsStr::new(name)).map(OsString::as_os_str).filter(|value| !value.is_empty())
    }

    pub(crate) fn path(&self, name: &str) -> Option<&Path> {
        self.variable(name).map(Path::new)
    }
}

/// The platform as provider packages name it, such as `linux_amd64`.
pub fn platform() -> String {
    let system = if cfg!(target_os = "macos") { "darwin" } else { std::env::consts::OS };
    let processor = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "x86" => "386",
        "aarch64" => "arm64",
        other => other,
    };
    format!("{system}_{processor}")
}
