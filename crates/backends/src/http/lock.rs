//! The lock of the `http` backend.
//!
//! The protocol cannot ask who holds a lock, and not every server checks the id of a write or of an unlock. So a lock
//! is tested by asking for it again: a server that still has ours refuses, and names the holder. Servers differ, so an
//! answer is judged by the one that this server gave just after it had granted the lock.

use std::time::{Duration, SystemTime};

use terrane_net::{ErrorKind, Request};
use terrane_state::{LockInfo, StoreError};

use super::{Endpoints, Setback, failure, refusal};

/// A lock that was tested within this time is released without another test.
const RECENT: Duration = Duration::from_secs(1);

pub(super) struct Held {
    pub info: LockInfo,
    /// How the server answers while the lock is ours.
    usual: Option<Answer>,
    tested: SystemTime,
    standing: Standing,
}

#[derive(Clone, Copy, PartialEq)]
enum Answer {
    Granted,
    HeldByUs,
    HeldByAnother,
    HeldByUnnamed,
}

#[derive(Clone, Copy, PartialEq)]
enum Standing {
    Ours,
    /// It was released by force, and a test has taken it again.
    Retaken,
    Gone,
}

impl Held {
    pub fn is_untested(&self) -> bool {
        self.usual.is_none()
    }
}

impl Setback {
    fn may_have_happened(&self) -> bool {
        matches!(self.error.kind, ErrorKind::Dropped | ErrorKind::Timeout | ErrorKind::Status(500..))
    }
}

impl Endpoints {
    pub(super) fn take_lock(&self, request: &Request, info: &LockInfo) -> Result<(), StoreError> {
        let in_doubt =
            |error| StoreError::Failed(format!("{error}; if the lock was taken all the same, its id is {}", info.id));
        let (mut doubt, mut retried) = (None, 0);
        loop {
            let response = match self.send_json(request, info.to_json().as_bytes()) {
                Ok(response) => response,
                Err(setback) => {
                    // Only another request tells what became of this one, so there is one even without retries.
                    let is_first_doubt = setback.may_have_happened() && doubt.replace(setback.error.clone()).is_none();
                    if self.pause(&setback, &mut retried) || is_first_doubt {
                        continue;
                    }
                    return Err(if doubt.is_some() { in_doubt(setback.error) } else { failure(setback.error) });
                }
            };
            match response.status {
                200 => break,
                // The protocol grants a lock with 200 alone.
                201..300 | 500.. => return Err(in_doubt(response.status_error())),
                _ => match (refusal(response), doubt) {
                    (StoreError::Locked(Some(holder)), _) if holder.id == info.id => break,
                    (StoreError::Locked(None), Some(error)) => return Err(in_doubt(error)),
                    (error, _) => return Err(error),
                },
            }
        }
        let (info, tested) = (info.clone(), SystemTime::now());
        *self.held.lock() = Some(Held { info, usual: None, tested, standing: Standing::Ours });
        Ok(())
    }

    /// Whether the lock has been ours all along. `None` if the answer does not tell.
    pub(super) fn test_lock(&self) -> Option<bool> {
        // The mutex is held meanwhile, since a test that overtook the release would take the lock again.
        self.held.lock().as_mut().and_then(|held| self.test(held))
    }

    fn test(&self, held: &mut Held) -> Option<bool> {
        if held.standing != Standing::Ours {
            return Some(false);
        }
        let (asked, description) = (SystemTime::now(), held.info.to_json());
        let response = self.send_json(self.lock.as_ref()?, description.as_bytes()).ok()?;
        let answer = match response.status {
            200 => Answer::Granted,
            _ => match refusal(response) {
                StoreError::Locked(Some(holder)) if holder.id == held.info.id => Answer::HeldByUs,
                StoreError::Locked(Some(_)) => Answer::HeldByAnother,
                StoreError::Locked(None) => Answer::HeldByUnnamed,
                _ => return None,
            },
        };
        held.tested = asked;
        let usual = *held.usual.get_or_insert(answer);
        held.standing = match answer {
            Answer::HeldByUs => return Some(true),
            _ if answer == usual => return None,
            Answer::HeldByAnother | Answer::HeldByUnnamed => Standing::Gone,
            Answer::Granted => {
                let released = self.unlock.as_ref().map(|request| self.send_json(request, description.as_bytes()));
                if matches!(released, Some(Ok(it)) if it.is_success()) { Standing::Gone } else { Standing::Retaken }
            }
        };
        Some(false)
    }

    pub(super) fn release_lock(&self, id: &str) -> Result<(), StoreError> {
        let mut own = self.held.lock().take_if(|held| held.info.id == id);
        let Some(request) = &self.unlock else {
            return own.map(drop).ok_or_else(|| StoreError::Failed("the backend has no unlock_address".into()));
        };
        // Servers that are written in Go refuse a time that is empty.
        let bare = || LockInfo { id: id.into(), created: "0001-01-01T00:00:00Z".into(), ..LockInfo::default() };
        let description = own.as_ref().map_or_else(bare, |held| held.info.clone()).to_json();
        let (mut is_in_doubt, mut retried) = (false, 0);
        loop {
            if let Some(held) = &mut own {
                if is_in_doubt || !held.tested.elapsed().is_ok_and(|age| age < RECENT) {
                    self.test(held);
                }
                if held.standing == Standing::Gone {
                    return if is_in_doubt { Ok(()) } else { Err(StoreError::Locked(None)) };
                }
            }
            match self.send_json(request, description.as_bytes()) {
                Ok(response) if response.is_success() => return Ok(()),
                // The attempt whose answer was lost has released it.
                Ok(response) if is_in_doubt && own.is_some() && matches!(response.status, 404 | 409 | 423) => {
                    return Ok(());
                }
                Ok(response) => return Err(refusal(response)),
                Err(setback) => {
                    let is_first_doubt = setback.may_have_happened() && !std::mem::replace(&mut is_in_doubt, true);
                    if !self.pause(&setback, &mut retried) && !is_first_doubt {
                        return Err(failure(setback.error));
                    }
                }
            }
        }
    }
}
