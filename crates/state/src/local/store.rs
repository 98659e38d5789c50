//! The order in which the files of a local state are written, so that a crash at any point leaves it recoverable.

use std::borrow::Cow;

use terrane_os::{Durability, RunPath};

use super::disk::{self, DISK};
use super::lock::StateFile;
use super::{Backup, LocalPaths, load};
use crate::journal::format::{self, Entry};
use crate::journal::sealed;
use crate::{Encryption, Notice, Snapshot, State, StateError, StateVersion, Ticket, Unfinished};

/// Folds what a crashed run left into the state file, so that a session starts with at most intents in its journal.
pub(super) fn recover(
    paths: &LocalPaths,
    encryption: &Encryption,
    file: &StateFile,
    load::Loaded { mut snapshot, pending, is_tidy, .. }: load::Loaded,
) -> Result<Snapshot, StateError> {
    let mut is_damaged = false;
    for notice in &mut snapshot.notices {
        match notice {
            Notice::ReadCopy { .. } => is_damaged = true,
            Notice::Conflict { journal, .. } => {
                let mut text = disk::read(&paths.journal())?.unwrap_or_default();
                let opened = sealed::open(&text, journal, encryption)?;
                if opened.by_fallback {
                    text = sealed::begin(&format::decode(&opened.text, journal)?, encryption)?;
                }
                let kept = paths.conflict(snapshot.state.serial);
                disk::install(&kept, &text, Durability::Synced)?;
                *journal = kept.written().into();
            }
            _ => {}
        }
    }
    if let Some(text) = &pending {
        if is_damaged {
            renew_backup(paths, encryption)?
        } else {
            back_up(paths, encryption)?
        }
        write_state(paths, encryption, file, text, &snapshot.version)?;
        leave_backup(paths, encryption, &snapshot.state);
    } else if paths.copy().exists() {
        // The crash may have come before the state file was synced.
        DISK.sync(&file.file).map_err(StateError::io("sync", &paths.state))?;
        disk::remove(&paths.copy())?;
    }
    if !is_tidy {
        reset_journal(paths, encryption, &snapshot.version, &snapshot.unfinished)?;
    }
    Ok(snapshot)
}

pub(super) fn back_up(paths: &LocalPaths, encryption: &Encryption) -> Result<(), StateError> {
    let Some(mut old) = disk::read(&paths.state)?.filter(|old| !old.trim_ascii().is_empty()) else { return Ok(()) };
    if let Some(renewed) = renewed(&old, &paths.state, encryption)? {
        old = renewed;
        // The state is about to take the new form, and then no later run would see a reason to touch that backup.
        if paths.keep != Backup::Latest {
            renew_backup(paths, encryption)?;
        }
    }
    match &paths.keep {
        Backup::Latest => disk::install(&paths.backup(), &old, Durability::Eventual).map(drop),
        Backup::Dated => disk::install(&paths.dated_backup(), &old, Durability::Synced).map(drop),
        // A device, such as /dev/null, must not be replaced by a file.
        Backup::At(path) if path.exists() && !path.is_file() => {
            std::fs::write(path, &old).map_err(StateError::io("write", path))
        }
        Backup::At(path) => disk::install(path, &old, Durability::Synced).map(drop),
        Backup::Nowhere => Ok(()),
    }
}

/// The bytes of a state as they would be written now, if they need a fallback. A backup must not keep the plain text,
/// or need the key, that the state is about to be rid of.
fn renewed(bytes: &[u8], path: &RunPath, encryption: &Encryption) -> Result<Option<Vec<u8>>, StateError> {
    if !encryption.is_configured() {
        return Ok(None);
    }
    let (state, opened) = load::decode(bytes, path, encryption)?;
    let seal = || encryption.seal_state(&opened.text, &state.lineage, state.serial).map(Cow::into_owned);
    opened.by_fallback.then(seal).transpose()
}

/// Keeps its content. One that is damaged, or that no method opens, stays as it is.
fn renew_backup(paths: &LocalPaths, encryption: &Encryption) -> Result<(), StateError> {
    let path = paths.backup();
    match disk::read(&path)?.map(|old| renewed(&old, &path, encryption)) {
        Some(Ok(Some(new))) => disk::install(&path, &new, Durability::Synced).map(drop),
        Some(Err(error @ StateError::NotEncrypted(_))) => Err(error),
        _ => Ok(()),
    }
}

/// A first state is its own backup. With none, nothing would tell an emptied state file from one that was just made
/// for a lock. `state` is what the file holds, and is safe there, so a failure here is no failure of the run.
pub(super) fn leave_backup(paths: &LocalPaths, encryption: &Encryption, state: &State) {
    if paths.keep == Backup::Latest && !state.is_empty() && !paths.backup().exists() {
        let _ = back_up(paths, encryption);
    }
}

/// Overwrites in place: after a rename, a tofu that waits for the lock would write its result to the old inode.
pub(super) fn write_state(
    paths: &LocalPaths,
    encryption: &Encryption,
    file: &StateFile,
    text: &[u8],
    version: &StateVersion,
) -> Result<(), StateError> {
    let text = &encryption.seal_state(text, &version.lineage, version.serial)?;
    disk::install(&paths.copy(), text, Durability::Synced)?;
    disk::overwrite(&file.file, text).map_err(StateError::io("write", &paths.state))?;
    disk::remove(&paths.copy())
}

/// Leaves a journal that has only the intents, or none at all. The state file must be durable at `version`.
pub(super) fn reset_journal(
    paths: &LocalPaths,
    encryption: &Encryption,
    version: &StateVersion,
    intents: &[Unfinished],
) -> Result<(), StateError> {
    if intents.is_empty() {
        return disk::remove(&paths.journal());
    }
    disk::install(&paths.journal(), &journal_start(version.clone(), intents, encryption)?, Durability::Synced).map(drop)
}

pub(super) fn journal_start(
    version: StateVersion,
    intents: &[Unfinished],
    encryption: &Encryption,
) -> Result<Vec<u8>, StateError> {
    let mut entries = vec![Entry::Snapshot { version, covers: Ticket::default() }];
    entries.extend(intents.iter().cloned().map(Entry::from));
    sealed::begin(&entries, encryption)
}
