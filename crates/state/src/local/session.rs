//! A locked local state: the journal file, and the snapshots that are derived from it.
//!
//! Nothing touches the disk until a record must be durable or the state file must change. Locks are taken in the
//! order `publisher`, `log`.

use std::collections::BTreeMap;
use std::fs::File;
use std::sync::Arc;

use parking_lot::Mutex;
use terrane_addr::Name;

use super::disk::{self, Durability};
use super::lock::StateFile;
use super::paths::folder_of;
use super::store::{back_up, journal_start, leave_backup, recover, reset_journal, write_state};
use super::{LocalBackend, LocalPaths};
use crate::backend::checksum;
use crate::file::write::encode_as;
use crate::journal::format::Entry;
use crate::journal::{Draft, Timer, sealed};
use crate::{
    Encryption, Journal, LockRequest, Output, Record, Session, Snapshot, State, StateError, StateVersion, Ticket,
    Unfinished,
};

/// Disk space that is kept ahead of the journal. When no more can be had, nothing new starts, and the results of what
/// is running still fit.
const RESERVE: u64 = 256 * 1024;

pub(super) struct LocalSession {
    /// Started by the first sync.
    timer: Timer,
    shared: Arc<Shared>,
}

struct Shared {
    paths: LocalPaths,
    encryption: Encryption,
    draft: Draft,
    /// What the journal builds on. It has a new lineage if there was no state. No other lock is taken under this one.
    origin: Mutex<StateVersion>,
    log: Mutex<Log>,
    publisher: Mutex<Publisher>,
}

#[derive(Default)]
struct Log {
    file: Option<File>,
    length: u64,
    reserved: u64,
    /// The disk has claimed to be full. That is tested only once, since each test takes more space.
    probed: bool,
    /// A write or sync failed, so what follows it could not be trusted. Also set once the session is over.
    closed: Option<StateError>,
}

struct Publisher {
    /// `None` once the session is over.
    file: Option<StateFile>,
    /// What the state file holds. `None` while that is the base.
    written: Option<Arc<State>>,
    version: StateVersion,
    backed_up: bool,
    /// A write failed, so the file may hold `written` or what was to follow it.
    in_doubt: bool,
}

impl LocalSession {
    pub fn open(backend: &LocalBackend, request: &LockRequest<'_>) -> Result<LocalSession, StateError> {
        let LocalBackend { paths, encryption, snapshot_interval } = backend;
        let file = StateFile::open(paths, request)?;
        let base = recover(paths, encryption, &file)?;
        let lineage = match base.state.lineage.as_str() {
            "" => uuid::Uuid::new_v4().to_string(),
            lineage => lineage.into(),
        };
        let version = base.version.clone();
        let publisher = Publisher { file: Some(file), written: None, version, backed_up: false, in_doubt: false };
        let shared = Shared {
            paths: paths.clone(),
            encryption: encryption.clone(),
            origin: Mutex::new(StateVersion { lineage, ..base.version.clone() }),
            draft: Draft::new(base),
            log: Mutex::default(),
            publisher: Mutex::new(publisher),
        };
        Ok(LocalSession { timer: Timer::new(*snapshot_interval), shared: Arc::new(shared) })
    }
}

impl Shared {
    fn lineage(&self) -> String {
        self.origin.lock().lineage.clone()
    }

    fn sync(&self, ticket: Ticket) -> Result<(), StateError> {
        self.draft.sync(ticket, || self.commit())
    }

    fn commit(&self) -> Result<(), StateError> {
        let mut log = self.log.lock();
        if let Some(error) = &log.closed {
            return Err(error.clone());
        }
        let (batch, last) = self.draft.take_batch();
        self.write_batch(&mut log, &batch).inspect_err(|error| log.closed = Some(error.clone()))?;
        self.draft.mark_durable(last, self.reserve(&mut log).err());
        Ok(())
    }

    fn write_batch(&self, log: &mut Log, batch: &[Entry]) -> Result<(), StateError> {
        let path = self.paths.journal();
        let mut text = Vec::new();
        if let Some(file) = &log.file {
            sealed::append(batch, &self.encryption, &mut text)?;
            let written = disk::write_at(file, &text, log.length).and_then(|()| disk::sync(file));
            written.map_err(StateError::io("write", &path))?;
        } else {
            let version = self.origin.lock().clone();
            text = journal_start(version, &self.draft.base.unfinished, &self.encryption)?;
            sealed::append(batch, &self.encryption, &mut text)?;
            log.file = Some(disk::install(&path, &text, Durability::Synced)?);
        }
        log.length += text.len() as u64;
        Ok(())
    }

    fn reserve(&self, log: &mut Log) -> Result<(), StateError> {
        let Some(file) = &log.file else { return Ok(()) };
        // Work would go on in the reserve for some time after the disk has filled, so a claim of that is put to the test.
        let is_probe = !log.probed && disk::claims_less_than(file, RESERVE);
        let end = if is_probe { log.reserved.max(log.length) + RESERVE } else { log.length + 2 * RESERVE };
        if is_probe || log.reserved < log.length + RESERVE {
            log.probed |= is_probe;
            disk::reserve(file, log.length, end - log.length)
                .map_err(StateError::io("set disk space aside for", &self.paths.journal()))?;
            log.reserved = end;
        }
        Ok(())
    }

    /// Returns whether there was a reserve to give back. The journal takes no new one.
    fn release_reserve(&self) -> bool {
        let log = &mut *self.log.lock();
        (log.reserved, log.probed) = (u64::MAX, true);
        log.file.as_ref().is_some_and(|file| disk::release(file, log.length).is_ok())
    }

    /// Appends an entry about the state file, and makes it durable with all before it.
    fn note(&self, entry: Entry) -> Result<(), StateError> {
        self.sync(self.draft.note(entry))
    }

    fn checkpoint(&self) -> Result<(), StateError> {
        let mut publisher = self.publisher.lock();
        let (state, covers) = self.draft.capture();
        if publisher.file.is_none() {
            return Ok(());
        }
        match self.publish(&mut publisher, state, Some(covers)) {
            Ok(true) => self.note(Entry::Snapshot { version: publisher.version.clone(), covers }),
            Ok(false) => self.sync(covers),
            Err(error) => {
                let _ = self.sync(covers);
                if error.is_full_disk() {
                    self.draft.stop_new_work(&error);
                }
                Err(error)
            }
        }
    }

    /// Writes the state file if `state` differs from it, and returns whether it did. With `covers`, the last record
    /// in `state`, the journal is told first, so that replay never meets a state that it cannot account for.
    fn publish(
        &self,
        publisher: &mut Publisher,
        state: Option<Arc<State>>,
        covers: Option<Ticket>,
    ) -> Result<bool, StateError> {
        let (Some(file), Some(state)) = (&publisher.file, state) else { return Ok(false) };
        let written = publisher.written.as_deref().unwrap_or(&self.draft.base.state);
        let by_fallback = self.draft.base.by_fallback && publisher.written.is_none();
        let is_certain = publisher.version.checksum != 0 && !publisher.in_doubt && !by_fallback;
        if is_certain && (std::ptr::eq(written, &*state) || written.same_content(&state)) {
            return Ok(false);
        }
        if !publisher.backed_up {
            back_up(&self.paths, &self.encryption)?;
            publisher.backed_up = true;
        }
        let (lineage, serial) = (self.lineage(), publisher.version.serial.saturating_add(1));
        let text = encode_as(&state, &lineage, serial);
        let version = StateVersion { lineage, serial, checksum: checksum(&text) };
        if let Some(covers) = covers {
            // If the journal has failed, the state file is needed all the more.
            let _ = self.note(Entry::Writing { version: version.clone(), covers });
        }
        publisher.in_doubt = true;
        write_state(&self.paths, &self.encryption, file, &text, &version)?;
        (publisher.version, publisher.written, publisher.in_doubt) = (version, Some(state), false);
        Ok(true)
    }

    fn finish(&self, publisher: &mut Publisher) -> Result<(), StateError> {
        let (state, last) = self.draft.capture();
        let covers = self.log.lock().file.is_some().then_some(last);
        if let Err(error) = self.publish(publisher, state.clone(), covers) {
            // The journal may still be able to take what the state file could not.
            let _ = self.sync(last);
            // Nothing is running now, so the state file can have the journal's reserve.
            if !(error.is_full_disk() && self.release_reserve()) {
                return Err(error);
            }
            self.publish(publisher, state, covers)?;
        }
        if let Some(written) = &publisher.written {
            leave_backup(&self.paths, &self.encryption, written);
        }
        if last == Ticket::default() {
            return Ok(());
        }
        let (intents, is_behind) = (self.draft.intents(), self.draft.durable() < last);
        let must_stay_gone = is_behind && intents.is_empty() && self.paths.journal().exists();
        reset_journal(&self.paths, &self.encryption, &publisher.version, &intents)?;
        if must_stay_gone {
            // Brought back by a power cut, a journal without the last records could undo them.
            let folder = folder_of(&self.paths.state);
            disk::sync_folder(folder).map_err(StateError::io("sync", folder))?;
        }
        self.draft.mark_durable(self.draft.last(), None);
        Ok(())
    }
}

impl Journal for LocalSession {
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

impl Session for LocalSession {
    fn snapshot(&self) -> &Snapshot {
        &self.shared.draft.base
    }

    fn state(&self) -> State {
        let publisher = self.shared.publisher.lock();
        let state = self.shared.draft.state();
        let is_ahead = !state.same_content(publisher.written.as_deref().unwrap_or(&self.shared.draft.base.state));
        let serial = publisher.version.serial.saturating_add(is_ahead.into());
        State { lineage: self.shared.lineage(), serial, ..state }
    }

    fn outputs(&self) -> BTreeMap<Name, Output> {
        self.shared.draft.outputs()
    }

    fn replace(&self, new: &State) {
        self.shared.draft.replace(new);
    }

    fn start_from(&self, new: &State) -> Result<(), StateError> {
        let shared = &*self.shared;
        let publisher = &mut *shared.publisher.lock();
        assert_eq!(shared.draft.last(), Ticket::default(), "no record comes before a new start");
        let file = publisher.file.as_ref().expect("the session is not over");
        let lineage = if new.lineage.is_empty() { shared.lineage() } else { new.lineage.clone() };
        let text = encode_as(new, &lineage, new.serial);
        let version = StateVersion { lineage, serial: new.serial, checksum: checksum(&text) };
        // A backup of what stays would only displace a useful one.
        if version.lineage != publisher.version.lineage
            || !new.same_content(&shared.draft.base.state)
            || shared.draft.base.by_fallback
        {
            back_up(&shared.paths, &shared.encryption)?;
            publisher.backed_up = true;
        }
        write_state(&shared.paths, &shared.encryption, file, &text, &version)?;
        let state = Arc::new(new.clone());
        publisher.written = Some(state.clone());
        shared.draft.start_from(state);
        publisher.version = version.clone();
        *shared.origin.lock() = version;
        reset_journal(&shared.paths, &shared.encryption, &publisher.version, &shared.draft.base.unfinished)
    }

    fn settle(&self, intent: &Unfinished) {
        self.shared.draft.settle(intent);
    }

    fn checkpoint(&self) -> Result<(), StateError> {
        self.shared.checkpoint()
    }

    fn finish(&self) -> Result<(), StateError> {
        self.timer.stop();
        let mut publisher = self.shared.publisher.lock();
        if publisher.file.is_none() {
            return Ok(());
        }
        let finished = self.shared.finish(&mut publisher);
        let released = std::io::Error::other("the lock was released");
        self.shared.log.lock().closed = Some(StateError::io("write", &self.shared.paths.journal())(released));
        publisher.file = None;
        finished
    }

    fn is_durable(&self) -> bool {
        self.shared.draft.is_durable()
    }
}
