//! Plans, state, diagnostics and events as text, JSON and HTML. Knows nothing of the engine, of providers or of why
//! anything changes: it lays out what a review has worked out.
//!
//! [`text`] is for people: it hides sensitive values, and nothing in it can steer a terminal. [`json`] is for programs
//! and follows OpenTofu's formats, which hold sensitive values and flag them.

mod escape;
mod events;
pub mod html;
pub mod json;
mod style;
pub mod text;

pub use escape::without_wide_controls;
pub use events::{Printer, Progress, Screen, Stream, slowest_chain};
pub use style::Style;
