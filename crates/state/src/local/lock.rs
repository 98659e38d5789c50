//! The lock on a local state, which keeps out tofu and Terraform as well.
//!
//! They take an `fcntl` lock on the state file. `flock` does not exclude that, and a classic `fcntl` lock would vanish
//! when any part of this process closed the file, so ours belongs to the open file description.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use super::load::Origin;
use super::paths::folder_of;
use super::{LocalPaths, disk};
use crate::{LockInfo, LockRequest, StateError};

const RETRY_PAUSE: Duration = Duration::from_millis(50);

/// The open state file. Dropping it unlocks.
pub(super) struct StateFile {
    pub file: File,
    pub origin: Origin,
    pub locked: bool,
    paths: LocalPaths,
}

impl StateFile {
    pub fn open(paths: &LocalPaths, request: &LockRequest<'_>) -> Result<StateFile, StateError> {
        let started = Instant::now();
        let mut origin = Origin::Unknown;
        loop {
            if origin == Origin::Unknown {
                origin = self::origin(paths);
            }
            let (file, created) = open_or_create(paths).map_err(StateError::io("open", &paths.state))?;
            if created {
                origin = Origin::OurLock;
            }
            if !request.exclusive {
                return Ok(StateFile { file, origin, locked: false, paths: paths.clone() });
            }
            match whole_file(&file, libc::F_OFD_SETLK, libc::F_WRLCK as _) {
                Ok(_) if is_at(&file, paths) => {
                    let held = StateFile { file, origin, locked: true, paths: paths.clone() };
                    // The lock holds without this file. It only lets tofu name us, and wait instead of failing.
                    let _ = held.announce(request.operation);
                    return Ok(held);
                }
                // The last holder removed the file after we opened it.
                Ok(_) => {}
                Err(error) if matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::EACCES)) => {
                    drop(file);
                    origin = Origin::OtherLock;
                    if started.elapsed() >= request.timeout || !(request.keep_waiting)() {
                        return Err(refusal(paths));
                    }
                    thread::sleep(RETRY_PAUSE);
                }
                Err(error) => return Err(StateError::io("lock", &paths.state)(error)),
            }
        }
    }

    fn announce(&self, operation: &str) -> io::Result<()> {
        let json = LockInfo::new(operation, self.paths.state.display().to_string()).to_json();
        disk::options().create(true).truncate(true).open(self.paths.lock_info())?.write_all(json.as_bytes())
    }
}

impl Drop for StateFile {
    fn drop(&mut self) {
        let is_for_a_lock = match self.origin {
            Origin::OurLock => true,
            Origin::OtherLock => self.locked && !self.paths.backup().exists(),
            Origin::Unknown => false,
        };
        // A tofu that waits for the lock has the file open, and would write its result to the removed inode.
        let is_placeholder =
            is_for_a_lock && self.file.metadata().is_ok_and(|file| file.len() == 0) && is_at(&self.file, &self.paths);
        let stays = is_placeholder && (is_open_elsewhere(&self.file) || fs::remove_file(&self.paths.state).is_err());
        if self.locked {
            // The description is what tells such a file from a state that was emptied.
            if !stays {
                let _ = fs::remove_file(self.paths.lock_info());
            }
            // Closing is not enough while a child that has yet to exec shares the description.
            let _ = whole_file(&self.file, libc::F_OFD_SETLK, libc::F_UNLCK as _);
        }
    }
}

/// The description of a lock stays behind if its holder is killed.
pub(super) fn origin(paths: &LocalPaths) -> Origin {
    if paths.lock_info().exists() { Origin::OtherLock } else { Origin::Unknown }
}

fn open_or_create(paths: &LocalPaths) -> io::Result<(File, bool)> {
    match disk::options().open(&paths.state) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        result => return result.map(|file| (file, false)),
    }
    let folder = folder_of(&paths.state);
    let missing: Vec<_> = folder.ancestors().take_while(|dir| !dir.as_os_str().is_empty() && !dir.exists()).collect();
    fs::create_dir_all(folder)?;
    // A durable journal is of no use in a folder that a power cut can take away.
    missing.into_iter().try_for_each(|dir| disk::sync_folder(folder_of(dir)))?;
    // Not `create_new`, which would refuse a symbolic link to a state that is yet to be written.
    Ok((disk::options().create(true).open(&paths.state)?, true))
}

/// What a lock belongs to.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Inode(u64, u64);

impl Inode {
    pub fn of(file: io::Result<fs::Metadata>) -> Option<Inode> {
        file.ok().map(|file| Inode(file.dev(), file.ino()))
    }

    pub fn is_at(self, paths: &LocalPaths) -> bool {
        Inode::of(fs::metadata(&paths.state)) == Some(self)
    }
}

fn is_at(file: &File, paths: &LocalPaths) -> bool {
    Inode::of(file.metadata()).is_some_and(|inode| inode.is_at(paths))
}

pub(super) fn refusal(paths: &LocalPaths) -> StateError {
    let info = fs::read(paths.lock_info()).ok().and_then(|json| LockInfo::from_json(&json)).map(Box::new);
    StateError::Locked { path: paths.state.clone(), info }
}

pub(super) fn is_held(paths: &LocalPaths) -> bool {
    is_locked(&paths.state)
}

/// A run locks its journal even under `-lock=false`, so that none takes it for what a crash left.
pub(super) fn claim_journal(journal: &File) {
    // That option is also for file systems without locks.
    let _ = whole_file(journal, libc::F_OFD_SETLK, libc::F_WRLCK as _);
}

pub(super) fn is_journal_live(paths: &LocalPaths) -> bool {
    is_locked(&paths.journal())
}

fn is_locked(path: &Path) -> bool {
    let holder = File::open(path).and_then(|file| whole_file(&file, libc::F_OFD_GETLK, libc::F_RDLCK as _));
    holder.is_ok_and(|kind| kind != libc::F_UNLCK as libc::c_short)
}

/// Runs a locking command on all of a file, and returns the kind of lock that the kernel reports.
#[allow(unsafe_code)]
fn whole_file(file: &File, command: libc::c_int, kind: libc::c_short) -> io::Result<libc::c_short> {
    // SAFETY: `flock` is plain integers, and zeros mean from the start of the file to its end.
    let mut lock: libc::flock = unsafe { std::mem::zeroed() };
    lock.l_type = kind;
    // SAFETY: the descriptor is open, and the locking commands take a pointer to one `flock`.
    let result = unsafe { libc::fcntl(file.as_raw_fd(), command, &raw mut lock) };
    if result == -1 { Err(io::Error::last_os_error()) } else { Ok(lock.l_type) }
}

/// The kernel grants a write lease only on a file that nobody else has open. Until we close the file, the lease also
/// holds back anyone who opens it.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn is_open_elsewhere(file: &File) -> bool {
    const F_SETSIG: libc::c_int = 10;
    // SAFETY: the descriptor is open, and both commands take an integer. An open by another process is announced by
    // a signal, so it is first changed from SIGIO, which would end us, to one that is ignored.
    let refused = unsafe {
        libc::fcntl(file.as_raw_fd(), F_SETSIG, libc::SIGURG) == 0
            && libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_WRLCK) == -1
    };
    refused && io::Error::last_os_error().raw_os_error() == Some(libc::EAGAIN)
}

#[cfg(not(target_os = "linux"))]
fn is_open_elsewhere(_: &File) -> bool {
    false
}
