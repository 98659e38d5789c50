//! Every write that the local backend makes to a state or a journal, so that tests can fail each in turn.

use std::fs::{File, OpenOptions};
use std::io;

use terrane_os::{Disk, Durability, MAX_STATE_FILE_BYTES, RunPath, StagedFile, read_file, write_options};

use crate::{Result, StateError};

#[cfg(not(test))]
pub(super) const DISK: Disk = Disk::REAL;
#[cfg(test)]
pub(super) const DISK: Disk = Disk(super::simulation::perform);

/// Ends a file for as long as it is being overwritten. It is white space to every reader of JSON, and gone once
/// another program has written the file.
const UNDER_WAY: u8 = b'\t';

/// Creates files for their owner only, since states and journals hold secrets.
pub(super) fn options() -> OpenOptions {
    let mut options = write_options(0o600);
    options.read(true);
    options
}

pub(super) fn read(path: &RunPath) -> Result<Option<Vec<u8>>> {
    match read_file(path, MAX_STATE_FILE_BYTES) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some).map_err(StateError::io("read", path)),
    }
}

pub(super) fn remove(path: &RunPath) -> Result<()> {
    match DISK.remove(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result.map_err(StateError::io("remove", path)),
    }
}

/// Gives `path` all of the new content or none of it. Never for the state file, whose inode carries the lock.
pub(super) fn install(path: &RunPath, bytes: &[u8], durability: Durability) -> Result<File> {
    StagedFile::under_lock(DISK, path, bytes, durability)
        .and_then(StagedFile::commit)
        .map_err(StateError::io("write", path))
}

/// Replaces the content of a JSON file in place, and syncs it. The file is never empty on the way, since tofu would
/// take that for a new stack.
///
/// Part of the new text and part of the old can make valid JSON, as when they meet inside a long string. So the file
/// is marked before its text changes, and until all of the new text is durable.
pub(super) fn overwrite(file: &File, bytes: &[u8]) -> io::Result<()> {
    let (old, new) = (file.metadata()?.len(), bytes.len() as u64);
    if old == 0 {
        return DISK.write_at(file, bytes, 0).and_then(|()| DISK.sync(file));
    }
    // A full disk shows itself here, while the old content is still valid.
    DISK.write_at(file, &vec![UNDER_WAY; new.saturating_sub(old) as usize + 1], old)?;
    DISK.sync(file)?;
    match old.saturating_sub(new) as usize {
        0 => DISK.write_at(file, bytes, 0)?,
        rest => DISK.write_at(file, &[bytes, &vec![UNDER_WAY; rest]].concat(), 0)?,
    }
    DISK.sync(file)?;
    DISK.set_length(file, new)
}

/// Whether [`overwrite`] may have stopped half way through this text.
pub(super) fn is_marked(text: &[u8]) -> bool {
    text.last() == Some(&UNDER_WAY)
}
