//! Sessions on a shared store: random ones with a crash after each write, and the cases of a lock that is lost.

use std::ops::Range;
use std::sync::Arc;

use fastrand::Rng;

use super::simulation::{Content, Inner, Room, Simulation};
use crate::encryption::tests::{has_plain_text, toy};
use crate::samples::{address, intent, result, state};
use crate::scripts::{Action, Allowed, random_script};
use crate::*;

fn lock(backend: &RemoteBackend) -> Box<dyn Session> {
    backend.lock(&LockRequest::new("test")).unwrap()
}

fn with_state(instances: &[(&str, &str)]) -> (Arc<Simulation>, RemoteBackend) {
    let (store, backend) = Simulation::new(Inner::default());
    store.overwrite(encode(&state(instances)));
    (store, backend)
}

fn stored(store: &Simulation) -> State {
    store.0.lock().content.state.text.as_ref().map_or_else(State::default, |text| decode(text).unwrap())
}

fn create(session: &dyn Session, name: &str) {
    session.sync(session.append(intent(name))).unwrap();
    session.sync(session.append(result(name, Some(name)))).unwrap();
}

/// A fresh checkout reads the image, then recovers it. With `crashes`, so does one after each write of that recovery.
fn check_image(allowed: &Allowed, image: Content, room: Room, crashes: bool) {
    let (store, backend) =
        Simulation::new(Inner { content: Content { lock: None, ..image }, room, ..Inner::default() });
    let read = backend.read().unwrap_or_else(|error| panic!("{}: {error}", allowed.case));
    allowed.check(&read);
    lock(&backend).finish().unwrap();
    assert!(stored(&store).same_content(&read.state), "{}", allowed.case);
    assert_eq!(backend.read().unwrap().unfinished, read.unfinished, "{}", allowed.case);
    let images = std::mem::take(&mut store.0.lock().images);
    images.into_iter().filter(|_| crashes).for_each(|image| check_image(allowed, image, room, false));
}

/// Plays the script of a seed, and returns how many requests that took. Odd seeds begin without a state.
fn play(seed: u64, room: Room, failing: Range<usize>, loses_answers: bool) -> usize {
    let (store, backend) = Simulation::new(Inner { room, failing: failing.clone(), loses_answers, ..Inner::default() });
    if seed.is_multiple_of(2) {
        store.overwrite(encode(&state(&[("a", "x"), ("untouched", "y")])));
    }
    let is_healthy = failing.is_empty();
    let conflicts = !is_healthy || matches!(room, Room::Only(_));
    let mut allowed = Allowed { moments: vec![(stored(&store), Vec::new())], conflicts, case: String::new() };
    // Without segments, intents are not kept.
    let moment =
        |model: &MemoryJournal| (model.state(), if room == Room::Plenty { model.unfinished() } else { Vec::new() });
    let later_room = if room == Room::Nowhere { room } else { Room::Plenty };
    let (mut session, mut model, mut ticket) = (None, MemoryJournal::new(State::default()), Ticket::default());

    for (at, action) in random_script(&mut Rng::with_seed(seed)).into_iter().enumerate() {
        allowed.case = format!("seed {seed}, {room:?}, failing {failing:?} {loses_answers}, action {at}");
        let (ends, mut acknowledged) = (matches!(action, Action::Finish | Action::Kill), false);
        match (action, &session) {
            (Action::Lock, _) => {
                store.0.lock().content.lock = None;
                session = backend.lock(&LockRequest::new("test")).ok();
                assert!(session.is_some() || !is_healthy, "{}", allowed.case);
                if let Some(found) = session.as_ref().map(|session| session.snapshot()) {
                    allowed.check(found);
                    (model, ticket) = (MemoryJournal::new(found.state.clone()), Ticket::default());
                    found.unfinished.iter().for_each(|intent| _ = model.append(intent.clone().into()));
                    allowed.moments.push(moment(&model));
                }
            }
            (_, None) | (Action::Kill, _) => {}
            (Action::Append(record), Some(session)) => {
                model.append(record.clone());
                allowed.moments.push(moment(&model));
                ticket = session.append(record);
            }
            (action, Some(session)) => {
                let result = match action {
                    Action::Sync => session.sync(ticket),
                    Action::Checkpoint => session.checkpoint(),
                    _ => session.finish(),
                };
                assert!(result.is_ok() || !is_healthy, "{}: {result:?}", allowed.case);
                acknowledged = ticket > Ticket::default() && (result.is_ok() || session.is_durable());
            }
        }
        let images = std::mem::take(&mut store.0.lock().images);
        images.into_iter().for_each(|image| check_image(&allowed, image, later_room, is_healthy));
        if acknowledged {
            allowed.acknowledge();
            let image = store.0.lock().content.clone();
            check_image(&allowed, image, later_room, false);
        }
        if ends {
            session = None;
        }
    }
    store.0.lock().requests
}

#[test]
fn a_crash_after_any_write_loses_nothing_that_was_acknowledged() {
    for room in [Room::Plenty, Room::Nowhere, Room::Only(0), Room::Only(3)] {
        (0..SEEDS).for_each(|seed| assert!(play(seed, room, 0..0, false) > 10));
    }
}

const SEEDS: u64 = 24;

#[test]
fn nor_does_a_request_that_fails_or_gets_no_answer() {
    for (seed, room) in (0..SEEDS / 6).flat_map(|seed| [(seed, Room::Plenty), (seed, Room::Nowhere)]) {
        for at in 0..play(seed, room, 0..0, false) {
            play(seed, room, at..at + 1, false);
            play(seed, room, at..at + 1, true);
            play(seed, room, at..usize::MAX, false);
        }
    }
}

#[test]
fn a_finished_run_leaves_only_the_state() {
    let (store, backend) = with_state(&[]);
    let session = lock(&backend);
    create(&*session, "a");
    assert_eq!(store.0.lock().content.segments.len(), 2);
    session.finish().unwrap();
    assert!(stored(&store).same_content(&state(&[("a", "a")])) && stored(&store).serial == 2);
    let content = &store.0.lock().content;
    assert!(content.segments.is_empty() && content.lock.is_none());
}

#[test]
fn a_plan_writes_nothing() {
    let (store, backend) = with_state(&[("a", "a")]);
    lock(&backend).finish().unwrap();
    assert!(store.0.lock().images.is_empty());
}

#[test]
fn a_checkpoint_drops_the_segments_that_it_covers_but_no_open_intent() {
    let (store, backend) = with_state(&[]);
    let session = lock(&backend);
    session.sync(session.append(intent("slow"))).unwrap();
    (0..20).for_each(|n| create(&*session, &format!("n{n}")));
    session.checkpoint().unwrap();
    assert!(store.0.lock().content.segments.len() <= 2);
    let read = backend.read().unwrap();
    assert_eq!((read.state.instances.len(), &read.unfinished[0].address), (20, &address("slow")));
}

#[test]
fn a_second_run_is_told_who_holds_the_lock() {
    let (_, backend) = with_state(&[]);
    let _first = backend.lock(&LockRequest::new("OperationTypeApply")).unwrap();
    let refusal = backend.lock(&LockRequest::new("test")).err().unwrap();
    assert_eq!(refusal.summary(), "Error acquiring the state lock");
    assert!(refusal.to_string().contains("OperationTypeApply") && refusal.to_string().contains("Created:"));
}

#[test]
fn a_run_that_lost_its_lock_overwrites_nothing_and_its_changes_are_merged() {
    let (store, backend) = with_state(&[]);
    let first = lock(&backend);
    create(&*first, "early");
    store.0.lock().content.lock = None;
    let second = lock(&backend);
    create(&*second, "other");
    second.finish().unwrap();

    create(&*first, "late");
    assert!(matches!(first.checkpoint(), Err(StateError::LockLost { .. })) && first.may_start().is_err());
    assert!(first.finish().is_err() && first.is_durable());
    assert_eq!(stored(&store).instances.len(), 2);
    assert_eq!(backend.read().unwrap().state.instances.len(), 3);
}

#[test]
fn without_a_lock_a_newer_state_is_not_overwritten() {
    let (store, backend) = with_state(&[]);
    let session = backend.lock(&LockRequest { exclusive: false, ..LockRequest::new("test") }).unwrap();
    create(&*session, "a");
    store.overwrite(encode(&State { serial: 2, ..state(&[("a", "theirs")]) }));
    assert!(matches!(session.finish(), Err(StateError::Superseded { .. })));

    let next = lock(&backend);
    let [Notice::Conflict { addresses, journal }] = &next.snapshot().notices[..] else { panic!("no conflict") };
    assert_eq!(addresses, &[address("a")]);
    let kept: Vec<_> = store.0.lock().content.segments.keys().cloned().collect();
    assert!(kept.len() == 1 && journal.ends_with(&kept[0]) && backend.read().unwrap().notices.is_empty());
}

#[test]
fn a_refused_journal_is_replaced_by_whole_states_and_the_user_is_told() {
    let (store, backend) = Simulation::new(Inner { room: Room::Only(0), ..Inner::default() });
    let session = lock(&backend);
    create(&*session, "a");
    assert_eq!(stored(&store).instances.len(), 1);
    session.finish().unwrap();
    assert_eq!(session.notices(), [Notice::NoJournal { cause: "403".into() }]);
}

#[test]
fn damage_in_the_store_is_never_taken_for_a_new_stack() {
    let (store, backend) = with_state(&[]);
    let session = lock(&backend);
    create(&*session, "a");
    drop(session);
    store.0.lock().content.segments.values_mut().last().unwrap().pop();
    assert!(matches!(backend.read(), Err(StateError::JournalDamaged { .. })));
    store.0.lock().content.segments.clear();
    for text in ["", "{\"version\": 4"] {
        store.overwrite(text.into());
        assert!(matches!(backend.lock(&LockRequest::new("test")), Err(StateError::DamagedInStore { .. })));
    }
}

#[test]
fn the_names_of_segments_stay_as_they_are() {
    let (store, backend) = Simulation::new(Inner::default());
    let text = include_bytes!("sample.segment");
    store.0.lock().content.segments.insert("0001-0badcafe-00000001".into(), text.into());
    let read = backend.read().unwrap();
    assert_eq!((read.state.instances.len(), read.unfinished.len()), (1, 1));
}

#[test]
fn under_encryption_a_lost_answer_loses_nothing_and_the_store_sees_no_plain_text() {
    for at in 0..30 {
        let (store, backend) = Simulation::new(Inner { failing: at..at + 1, loses_answers: true, ..Inner::default() });
        let backend = backend.with_encryption(toy(&[7]));
        let Ok(session) = backend.lock(&LockRequest::new("test")) else { continue };
        for name in ["a", "b"] {
            session.append(result(name, Some(name)));
            let _ = session.checkpoint();
        }
        let _ = session.sync(session.append(intent("c")));
        let finished = session.finish();
        assert!(!matches!(finished, Err(StateError::Superseded { .. })), "request {at}");
        store.0.lock().failing = 0..0;
        if finished.is_ok() || session.is_durable() {
            let read = backend.read().unwrap();
            assert!(read.state.same_content(&state(&[("a", "a"), ("b", "b")])), "request {at}");
            assert_eq!(read.unfinished.len(), 1, "request {at}");
        }
        let images = &store.0.lock().images;
        let mut objects = images.iter().flat_map(|image| image.segments.values().chain(&image.state.text));
        assert!(!objects.any(|bytes| has_plain_text(bytes)), "request {at}");
    }
}

#[test]
fn after_one_apply_no_object_needs_the_fallback() {
    let (_, backend) = with_state(&[("a", "x")]);
    let session = lock(&backend);
    session.sync(session.append(intent("b"))).unwrap();
    drop(session);
    let (moving, moved) = (backend.clone().with_encryption(toy(&[7, 0])), backend.clone().with_encryption(toy(&[7])));
    assert!(matches!(moved.read(), Err(StateError::PlainText { .. })));
    let session = lock(&moving);
    session.replace(&session.snapshot().state.clone());
    session.finish().unwrap();
    let read = moved.read().unwrap();
    assert!(read.state.same_content(&state(&[("a", "x")])) && read.unfinished.len() == 1);
    assert!(matches!(backend.read(), Err(StateError::Encrypted { .. })));
}
