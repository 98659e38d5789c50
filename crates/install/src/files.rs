//! Reading files, and replacing files and folders so that a failure leaves the old one whole.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use tempfile::{Builder, TempDir};
use terrane_diag::Diagnostic;
use terrane_os::{Access, Durability, RunPath, Scratch, StagedFile, symlink};

/// No host, version or platform has a name that starts like these.
const STAGED_PREFIX: &str = ".terrane-";
const SCRATCH_PREFIX: &str = ".terrane-download-";

pub(crate) fn cannot(verb: &str, path: &RunPath, error: io::Error) -> Diagnostic {
    Diagnostic::error(format!("Cannot {verb} a file or folder"), format!("{}: {error}.", path.display()))
}

pub(crate) fn read_if_present(path: &RunPath) -> Result<Option<Vec<u8>>, Diagnostic> {
    match fs::read(path) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(cannot("read", path, error)),
    }
}

/// The names in a folder, sorted. None if there is no such folder.
pub(crate) fn names_in(dir: &RunPath) -> Result<Vec<String>, Diagnostic> {
    let entries = match fs::read_dir(dir).and_then(Iterator::collect::<io::Result<Vec<_>>>) {
        Ok(entries) => entries,
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Vec::new(),
        Err(error) => return Err(cannot("read", dir, error)),
    };
    let mut names: Vec<String> = entries.iter().filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    Ok(names)
}

/// Also makes its folder. A link stays a link, since several root modules may share one lock file.
pub(crate) fn stage_file(path: &RunPath, bytes: &[u8], durability: Durability) -> Result<StagedFile, Diagnostic> {
    let staged =
        fs::create_dir_all(path.folder()).and_then(|()| StagedFile::new(path, bytes, Access::AsBefore, durability));
    staged.map_err(|error| cannot("write", path, error))
}

pub(crate) fn write_file(path: &RunPath, bytes: &[u8], durability: Durability) -> Result<(), Diagnostic> {
    stage_file(path, bytes, durability)?.commit().map(drop).map_err(|error| cannot("write", path, error))
}

/// A folder for downloads in progress. One that a killed run left behind is removed by the next.
pub(crate) fn scratch_in(parent: &RunPath) -> Result<Scratch, Diagnostic> {
    Scratch::remove_abandoned(parent, SCRATCH_PREFIX);
    let made = fs::create_dir_all(parent).and_then(|()| Scratch::new(parent, SCRATCH_PREFIX));
    made.map_err(|error| cannot("write", parent, error))
}

/// A folder, or a link to one, that is being built out of sight. Dropping it removes all trace of it.
pub(crate) struct StagedDir {
    holder: TempDir,
    target: RunPath,
}

impl StagedDir {
    /// Built in `near`, which must be on the target's file system. Nothing is at [`StagedDir::path`] yet.
    pub fn within(near: &Path, target: &RunPath) -> Result<StagedDir, Diagnostic> {
        let holder = Builder::new().prefix(STAGED_PREFIX).tempdir_in(near);
        Ok(StagedDir { holder: holder.map_err(|error| cannot("write", target, error))?, target: target.clone() })
    }

    pub fn link(target: &RunPath, original: &Path) -> Result<StagedDir, Diagnostic> {
        // The nearest folder that exists is on the target's file system, and nothing has to be created above it.
        let near = target.ancestors().skip(1).find(|dir| dir.is_dir()).unwrap_or(target);
        let staged = StagedDir::within(near, target)?;
        link_or_copy(original, &staged.path()).map_err(|error| cannot("write", target, error))?;
        Ok(staged)
    }

    pub fn path(&self) -> PathBuf {
        self.holder.path().join("new")
    }

    pub fn commit(self) -> Result<(), Diagnostic> {
        let old = self.holder.path().join("old");
        let swap = || {
            fs::create_dir_all(self.target.folder())?;
            let had_old = fs::rename(&self.target, &old).is_ok();
            let result = fs::rename(self.path(), &self.target);
            if result.is_err() && had_old {
                fs::rename(&old, &self.target)?;
            }
            result
        };
        swap().map_err(|error| cannot("write", &self.target, error))
    }
}

/// A symbolic link to a folder or, on a file system without them, a copy.
pub(crate) fn link_or_copy(original: &Path, link: &Path) -> io::Result<()> {
    symlink(std::path::absolute(original)?, link)
        .or_else(|_| copy_files(original, link, |from, to| fs::copy(from, to).map(drop)))
}

/// Makes the folder `to`, which needs `from` no more but takes no room of its own where that can be helped.
pub(crate) fn share_files(from: &Path, to: &Path) -> io::Result<()> {
    // A copy is a clone on the file systems that have them.
    copy_files(from, to, |from, to| fs::hard_link(from.canonicalize()?, to).or_else(|_| fs::copy(from, to).map(drop)))
}

/// Follows links. The system refuses a path with too many of them, which ends a loop.
fn copy_files(from: &Path, to: &Path, copy: fn(&Path, &Path) -> io::Result<()>) -> io::Result<()> {
    let entries = fs::read_dir(from)?.collect::<io::Result<Vec<_>>>()?;
    fs::create_dir(to)?;
    for (from, to) in entries.iter().map(|entry| (entry.path(), to.join(entry.file_name()))) {
        match fs::metadata(&from)? {
            found if found.is_dir() => copy_files(&from, &to, copy)?,
            found if found.is_file() => copy(&from, &to)?,
            _ => return Err(io::Error::other(format!("{} is not a file or a folder", from.display()))),
        }
    }
    Ok(())
}

/// Waits for other processes that work in a folder, and keeps them out until the result is dropped.
/// None if there is no such folder, or if its file system has no locks.
pub(crate) fn lock_dir(dir: &Path) -> Option<File> {
    File::open(dir).ok().filter(|dir| dir.lock().is_ok())
}

/// Whether both paths lead to one thing that exists.
pub(crate) fn same_place(a: &Path, b: &Path) -> bool {
    matches!((fs::canonicalize(a), fs::canonicalize(b)), (Ok(a), Ok(b)) if a == b)
}
