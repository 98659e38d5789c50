//! Works out the true state from the files that any run, crashed or not, left behind. Writes nothing.

use std::path::PathBuf;

use super::{LocalPaths, disk};
use crate::journal::format::{self, Entry};
use crate::journal::replay::{ForeignLineage, replay};
use crate::{Notice, Snapshot, State, StateError, StateVersion, decode, encode};

pub(super) struct Loaded {
    pub snapshot: Snapshot,
    /// What the state file should hold, if it does not.
    pub pending: Option<Vec<u8>>,
    pub has_journal: bool,
    /// The journal holds nothing but unfinished intents.
    pub is_tidy: bool,
    /// The state file is not one that the journal knows.
    pub moved_on: bool,
}

/// What may explain a state file with nothing in it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    /// We have just made it, to hold the lock.
    OurLock,
    /// Another run had the lock, and may have made it for that.
    OtherLock,
    Unknown,
}

pub(super) fn load(paths: &LocalPaths, origin: Origin) -> Result<Loaded, StateError> {
    // The journal is read first. A writer drops it only after the state file has its changes, so none is missed.
    let journal = disk::read(&paths.journal())?;
    let entries = journal.as_ref().map(|bytes| format::decode(bytes, &paths.journal())).transpose()?;
    let began_empty =
        matches!(entries.as_deref(), Some([Entry::Snapshot { version, .. }, ..]) if version.checksum == 0);

    let (mut notices, mut pending) = (Vec::new(), None);
    let (state, version) = match read_state(paths, origin == Origin::OurLock)? {
        Found::Whole(state, version) => (state, version),
        Found::Copy(state, text) => {
            let version = StateVersion::new(&state, &text);
            notices.push(Notice::ReadCopy { copy: paths.copy() });
            pending = Some(text);
            (state, version)
        }
        Found::Empty if began_empty => Default::default(),
        // A backup shows that there was a state, whatever the backup itself holds.
        Found::Empty if paths.backup().exists() => {
            let objects = backup(paths).map(|(_, state)| state.instances.len());
            return Err(StateError::Emptied { path: paths.state.clone(), backup: paths.backup(), objects });
        }
        Found::Empty if origin == Origin::Unknown => return Err(StateError::Empty { path: paths.state.clone() }),
        Found::Empty => {
            notices.push(Notice::Empty { path: paths.state.clone() });
            Default::default()
        }
    };
    let Some(entries) = entries else {
        let snapshot = Snapshot { state, unfinished: Vec::new(), notices, version };
        return Ok(Loaded { snapshot, pending, has_journal: false, is_tidy: true, moved_on: false });
    };

    let replayed = replay(state, &version, &entries)
        .map_err(|ForeignLineage(lineage)| StateError::ForeignJournal { path: paths.journal(), lineage })?;
    let version = match replayed.changed {
        true => StateVersion::new(&replayed.state, pending.insert(encode(&replayed.state))),
        false => version,
    };
    if !replayed.conflicts.is_empty() {
        notices.push(Notice::Conflict { addresses: replayed.conflicts, journal: paths.journal() });
    }
    let is_tidy = !replayed.unfinished.is_empty() && entries.len() == replayed.unfinished.len() + 1;
    let snapshot = Snapshot { state: replayed.state, unfinished: replayed.unfinished, notices, version };
    Ok(Loaded { snapshot, pending, has_journal: true, is_tidy, moved_on: replayed.moved_on })
}

enum Found {
    /// The state file's content, or the default if there is no state.
    Whole(State, StateVersion),
    /// A write was cut short. This is what it was writing, and its text.
    Copy(State, Vec<u8>),
    /// A file with nothing in it. Taking a lock makes one, and so does losing a state.
    Empty,
}

fn read_state(paths: &LocalPaths, just_created: bool) -> Result<Found, StateError> {
    let text = match disk::read(&paths.state)? {
        Some(text) if !(just_created && text.is_empty()) => text,
        _ => return Ok(Found::Whole(State::default(), StateVersion::default())),
    };
    if disk::is_marked(&text)
        && let Some((state, text)) = copy(paths)?
    {
        return Ok(Found::Copy(state, text));
    }
    let cause = match decode(&text) {
        Ok(state) => {
            let version = StateVersion::new(&state, &text);
            return Ok(Found::Whole(state, version));
        }
        Err(StateError::Invalid(cause)) => cause,
        Err(error) => return Err(error),
    };
    let backup = backup(paths);
    // Other programs leave the copy lying, so it may be from a crash long before this damage.
    let is_outdated = |copy: &State| {
        backup.as_ref().is_some_and(|(_, kept)| kept.lineage == copy.lineage && kept.serial > copy.serial)
    };
    match copy(paths)? {
        Some((state, text)) if !is_outdated(&state) => Ok(Found::Copy(state, text)),
        _ if text.trim_ascii().is_empty() => Ok(Found::Empty),
        _ => Err(StateError::Damaged { path: paths.state.clone(), cause, backup: backup.map(|(path, _)| path) }),
    }
}

fn copy(paths: &LocalPaths) -> Result<Option<(State, Vec<u8>)>, StateError> {
    Ok(disk::read(&paths.copy())?.and_then(|text| Some((decode(&text).ok()?, text))))
}

fn backup(paths: &LocalPaths) -> Option<(PathBuf, State)> {
    Some((paths.backup(), decode(&disk::read(&paths.backup()).ok()??).ok()?))
}
