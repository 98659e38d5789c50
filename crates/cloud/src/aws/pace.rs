//! The adaptive retry mode: once a service throttles, all requests of the client are spaced out, not only retries.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

const FIRST_GAP: Duration = Duration::from_millis(50);
const LONGEST_GAP: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Pace(Mutex<Turns>);

#[derive(Default)]
struct Turns {
    gap: Duration,
    last: Option<Instant>,
}

impl Pace {
    /// Books a turn, and gives the time until it.
    pub fn book(&self, now: Instant) -> Duration {
        let mut turns = self.turns();
        let turn = turns.last.map_or(now, |last| now.max(last + turns.gap));
        turns.last = Some(turn);
        turn - now
    }

    pub fn slow_down(&self) {
        let mut turns = self.turns();
        turns.gap = (turns.gap * 2).clamp(FIRST_GAP, LONGEST_GAP);
    }

    pub fn speed_up(&self) {
        let mut turns = self.turns();
        turns.gap = turns.gap * 3 / 4;
    }

    fn turns(&self) -> MutexGuard<'_, Turns> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn throttling_spaces_requests_and_success_closes_the_gap() {
        let (pace, now) = (Pace::default(), Instant::now());
        let wait = || pace.book(now).as_millis();
        assert_eq!([wait(), wait()], [0, 0]);
        pace.slow_down();
        pace.slow_down();
        assert_eq!([wait(), wait()], [100, 200]);
        pace.speed_up();
        assert_eq!(wait(), 275);
    }
}
