//! Keeps credentials, and replaces them before they expire.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use crate::Result;

/// Time enough for a slow request and a clock that is a little wrong.
const MARGIN: Duration = Duration::from_secs(300);

/// Credentials, and when they expire.
pub(crate) type Grant<T> = (T, Option<SystemTime>);

pub(crate) struct Expiring<T>(Mutex<Option<Held<T>>>);

struct Held<T> {
    value: T,
    expires: Option<SystemTime>,
    refresh: Option<SystemTime>,
}

impl<T: Clone> Expiring<T> {
    pub fn empty() -> Expiring<T> {
        Expiring(Mutex::new(None))
    }

    /// One thread fetches, and the others wait for it.
    pub fn get(&self, now: SystemTime, fetch: impl FnOnce() -> Result<Grant<T>>) -> Result<T> {
        let mut held = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(fresh) = held.as_ref().filter(|held| held.refresh.is_none_or(|refresh| now < refresh)) {
            return Ok(fresh.value.clone());
        }
        let (value, expires) = match (fetch(), held.take()) {
            (Ok(grant), _) => grant,
            // The issuer being down is no reason to stop while the old ones work.
            (Err(_), Some(old)) if old.expires.is_some_and(|expires| now < expires) => (old.value, old.expires),
            (Err(error), _) => return Err(error),
        };
        let refresh = expires.map(|expires| expires - MARGIN.min(expires.duration_since(now).unwrap_or_default() / 2));
        *held = Some(Held { value: value.clone(), expires, refresh });
        Ok(value)
    }

    /// For when the service has refused them.
    pub fn forget(&self) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }
}

/// Reads a time such as `2026-01-02T03:04:05Z`.
pub(crate) fn parse_time(text: &str) -> Option<SystemTime> {
    text.parse::<jiff::Timestamp>().ok()?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;

    fn at(seconds: u64) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)
    }

    #[test]
    fn credentials_are_replaced_early_and_outlive_a_failed_refresh() {
        let held = Expiring::empty();
        let get = |now, offered: Option<(&'static str, u64)>| {
            let grant = offered.map(|(name, expires)| (name, Some(at(expires))));
            held.get(at(now), || grant.ok_or(Error::credentials("down"))).ok()
        };
        assert_eq!(get(0, Some(("first", 3600))), Some("first"));
        assert_eq!(get(3299, Some(("early", 9000))), Some("first"));
        assert_eq!(get(3300, None), Some("first"));
        assert_eq!(get(3450, Some(("second", 3510))), Some("second"));
        assert_eq!(get(3479, Some(("early", 9000))), Some("second"));
        assert_eq!(get(3510, None), None);
    }
}
