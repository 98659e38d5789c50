//! Gives a file all of its new content or none of it: that is written beside the file, and then takes its name.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::fchown;
use std::path::{Path, PathBuf};

use crate::path::folder_of;
use crate::{Disk, Status, permissions, write_options};

/// Who may read the new file.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Owner,
    /// As far as the umask allows.
    Everyone,
    /// For a file that belongs to the user. A link stays a link, and the file keeps its mode and its owner. If there is
    /// none yet, it is for everyone.
    AsBefore,
}

/// What a power cut may leave.
#[derive(Clone, Copy, PartialEq)]
pub enum Durability {
    /// Anything, so this is for a file that can be made again.
    Eventual,
    /// The old content or the new.
    Whole,
    /// The new content.
    Synced,
}

/// The folder must exist.
pub fn replace_file(path: &Path, bytes: &[u8], access: Access, durability: Durability) -> io::Result<()> {
    StagedFile::new(path, bytes, access, durability)?.commit().map(drop)
}

/// The new content of a file, not yet in its place. Dropping it removes all trace of it.
pub struct StagedFile {
    file: File,
    temporary: Temporary,
    target: PathBuf,
    durability: Durability,
    disk: Disk,
}

/// Unlike `tempfile`'s own, it keeps a path relative, so no folder above need be open to the user.
struct Temporary(PathBuf);

impl Drop for Temporary {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

impl StagedFile {
    /// The first half of [`replace_file`], which is all that may fail for want of room.
    pub fn new(path: &Path, bytes: &[u8], access: Access, durability: Durability) -> io::Result<StagedFile> {
        let old = if access == Access::AsBefore { fs::canonicalize(path).ok() } else { None };
        let target = old.clone().unwrap_or_else(|| path.to_owned());
        let mode = permissions(if access == Access::Owner || old.is_some() { 0o600 } else { 0o644 });
        let new = tempfile::Builder::new().prefix(".terrane-").permissions(mode).tempfile_in(folder_of(&target))?;
        let (file, temporary) = new.keep().map(|(file, path)| (file, Temporary(path)))?;
        if let Some(old) = old {
            let Status { user, group, mode, .. } = Status::at(old)?;
            // Only root may give a file away. Others can at most keep the group.
            let _ = fchown(&file, Some(user), Some(group)).or_else(|_| fchown(&file, None, Some(group)));
            file.set_permissions(permissions(mode))?;
        }
        StagedFile { file, temporary, target, durability, disk: Disk::REAL }.fill(bytes)
    }

    /// For the owner, and for a writer that has the file to itself. The content waits in `PATH.tmp`, so that crashes
    /// leave no more than one copy of it.
    pub fn under_lock(disk: Disk, path: &Path, bytes: &[u8], durability: Durability) -> io::Result<StagedFile> {
        let temporary = Temporary(path.with_added_extension("tmp"));
        let _ = fs::remove_file(&temporary.0);
        let file = write_options(0o600).create_new(true).open(&temporary.0)?;
        StagedFile { file, temporary, target: path.to_owned(), durability, disk }.fill(bytes)
    }

    fn fill(self, bytes: &[u8]) -> io::Result<StagedFile> {
        self.disk.write_at(&self.file, bytes, 0)?;
        if self.durability != Durability::Eventual {
            self.disk.sync(&self.file)?;
        }
        Ok(self)
    }

    /// Gives the file, open for writing.
    pub fn commit(mut self) -> io::Result<File> {
        self.disk.rename(&self.temporary.0, &self.target)?;
        // The name is free again, and may be another writer's by the time this is dropped.
        self.temporary.0.clear();
        if self.durability == Durability::Synced {
            self.disk.sync_folder(folder_of(&self.target))?;
        }
        Ok(self.file)
    }
}
