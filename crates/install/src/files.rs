//! Reading files, and replacing files and folders so that a failure leaves the old one whole.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use tempfile::{Builder, NamedTempFile, TempDir};
use terrane_diag::Diagnostic;

/// Starts the name of everything temporary. No host, version or platform is named so.
const TEMPORARY_PREFIX: &str = ".terrane-";

pub(crate) fn cannot(verb: &str, path: &Path, error: io::Error) -> Diagnostic {
    Diagnostic::error(format!("Cannot {verb} a file or folder"), format!("{}: {error}.", path.display()))
}

pub(crate) fn read_if_present(path: &Path) -> Result<Option<Vec<u8>>, Diagnostic> {
    match fs::read(path) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(cannot("read", path, error)),
    }
}

/// The names in a folder, sorted. None if there is no such folder.
pub(crate) fn names_in(dir: &Path) -> Result<Vec<String>, Diagnostic> {
    let entries = match fs::read_dir(dir).and_then(Iterator::collect::<io::Result<Vec<_>>>) {
        Ok(entries) => entries,
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Vec::new(),
        Err(error) => return Err(cannot("read", dir, error)),
    };
    let mut names: Vec<String> = entries.iter().filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    Ok(names)
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The whole new content of a file, beside it and not yet in its place.
pub(crate) struct StagedFile {
    content: NamedTempFile,
    target: PathBuf,
}

impl StagedFile {
    pub fn new(path: &Path, bytes: &[u8]) -> Result<StagedFile, Diagnostic> {
        // Several root modules may share one lock file through links.
        let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let stage = || {
            fs::create_dir_all(parent(&target))?;
            let mode = Permissions::from_mode(0o644);
            let mut content = Builder::new().prefix(TEMPORARY_PREFIX).permissions(mode).tempfile_in(parent(&target))?;
            if let Ok(old) = fs::metadata(&target) {
                content.as_file().set_permissions(old.permissions())?;
            }
            content.write_all(bytes)?;
            Ok(content)
        };
        Ok(StagedFile { content: stage().map_err(|error| cannot("write", path, error))?, target })
    }

    /// For a file that cannot be made again: a crash then leaves the old content or the new, never an empty file.
    pub fn synced(self) -> Result<StagedFile, Diagnostic> {
        self.content.as_file().sync_data().map_err(|error| cannot("write", &self.target, error))?;
        Ok(self)
    }

    pub fn commit(self) -> Result<(), Diagnostic> {
        self.content.persist(&self.target).map(drop).map_err(|failure| cannot("write", &self.target, failure.error))
    }
}

/// A folder, or a link to one, that is being built out of sight. Dropping it removes all trace of it.
pub(crate) struct StagedDir {
    holder: TempDir,
    target: PathBuf,
}

impl StagedDir {
    /// Nothing is at [`StagedDir::path`] yet.
    pub fn new(target: &Path) -> Result<StagedDir, Diagnostic> {
        // The nearest folder that exists is on the target's file system, and nothing has to be created above it.
        let near = target.ancestors().skip(1).find(|dir| dir.is_dir()).unwrap_or(Path::new("."));
        StagedDir::within(near, target)
    }

    /// Built in `near`, which must be on the target's file system.
    pub fn within(near: &Path, target: &Path) -> Result<StagedDir, Diagnostic> {
        let holder = Builder::new().prefix(TEMPORARY_PREFIX).tempdir_in(near);
        Ok(StagedDir { holder: holder.map_err(|error| cannot("write", near, error))?, target: target.to_owned() })
    }

    pub fn link(target: &Path, original: &Path) -> Result<StagedDir, Diagnostic> {
        let staged = StagedDir::new(target)?;
        link_or_copy(original, &staged.path()).map_err(|error| cannot("write", target, error))?;
        Ok(staged)
    }

    pub fn path(&self) -> PathBuf {
        self.holder.path().join("new")
    }

    pub fn commit(self) -> Result<(), Diagnostic> {
        let old = self.holder.path().join("old");
        let swap = || {
            fs::create_dir_all(parent(&self.target))?;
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
