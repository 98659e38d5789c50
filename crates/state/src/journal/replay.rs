//! Brings a state file up to date with its journal. Pure, so any backend can use it.

use super::format::Entry;
use super::merge::{Disputed, merge};
use super::{Intents, tripwire};
use crate::{Record, State, StateVersion, Ticket, Unfinished};

#[derive(Debug, Default)]
pub(crate) struct Replayed {
    /// With the next serial if `changed`.
    pub state: State,
    pub changed: bool,
    pub unfinished: Vec<Unfinished>,
    /// The state file is not one that the journal knows.
    pub moved_on: bool,
    pub disputed: Disputed,
}

/// The journal holds changes to a state with this lineage, and the file has another.
#[derive(Debug)]
pub(crate) struct ForeignLineage(pub String);

pub(crate) fn replay(file: State, version: &StateVersion, entries: &[Entry]) -> Result<Replayed, ForeignLineage> {
    let (mut intents, mut records) = (Intents::default(), Vec::new());
    // The version that the file has, and the last that it is sure to have had.
    let (mut known, mut written) = (None, None);
    for entry in entries {
        match entry {
            Entry::Snapshot { version: named, covers } | Entry::Writing { version: named, covers } => {
                if named.checksum == version.checksum {
                    known = Some((named, *covers));
                }
                if matches!(entry, Entry::Snapshot { .. }) {
                    written = Some((named, *covers));
                }
            }
            Entry::Record { ticket, record, was } => {
                intents.track(record);
                records.push((*ticket, record, *was));
            }
        }
    }
    let start = known.or(written);
    let covered = start.map_or(Ticket::default(), |(_, covers)| covers);
    records.retain(|(ticket, record, _)| *ticket > covered && !matches!(record, Record::Intent { .. }));

    let mut replayed = Replayed { unfinished: intents.to_vec(), moved_on: known.is_none(), ..Replayed::default() };
    // A tripwire in a state that this journal does not know is a later journal's.
    if records.is_empty() && !(known.is_some() && tripwire::is_set(&file)) {
        return Ok(Replayed { state: file, ..replayed });
    }
    let mut state = file.clone();
    tripwire::clear(&mut state);
    match start {
        Some((base, _)) if known.is_some() => {
            records.iter().for_each(|(_, record, _)| _ = record.apply(&mut state));
            state.lineage.clone_from(&base.lineage);
        }
        // If there was no state yet, the other writer could not know our lineage and chose its own.
        Some((base, _)) if base.checksum != 0 && base.lineage != file.lineage => {
            return Err(ForeignLineage(base.lineage.clone()));
        }
        _ => replayed.disputed = merge(&mut state, &records),
    }
    replayed.changed = !state.same_content(&file);
    state.serial = state.serial.saturating_add(1);
    Ok(Replayed { state: if replayed.changed { state } else { file }, ..replayed })
}
