//! What a phase tells the user on its way, besides the errors that end a part of it.

use parking_lot::Mutex;
use terrane_diag::{Diagnostic, Diagnostics, Result};
use terrane_plan::{Event, EventSink};

pub struct Report<'a> {
    pub events: &'a dyn EventSink,
    kept: Mutex<Diagnostics>,
}

impl<'a> Report<'a> {
    pub fn new(events: &'a dyn EventSink) -> Report<'a> {
        Report { events, kept: Mutex::default() }
    }

    /// Keeps warnings, or errors that hold nothing back.
    pub fn keep(&self, diagnostics: impl Into<Diagnostics>) {
        for diagnostic in diagnostics.into() {
            self.kept.lock().push(diagnostic);
        }
    }

    /// Keeps the warnings, and fails with the errors.
    pub fn sift(&self, diagnostics: impl IntoIterator<Item = Diagnostic>) -> Result<()> {
        let mut errors = Diagnostics::new();
        for diagnostic in diagnostics {
            if diagnostic.is_error() { errors.push(diagnostic) } else { self.keep(diagnostic) }
        }
        errors.into_result(())
    }

    /// Takes all that was kept, along with these errors, in an order that does not depend on threads.
    pub fn finish(&self, errors: Diagnostics) -> Diagnostics {
        let mut diagnostics = std::mem::take(&mut *self.kept.lock());
        diagnostics.extend(errors);
        diagnostics.sort();
        diagnostics
    }
}

#[derive(Default)]
pub struct HeldEvents(pub Mutex<Vec<Event>>);

impl EventSink for HeldEvents {
    fn emit(&self, event: Event) {
        self.0.lock().push(event);
    }
}
