//! A temporary folder that is locked while it is in use, so that one which a killed run has left can be told and removed.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use tempfile::TempDir;

use crate::{Status, permissions, user_id};

/// For its owner only. Dropping it removes it.
pub struct Scratch {
    dir: TempDir,
    _in_use: File,
}

impl Scratch {
    pub fn new(parent: &Path, prefix: &str) -> io::Result<Scratch> {
        let dir = tempfile::Builder::new().prefix(prefix).permissions(permissions(0o700)).tempdir_in(parent)?;
        let in_use = File::open(dir.path())?;
        // Where folders cannot be locked, none is ever taken for abandoned.
        if in_use.try_lock().is_ok() {
            File::create(dir.path().join("locked"))?;
        }
        Ok(Scratch { dir, _in_use: in_use })
    }

    pub fn path(&self) -> &Path {
        self.dir.path()
    }

    /// Those of this user.
    pub fn remove_abandoned(parent: &Path, prefix: &str) {
        for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
            let path = entry.path();
            if entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes())
                && entry.metadata().is_ok_and(|folder| folder.is_dir() && Status::of(&folder).user == user_id())
                // An empty one may be so new that its owner has yet to lock it.
                && fs::read_dir(&path).is_ok_and(|mut content| content.next().is_some())
                && File::open(&path).is_ok_and(|folder| folder.try_lock().is_ok())
            {
                let _ = fs::remove_dir_all(path);
            }
        }
    }
}
