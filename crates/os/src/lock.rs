//! Locks on whole files, which keep out tofu and Terraform as well.
//!
//! They take `fcntl` locks. `flock` does not exclude those, and a classic `fcntl` lock neither keeps out another run in
//! this process nor outlasts any part of it closing the file. So ours belong to the open file description.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;

/// False if someone else has the lock.
pub fn try_take(file: &File) -> io::Result<bool> {
    match whole_file(file, libc::F_OFD_SETLK, libc::F_WRLCK as _) {
        Err(error) if matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::EACCES | libc::EINTR)) => Ok(false),
        result => result.map(|_| true),
    }
}

/// Closing the file is not enough while a child that has yet to exec shares the description.
pub fn release(file: &File) {
    let _ = whole_file(file, libc::F_OFD_SETLK, libc::F_UNLCK as _);
}

pub fn is_held(path: &Path) -> bool {
    let holder = File::open(path).and_then(|file| whole_file(&file, libc::F_OFD_GETLK, libc::F_RDLCK as _));
    holder.is_ok_and(|kind| kind != libc::F_UNLCK as libc::c_short)
}

/// Runs a locking command on all of a file, and returns the kind of lock that the kernel reports.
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
pub fn is_open_elsewhere(file: &File) -> bool {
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
pub fn is_open_elsewhere(_: &File) -> bool {
    false
}
