//! The local backend: a state file that tofu can share, with our journal beside it.

#[cfg(test)]
mod crash_tests;
mod disk;
mod load;
mod lock;
mod paths;
mod session;
#[cfg(test)]
mod simulation;
mod store;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use paths::{Backup, DEFAULT_WORKSPACE, LocalPaths, Workspaces};

use self::load::{Loaded, Origin};
use crate::{Backend, Encryption, LockRequest, Result, Session, Snapshot};

/// How often a reader without the lock looks again at files that were being written.
const READ_ATTEMPTS: u32 = 20;
const READ_PAUSE: Duration = Duration::from_millis(25);

#[derive(Clone)]
pub struct LocalBackend {
    paths: LocalPaths,
    encryption: Encryption,
    snapshot_interval: Duration,
}

impl LocalBackend {
    pub fn new(paths: LocalPaths) -> LocalBackend {
        LocalBackend { paths, encryption: Encryption::default(), snapshot_interval: Duration::from_secs(2) }
    }

    pub fn with_encryption(self, encryption: Encryption) -> LocalBackend {
        LocalBackend { encryption, ..self }
    }

    /// `None` leaves it as it is.
    pub fn with_snapshot_interval(self, interval: Option<Duration>) -> LocalBackend {
        LocalBackend { snapshot_interval: interval.unwrap_or(self.snapshot_interval), ..self }
    }

    /// Fails, with who it is, if a process holds the lock now. Writes nothing.
    pub fn check_unlocked(&self) -> Result<()> {
        if lock::is_held(&self.paths) { Err(lock::refusal(&self.paths)) } else { Ok(()) }
    }

    /// Reads files that another run may be writing, as long as `is_live` says that there is one.
    fn read_beside(&self, origin: impl Fn() -> Origin, is_live: impl Fn() -> bool) -> Result<Loaded> {
        let mut attempts = 1;
        loop {
            // Also beforehand, since the run may end while its files are read.
            let was_live = is_live();
            let mut loaded = self.load(origin());
            let settled = loaded.as_ref().is_ok_and(|loaded| !loaded.has_journal && loaded.snapshot.notices.is_empty());
            if !settled && (was_live || is_live()) {
                if attempts < READ_ATTEMPTS && !loaded.as_ref().is_ok_and(|loaded| !loaded.moved_on) {
                    attempts += 1;
                    std::thread::sleep(READ_PAUSE);
                    continue;
                }
                // These are signs of work in progress, not of a crash.
                if let Ok(loaded) = &mut loaded {
                    loaded.snapshot.unfinished.clear();
                    loaded.snapshot.notices.clear();
                }
            }
            return loaded;
        }
    }

    fn has_live_run(&self) -> bool {
        lock::is_held(&self.paths) || lock::is_journal_live(&self.paths)
    }
}

impl Backend for LocalBackend {
    fn read(&self) -> Result<Snapshot> {
        Ok(self.read_beside(|| lock::origin(&self.paths), || self.has_live_run())?.snapshot)
    }

    fn lock(&self, request: &LockRequest<'_>) -> Result<Box<dyn Session>> {
        self.encryption.prepare()?;
        Ok(crate::session::on(session::Files::open(self, request)?, self.snapshot_interval))
    }
}
