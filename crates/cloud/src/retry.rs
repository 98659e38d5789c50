//! Repeating a call for as long as its error is worth another attempt, with the waits that the clouds ask for.

use std::time::Duration;

use terrane_net::Retry;

use crate::error::{Again, Error, ErrorKind, Result};

pub(crate) const DEFAULT_RETRIES: u32 = 5;
const LONGEST_WAIT: Duration = Duration::from_secs(20);
/// One each for a region, a clock and a token. They are not counted as retries.
const MAX_CORRECTIONS: u32 = 3;

pub(crate) fn retrying<T>(retries: u32, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let (mut retried, mut corrected, mut may_have_happened) = (0, 0, false);
    loop {
        let mut error = match attempt() {
            Ok(result) => return Ok(result),
            Err(error) => error,
        };
        may_have_happened |= error.may_have_happened;
        error.may_have_happened = may_have_happened;
        match error.retry {
            Again::AtOnce if corrected < MAX_CORRECTIONS => corrected += 1,
            _ if pause(retries, &mut retried, &error) => {}
            Again::Soon | Again::Throttled if retried > 0 => return Err(error.after_attempts(retried + 1)),
            _ => return Err(error),
        }
    }
}

/// For a metadata service. Off its cloud nothing answers, and the user should hear of that after the second attempt.
pub(crate) fn unless_absent<T>(mut attempt: impl FnMut() -> Result<T>) -> impl FnMut() -> Result<T> {
    let mut unanswered = 0;
    move || {
        attempt().map_err(|error| {
            unanswered += u32::from(error.kind == ErrorKind::Connection);
            if unanswered > 1 && error.status.is_none() { error.with_retry(Again::Never) } else { error }
        })
    }
}

/// As [`Retry::pause`]. A store that asks for a longer wait than ours is asked again all the same.
pub(crate) fn pause(retries: u32, retried: &mut u32, error: &Error) -> bool {
    let first_wait = Duration::from_millis(if error.retry == Again::Throttled { 1000 } else { 100 });
    let asked = error.retry_after.map(|asked| asked.min(LONGEST_WAIT));
    error.is_transient() && Retry { retries, first_wait, longest_wait: LONGEST_WAIT }.pause(retried, asked)
}
