//! The request to stop early.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use terrane_diag::Diagnostic;
use terrane_provider::Provider;

#[derive(Default)]
pub struct Interrupt {
    raised: AtomicBool,
    providers: Mutex<Vec<Weak<dyn Provider>>>,
}

impl Interrupt {
    /// Starts nothing more, and asks providers to end the calls in progress. Their results are still saved.
    pub fn raise(&self) {
        self.raised.store(true, Ordering::SeqCst);
        let providers: Vec<_> = self.providers.lock().iter().filter_map(Weak::upgrade).collect();
        for provider in providers {
            provider.stop();
        }
    }

    pub fn is_raised(&self) -> bool {
        self.raised.load(Ordering::SeqCst)
    }

    pub(crate) fn watch(&self, provider: &Arc<dyn Provider>) {
        let mut providers = self.providers.lock();
        // One interrupt may serve many runs.
        providers.retain(|earlier| earlier.strong_count() > 0);
        providers.push(Arc::downgrade(provider));
    }

    pub(crate) fn error() -> Diagnostic {
        Diagnostic::error("Interrupted", "The run was stopped before it had finished.")
    }
}
