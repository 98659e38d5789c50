//! Trying again, with the exponential back-off and jitter that both clouds ask for.

use std::time::Duration;

use crate::error::{Error, Retry};

pub(crate) const DEFAULT_RETRIES: u32 = 5;
const LONGEST_WAIT: Duration = Duration::from_secs(20);
/// One each for a region, a clock and a token. They are not counted as retries.
const MAX_CORRECTIONS: u32 = 3;

pub(crate) fn retrying<T>(retries: u32, mut attempt: impl FnMut() -> Result<T, Error>) -> Result<T, Error> {
    let (mut retried, mut corrected, mut may_have_happened) = (0, 0, false);
    loop {
        let mut error = match attempt() {
            Ok(result) => return Ok(result),
            Err(error) => error,
        };
        may_have_happened |= error.may_have_happened;
        error.may_have_happened = may_have_happened;
        match error.retry {
            Retry::AtOnce if corrected < MAX_CORRECTIONS => corrected += 1,
            Retry::Soon | Retry::Throttled if retried < retries => {
                std::thread::sleep(wait(&error, retried));
                retried += 1;
            }
            Retry::Soon | Retry::Throttled if retried > 0 => return Err(error.after_attempts(retried + 1)),
            _ => return Err(error),
        }
    }
}

pub(crate) fn wait(error: &Error, retried: u32) -> Duration {
    let first = Duration::from_millis(if error.retry == Retry::Throttled { 1000 } else { 100 });
    let longest = first.saturating_mul(2u32.saturating_pow(retried)).min(LONGEST_WAIT);
    longest.mul_f64(fastrand::f64()).max(error.retry_after.unwrap_or_default().min(LONGEST_WAIT))
}
