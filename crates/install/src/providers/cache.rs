//! The store of unpacked packages that a user's data folders share their files with, and the record of archives seen before.
//!
//! An entry appears whole, by a rename, and is hashed before each use. So readers need no lock, and a damaged entry is
//! just a missing one. Writers take turns, so that each package is downloaded once.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::io::Errno;
use terrane_addr::{Provider, Version};
use terrane_diag::Diagnostic;

use super::Installer;
use super::checksum::{Checksums, Digests, fingerprint};
use super::package::provider_dir;
use crate::files::{StagedFile, cannot};
use crate::{Environment, platform};

pub(super) const SWITCH: &str = "TERRANE_PROVIDER_CACHE";

/// Of the fingerprint in the name of an entry.
const NAME_DIGITS: usize = 16;

const LOCK_PAUSE: Duration = Duration::from_millis(20);

/// The part of a cache for one version of a provider on this platform.
pub(super) struct Shelf {
    dir: PathBuf,
    /// A cache that the user named has OpenTofu's layout, with room for one package. terrane's own names each package
    /// by its checksum, so that two builds of one version never replace each other.
    pub is_shared: bool,
}

/// The sole right to write to a shelf. The system takes it from a process that is killed.
pub(super) struct Turn {
    /// Empty at first, and removed at the end.
    pub scratch: PathBuf,
    _lock: File,
}

impl Installer<'_> {
    pub(super) fn shelf(&self, provider: &Provider, version: &Version) -> Option<Shelf> {
        let environment = self.environment;
        let named = self.cli_config.plugin_cache_dir.as_deref();
        let root = named.map(|dir| environment.working_dir.join(dir)).or_else(|| own_cache(environment))?;
        Some(Shelf { dir: provider_dir(&root, provider).join(version.to_string()), is_shared: named.is_some() })
    }
}

fn own_cache(environment: &Environment) -> Option<PathBuf> {
    let is_on = environment.variable(SWITCH).is_none_or(|value| value != "off");
    Some(environment.user_cache_dir().filter(|_| is_on)?.join("providers"))
}

/// Whether a package is in terrane's own cache, of this user or another. Anywhere else its name is just the platform.
pub(super) fn is_own_entry(dir: &Path) -> bool {
    let digits = dir.file_name().and_then(|name| name.to_str()?.strip_prefix(&platform())?.strip_prefix('-'));
    digits.is_some_and(|digits| digits.len() == NAME_DIGITS)
}

impl Shelf {
    /// The place of the package with this `h1:` checksum.
    pub fn place(&self, checksum: &str) -> PathBuf {
        match self.is_shared {
            true => self.dir.join(platform()),
            false => self.dir.join(format!("{}-{}", platform(), &fingerprint(checksum)[..NAME_DIGITS])),
        }
    }

    /// The package with this `h1:` checksum, if it is there and intact.
    pub fn find(&self, checksums: &Checksums, checksum: &str) -> Option<PathBuf> {
        Some(self.place(checksum)).filter(|dir| checksums.of_dir(dir).is_ok_and(|found| found == checksum))
    }

    /// Waits for other writers, OpenTofu included, and calls `on_wait` once if there is one.
    pub fn take_turn(&self, on_wait: impl FnOnce()) -> Result<Turn, Diagnostic> {
        let path = self.dir.join(format!("{}.lock", platform()));
        let scratch = self.dir.join(format!(".terrane-{}", platform()));
        let mut on_wait = Some(on_wait);
        let mut take = || {
            fs::create_dir_all(&self.dir)?;
            let lock = File::options().write(true).create(true).truncate(false).open(&path)?;
            // A blocking call would report a deadlock when two processes each wait on one thread and work on another.
            while let Err(error) = fcntl_lock(&lock, FlockOperation::NonBlockingLockExclusive) {
                if !matches!(error, Errno::AGAIN | Errno::ACCESS | Errno::INTR) {
                    return Err(io::Error::from(error));
                }
                on_wait.take().into_iter().for_each(|call| call());
                std::thread::sleep(LOCK_PAUSE);
            }
            // What is there was left by a writer that was killed.
            fs::remove_dir_all(&scratch).ok();
            fs::create_dir(&scratch)?;
            Ok(lock)
        };
        let lock = take().map_err(|error| cannot("write", &path, error))?;
        Ok(Turn { scratch, _lock: lock })
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        fs::remove_dir_all(&self.scratch).ok();
    }
}

/// Which contents each archive had. With it, a checksum from a source finds the unpacked package, and a lock file gets
/// the checksum of the contents, without a download. It only saves time, so a failure to use it is no error.
pub(super) struct Records {
    dir: Option<PathBuf>,
}

impl Records {
    pub fn new(environment: &Environment) -> Records {
        Records { dir: own_cache(environment).map(|dir| dir.with_file_name("archives")) }
    }

    pub fn recall(&self, checksum: &str) -> Option<Digests> {
        let text = fs::read_to_string(entry(self.dir.as_ref()?, checksum)).ok()?;
        let (record, seal) = text.trim_end().rsplit_once(' ')?;
        let [archive, entries, files] = Vec::from_iter(record.split(' ').map(String::from)).try_into().ok()?;
        Some(Digests { archive, entries, files }).filter(|digests| seal == fingerprint(record) && digests.has(checksum))
    }

    pub fn keep(&self, Digests { archive, entries, files }: &Digests) {
        let Some(dir) = &self.dir else { return };
        let record = format!("{archive} {entries} {files}");
        let text = format!("{record} {}\n", fingerprint(&record));
        for checksum in [archive, entries] {
            StagedFile::new(&entry(dir, checksum), text.as_bytes()).and_then(StagedFile::commit).ok();
        }
    }
}

fn entry(dir: &Path, checksum: &str) -> PathBuf {
    dir.join(fingerprint(checksum))
}
