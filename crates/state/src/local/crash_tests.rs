//! Random sessions on a disk that fails at each step in turn, with crashes pictured all along the way.
//!
//! Whatever a crash leaves must load without help, hold all that was acknowledged, and hold nothing that never was.

use std::fs;
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use fastrand::Rng;

use super::simulation::{Image, Simulation};
use crate::encryption::tests::{has_plain_text, toy};
use crate::samples::{paths_in, state};
use crate::scripts::{Action, Allowed, random_script};
use crate::*;

impl Allowed {
    /// Reads the image, then recovers it. With `crashes`, does the same to what a crash in that recovery leaves.
    fn check_image(&self, image: &Image, keys: &[u8], crashes: Option<u64>) {
        let folder = tempfile::tempdir().unwrap();
        image.iter().for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
        assert!(
            keys.contains(&0) || keys.is_empty() || !image.iter().any(|(_, bytes)| has_plain_text(bytes)),
            "{}",
            self.case
        );
        let backend = backend(folder.path(), keys);
        // The simulation leaves out the lock's description, which a run that crashes does not remove.
        fs::write(backend.paths.lock_info(), "{}").unwrap();
        let read = backend.read().unwrap_or_else(|error| panic!("{}: {error}", self.case));
        self.check(&read);

        let disk = Simulation::new(folder.path(), 0..0);
        let disk = if let Some(seed) = crashes { disk.crashing(4, seed) } else { disk };
        disk.run(|| backend.lock(&LockRequest::new("test"))?.finish()).unwrap();
        let file = fs::read(folder.path().join("s")).unwrap_or_default();
        let for_tofu =
            if file.is_empty() { State::default() } else { backend.encryption.decode(&file, &"It").unwrap().0 };
        assert!(for_tofu.same_content(&read.state), "{}", self.case);
        assert_eq!(backend.read().unwrap().unfinished, read.unfinished, "{}", self.case);
        disk.take_images().iter().for_each(|image| self.check_image(image, keys, None));
    }
}

/// `keys` are those of the toy cipher, or none for no encryption.
fn backend(folder: &Path, keys: &[u8]) -> LocalBackend {
    let encryption = if keys.is_empty() { Encryption::default() } else { toy(keys) };
    LocalBackend { paths: paths_in(folder), encryption, snapshot_interval: Duration::MAX }
}

/// Plays the script of a seed, and returns how many steps that took. Odd seeds begin without a state.
fn play(seed: u64, keys: &[u8], failing: Range<usize>, crash_odds: u32) -> usize {
    let (folder, random) = (tempfile::tempdir().unwrap(), &mut Rng::with_seed(seed));
    let mut base = State::default();
    if seed.is_multiple_of(2) {
        base = state(&[("a", &"x".repeat(150)), ("untouched", &"0123456789".repeat(30))]);
        let oldest = backend(folder.path(), &keys[keys.len().saturating_sub(1)..]);
        fs::write(folder.path().join("s"), oldest.encryption.encode(&base).unwrap()).unwrap();
    }
    let (backend, is_healthy) = (backend(folder.path(), keys), failing.is_empty());
    let disk = Simulation::new(folder.path(), failing.clone()).crashing(crash_odds, seed + failing.start as u64);
    let mut allowed = Allowed { moments: vec![(base, Vec::new())], conflicts: !is_healthy, case: String::new() };
    let (mut session, mut model, mut ticket) = (None, MemoryJournal::new(State::default()), Ticket::default());

    for (at, action) in random_script(random).into_iter().enumerate() {
        allowed.case = format!("seed {seed}, keys {keys:?}, failing {failing:?}, action {at}");
        let (ends, steps) = (matches!(action, Action::Finish | Action::Kill), disk.steps());
        let mut acknowledged = false;
        match (action, &session) {
            (Action::Lock, _) => {
                session = disk.run(|| backend.lock(&LockRequest::new("test"))).ok();
                assert!(session.is_some() || !is_healthy, "{}", allowed.case);
                if let Some(found) = session.as_ref().map(|session| session.snapshot()) {
                    allowed.check(found);
                    (model, ticket) = (MemoryJournal::new(found.state.clone()), Ticket::default());
                    found.unfinished.iter().for_each(|intent| _ = model.append(intent.clone().into()));
                    allowed.moments.push((model.state(), model.unfinished()));
                }
            }
            (_, None) | (Action::Kill, _) => {}
            (Action::Append(record), Some(session)) => {
                model.append(record.clone());
                allowed.moments.push((model.state(), model.unfinished()));
                ticket = session.append(record);
            }
            (action, Some(session)) => {
                let result = disk.run(|| match action {
                    Action::Sync => session.sync(ticket),
                    Action::Checkpoint => session.checkpoint(),
                    _ => session.finish(),
                });
                assert!(result.is_ok() || !is_healthy, "{}: {result:?}", allowed.case);
                // After a failed finish, this decides whether the user is told that nothing is lost.
                acknowledged = ticket > Ticket::default() && (result.is_ok() || session.is_durable());
            }
        }
        for image in disk.take_images() {
            allowed.check_image(&image, keys, (is_healthy && random.u8(..8) == 0).then(|| random.u64(..)));
        }
        if acknowledged {
            allowed.acknowledge();
        }
        if ends {
            session = None;
        }
        // An acknowledgement must hold at once. A run with a failure is like the healthy one until that comes.
        let has_failed = steps <= failing.start && failing.start < disk.steps();
        if is_healthy && acknowledged || has_failed || ends && failing.start < disk.steps() {
            disk.crash_now();
            disk.take_images().iter().for_each(|image| allowed.check_image(image, keys, None));
        }
    }
    disk.steps()
}

#[test]
fn a_crash_at_any_instant_loses_nothing_that_was_acknowledged() {
    for seed in 0..4 {
        assert!(play(seed, &[], 0..0, 1) > 30);
    }
}

#[test]
fn nor_does_a_passing_failure_of_any_write_or_sync() {
    for seed in 0..2 {
        (0..play(seed, &[], 0..0, u32::MAX)).for_each(|step| _ = play(seed, &[], step..step + 1, 40));
    }
}

#[test]
fn nor_does_a_disk_that_fails_from_any_step_on() {
    for seed in 2..4 {
        (0..play(seed, &[], 0..0, u32::MAX)).for_each(|step| _ = play(seed, &[], step..usize::MAX, 5));
    }
}

#[test]
fn the_same_holds_under_encryption_and_on_the_way_to_or_from_it() {
    for (seed, keys) in [(0, &[7][..]), (1, &[7]), (2, &[7, 0]), (0, &[8, 7]), (2, &[0, 7])] {
        assert!(play(seed, keys, 0..0, 1) > 30);
    }
}

#[test]
fn and_under_encryption_when_a_write_or_sync_fails() {
    (0..play(0, &[7], 0..0, u32::MAX)).for_each(|step| _ = play(0, &[7], step..step + 1, 40));
}
