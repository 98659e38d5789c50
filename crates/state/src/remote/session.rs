//! A locked state in a shared store. Each commit is one new segment, or the whole state where there can be none.
//!
//! Locks are taken in the order `publisher`, `log`. Only one commit runs at a time.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use terrane_addr::Name;

use super::load::{Loaded, load, stored_state};
use super::segment::{self, SegmentName};
use super::{RemoteBackend, Segments, Store, StoreError, Stored, Tag, failure};
use crate::backend::checksum;
use crate::file::write::encode_as;
use crate::journal::format::Entry;
use crate::journal::{Draft, Timer};
use crate::{
    Encryption, Journal, Notice, Output, Record, Session, Snapshot, State, StateError, StateVersion, Ticket, Unfinished,
};

pub(super) struct RemoteSession {
    /// First, so that it is stopped before the lock goes.
    timer: Timer,
    shared: Arc<Shared>,
}

struct Shared {
    lock: Lock,
    encryption: Encryption,
    draft: Draft,
    log: Mutex<Log>,
    publisher: Mutex<Publisher>,
    /// Held for the whole of a checkpoint, which is several commits.
    checkpointing: Mutex<()>,
}

/// The store, and our lock on it. Dropping it unlocks.
struct Lock {
    store: Arc<dyn Store>,
    /// `None` under `-lock=false`, and once it is released.
    id: Mutex<Option<String>>,
    /// The id, until the store is known not to have this lock any more.
    outstanding: Mutex<Option<String>>,
}

struct Log {
    next: SegmentName,
    /// Oldest first, each with the last ticket in it. That is the default one if it is older than the records.
    stored: Vec<(SegmentName, Ticket)>,
    /// The last state that was written, and the last record in it. It has a new lineage if there was no state.
    origin: (StateVersion, Ticket),
    /// The next segment must repeat the intents that the session began with.
    is_first: bool,
    mode: Mode,
}

#[derive(Clone)]
enum Mode {
    Segments,
    /// With the store's reason, if it has a place for segments and we may not use it.
    Snapshots(Option<String>),
    /// A write failed, so what follows it could not be trusted. Also set once the session is over.
    Closed(StateError),
}

struct Publisher {
    /// What the store holds. `None` while that is the base.
    written: Option<Arc<State>>,
    version: StateVersion,
    tag: Tag,
    /// The checksums of writes that got no answer. The store may hold any of them.
    in_doubt: Vec<u64>,
    /// The store was seen to hold a state that is another run's.
    is_superseded: bool,
    is_over: bool,
}

impl Lock {
    fn release(&self) -> Result<(), StateError> {
        let Some(id) = self.id.lock().take() else { return Ok(()) };
        let released = self.store.unlock(&id);
        if matches!(released, Ok(()) | Err(StoreError::Locked(_))) {
            *self.outstanding.lock() = None;
        }
        released
            .map_err(|error| StateError::NotUnlocked { id, cause: failure("unlock", self.store.place())(error).into() })
    }

    fn check(&self) -> Result<(), StateError> {
        let Some(id) = self.id.lock().clone() else { return Ok(()) };
        if self.store.holds(&id).map_err(failure("check the lock on", self.store.place()))? {
            return Ok(());
        }
        Err(StateError::LockLost { place: self.store.place() })
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Whoever drops a session without finishing it has an error to show already.
        let _ = self.release();
    }
}

impl RemoteSession {
    pub fn open(backend: &RemoteBackend, id: Option<String>) -> Result<RemoteSession, StateError> {
        let outstanding = Mutex::new(id.clone().filter(|id| !id.is_empty()));
        let lock = Lock { store: backend.store.clone(), id: Mutex::new(id), outstanding };
        let encryption = backend.encryption.clone();
        let mut loaded = load(&*lock.store, &encryption)?;
        if let Some(segments) = lock.store.segments().filter(|_| !loaded.conflicting.is_empty()) {
            keep_conflicts(segments, &encryption, &mut loaded)?;
        }
        let Loaded { snapshot: base, tag, pending, segments, is_tidy, denied, .. } = loaded;
        let lineage = match base.state.lineage.as_str() {
            "" => uuid::Uuid::new_v4().to_string(),
            lineage => lineage.into(),
        };
        let log = Log {
            next: SegmentName::first_after(&segments),
            stored: segments.into_iter().map(|name| (name, Ticket::default())).collect(),
            origin: (StateVersion { lineage, ..base.version.clone() }, Ticket::default()),
            is_first: true,
            mode: if lock.store.segments().is_none() || denied.is_some() {
                Mode::Snapshots(denied)
            } else {
                Mode::Segments
            },
        };
        let version = base.version.clone();
        let publisher =
            Publisher { written: None, version, tag, in_doubt: Vec::new(), is_superseded: false, is_over: false };
        let (log, publisher) = (Mutex::new(log), Mutex::new(publisher));
        let shared =
            Shared { lock, encryption, draft: Draft::new(base), log, publisher, checkpointing: Mutex::new(()) };

        // What a crashed run left is folded in, so that the session starts with at most intents in the journal.
        if let Some(text) = pending {
            shared.put(&mut shared.publisher.lock(), &text, &shared.draft.base.version)?;
        }
        if !is_tidy {
            shared.reset_journal()?;
        }
        Ok(RemoteSession { timer: Timer::new(backend.snapshot_interval), shared: Arc::new(shared) })
    }
}

/// Copies the journals that lost to another writer to a name that is never replayed.
fn keep_conflicts(segments: &dyn Segments, encryption: &Encryption, loaded: &mut Loaded) -> Result<(), StateError> {
    let name = format!("conflict-{}-{:08x}", loaded.snapshot.state.serial, loaded.segments[0].run);
    let text = segment::text(&loaded.snapshot.version, Ticket::default(), &loaded.conflicting, encryption)?;
    segments.put(&name, &text).map_err(failure("write", segments.place(&name)))?;
    for notice in &mut loaded.snapshot.notices {
        if let Notice::Conflict { journal, .. } = notice {
            *journal = segments.place(&name).into();
        }
    }
    Ok(())
}

impl Shared {
    fn mode(&self) -> Mode {
        self.log.lock().mode.clone()
    }

    fn sync(&self, ticket: Ticket) -> Result<(), StateError> {
        self.draft
            .sync(ticket, || self.commit().inspect_err(|error| self.log.lock().mode = Mode::Closed(error.clone())))
    }

    fn commit(&self) -> Result<(), StateError> {
        let mode = self.mode();
        if let Mode::Closed(error) = mode {
            return Err(error);
        }
        if matches!(mode, Mode::Segments) && self.lock.store.needs_state_first() && self.is_store_empty() {
            self.publish(Some(Arc::new(self.draft.base.state.clone())), Ticket::default(), |_| ())?;
        }
        let (batch, last) = self.draft.take_batch();
        if !matches!(mode, Mode::Segments) || !self.write_segment(batch, last)? {
            let (state, covers) = self.draft.capture();
            self.publish(state, covers, |_| ())?;
            // Left beside a state that they know nothing of, they would be merged into it.
            self.drop_segments(|_, last| last > Ticket::default())?;
        }
        self.draft.mark_durable(last, None);
        Ok(())
    }

    fn is_store_empty(&self) -> bool {
        let publisher = self.publisher.lock();
        publisher.tag == Tag::default() && publisher.in_doubt.is_empty() && self.log.lock().stored.is_empty()
    }

    /// False if the store will not take it, so that the state must be written in its place.
    fn write_segment(&self, mut batch: Vec<Entry>, last: Ticket) -> Result<bool, StateError> {
        let (Some(segments), log) = (self.lock.store.segments(), &mut *self.log.lock()) else { return Ok(false) };
        if log.is_first {
            batch.splice(..0, self.draft.base.unfinished.iter().cloned().map(Entry::from));
        }
        let name = log.next;
        log.next.number += 1;
        match segments.put(&name.to_string(), &segment::text(&log.origin.0, log.origin.1, &batch, &self.encryption)?) {
            Err(StoreError::Denied(cause) | StoreError::TooLarge(cause)) => {
                log.mode = Mode::Snapshots(Some(cause));
                Ok(false)
            }
            // One that got no answer may be there all the same, and must be dropped in its turn.
            written => {
                log.stored.push((name, last));
                log.is_first = false;
                written.map(|()| true).map_err(failure("write", segments.place(&name.to_string())))
            }
        }
    }

    /// Writes `state`, whose last record is `covers`, if the store lacks it. `announce` is told of its version first.
    fn publish(
        &self,
        state: Option<Arc<State>>,
        covers: Ticket,
        announce: impl Fn(&StateVersion),
    ) -> Result<bool, StateError> {
        let Some(state) = state else { return Ok(false) };
        loop {
            let Some((version, text)) = self.next_version(&state, covers) else { return Ok(false) };
            // It may commit, and a commit may publish, so no lock is held meanwhile.
            announce(&version);
            let publisher = &mut *self.publisher.lock();
            if publisher.version.serial.saturating_add(1) == version.serial {
                self.put(publisher, &text, &version)?;
                self.set_written(publisher, state, version, covers);
                return Ok(true);
            }
        }
    }

    fn next_version(&self, state: &State, covers: Ticket) -> Option<(StateVersion, Vec<u8>)> {
        let publisher = self.publisher.lock();
        let (StateVersion { lineage, .. }, covered) = self.log.lock().origin.clone();
        let written = publisher.written.as_deref().unwrap_or(&self.draft.base.state);
        let by_fallback = self.draft.base.by_fallback && publisher.written.is_none();
        let is_certain = publisher.version.checksum != 0 && publisher.in_doubt.is_empty() && !by_fallback;
        if publisher.is_over
            || covers < covered
            || is_certain && (std::ptr::eq(written, state) || written.same_content(state))
        {
            return None;
        }
        let serial = publisher.version.serial.saturating_add(1);
        let text = encode_as(state, &lineage, serial);
        Some((StateVersion { lineage, serial, checksum: checksum(&text) }, text))
    }

    fn set_written(&self, publisher: &mut Publisher, state: Arc<State>, version: StateVersion, covers: Ticket) {
        self.log.lock().origin = (version.clone(), covers);
        (publisher.written, publisher.version) = (Some(state), version);
    }

    /// Whether this session read or wrote it. The plain text counts, since no two encryptions of it are alike.
    fn is_ours(&self, publisher: &Publisher, stored: &Stored) -> bool {
        let opened = |bytes: &[u8]| {
            stored_state(&*self.lock.store, &self.encryption, bytes).map(|(_, version, _)| version.checksum)
        };
        let found = stored.text.as_deref().map_or(Ok(0), opened);
        found.is_ok_and(|found| found == publisher.version.checksum || publisher.in_doubt.contains(&found))
    }

    /// Overwrites only a state that this session read or wrote, and only while it has the lock.
    fn put(&self, publisher: &mut Publisher, text: &[u8], version: &StateVersion) -> Result<(), StateError> {
        let store = &*self.lock.store;
        let text = &*self.encryption.seal_state(text, &version.lineage, version.serial)?;
        if let Err(error) = self.lock.check() {
            if matches!(error, StateError::LockLost { .. }) {
                publisher.is_superseded |= store.get().is_ok_and(|stored| !self.is_ours(publisher, &stored));
            }
            return Err(error);
        }
        publisher.in_doubt.push(version.checksum);
        let mut result = store.put(text, &publisher.tag);
        if result == Err(StoreError::Changed) {
            // The change may be a write of ours whose answer was lost.
            let stored = store.get().map_err(failure("read", store.place()))?;
            if stored.text.as_deref() == Some(text) {
                result = Ok(stored.tag);
            } else if self.is_ours(publisher, &stored) {
                publisher.tag = stored.tag;
                result = store.put(text, &publisher.tag);
            }
        }
        if let Err(StoreError::Locked(_)) = result {
            // The store checks the lock itself, and has refused this write.
            publisher.in_doubt.pop();
            return Err(StateError::LockLost { place: store.place() });
        }
        publisher.is_superseded |= result == Err(StoreError::Changed);
        publisher.tag = result.map_err(failure("write", store.place()))?;
        publisher.in_doubt.clear();
        Ok(())
    }

    /// Tells the journal first, so that replay never meets a state that it cannot account for.
    fn publish_announced(&self) -> Result<Ticket, StateError> {
        let (state, covers) = self.draft.capture();
        let announce = |version: &StateVersion| {
            if !self.log.lock().stored.is_empty() && matches!(self.mode(), Mode::Segments) {
                // If the journal has failed, the state is needed all the more.
                let _ = self.sync(self.draft.note(Entry::Writing { version: version.clone(), covers }));
            }
        };
        let published = self.publish(state, covers, announce);
        if let Err(error) = &published {
            // The journal may still be able to take what the state could not.
            let _ = self.sync(covers);
            if matches!(error, StateError::LockLost { .. } | StateError::Superseded { .. }) {
                self.draft.stop_new_work(error);
            }
        }
        published.map(|_| covers)
    }

    fn checkpoint(&self) -> Result<(), StateError> {
        let _alone = self.checkpointing.lock();
        if self.publisher.lock().is_over {
            return Ok(());
        }
        let covers = self.publish_announced()?;
        let (version, covered) = self.log.lock().origin.clone();
        if !matches!(self.mode(), Mode::Segments)
            || self.log.lock().stored.first().is_none_or(|(_, last)| *last > covered)
        {
            return self.sync(covers);
        }
        self.draft.repeat_intents();
        self.sync(self.draft.note(Entry::Snapshot { version, covers: covered }))?;
        if matches!(self.mode(), Mode::Segments) { self.drop_segments(|_, last| last <= covered) } else { Ok(()) }
    }

    /// Oldest first, so that what is left is always a tail.
    fn drop_segments(&self, is_needless: impl Fn(SegmentName, Ticket) -> bool) -> Result<(), StateError> {
        let Some(segments) = self.lock.store.segments() else { return Ok(()) };
        loop {
            let oldest = self.log.lock().stored.iter().copied().find(|&(name, last)| is_needless(name, last));
            let Some((oldest, _)) = oldest else { return Ok(()) };
            let name = oldest.to_string();
            match segments.delete(&name) {
                // The state has its changes, so a segment that stays does no harm.
                Err(StoreError::Denied(_)) => return Ok(()),
                deleted => deleted.map_err(failure("delete", segments.place(&name)))?,
            }
            self.log.lock().stored.retain(|(name, _)| *name != oldest);
        }
    }

    /// Leaves a journal that has only the open intents, or none at all. The stored state must have every record.
    fn reset_journal(&self) -> Result<(), StateError> {
        let intents: Vec<Entry> = self.draft.intents().into_iter().map(Entry::from).collect();
        let fresh = {
            let log = &mut *self.log.lock();
            log.next = SegmentName::first_after(&[log.next]);
            log.is_first = false;
            log.next
        };
        let is_complete = intents.is_empty() || self.write_segment(intents, Ticket::default())?;
        // If the intents cannot be written, those that the session began with stay where they are.
        self.drop_segments(|name, last| !name.is_of_same_run(&fresh) && (is_complete || last > Ticket::default()))
    }

    fn finish(&self) -> Result<(), StateError> {
        let _alone = self.checkpointing.lock();
        let last = self.draft.last();
        self.publish_announced()?;
        // Records that no segment has, such as the end of an intent, count only once the old segments are gone.
        if last != Ticket::default() {
            self.reset_journal()?;
        }
        self.draft.mark_durable(self.draft.last(), None);
        Ok(())
    }
}

impl Journal for RemoteSession {
    fn append(&self, record: Record) -> Ticket {
        self.shared.draft.append(record)
    }

    fn sync(&self, ticket: Ticket) -> Result<(), StateError> {
        self.shared.sync(ticket)?;
        if ticket > Ticket::default() {
            let shared = self.shared.clone();
            // The journal has the changes, and `finish` reports a fault that lasts.
            self.timer.start(move || _ = shared.checkpoint());
        }
        Ok(())
    }

    fn may_start(&self) -> Result<(), StateError> {
        self.shared.draft.may_start()
    }
}

impl Session for RemoteSession {
    fn snapshot(&self) -> &Snapshot {
        &self.shared.draft.base
    }

    fn state(&self) -> State {
        let (publisher, state) = (self.shared.publisher.lock(), self.shared.draft.state());
        let is_ahead = !state.same_content(publisher.written.as_deref().unwrap_or(&self.snapshot().state));
        let serial = publisher.version.serial.saturating_add(is_ahead.into());
        State { lineage: self.shared.log.lock().origin.0.lineage.clone(), serial, ..state }
    }

    fn outputs(&self) -> BTreeMap<Name, Output> {
        self.shared.draft.outputs()
    }

    fn replace(&self, new: &State) {
        self.shared.draft.replace(new);
    }

    fn start_from(&self, new: &State) -> Result<(), StateError> {
        let shared = &*self.shared;
        assert_eq!(shared.draft.last(), Ticket::default(), "no record comes before a new start");
        let own_lineage = shared.log.lock().origin.0.lineage.clone();
        let lineage = if new.lineage.is_empty() { own_lineage } else { new.lineage.clone() };
        let (text, state) = (encode_as(new, &lineage, new.serial), Arc::new(new.clone()));
        let version = StateVersion { lineage, serial: new.serial, checksum: checksum(&text) };
        {
            let publisher = &mut *shared.publisher.lock();
            shared.put(publisher, &text, &version)?;
            shared.set_written(publisher, state.clone(), version, Ticket::default());
        }
        shared.draft.start_from(state);
        shared.reset_journal()
    }

    fn settle(&self, intent: &Unfinished) {
        self.shared.draft.settle(intent);
    }

    fn checkpoint(&self) -> Result<(), StateError> {
        self.shared.checkpoint()
    }

    fn finish(&self) -> Result<(), StateError> {
        self.timer.stop();
        let shared = &*self.shared;
        if shared.publisher.lock().is_over {
            return Ok(());
        }
        let finished = shared.finish();
        shared.publisher.lock().is_over = true;
        let mode = &mut shared.log.lock().mode;
        if !matches!(mode, Mode::Snapshots(_)) {
            *mode = Mode::Closed(StateError::LockLost { place: shared.lock.store.place() });
        }
        let released = shared.lock.release();
        finished.and(released)
    }

    fn is_durable(&self) -> bool {
        self.shared.draft.is_durable()
    }

    fn state_to_push(&self) -> State {
        let (state, publisher) = (self.state(), self.shared.publisher.lock());
        if publisher.is_superseded {
            return state;
        }
        // Each of these may give the next run a state between the stored one and ours, with a serial of its own.
        let next = publisher.version.serial.saturating_add(1);
        let own = checksum(&encode_as(&state, &state.lineage, next));
        let has_earlier_write = publisher.in_doubt.iter().any(|&written| written != own);
        let has_partial_journal = !self.is_durable() && !self.shared.log.lock().stored.is_empty();
        State { serial: next.saturating_add(u64::from(has_earlier_write) + u64::from(has_partial_journal)), ..state }
    }

    fn lock_id(&self) -> Option<String> {
        self.shared.lock.outstanding.lock().clone()
    }

    fn notices(&self) -> Vec<Notice> {
        let Mode::Snapshots(Some(cause)) = self.shared.mode() else { return Vec::new() };
        if self.shared.draft.last() == Ticket::default() { Vec::new() } else { vec![Notice::NoJournal { cause }] }
    }
}
