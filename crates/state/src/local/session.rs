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

use super::disk::{self, Durability};
use super::lock::StateFile;
use super::{Backup, LocalPaths, load};
use crate::backend::checksum;
use crate::file::write::encode_as;
use crate::journal::format::{self, Entry, fingerprint};
use crate::journal::{Intents, differences};
use crate::{
    Journal, LockRequest, Notice, Output, Record, Session, Snapshot, State, StateError, StateVersion, Ticket,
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
    failure: Option<StateError>,
}

#[derive(Default)]
struct Log {
    file: Option<File>,
    length: u64,
    reserved: u64,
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
        let publisher = Publisher { file: Some(file), written: None, version: base.version.clone(), backed_up: false };
        let shared = Shared {
            paths: paths.clone(),
            origin: Mutex::new(StateVersion { lineage, ..base.version.clone() }),
            base,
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

/// Folds what a crashed run left into the state file, so that a session starts with at most intents in its journal.
fn recover(paths: &LocalPaths, file: &StateFile) -> Result<Snapshot, StateError> {
    let load::Loaded { mut snapshot, pending, is_tidy, .. } = load::load(paths, file.created)?;
    let mut is_damaged = false;
    for notice in &mut snapshot.notices {
        match notice {
            Notice::ReadCopy { .. } => is_damaged = true,
            Notice::Conflict { journal, .. } => {
                let text = disk::read(journal)?.unwrap_or_default();
                *journal = paths.conflict(snapshot.state.serial);
                disk::install(journal, &text, Durability::Synced)?;
            }
        }
    }
    if let Some(text) = &pending {
        if !is_damaged {
            back_up(paths)?;
        }
        write_state(paths, file, text)?;
    } else if paths.copy().exists() {
        // The crash may have come before the state file was synced.
        disk::sync(&file.file).map_err(StateError::io("sync", &paths.state))?;
        disk::remove(&paths.copy())?;
    }
    if !is_tidy {
        reset_journal(paths, &snapshot.version, &snapshot.unfinished)?;
    }
    Ok(snapshot)
}

fn back_up(paths: &LocalPaths) -> Result<(), StateError> {
    let Some(old) = disk::read(&paths.state)?.filter(|old| !old.trim_ascii().is_empty()) else { return Ok(()) };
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

/// Overwrites in place: after a rename, a tofu that waits for the lock would write its result to the old inode.
fn write_state(paths: &LocalPaths, file: &StateFile, text: &[u8]) -> Result<(), StateError> {
    disk::install(&paths.copy(), text, Durability::Synced)?;
    disk::overwrite(&file.file, text).map_err(StateError::io("write", &paths.state))?;
    disk::remove(&paths.copy())
}

/// Leaves a journal that has only the intents, or none at all. The state file must be durable at `version`.
fn reset_journal(paths: &LocalPaths, version: &StateVersion, intents: &[Unfinished]) -> Result<(), StateError> {
    if intents.is_empty() {
        return disk::remove(&paths.journal());
    }
    disk::install(&paths.journal(), &journal_start(version.clone(), intents), Durability::Synced).map(drop)
}

fn journal_start(version: StateVersion, intents: &[Unfinished]) -> Vec<u8> {
    let ticket = Ticket::default();
    let mut entries = vec![Entry::Snapshot { version, covers: ticket }];
    entries.extend(intents.iter().map(|intent| Entry::Record { ticket, record: intent.clone().into(), was: 0 }));
    let mut text = format::HEADING.to_vec();
    format::encode(&entries, &mut text);
    text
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
                return Err(live.failure.get_or_insert(error).clone());
            }
        }
        live.failure.clone().map_or(Ok(()), Err)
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
        if let Some(file) = log.file.as_ref().filter(|_| log.reserved < log.length + RESERVE) {
            disk::reserve(file, log.length, 2 * RESERVE)
                .map_err(StateError::io("set disk space aside for", &self.paths.journal()))?;
            log.reserved = log.length + 2 * RESERVE;
        }
        Ok(())
    }

    fn checkpoint(&self) -> Result<(), StateError> {
        let mut publisher = self.publisher.lock();
        let (state, covers) = self.capture();
        if publisher.file.is_none() {
            return Ok(());
        }
        // With the journal ahead of the state file, replay never meets a state that it cannot account for.
        let journaled = self.sync(covers);
        if self.publish(&mut publisher, state)? {
            let mut live = self.live.lock();
            live.queue.push(Entry::Snapshot { version: publisher.version.clone(), covers });
            live.last.0 += 1;
            let marker = live.last;
            drop(live);
            return self.sync(marker);
        }
        journaled
    }

    fn capture(&self) -> (Option<Arc<State>>, Ticket) {
        let live = self.live.lock();
        (live.state.clone(), live.last)
    }

    /// Writes the state file if `state` differs from it, and returns whether it did.
    fn publish(&self, publisher: &mut Publisher, state: Option<Arc<State>>) -> Result<bool, StateError> {
        let (Some(file), Some(state)) = (&publisher.file, state) else { return Ok(false) };
        let written = publisher.written.as_deref().unwrap_or(&self.base.state);
        if publisher.version.checksum != 0 && (std::ptr::eq(written, &*state) || written.same_content(&state)) {
            return Ok(false);
        }
        if !publisher.backed_up {
            back_up(&self.paths)?;
            publisher.backed_up = true;
        }
        let (lineage, serial) = (self.lineage(), publisher.version.serial.saturating_add(1));
        let text = encode_as(&state, &lineage, serial);
        write_state(&self.paths, file, &text)?;
        publisher.version = StateVersion { lineage, serial, checksum: checksum(&text) };
        publisher.written = Some(state);
        Ok(true)
    }

    fn finish(&self, publisher: &mut Publisher) -> Result<(), StateError> {
        let (state, last) = self.capture();
        if let Err(error) = self.publish(publisher, state) {
            // The journal may still be able to take what the state file could not.
            let _ = self.sync(last);
            return Err(error);
        }
        let intents = {
            let mut live = self.live.lock();
            live.durable = last;
            live.intents.to_vec()
        };
        if last == Ticket::default() {
            return Ok(());
        }
        reset_journal(&self.paths, &publisher.version, &intents)
    }
}

impl Journal for LocalSession {
    fn append(&self, record: Record) -> Ticket {
        self.shared.append(&mut self.shared.live.lock(), record)
    }

    fn sync(&self, ticket: Ticket) -> Result<(), StateError> {
        self.shared.sync(ticket)?;
        if ticket > Ticket::default() {
            self.start_timer();
        }
        Ok(())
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
