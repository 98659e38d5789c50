use std::cell::Cell;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::time::Duration;
use std::{fs, io};

use rustix::fs::{FlockOperation, fcntl_lock};

use crate::samples::{address, instance, intent, result, state};
use crate::*;

thread_local! {
    static STEPS: Cell<usize> = const { Cell::new(0) };
    static FAILING: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

/// Counts this thread's writes and syncs, and fails those in the range `FAILING`.
pub(super) fn step() -> io::Result<()> {
    let (first, end) = FAILING.get();
    if (first..end).contains(&STEPS.replace(STEPS.get() + 1)) { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) }
}

struct Stack {
    folder: tempfile::TempDir,
    paths: LocalPaths,
    backend: LocalBackend,
}

impl Stack {
    fn new(base: Option<&State>) -> Stack {
        let folder = tempfile::tempdir().unwrap();
        let paths = LocalPaths::new(folder.path().join("s"));
        if let Some(base) = base {
            fs::write(&paths.state, encode(base)).unwrap();
        }
        Stack {
            folder,
            backend: LocalBackend { paths: paths.clone(), snapshot_interval: Duration::from_secs(3600) },
            paths,
        }
    }

    fn try_lock(&self) -> Result<Box<dyn Session>, StateError> {
        self.backend.lock(&LockRequest::new("test"))
    }

    fn lock(&self) -> Box<dyn Session> {
        self.try_lock().unwrap()
    }

    fn crash_after(&self, records: impl IntoIterator<Item = Record>) {
        let session = self.lock();
        records.into_iter().for_each(|record| session.sync(session.append(record)).unwrap());
    }

    fn file(&self) -> State {
        decode(&fs::read(&self.paths.state).unwrap()).unwrap()
    }

    fn files(&self) -> Vec<String> {
        let entries = fs::read_dir(self.folder.path()).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }
}

#[test]
fn a_run_that_changes_nothing_writes_nothing() {
    let empty = Stack::new(None);
    empty.lock().finish().unwrap();
    assert_eq!(empty.files(), [""; 0]);

    let stack = Stack::new(Some(&state(&[("a", "1")])));
    let session = stack.lock();
    session.replace(&state(&[("a", "1")]));
    session.sync(session.append(result("a", Some("1")))).unwrap();
    session.finish().unwrap();
    assert_eq!((stack.files(), stack.file().serial, STEPS.get()), (vec!["s".into()], 1, 0));
}

#[test]
fn a_change_is_written_in_place_with_a_backup() {
    let base = state(&[("a", "a long id")]);
    let stack = Stack::new(Some(&base));
    let inode = fs::metadata(&stack.paths.state).unwrap().ino();
    let session = stack.lock();
    session.sync(session.append(result("a", Some("2")))).unwrap();
    session.finish().unwrap();

    assert_eq!(fs::read(&stack.paths.state).unwrap(), encode(&State { serial: 2, ..state(&[("a", "2")]) }));
    assert_eq!(fs::read(stack.paths.backup()).unwrap(), encode(&base));
    assert_eq!(fs::metadata(&stack.paths.state).unwrap().ino(), inode);
    assert_eq!(stack.files(), ["s", "s.backup"]);
}

#[test]
fn a_first_apply_makes_a_state_even_if_it_is_empty() {
    let stack = Stack::new(None);
    let session = stack.lock();
    session.replace(&State::default());
    session.finish().unwrap();
    assert_eq!((stack.file().serial, stack.file().lineage.len(), stack.files().len()), (1, 36, 1));
}

#[test]
fn files_are_for_their_owner_only() {
    let stack = Stack::new(None);
    stack.crash_after([result("a", Some("1"))]);
    let session = stack.lock();
    session.append(result("b", Some("1")));
    session.checkpoint().unwrap();
    assert_eq!(stack.files(), [".s.lock.info", "s", "s.backup", "s.journal"]);
    for name in stack.files() {
        assert_eq!(fs::metadata(stack.folder.path().join(name)).unwrap().permissions().mode() & 0o777, 0o600);
    }
}

#[test]
fn readers_replay_the_journal_and_folding_it_keeps_the_version() {
    let stack = Stack::new(Some(&state(&[])));
    let before = stack.backend.read().unwrap().version;
    stack.crash_after([intent("a"), result("a", Some("1"))]);
    let read = stack.backend.read().unwrap();
    assert!(read.state.same_content(&state(&[("a", "1")])) && stack.file().is_empty());
    assert_ne!(read.version, before);

    assert_eq!(stack.lock().snapshot().version, read.version);
    assert_eq!(stack.backend.read().unwrap().version, read.version);
    assert_eq!((stack.file().instances.len(), stack.files()), (1, vec!["s".into(), "s.backup".into()]));
}

#[test]
fn an_intent_survives_other_runs_until_it_is_settled() {
    let stack = Stack::new(None);
    stack.crash_after([intent("a")]);
    stack.lock().finish().unwrap();
    stack.crash_after([result("b", Some("1"))]);
    let session = stack.lock();
    session.append(result("c", Some("1")));
    session.finish().unwrap();

    let session = stack.lock();
    let [unfinished] = &session.snapshot().unfinished[..] else { panic!("expected one intent") };
    assert_eq!(Record::from(unfinished.clone()), intent("a"));
    session.settle(unfinished);
    session.finish().unwrap();
    assert_eq!((stack.files(), stack.file().instances.len()), (vec!["s".into(), "s.backup".into()], 2));
}

#[test]
fn work_in_progress_is_not_called_unfinished() {
    let stack = Stack::new(None);
    let session = stack.lock();
    session.append(result("a", Some("1")));
    session.sync(session.append(intent("b"))).unwrap();
    let read = stack.backend.read().unwrap();
    assert_eq!((read.state.instances.len(), read.unfinished.len()), (1, 0));
}

#[test]
fn the_timer_writes_snapshots() {
    let mut stack = Stack::new(Some(&state(&[])));
    stack.backend.snapshot_interval = Duration::from_millis(1);
    let session = stack.lock();
    session.sync(session.append(result("a", Some("1")))).unwrap();
    let is_written = || decode(&fs::read(&stack.paths.state).unwrap()).is_ok_and(|state| !state.is_empty());
    assert!((0..60_000).any(|_| is_written() || (std::thread::sleep(Duration::from_millis(1)), false).1));
    session.finish().unwrap();
    assert_eq!(stack.file().serial, 2);
}

#[test]
fn records_from_many_threads_are_all_durable() {
    let mut stack = Stack::new(None);
    stack.backend.snapshot_interval = Duration::from_millis(1);
    let session = stack.lock();
    std::thread::scope(|scope| {
        for thread in 0..8 {
            let session = &*session;
            let write = move |n| session.sync(session.append(result(&format!("t{thread}[{n}]"), Some("1")))).unwrap();
            scope.spawn(move || (0..10).for_each(write));
        }
    });
    drop(session);
    assert_eq!(stack.backend.read().unwrap().state.instances.len(), 80);
}

#[test]
fn one_sync_covers_all_earlier_records() {
    let stack = Stack::new(None);
    let session = stack.lock();
    let tickets: Vec<_> = (0..50).map(|n| session.append(intent(&format!("a[{n}]")))).collect();
    session.sync(tickets[0]).unwrap();
    let steps = STEPS.get();
    session.sync(tickets[49]).unwrap();
    assert_eq!(STEPS.get(), steps);
}

/// Returns the names whose results were reported durable.
fn apply(stack: &Stack) -> Vec<&'static str> {
    let Ok(session) = stack.try_lock() else { return Vec::new() };
    let mut reported = Vec::new();
    for name in ["a", "b", "c"] {
        if session.sync(session.append(intent(name))).is_err() {
            break;
        }
        if session.sync(session.append(result(name, Some(name)))).is_ok() {
            reported.push(name);
        }
        if name == "a" {
            let _ = session.checkpoint();
        }
    }
    let _ = session.finish();
    reported
}

#[test]
fn a_failure_at_any_write_or_sync_loses_nothing_that_was_reported() {
    for (has_base, lasting) in [(false, false), (false, true), (true, false), (true, true)] {
        for first in 0.. {
            let stack = Stack::new(has_base.then(|| state(&[("old", "0")])).as_ref());
            if has_base {
                stack.crash_after([result("crashed", Some("crashed"))]);
            }
            STEPS.set(0);
            FAILING.set((first, if lasting { usize::MAX } else { first + 1 }));
            let mut expected = apply(&stack);
            FAILING.set((0, 0));
            let ran_clean = STEPS.get() <= first;
            assert!(!ran_clean || expected.len() == 3);
            expected.extend(has_base.then_some("crashed"));

            let read = stack.backend.read().unwrap().state;
            for name in expected {
                assert_eq!(read.instances.get(&address(name)), Some(&instance(name)), "{has_base} {lasting} {first}");
            }
            assert_eq!(read.instances.contains_key(&address("old")), has_base);
            stack.lock().finish().unwrap();
            assert!(read.is_empty() || stack.file().same_content(&read));
            if ran_clean {
                break;
            }
        }
    }
}

#[test]
fn sync_keeps_failing_but_the_state_file_still_gets_the_results() {
    let stack = Stack::new(None);
    let session = stack.lock();
    FAILING.set((0, 1));
    assert!(session.sync(session.append(intent("a"))).is_err());
    assert!(session.sync(session.append(result("a", Some("1")))).is_err());
    assert!(!session.is_durable());
    session.finish().unwrap();
    assert_eq!((stack.file().instances.len(), session.is_durable()), (1, true));
}

#[test]
fn a_conflict_keeps_the_journal_aside() {
    let stack = Stack::new(None);
    stack.crash_after([result("a", Some("ours")), result("b", Some("ours"))]);
    fs::write(&stack.paths.state, encode(&state(&[("a", "theirs")]))).unwrap();
    let journal = stack.paths.conflict(2);
    let notice = Notice::Conflict { addresses: vec![address("a")], journal: journal.clone() };
    assert_eq!(stack.lock().snapshot().notices, [notice]);
    assert!(stack.file().same_content(&state(&[("a", "theirs"), ("b", "ours")])));
    assert!(fs::read_to_string(journal).unwrap().contains("ours"));
}

#[test]
fn an_emptied_or_truncated_state_is_not_a_new_stack() {
    let stack = Stack::new(None);
    let text = encode(&state(&[("a", "1")]));
    fs::write(stack.paths.backup(), &text).unwrap();
    for (length, cause) in [(0, "is empty"), (40, "truncated")] {
        fs::write(&stack.paths.state, &text[..length]).unwrap();
        for error in [stack.backend.read().unwrap_err(), stack.try_lock().err().unwrap()] {
            assert!(error.to_string().contains(cause) && error.to_string().contains("s.backup"), "{error}");
        }
        assert_eq!(fs::read(&stack.paths.state).unwrap(), &text[..length]);
    }
    fs::remove_file(&stack.paths.state).unwrap();
    assert!(!stack.lock().snapshot().exists());
}

#[test]
fn the_lock_excludes_others_and_names_its_holder() {
    let stack = Stack::new(Some(&state(&[])));
    let session = stack.lock();
    // Closing another descriptor would release a classic lock.
    stack.backend.read().unwrap();
    let Err(StateError::Locked { info: Some(info), .. }) = stack.try_lock() else { panic!("expected a held lock") };
    assert_eq!(info.operation, "test");

    // This is the kind of lock that tofu takes.
    let file = fs::File::options().write(true).open(&stack.paths.state).unwrap();
    assert!(fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive).is_err());
    session.finish().unwrap();
    fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive).unwrap();
    assert!(matches!(stack.try_lock(), Err(StateError::Locked { info: None, .. })));
}

#[test]
fn a_waiter_gets_the_lock_and_the_holders_result() {
    let stack = Stack::new(None);
    let holder = stack.lock();
    holder.append(result("a", Some("1")));
    let keep_waiting = &|| holder.finish().is_ok();
    let request = LockRequest { timeout: Duration::MAX, keep_waiting, ..LockRequest::new("test") };
    assert_eq!(stack.backend.lock(&request).unwrap().snapshot().state.instances.len(), 1);
}

#[test]
#[cfg(target_os = "linux")]
fn an_empty_file_that_a_waiter_has_open_is_not_removed() {
    let stack = Stack::new(None);
    let session = stack.lock();
    let _waiter = fs::File::open(&stack.paths.state).unwrap();
    session.finish().unwrap();
    assert_eq!(stack.files(), ["s"]);
}

#[test]
fn each_workspace_has_its_own_folder() {
    let folder = tempfile::tempdir().unwrap();
    let workspaces = Workspaces { workspace_dir: folder.path().join("d"), ..Workspaces::default() };
    assert_eq!(workspaces.list().unwrap(), ["default"]);
    let session = LocalBackend::new(workspaces.paths("blue")).lock(&LockRequest::new("test")).unwrap();
    assert!(folder.path().join("d/blue/terraform.tfstate").exists());
    assert_eq!(workspaces.list().unwrap(), ["default", "blue"]);
    assert!(["..", "a/b", "a b", ""].iter().all(|name| !Workspaces::is_valid_name(name)));
    session.finish().unwrap();
}
