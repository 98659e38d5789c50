//! The one policy for trying again: how often, and after how long. What is worth another attempt is for the caller to say.

use std::time::{Duration, SystemTime};

#[derive(Clone, Copy, Debug)]
pub struct Retry {
    /// How often a request is repeated after its first attempt.
    pub retries: u32,
    /// Doubles with each attempt.
    pub first_wait: Duration,
    /// A server that asks for more patience than this is not asked again.
    pub longest_wait: Duration,
}

impl Default for Retry {
    fn default() -> Retry {
        Retry { retries: 2, first_wait: Duration::from_millis(500), longest_wait: Duration::from_secs(120) }
    }
}

impl Retry {
    /// Waits for the next attempt, and counts it. False, at once, if there is to be none.
    pub fn pause(&self, retried: &mut u32, asked: Option<Duration>) -> bool {
        let Some(wait) = self.wait(*retried, asked).filter(|_| *retried < self.retries) else { return false };
        std::thread::sleep(wait);
        *retried += 1;
        true
    }

    /// The pause after this many earlier retries, or none if the one that the server has asked for is too long.
    pub fn wait(&self, retried: u32, asked: Option<Duration>) -> Option<Duration> {
        if let Some(asked) = asked {
            return (asked <= self.longest_wait).then_some(asked);
        }
        let full = self.first_wait.saturating_mul(2u32.saturating_pow(retried)).min(self.longest_wait);
        // Clients that failed together should not all come back together.
        Some(full.mul_f64(0.5 + fastrand::f64() / 2.0))
    }
}

/// What a `Retry-After` header asks for, in seconds or as a date.
pub fn asked_wait(header: &str, now: SystemTime) -> Option<Duration> {
    let text = header.trim();
    if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()) {
        return Some(Duration::from_secs(text.parse().unwrap_or(u64::MAX)));
    }
    Some(httpdate::parse_http_date(text).ok()?.duration_since(now).unwrap_or_default())
}

/// Whether the status tells of trouble that passes.
pub(crate) fn may_pass(status: u16) -> bool {
    matches!(status, 408 | 429 | 500 | 502..=504 | 506..=599)
}
