//! A folder for downloads in progress. One that a killed run left behind is removed by the next.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use tempfile::{Builder, TempDir};
use terrane_diag::Diagnostic;

use crate::Environment;
use crate::files::{cannot, names_in};

const PREFIX: &str = ".terrane-download-";

pub(super) struct Scratch {
    dir: TempDir,
    /// Locked for as long as the folder is in use.
    _in_use: File,
}

impl Scratch {
    /// In the data folder, so that even a killed run leaves nothing among the user's files.
    pub fn near_providers(environment: &Environment) -> Result<Scratch, Diagnostic> {
        // The folder of providers may be a volume of its own.
        let providers = Some(environment.data_dir().join("providers")).filter(|dir| dir.is_dir());
        Scratch::new(&providers.unwrap_or_else(|| environment.data_dir()))
    }

    pub fn new(parent: &Path) -> Result<Scratch, Diagnostic> {
        for name in names_in(parent)?.iter().filter(|name| name.starts_with(PREFIX)) {
            // An empty one may be so new that its owner has yet to lock it.
            let path = parent.join(name);
            if names_in(&path).is_ok_and(|names| !names.is_empty())
                && File::open(&path).is_ok_and(|dir| dir.try_lock().is_ok())
            {
                fs::remove_dir_all(path).ok();
            }
        }
        let make = || -> io::Result<Scratch> {
            fs::create_dir_all(parent)?;
            let dir = Builder::new().prefix(PREFIX).tempdir_in(parent)?;
            let in_use = File::open(dir.path())?;
            // Where folders cannot be locked, none is ever taken for abandoned.
            in_use.try_lock().ok();
            Ok(Scratch { dir, _in_use: in_use })
        };
        make().map_err(|error| cannot("write", parent, error))
    }

    pub fn path(&self) -> &Path {
        self.dir.path()
    }
}
