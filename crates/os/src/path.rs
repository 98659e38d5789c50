//! A path that is opened from a run's folder, and shown as the user wrote it.

use std::ops::Deref;
use std::path::{Display, Path, PathBuf};

/// Wherever a [`Path`] is wanted, it is the one to open. Made by [`Context::locate`](crate::Context::locate).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunPath {
    pub(crate) written: PathBuf,
    pub(crate) opened: PathBuf,
}

impl RunPath {
    /// For messages and stored files.
    pub fn written(&self) -> &Path {
        &self.written
    }

    pub fn display(&self) -> Display<'_> {
        self.written.display()
    }

    pub fn join(&self, rest: impl AsRef<Path>) -> RunPath {
        self.map(|path| path.join(&rest))
    }

    /// The folder that holds it.
    pub fn folder(&self) -> RunPath {
        self.map(|path| folder_of(path).to_owned())
    }

    /// Makes the same change to the end of both forms.
    pub fn map(&self, change: impl Fn(&Path) -> PathBuf) -> RunPath {
        RunPath { written: change(&self.written), opened: change(&self.opened) }
    }
}

impl Deref for RunPath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.opened
    }
}

impl AsRef<Path> for RunPath {
    fn as_ref(&self) -> &Path {
        self
    }
}

/// For a bare name, that is `.`.
pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|dir| *dir != "").unwrap_or(Path::new("."))
}
