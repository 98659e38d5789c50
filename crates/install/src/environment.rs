//! The folders that installation depends on.

use std::path::PathBuf;

use terrane_os::{Context, RunPath};

#[derive(Clone)]
pub struct Environment {
    /// Its folder is that of the root module.
    pub context: Context,
    /// Where the command was started, before any `-chdir`.
    pub launch_dir: PathBuf,
}

impl Environment {
    /// `.terraform`, or what `TF_DATA_DIR` names.
    pub fn data_dir(&self) -> RunPath {
        self.path("TF_DATA_DIR").unwrap_or_else(|| self.context.locate(".terraform"))
    }

    pub fn lock_file(&self) -> RunPath {
        self.context.locate(".terraform.lock.hcl")
    }

    /// Where terrane keeps what it can compute again. None for a user with no home.
    pub fn user_cache_dir(&self) -> Option<RunPath> {
        let base = self.path("XDG_CACHE_HOME").filter(|path| path.written().is_absolute());
        Some(base.or_else(|| self.in_home(".cache"))?.join("terrane"))
    }

    pub(crate) fn in_home(&self, name: &str) -> Option<RunPath> {
        Some(self.path("HOME")?.join(name))
    }

    /// What a variable names.
    pub(crate) fn path(&self, name: &str) -> Option<RunPath> {
        Some(self.context.locate(self.context.variable(name)?))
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
