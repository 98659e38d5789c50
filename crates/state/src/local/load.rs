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

/// `just_created` says that an empty state file is one that we made for the lock.
pub(super) fn load(paths: &LocalPaths, just_created: bool) -> Result<Loaded, StateError> {
    // The journal is read first. A writer drops it only after the state file has its changes, so none is missed.
    let journal = disk::read(&paths.journal())?;
    let entries = journal.as_ref().map(|bytes| format::decode(bytes, &paths.journal())).transpose()?;
    let began_empty =
        matches!(entries.as_deref(), Some([Entry::Snapshot { version, .. }, ..]) if version.checksum == 0);

    let (mut notices, mut pending) = (Vec::new(), None);
    let (state, version) = match read_state(paths, just_created || began_empty) {
        Ok(read) => read,
        Err(damage @ (StateError::Damaged { .. } | StateError::Emptied { .. })) => {
            let Some(text) = disk::read(&paths.copy())? else { return Err(damage) };
            let state = decode(&text).map_err(|_| damage)?;
            let version = StateVersion::new(&state, &text);
            notices.push(Notice::ReadCopy { copy: paths.copy() });
            pending = Some(text);
            (state, version)
        }
        Err(error) => return Err(error),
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

fn read_state(paths: &LocalPaths, may_be_empty: bool) -> Result<(State, StateVersion), StateError> {
    let Some(text) = disk::read(&paths.state)? else { return Ok(Default::default()) };
    if text.trim_ascii().is_empty() {
        if !may_be_empty
            && let Some((backup, state)) = backup(paths)
            && !state.instances.is_empty()
        {
            return Err(StateError::Emptied { path: paths.state.clone(), backup });
        }
        return Ok(Default::default());
    }
    match decode(&text) {
        Ok(state) => {
            let version = StateVersion::new(&state, &text);
            Ok((state, version))
        }
        Err(StateError::Invalid(cause)) => {
            Err(StateError::Damaged { path: paths.state.clone(), cause, backup: backup(paths).map(|(path, _)| path) })
        }
        Err(error) => Err(error),
    }
}

fn backup(paths: &LocalPaths) -> Option<(PathBuf, State)> {
    Some((paths.backup(), decode(&disk::read(&paths.backup()).ok()??).ok()?))
}
