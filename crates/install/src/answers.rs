//! Work that is done once for each key, however many threads ask.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

/// Who asks for an answer that is being worked out waits for it. Different keys do not wait for each other.
pub(crate) struct Answers<T>(Mutex<BTreeMap<String, Arc<OnceLock<T>>>>);

impl<T: Clone> Answers<T> {
    pub fn new() -> Answers<T> {
        Answers(Mutex::default())
    }

    pub fn get(&self, key: &str, work: impl FnOnce() -> T) -> T {
        let answer = self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(key.into()).or_default().clone();
        answer.get_or_init(work).clone()
    }
}
