//! Source ranges and diagnostics. Depends on no other crate of terrane.

mod diagnostic;
mod source;

pub use diagnostic::{Diagnostic, Diagnostics, Result, Severity, ValueNote, did_you_mean, no_thread};
pub use source::{Outline, Position, Source, Span};
