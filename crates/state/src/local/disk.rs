//! Every write that the local backend makes to a state or a journal, so that tests can fail each in turn.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use super::paths::{folder_of, with_suffix};
#[cfg(test)]
use super::simulation::perform;
use crate::StateError;

/// Ends a file for as long as it is being overwritten. It is white space to every reader of JSON, and gone once
/// another program has written the file.
const UNDER_WAY: u8 = b'\t';

/// What a call does to the disk.
#[cfg_attr(not(test), allow(dead_code))]
pub(super) enum Step<'a> {
    Write {
        file: &'a File,
        bytes: &'a [u8],
        offset: u64,
    },
    Sync(&'a File),
    SyncFolder,
    /// Changes a name or a length, or sets space aside.
    Other,
}

#[cfg(not(test))]
fn perform(_: Step<'_>, call: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    call()
}

/// Creates files for their owner only, since states and journals hold secrets.
pub(super) fn options() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true).mode(0o600);
    options
}

pub(super) fn read(path: &Path) -> Result<Option<Vec<u8>>, StateError> {
    match terrane_diag::read_file(path, terrane_diag::MAX_STATE_FILE_BYTES) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some).map_err(StateError::io("read", path)),
    }
}

pub(super) fn remove(path: &Path) -> Result<(), StateError> {
    match perform(Step::Other, || fs::remove_file(path)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result.map_err(StateError::io("remove", path)),
    }
}

pub(super) fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    perform(Step::Write { file, bytes, offset }, || file.write_all_at(bytes, offset))
}

pub(super) fn sync(file: &File) -> io::Result<()> {
    perform(Step::Sync(file), || file.sync_data())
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
        perform(Step::Other, || fs::rename(&temporary, path))?;
        if durability == Durability::Synced {
            sync_folder(folder_of(path))?;
        }
        Ok(file)
    };
    write().inspect_err(|_| _ = fs::remove_file(&temporary)).map_err(StateError::io("write", path))
}

pub(super) fn sync_folder(folder: &Path) -> io::Result<()> {
    match perform(Step::SyncFolder, || File::open(folder)?.sync_all()) {
        // Some shared file systems cannot sync a folder, and have no need to.
        Err(error) if matches!(error.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported) => Ok(()),
        result => result,
    }
}

/// Replaces the content of a JSON file in place, and syncs it. The file is never empty on the way, since tofu would
/// take that for a new stack.
///
/// Part of the new text and part of the old can make valid JSON, as when they meet inside a long string. So the file
/// is marked before its text changes, and until all of the new text is durable.
pub(super) fn overwrite(file: &File, bytes: &[u8]) -> io::Result<()> {
    let (old, new) = (file.metadata()?.len(), bytes.len() as u64);
    if old == 0 {
        return write_at(file, bytes, 0).and_then(|()| sync(file));
    }
    // A full disk shows itself here, while the old content is still valid.
    write_at(file, &vec![UNDER_WAY; new.saturating_sub(old) as usize + 1], old)?;
    sync(file)?;
    match old.saturating_sub(new) as usize {
        0 => write_at(file, bytes, 0)?,
        rest => write_at(file, &[bytes, &vec![UNDER_WAY; rest]].concat(), 0)?,
    }
    sync(file)?;
    perform(Step::Other, || file.set_len(new))
}

/// Whether [`overwrite`] may have stopped half way through this text.
pub(super) fn is_marked(text: &[u8]) -> bool {
    text.last() == Some(&UNDER_WAY)
}

/// Gives back what was set aside beyond this length.
pub(super) fn release(file: &File, length: u64) -> io::Result<()> {
    perform(Step::Other, || file.set_len(length))
}

/// Whether the file system says that it has less room than this. Some say so wrongly.
pub(super) fn claims_less_than(file: &File, bytes: u64) -> bool {
    rustix::fs::fstatvfs(file).is_ok_and(|disk| disk.f_bavail.saturating_mul(disk.f_frsize) < bytes)
}

/// Sets disk space aside without changing the file's length. Fails only if there is none.
#[cfg(target_os = "linux")]
pub(super) fn reserve(file: &File, offset: u64, length: u64) -> io::Result<()> {
    use rustix::fs::{FallocateFlags, fallocate};
    use rustix::io::Errno;

    perform(Step::Other, || match fallocate(file, FallocateFlags::KEEP_SIZE, offset, length) {
        Err(error @ (Errno::NOSPC | Errno::DQUOT)) => Err(error.into()),
        _ => Ok(()),
    })
}

#[cfg(not(target_os = "linux"))]
pub(super) fn reserve(_: &File, _: u64, _: u64) -> io::Result<()> {
    perform(Step::Other, || Ok(()))
}
