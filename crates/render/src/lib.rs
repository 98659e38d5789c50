//! Plans, state, diagnostics and events as text and JSON. Knows nothing of the engine.
//!
//! [`text`] is for people: it hides sensitive values, and nothing in it can steer a terminal. [`json`] is for programs
//! and follows OpenTofu's formats, which hold sensitive values and flag them.

mod causes;
pub mod compare;
pub mod diff;
mod escape;
mod events;
pub mod html;
pub mod json;
mod objects;
mod style;
pub mod text;

pub use escape::without_wide_controls;
pub use events::{Printer, Progress, Screen, Stream, slowest_chain};
pub use style::{DiffForm, Style};
