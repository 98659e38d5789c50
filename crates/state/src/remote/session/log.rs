//! Writes a session's segments, and drops those whose changes the state has.

use std::sync::atomic::Ordering;

use super::Objects;
use crate::journal::format::Entry;
use crate::remote::segment::{self, SegmentName};
use crate::remote::{Segments, StoreError, failure};
use crate::{Notice, Record, Result, StateVersion, Ticket, Unfinished};

/// In a hurry, more than these are marked as spent, which takes one request.
const HURRIED_DELETES: usize = 8;

pub(super) struct Log {
    pub next: SegmentName,
    /// Oldest first, each with the last ticket in it. That is the default one if it is older than the records.
    pub stored: Vec<(SegmentName, Ticket)>,
    /// The last state that was written, and the last record in it. It has a new lineage if there was no state.
    pub origin: (StateVersion, Ticket),
    /// The records after that one which were sent in a segment, whether or not it arrived.
    pub sent: Vec<(Ticket, Record)>,
    /// The next segment must repeat the intents that the session began with.
    pub is_first: bool,
    pub mode: Mode,
    /// The segments that are marked as spent, each before its mark.
    pub spent: Vec<String>,
    /// Why this run may not delete any.
    pub kept: Option<String>,
    /// Why the store could not take the state that the session began with, until it has taken a later one.
    pub outgrown: Option<String>,
    /// The segments of earlier runs have changes that this one may have undone.
    pub is_chained: bool,
    /// Of a recovery that was put off.
    pub conflicts: Vec<Notice>,
}

pub(super) enum Mode {
    Segments,
    /// With the store's reason, if it has a place for segments and we may not use it.
    Snapshots(Option<String>),
}

impl Objects {
    /// False if the store will not take it, so that the state must be written in its place.
    pub(super) fn write_segment(&self, mut batch: Vec<Entry>, last: Ticket) -> Result<bool> {
        let (Some(segments), log) = (self.lock.store.segments(), &mut *self.log.lock()) else { return Ok(false) };
        if log.is_first {
            batch.splice(..0, self.draft.base.unfinished.iter().cloned().map(Entry::from));
        }
        self.write_in_parts(segments, log, batch, last)
    }

    fn write_in_parts(
        &self,
        segments: &dyn Segments,
        log: &mut Log,
        mut batch: Vec<Entry>,
        last: Ticket,
    ) -> Result<bool> {
        let (segment, name) = (log.next, log.next.to_string());
        log.next.number += 1;
        let text = segment::text(&log.origin.0, log.origin.1, &batch, &self.encryption)?;
        let written = match segments.put(&name, &text) {
            Err(StoreError::TooLarge(_)) if batch.len() > 1 => {
                let rest = batch.split_off(batch.len() / 2);
                let is_begun = self.write_in_parts(segments, log, batch, last)?;
                return Ok(is_begun && self.write_in_parts(segments, log, rest, last)?);
            }
            Err(StoreError::Denied(cause) | StoreError::TooLarge(cause)) => {
                log.mode = Mode::Snapshots(Some(cause));
                return Ok(false);
            }
            // Only its answer was lost.
            Err(_) if segments.get(&name) == Ok(Some(text)) => Ok(()),
            written => written,
        };
        // One that failed may arrive all the same, and must be dropped in its turn.
        log.stored.push((segment, last));
        log.sent.extend(batch.into_iter().filter_map(|entry| match entry {
            Entry::Record { ticket, record, .. } => Some((ticket, record)),
            Entry::Snapshot { .. } | Entry::Writing { .. } => None,
        }));
        log.is_first = false;
        written.map(|()| true).map_err(failure("write", segments.place(&name)))
    }

    /// Oldest first, so that what is left is always a tail.
    pub(super) fn drop_segments(&self, is_needless: impl Fn(SegmentName, Ticket) -> bool) -> Result<()> {
        let is_outgrown = self.log.lock().outgrown.is_some();
        let Some(segments) = self.lock.store.segments().filter(|_| !is_outgrown) else { return Ok(()) };
        if self.log.lock().is_chained {
            // All at once: a tail of an earlier run would bring back what this one has removed.
            self.mark_spent(segments, &is_needless)?;
            self.drop_spent();
        }
        loop {
            let log = self.log.lock();
            let mut needless = log.stored.iter().filter(|&&(name, last)| is_needless(name, last));
            let Some(&(oldest, _)) = needless.next() else { return Ok(()) };
            let takes_too_long = self.is_hurried.load(Ordering::SeqCst) && needless.count() >= HURRIED_DELETES;
            drop(log);
            if takes_too_long {
                return self.mark_spent(segments, is_needless);
            }
            let name = oldest.to_string();
            match segments.delete(&name) {
                Err(StoreError::Denied(cause)) => {
                    self.log.lock().kept = Some(cause);
                    return self.mark_spent(segments, is_needless);
                }
                deleted => deleted.map_err(failure("delete", segments.place(&name)))?,
            }
            self.log.lock().stored.retain(|(name, _)| *name != oldest);
        }
    }

    /// In place of deleting them.
    fn mark_spent(&self, segments: &dyn Segments, is_needless: impl Fn(SegmentName, Ticket) -> bool) -> Result<()> {
        let log = &mut *self.log.lock();
        let needless = log.stored.iter().filter(|&&(name, last)| is_needless(name, last));
        let needless: Vec<_> = needless.map(|(name, _)| *name).collect();
        for run in needless.chunk_by(SegmentName::is_of_same_run) {
            let last = run[run.len() - 1];
            let mark = last.spent_mark();
            match segments.put(&mark, &segment::text(&log.origin.0, log.origin.1, &[], &self.encryption)?) {
                // They are another user's then, whose next run deletes them.
                Err(StoreError::Denied(_)) => return Ok(()),
                written => written.map_err(failure("write", segments.place(&mark)))?,
            }
            log.stored.retain(|(name, _)| !name.is_of_same_run(&last) || name.number > last.number);
            log.spent.extend(run.iter().map(ToString::to_string).chain([mark]));
        }
        Ok(())
    }

    /// Nothing reads them, so a failure only leaves them for a later run. All the rest must stay too, since a mark
    /// must not go before its segments.
    fn drop_spent(&self) {
        let Some(segments) = self.lock.store.segments() else { return };
        let spent = self.log.lock().spent.clone();
        let is_dropped = |name: &&String| !self.is_hurried.load(Ordering::SeqCst) && segments.delete(name).is_ok();
        let dropped: Vec<_> = spent.iter().take_while(is_dropped).collect();
        let left = &mut self.log.lock().spent;
        if left.iter().take(dropped.len()).eq(dropped.iter().copied()) {
            left.drain(..dropped.len());
        }
    }

    /// Leaves a journal that has only these intents, or none at all. The stored state must have every record.
    pub(super) fn reset_journal(&self, intents: Vec<Unfinished>) -> Result<()> {
        let intents: Vec<Entry> = intents.into_iter().map(Entry::from).collect();
        let fresh = {
            let log = &mut *self.log.lock();
            log.next = SegmentName::first_after(&[log.next], self.lock.excludes());
            log.is_first = false;
            log.next
        };
        let is_complete = intents.is_empty() || self.write_segment(intents, Ticket::default())?;
        self.drop_spent();
        // If the intents cannot be written, those that the session began with stay where they are.
        self.drop_segments(|name, last| !name.is_of_same_run(&fresh) && (is_complete || last > Ticket::default()))
    }
}
