//! Source ranges, diagnostics, bounded reads of files and the limits on threads. Depends on no other crate of terrane.

mod diagnostic;
mod files;
mod source;
mod threads;

pub use diagnostic::{Diagnostic, Diagnostics, Severity, ValueNote, did_you_mean};
pub use files::{MAX_STATE_FILE_BYTES, MAX_TEXT_FILE_BYTES, read_file, read_stream, working_directory};
pub use source::{Outline, Position, Source, Span};
pub use threads::{deep_thread, no_thread, spare_threads};
