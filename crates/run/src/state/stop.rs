//! Ending runs from another thread: first gently, and then at once.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use terrane_diag::Diagnostic;
use terrane_engine::Interrupt;
use terrane_state::Session;

use super::recovery;
use crate::Root;
use crate::backend::Place;

/// It reaches the runs of every root that was given it, and no others.
#[derive(Default)]
pub struct Stop {
    pub(crate) interrupt: Interrupt,
    claims: Mutex<Vec<Weak<Claim>>>,
}

/// A lock as a [`Stop`] sees it, from the moment that it is asked for.
pub(super) struct Claim {
    pub root: Root,
    pub place: Place,
    pub stage: Mutex<Stage>,
    is_abandoned: AtomicBool,
}

#[derive(Clone)]
pub(super) enum Stage {
    Asked,
    /// The id of a remote lock whose state is still being read.
    Taken(String),
    Open(Arc<dyn Session>),
    /// Refused, or released before it had a session.
    Void,
}

impl Stop {
    /// Starts nothing more, and asks providers to end the calls in progress. Their results are still saved.
    pub fn raise(&self) {
        self.interrupt.raise();
    }

    pub fn is_raised(&self) -> bool {
        self.interrupt.is_raised()
    }

    /// Writes each state now, since tofu does not read the journal. The end of the run reports a fault that lasts.
    pub fn checkpoint(&self) {
        self.sessions().iter().for_each(|session| _ = session.checkpoint());
    }

    /// Saves and unlocks every state, without waiting for the calls in progress. The process must end next.
    pub fn abandon(&self, tell: impl Fn(Diagnostic)) {
        // Another may be asked for meanwhile.
        while let Some(claim) = self.claims().iter().find(|claim| !claim.is_abandoned.swap(true, Ordering::SeqCst)) {
            if let Err(rescued) = claim.abandon() {
                tell(rescued);
            }
        }
    }

    /// What to tell the user if the process ends now.
    pub fn last_words(&self) -> String {
        let locks: String = self.claims().iter().filter_map(|claim| claim.unlock_advice()).collect();
        // A store without a journal keeps no record of them.
        let mut calls = String::new();
        for session in self.sessions() {
            for intent in session.unfinished().iter().filter(|intent| !session.snapshot().unfinished.contains(intent)) {
                calls += &format!("\n  the {} of {}", intent.operation.name(), recovery::object_of(intent));
            }
        }
        match calls.is_empty() {
            true => locks,
            false => format!("{locks}\nThese were in progress, and their outcome is not known:{calls}\n"),
        }
    }

    /// Those with a session come first, since the others may have to be waited for.
    fn claims(&self) -> Vec<Arc<Claim>> {
        let mut claims: Vec<_> = self.claims.lock().iter().filter_map(Weak::upgrade).collect();
        claims.sort_by_cached_key(|claim| claim.session().is_none());
        claims
    }

    fn sessions(&self) -> Vec<Arc<dyn Session>> {
        self.claims().iter().filter_map(|claim| claim.session()).collect()
    }
}

impl Claim {
    /// The root's stop knows of it for as long as it lives.
    pub fn new(root: &Root, place: &Place) -> Arc<Claim> {
        let (stage, is_abandoned) = (Mutex::new(Stage::Asked), AtomicBool::new(false));
        let claim = Arc::new(Claim { root: root.clone(), place: place.clone(), stage, is_abandoned });
        let mut claims = root.stop.claims.lock();
        claims.retain(|earlier| earlier.strong_count() > 0);
        claims.push(Arc::downgrade(&claim));
        claim
    }

    fn stage(&self) -> Stage {
        self.stage.lock().clone()
    }

    fn session(&self) -> Option<Arc<dyn Session>> {
        if let Stage::Open(session) = self.stage() { Some(session) } else { None }
    }

    fn abandon(&self) -> Result<(), Diagnostic> {
        while let Stage::Asked = self.stage() {
            std::thread::sleep(Duration::from_millis(5));
        }
        if let (Stage::Taken(id), Some(remote)) = (self.stage(), self.place.remote())
            && remote.store.unlock(&id).is_ok()
        {
            *self.stage.lock() = Stage::Void;
        } else if let Some(session) = self.session()
            && let Err(error) = session.abandon()
            && !session.is_durable()
        {
            return Err(recovery::rescue(&self.root, &*session, &self.place, &error));
        }
        Ok(())
    }

    /// `None` unless there is a lock that would outlive the process.
    pub fn unlock_advice(&self) -> Option<String> {
        let id = if let Stage::Taken(id) = self.stage() { id } else { self.session()?.lock_id()? };
        let command = recovery::unlock_command(&self.root, self.place.remote()?, &id);
        Some(format!("\nThe lock on {} was not released. To release it, run:\n  {command}\n", self.place))
    }
}
