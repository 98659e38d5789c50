//! Source ranges, diagnostics and bounded reads of files. Depends on no other crate of terrane.

mod diagnostic;
mod files;
mod source;

pub use diagnostic::{Diagnostic, Diagnostics, Severity, ValueNote, did_you_mean};
pub use files::{MAX_STATE_FILE_BYTES, MAX_TEXT_FILE_BYTES, read_file, read_stream};
pub use source::{Position, Source, Span};
