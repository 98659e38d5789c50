//! The names and the text of journal segments.
//!
//! A name is `GENERATION-RUN-NUMBER`. The first two parts tell one run's journal from another's, so a run that has
//! lost its lock cannot touch its successor's segments. The text is a journal that begins with the last state that
//! the run had written, so any tail of a run's segments can be replayed.
//!
//! Where segments may not be deleted, a mark named `spent-SEGMENT` says that the state has the changes of that segment
//! and of the earlier ones of its run. Replayed on a later state, they would bring back what has since been removed.

use crate::journal::format::Entry;
use crate::journal::sealed;
use crate::{Encryption, Result, StateVersion, Ticket};

const SPENT: &str = "spent-";

/// A run that holds no lock has a `RUN` below this, so one that begins with `00`.
const LOCKED_RUNS: u32 = 1 << 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, derive_more::Display)]
#[display("{generation:04}-{run:08x}-{number:08}")]
pub(super) struct SegmentName {
    /// Above that of every journal that the run found.
    pub generation: u32,
    pub run: u32,
    pub number: u32,
}

impl SegmentName {
    pub fn first_after(found: &[SegmentName], has_lock: bool) -> SegmentName {
        let generation = found.iter().map(|name| name.generation).max().unwrap_or(0).saturating_add(1);
        let random = uuid::Uuid::new_v4().as_fields().0;
        SegmentName { generation, run: if has_lock { random | LOCKED_RUNS } else { random % LOCKED_RUNS }, number: 1 }
    }

    /// If not, taking the lock does not show that its run has ended.
    pub fn had_lock(&self) -> bool {
        self.run >= LOCKED_RUNS
    }

    pub fn parse(text: &str) -> Option<SegmentName> {
        let [generation, run, number] = text.split('-').collect::<Vec<_>>()[..] else { return None };
        let run = u32::from_str_radix(run, 16).ok()?;
        let name = SegmentName { generation: generation.parse().ok()?, run, number: number.parse().ok()? };
        (name.to_string() == text).then_some(name)
    }

    pub fn spent_mark(&self) -> String {
        format!("{SPENT}{self}")
    }

    pub fn of_spent_mark(text: &str) -> Option<SegmentName> {
        SegmentName::parse(text.strip_prefix(SPENT)?)
    }

    pub fn is_of_same_run(&self, other: &SegmentName) -> bool {
        (self.generation, self.run) == (other.generation, other.run)
    }
}

/// `version` is the stored state, which holds the records up to `covers`.
pub fn text(version: &StateVersion, covers: Ticket, entries: &[Entry], encryption: &Encryption) -> Result<Vec<u8>> {
    let mut text = sealed::begin(&[Entry::Snapshot { version: version.clone(), covers }], encryption)?;
    sealed::append(entries, encryption, &mut text)?;
    Ok(text)
}
