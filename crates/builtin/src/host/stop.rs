//! The signal that ends a wait early.

use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use terrane_provider::Problem;

use super::Outcome;

#[derive(Default)]
pub(crate) struct Stop {
    raised: Mutex<bool>,
    changed: Condvar,
}

impl Stop {
    pub fn raise(&self) {
        *self.raised.lock() = true;
        self.changed.notify_all();
    }

    /// Fails as soon as the signal is raised.
    pub fn sleep(&self, duration: Duration) -> Outcome<()> {
        let mut raised = self.raised.lock();
        self.changed.wait_while_for(&mut raised, |raised| !*raised, duration);
        if *raised { Err(Stop::problem()) } else { Ok(()) }
    }

    pub fn is_raised(&self) -> bool {
        *self.raised.lock()
    }

    pub fn problem() -> Problem {
        Problem::error("Operation interrupted", "The run was stopped before this finished.")
    }
}
