//! Sessions beside other runs and other programs, and on stores that take less than is asked of them.

use super::simulation::{Inner, Room, Simulation};
use super::tests::{create, lock, stored, with_state};
use crate::samples::{address, delete_intent, edit, intent, result, state};
use crate::*;

fn unlocked(backend: &RemoteBackend) -> Box<dyn Session> {
    backend.lock(&LockRequest { exclusive: false, ..LockRequest::new("test") }).unwrap()
}

#[test]
fn a_session_that_changes_nothing_leaves_a_run_that_may_be_alive_alone() {
    let open = |backend: &RemoteBackend, has_lock| if has_lock { lock(backend) } else { unlocked(backend) };
    for [first, second] in [[false, false], [true, false], [false, true]] {
        let (store, backend) = with_state(&[]);
        let live = open(&backend, first);
        create(&*live, "a");
        live.sync(live.append(intent("b"))).unwrap();
        store.0.lock().images.clear();

        let other = open(&backend, second);
        assert!(other.snapshot().may_be_live && backend.read().unwrap().may_be_live);
        assert_eq!(other.snapshot().state.instances.len(), 1);
        other.checkpoint().and_then(|()| other.finish()).unwrap();
        assert_eq!((store.0.lock().images.len(), other.notices()), (0, vec![Notice::NotFolded]));
        live.finish().unwrap();
        let read = backend.read().unwrap();
        assert!(!read.may_be_live && read.unfinished.len() == 1);
    }
}

#[test]
fn without_a_lock_the_first_change_folds_what_a_crash_left() {
    let (store, backend) = with_state(&[]);
    create(&*unlocked(&backend), "a");
    let session = unlocked(&backend);
    create(&*session, "b");
    assert_eq!((stored(&store).instances.len(), backend.read().unwrap().state.instances.len()), (1, 2));
    session.finish().unwrap();
    assert!(store.0.lock().content.segments.is_empty() && session.notices().is_empty());
}

#[test]
fn a_run_outlives_the_folding_of_its_journal_and_no_other_change() {
    let others = [None, Some(result("theirs", Some("x"))), Some(result("a", Some("x"))), Some(edit("old", None))];
    for change in others {
        let (store, backend) = with_state(&[("old", "old")]);
        let live = lock(&backend);
        create(&*live, "a");
        let other = unlocked(&backend);
        other.recover().unwrap();
        change.iter().for_each(|record| _ = other.append(record.clone()));
        other.finish().unwrap();
        create(&*live, "b");

        let (theirs, finished) = (stored(&store), live.finish());
        if change.is_some() {
            assert!(matches!(finished, Err(StateError::Superseded { .. })) && stored(&store).same_content(&theirs));
        } else {
            finished.unwrap();
            assert_eq!((stored(&store).instances.len(), stored(&store).serial), (3, theirs.serial + 1));
            assert!(store.0.lock().content.segments.is_empty());
        }
    }
}

#[test]
fn deletes_are_replayed_until_another_program_applies_even_if_that_changes_no_object() {
    for records in [vec![delete_intent("a"), result("a", None)], vec![edit("a", None)]] {
        let (store, backend) = with_state(&[("a", "x")]);
        let session = lock(&backend);
        records.into_iter().for_each(|record| session.sync(session.append(record)).unwrap());
        drop(session);
        assert!(backend.read().unwrap().state.same_content(&state(&[])));

        // As tofu does it: the object is made again, and the state is written only if it then differs.
        let (read, theirs) = (stored(&store), state(&[("a", "x")]));
        assert!(!read.same_content(&theirs));
        store.overwrite(encode(&State { serial: read.serial + 1, ..theirs.clone() }));
        assert!(backend.read().unwrap().state.same_content(&theirs));
    }
}

#[test]
fn the_tripwire_stays_as_it_is_and_goes_with_the_run() {
    let (store, backend) = with_state(&[("a", "x")]);
    let session = lock(&backend);
    session.sync(session.append(delete_intent("a"))).unwrap();
    assert_eq!(stored(&store).checks[0].address, "check.terrane_journal");
    session.finish().unwrap();
    assert!(stored(&store).same_content(&state(&[("a", "x")])));
}

#[test]
fn the_next_commit_finds_that_the_lock_is_gone_and_keeps_its_result() {
    for holder in [None, Some(LockInfo::new("theirs", None, String::new()))] {
        let (store, backend) = with_state(&[]);
        let session = lock(&backend);
        session.sync(session.append(intent("a"))).unwrap();
        session.may_start().unwrap();
        store.0.lock().content.lock.clone_from(&holder);
        session.sync(session.append(result("a", Some("a")))).unwrap();
        assert!(matches!(session.may_start(), Err(StateError::LockLost { .. })));
        assert!(session.finish().is_err() && session.lock_id().is_none());
        assert!(stored(&store).is_empty() && store.0.lock().content.lock == holder);
        assert_eq!(backend.read().unwrap().state.instances.len(), 1);
    }
}

#[test]
fn a_lock_that_lapsed_holds_only_if_nobody_came() {
    for holds in [true, false] {
        let (store, backend) = with_state(&[]);
        let session = lock(&backend);
        let ours = store.0.lock().content.lock.take();
        if !holds {
            create(&*lock(&backend), "theirs");
        }
        store.0.lock().content.lock = ours;
        store.0.lock().lapses += 1;
        assert_eq!(session.may_start().is_ok(), holds);
    }
}

#[test]
fn an_abandoned_session_unlocks_and_keeps_its_results_and_intents() {
    let (store, backend) = with_state(&[]);
    let session = lock(&backend);
    (0..30).for_each(|n| create(&*session, &format!("n{n}")));
    session.sync(session.append(intent("slow"))).unwrap();
    let before = store.0.lock().requests;
    session.abandon().unwrap();
    assert!(store.0.lock().requests - before < 10 && store.0.lock().content.lock.is_none());
    let read = backend.read().unwrap();
    assert_eq!((stored(&store).instances.len(), &read.unfinished[0].address), (30, &address("slow")));

    let next = lock(&backend);
    next.settle(&read.unfinished[0]);
    next.finish().unwrap();
    assert!(store.0.lock().content.segments.is_empty());
}

#[test]
fn no_single_lost_answer_to_a_write_fails_a_commit() {
    for (room, at) in [Room::Plenty, Room::Nowhere].into_iter().flat_map(|room| (0..3).map(move |at| (room, at))) {
        let (store, backend) = Simulation::new(Inner { room, loses_answers: true, ..Inner::default() });
        let session = lock(&backend);
        let first = store.0.lock().requests + at;
        store.0.lock().failing = first..first + 1;
        ["a", "b", "c"].into_iter().for_each(|name| create(&*session, name));
        session.finish().unwrap();
        assert!(store.0.lock().serials.is_sorted_by(|a, b| a < b));
    }
}

#[test]
fn the_serial_of_a_write_in_doubt_is_not_used_for_another_state() {
    for loses_first_answer in [false, true] {
        let (store, backend) = with_state(&[]);
        store.0.lock().room = Room::Nowhere;
        let session = lock(&backend);
        // The write fails, and so does reading it back.
        let first = store.0.lock().requests;
        store.0.lock().failing = first..first + 2;
        store.0.lock().loses_first_answer = loses_first_answer;
        assert!(session.sync(session.append(result("a", Some("a")))).is_err());
        session.append(result("b", Some("b")));
        session.finish().unwrap();
        assert_eq!((stored(&store).instances.len(), stored(&store).serial), (2, 3));
    }
}

#[test]
fn a_state_that_has_outgrown_its_store_can_be_shrunk_step_by_step() {
    let (store, backend) = with_state(&[]);
    store.0.lock().limit = Some(5000);
    let (session, large) = (lock(&backend), "x".repeat(3000));
    ["a", "b", "c"].into_iter().for_each(|name| _ = session.append(result(name, Some(&large))));
    assert!(matches!(session.finish(), Err(StateError::TooLarge { .. })) && session.is_durable());

    let run = |record: Option<Record>| {
        let session = lock(&backend);
        record.into_iter().for_each(|record| _ = session.append(record));
        let _ = session.checkpoint();
        (session.finish().is_ok(), session.notices().len(), backend.read().unwrap().state.instances.len())
    };
    assert_eq!(run(None), (true, 1, 3));
    assert_eq!(run(Some(result("d", Some(&large)))), (false, 1, 4));
    assert_eq!(run(Some(edit("a", None))), (true, 1, 3));
    assert_eq!(run(Some(result("b", None))), (true, 1, 2));
    store.0.lock().images.clear();
    assert_eq!(run(Some(result("c", None))), (true, 0, 1));
    assert!(stored(&store).instances.len() == 1 && store.0.lock().content.segments.is_empty());
    for content in std::mem::take(&mut store.0.lock().images) {
        let read = Simulation::new(Inner { content, ..Inner::default() }).1.read().unwrap();
        // After a crash between the write and the marks, what comes back is named.
        let is_named = !read.notices.is_empty();
        assert!(read.state.instances.contains_key(&address("d")) && (read.state.instances.len() <= 2 || is_named));
    }
}

#[test]
fn credentials_that_list_a_journal_and_cannot_read_it_get_the_stored_state() {
    let (store, backend) = with_state(&[("a", "a")]);
    create(&*lock(&backend), "b");
    store.0.lock().denies_reading_segments = true;
    let session = lock(&backend);
    for read in [session.snapshot(), &backend.read().unwrap()] {
        assert_eq!(
            (read.state.instances.len(), &read.notices[..]),
            (1, &[Notice::JournalUnread { cause: "403".into() }][..])
        );
    }
    session.finish().unwrap();
    store.0.lock().denies_reading_segments = false;
    assert_eq!(backend.read().unwrap().state.instances.len(), 2);
}
