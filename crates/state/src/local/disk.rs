//! Every write that the local backend makes to a state or a journal, so that tests can fail each in turn.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use super::paths::{folder_of, with_suffix};
use crate::StateError;

/// Creates files for their owner only, since states and journals hold secrets.
pub(super) fn options() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true).mode(0o600);
    options
}

pub(super) fn read(path: &Path) -> Result<Option<Vec<u8>>, StateError> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some).map_err(StateError::io("read", path)),
    }
}

pub(super) fn remove(path: &Path) -> Result<(), StateError> {
    match step().and_then(|()| fs::remove_file(path)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result.map_err(StateError::io("remove", path)),
    }
}

pub(super) fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    // In tests a failed write is also a torn one.
    step().inspect_err(|_| _ = file.write_all_at(&bytes[..bytes.len() / 2], offset))?;
    file.write_all_at(bytes, offset)
}

pub(super) fn sync(file: &File) -> io::Result<()> {
    step().and_then(|()| file.sync_data())
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Durability {
    Synced,
    /// For a file that recovery does not depend on.
    Eventual,
}

/// Gives `path` all of the new content or none of it. Never for the state file, whose inode carries the lock.
pub(super) fn install(path: &Path, bytes: &[u8], durability: Durability) -> Result<File, StateError> {
    let temporary = with_suffix(path, ".tmp");
    let write = || {
        let _ = fs::remove_file(&temporary);
        let file = options().create_new(true).open(&temporary)?;
        write_at(&file, bytes, 0)?;
        if durability == Durability::Synced {
            sync(&file)?;
        }
        step().and_then(|()| fs::rename(&temporary, path))?;
        if durability == Durability::Synced {
            sync_folder(folder_of(path))?;
        }
        Ok(file)
    };
    write().inspect_err(|_| _ = fs::remove_file(&temporary)).map_err(StateError::io("write", path))
}

pub(super) fn sync_folder(folder: &Path) -> io::Result<()> {
    match step().and_then(|()| File::open(folder)?.sync_all()) {
        // Some shared file systems cannot sync a folder, and have no need to.
        Err(error) if matches!(error.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported) => Ok(()),
        result => result,
    }
}

/// Replaces the content of a JSON file in place, and syncs it. The file is never empty on the way, since tofu would
/// take that for a new stack.
pub(super) fn overwrite(file: &File, bytes: &[u8]) -> io::Result<()> {
    let (old, new) = (file.metadata()?.len(), bytes.len() as u64);
    if 0 < old && old < new {
        // A full disk shows itself here, while the old content is still valid.
        write_at(file, &vec![b' '; (new - old) as usize], old)?;
    }
    write_at(file, bytes, 0)?;
    if new < old {
        step().and_then(|()| file.set_len(new))?;
    }
    sync(file)
}

/// Sets disk space aside without changing the file's length. Fails only if there is none.
#[cfg(target_os = "linux")]
pub(super) fn reserve(file: &File, offset: u64, length: u64) -> io::Result<()> {
    use rustix::fs::{FallocateFlags, fallocate};
    use rustix::io::Errno;

    step()?;
    match fallocate(file, FallocateFlags::KEEP_SIZE, offset, length) {
        Err(error @ (Errno::NOSPC | Errno::DQUOT)) => Err(error.into()),
        _ => Ok(()),
    }
}

#[cfg(not(target_os = "linux"))]
pub(super) fn reserve(_: &File, _: u64, _: u64) -> io::Result<()> {
    step()
}

#[cfg(not(test))]
fn step() -> io::Result<()> {
    Ok(())
}

#[cfg(test)]
use super::tests::step;
