//! A locked local state: the journal with its group commit, and the snapshots that are derived from it.
//!
//! Nothing touches the disk until a record must be durable or the state file must change. The three mutexes are taken
//! in the order `publisher`, `log`, `live`, and `live` is never held across I/O, so appending never waits for the disk.

use std::collections::BTreeMap;
use std::fs::File;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use terrane_addr::Name;

use super::LocalPaths;
use super::disk::{self, Durability};
use super::lock::StateFile;
use super::paths::folder_of;
use super::store::{back_up, journal_start, leave_backup, recover, reset_journal, write_state};
use crate::backend::checksum;
use crate::file::write::encode_as;
use crate::journal::format::{self, Entry, fingerprint};
use crate::journal::{Intents, differences};
use crate::{
    Journal, LockRequest, Operation, Output, Record, Session, Snapshot, State, StateError, StateVersion, Ticket,
    Unfinished,
};

/// Disk space that is kept ahead of the journal. When no more can be had, nothing new starts, and the results of what
/// is running still fit.
const RESERVE: u64 = 256 * 1024;

/// Snapshots of a large state are spaced out, to take about one part in this many of the time.
const SNAPSHOT_SHARE: u32 = 20;

pub(super) struct LocalSession {
    shared: Arc<Shared>,
    /// Started by the first sync. Dropping the sender ends it.
    timer: Mutex<Option<(Sender<()>, JoinHandle<()>)>>,
    snapshot_interval: Duration,
}

struct Shared {
    paths: LocalPaths,
    base: Snapshot,
    /// The unfinished intents of `base`.
    inherited: Intents,
    /// What the journal builds on. It has a new lineage if there was no state. No other lock is taken under this one.
    origin: Mutex<StateVersion>,
    live: Mutex<Live>,
    committed: Condvar,
    log: Mutex<Log>,
    publisher: Mutex<Publisher>,
}

#[derive(Default)]
struct Live {
    /// `None` while it is the base. Shared with the publisher, so it is copied only if it changes after a snapshot.
    state: Option<Arc<State>>,
    intents: Intents,
    queue: Vec<Entry>,
    last: Ticket,
    durable: Ticket,
    /// One caller of `sync` is writing for all of them.
    committing: bool,
    /// Why nothing new may start.
    failure: Option<StateError>,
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
    pub fn open(
        paths: &LocalPaths,
        request: &LockRequest<'_>,
        snapshot_interval: Duration,
    ) -> Result<LocalSession, StateError> {
        let file = StateFile::open(paths, request)?;
        let base = recover(paths, &file)?;
        let lineage = match base.state.lineage.as_str() {
            "" => uuid::Uuid::new_v4().to_string(),
            lineage => lineage.into(),
        };
        let mut live = Live::default();
        base.unfinished.iter().for_each(|intent| _ = live.intents.track(&intent.clone().into()));
        let version = base.version.clone();
        let publisher = Publisher { file: Some(file), written: None, version, backed_up: false, in_doubt: false };
        let shared = Shared {
            paths: paths.clone(),
            origin: Mutex::new(StateVersion { lineage, ..base.version.clone() }),
            base,
            inherited: live.intents.clone(),
            live: Mutex::new(live),
            committed: Condvar::new(),
            log: Mutex::default(),
            publisher: Mutex::new(publisher),
        };
        Ok(LocalSession { shared: Arc::new(shared), timer: Mutex::new(None), snapshot_interval })
    }

    fn start_timer(&self) {
        let mut timer = self.timer.lock();
        if timer.is_some() {
            return;
        }
        let (shared, interval, (stop, stopped)) = (self.shared.clone(), self.snapshot_interval, mpsc::channel());
        let tick = move || {
            let mut pause = interval;
            while stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                let started = Instant::now();
                // The journal has the changes, and `finish` reports a fault that lasts.
                let _ = shared.checkpoint();
                pause = interval.max(started.elapsed() * SNAPSHOT_SHARE);
            }
        };
        // Encoding an output recurses as deep as its value goes.
        let thread = thread::Builder::new().name("snapshots".into()).stack_size(256 << 20).spawn(tick);
        *timer = thread.ok().map(|thread| (stop, thread));
    }

    fn stop_timer(&self) {
        let timer = self.timer.lock().take();
        if let Some((stop, thread)) = timer {
            drop(stop);
            let _ = thread.join();
        }
    }
}

impl Drop for LocalSession {
    fn drop(&mut self) {
        self.stop_timer();
    }
}

impl Shared {
    fn lineage(&self) -> String {
        self.origin.lock().lineage.clone()
    }

    fn current<'a>(&'a self, live: &'a Live) -> &'a State {
        live.state.as_deref().unwrap_or(&self.base.state)
    }

    fn current_mut<'a>(&self, live: &'a mut Live) -> &'a mut State {
        Arc::make_mut(live.state.get_or_insert_with(|| Arc::new(self.base.state.clone())))
    }

    fn append(&self, live: &mut Live, record: Record) -> Ticket {
        let tracked = live.intents.track(&record);
        let is_intent = matches!(record, Record::Intent { .. });
        if tracked || record.changes(self.current(live)) {
            let was = if is_intent { 0 } else { fingerprint(record.apply(self.current_mut(live)).as_ref()) };
            live.last.0 += 1;
            live.queue.push(Entry::Record { ticket: live.last, record, was });
        }
        live.last
    }

    /// The unfinished create of an earlier run, if the record ends a second attempt that made nothing. That attempt
    /// may have failed just because the first one made the object, so the first must still be named.
    fn earlier_create(&self, live: &Live, record: &Record) -> Option<Unfinished> {
        let Record::Instance { address, settles: Some(deposed), .. } = record else { return None };
        let is_create = |intent: &&Unfinished| intent.operation == Operation::Create;
        let earlier = self.inherited.get(address, deposed).filter(is_create)?;
        live.intents.get(address, deposed).filter(is_create)?;
        (!record.changes(self.current(live))).then(|| earlier.clone())
    }

    /// Whoever finds no commit under way writes all that is queued. The others wait for it.
    fn sync(&self, ticket: Ticket) -> Result<(), StateError> {
        let mut live = self.live.lock();
        while live.durable < ticket.min(live.last) {
            if live.committing {
                self.committed.wait(&mut live);
                continue;
            }
            live.committing = true;
            let written = MutexGuard::unlocked(&mut live, || self.commit());
            live.committing = false;
            self.committed.notify_all();
            if let Err(error) = written {
                live.failure.get_or_insert_with(|| error.clone());
                return Err(error);
            }
        }
        Ok(())
    }

    fn commit(&self) -> Result<(), StateError> {
        let mut log = self.log.lock();
        if let Some(error) = &log.closed {
            return Err(error.clone());
        }
        let (batch, last) = {
            let mut live = self.live.lock();
            (std::mem::take(&mut live.queue), live.last)
        };
        self.write_batch(&mut log, &batch).inspect_err(|error| log.closed = Some(error.clone()))?;
        let reserved = self.reserve(&mut log);
        let mut live = self.live.lock();
        live.durable = live.durable.max(last);
        // Set together with `durable`, so that no waiter takes this batch as leave to start more.
        live.failure = live.failure.take().or(reserved.err());
        Ok(())
    }

    fn write_batch(&self, log: &mut Log, batch: &[Entry]) -> Result<(), StateError> {
        let path = self.paths.journal();
        let mut text = Vec::new();
        if let Some(file) = &log.file {
            format::encode(batch, &mut text);
            let written = disk::write_at(file, &text, log.length).and_then(|()| disk::sync(file));
            written.map_err(StateError::io("write", &path))?;
        } else {
            let version = self.origin.lock().clone();
            text = journal_start(version, &self.base.unfinished);
            format::encode(batch, &mut text);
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
        let mut live = self.live.lock();
        live.queue.push(entry);
        live.last.0 += 1;
        let ticket = live.last;
        drop(live);
        self.sync(ticket)
    }

    fn checkpoint(&self) -> Result<(), StateError> {
        let mut publisher = self.publisher.lock();
        let (state, covers) = self.capture();
        if publisher.file.is_none() {
            return Ok(());
        }
        match self.publish(&mut publisher, state, Some(covers)) {
            Ok(true) => self.note(Entry::Snapshot { version: publisher.version.clone(), covers }),
            Ok(false) => self.sync(covers),
            Err(error) => {
                let _ = self.sync(covers);
                if error.is_full_disk() {
                    self.live.lock().failure.get_or_insert_with(|| error.clone());
                }
                Err(error)
            }
        }
    }

    fn capture(&self) -> (Option<Arc<State>>, Ticket) {
        let live = self.live.lock();
        (live.state.clone(), live.last)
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
        let written = publisher.written.as_deref().unwrap_or(&self.base.state);
        let is_certain = publisher.version.checksum != 0 && !publisher.in_doubt;
        if is_certain && (std::ptr::eq(written, &*state) || written.same_content(&state)) {
            return Ok(false);
        }
        if !publisher.backed_up {
            back_up(&self.paths)?;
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
        write_state(&self.paths, file, &text)?;
        (publisher.version, publisher.written, publisher.in_doubt) = (version, Some(state), false);
        Ok(true)
    }

    fn finish(&self, publisher: &mut Publisher) -> Result<(), StateError> {
        let (state, last) = self.capture();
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
            leave_backup(&self.paths, written);
        }
        if last == Ticket::default() {
            return Ok(());
        }
        let (intents, is_behind) = {
            let live = self.live.lock();
            (live.intents.to_vec(), live.durable < last)
        };
        let must_stay_gone = is_behind && intents.is_empty() && self.paths.journal().exists();
        reset_journal(&self.paths, &publisher.version, &intents)?;
        if must_stay_gone {
            // Brought back by a power cut, a journal without the last records could undo them.
            let folder = folder_of(&self.paths.state);
            disk::sync_folder(folder).map_err(StateError::io("sync", folder))?;
        }
        let mut live = self.live.lock();
        live.durable = live.last;
        Ok(())
    }
}

impl Journal for LocalSession {
    fn append(&self, record: Record) -> Ticket {
        let live = &mut *self.shared.live.lock();
        let record = self.shared.earlier_create(live, &record).map_or(record, Record::from);
        self.shared.append(live, record)
    }

    fn sync(&self, ticket: Ticket) -> Result<(), StateError> {
        self.shared.sync(ticket)?;
        if ticket > Ticket::default() {
            self.start_timer();
        }
        Ok(())
    }

    fn may_start(&self) -> Result<(), StateError> {
        self.shared.live.lock().failure.clone().map_or(Ok(()), Err)
    }
}

impl Session for LocalSession {
    fn snapshot(&self) -> &Snapshot {
        &self.shared.base
    }

    fn state(&self) -> State {
        let publisher = self.shared.publisher.lock();
        let state = self.shared.current(&self.shared.live.lock()).clone();
        let is_ahead = !state.same_content(publisher.written.as_deref().unwrap_or(&self.shared.base.state));
        let serial = publisher.version.serial.saturating_add(is_ahead.into());
        State { lineage: self.shared.lineage(), serial, ..state }
    }

    fn outputs(&self) -> BTreeMap<Name, Output> {
        self.shared.current(&self.shared.live.lock()).outputs.clone()
    }

    fn replace(&self, new: &State) {
        let live = &mut *self.shared.live.lock();
        if !self.shared.base.exists() {
            self.shared.current_mut(live);
        }
        for record in differences(self.shared.current(live), new) {
            self.shared.append(live, record);
        }
    }

    fn start_from(&self, new: &State) -> Result<(), StateError> {
        let shared = &*self.shared;
        let publisher = &mut *shared.publisher.lock();
        assert_eq!(shared.live.lock().last, Ticket::default(), "no record comes before a new start");
        let file = publisher.file.as_ref().expect("the session is not over");
        let lineage = if new.lineage.is_empty() { shared.lineage() } else { new.lineage.clone() };
        let text = encode_as(new, &lineage, new.serial);
        let version = StateVersion { lineage, serial: new.serial, checksum: checksum(&text) };
        // A backup of what stays would only displace a useful one.
        if version.lineage != publisher.version.lineage || !new.same_content(&shared.base.state) {
            back_up(&shared.paths)?;
            publisher.backed_up = true;
        }
        write_state(&shared.paths, file, &text)?;
        let state = Arc::new(new.clone());
        publisher.written = Some(state.clone());
        shared.live.lock().state = Some(state);
        publisher.version = version.clone();
        *shared.origin.lock() = version;
        reset_journal(&shared.paths, &publisher.version, &shared.base.unfinished)
    }

    fn settle(&self, intent: &Unfinished) {
        let live = &mut *self.shared.live.lock();
        let (address, settles) = (intent.address.clone(), Some(intent.deposed.clone()));
        let instance = self.shared.current(live).instances.get(&address).cloned();
        self.shared.append(live, Record::Instance { address, instance, settles });
    }

    fn checkpoint(&self) -> Result<(), StateError> {
        self.shared.checkpoint()
    }

    fn finish(&self) -> Result<(), StateError> {
        self.stop_timer();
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
        let live = self.shared.live.lock();
        live.durable >= live.last
    }
}
