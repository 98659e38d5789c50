//! The last stage: finds what is wrong with a plan as a whole.
//!
//! It takes the plan and the finished walk, and gives errors and warnings. It changes nothing and calls no provider.

mod moved;
mod prevent_destroy;
mod unmatched;
mod whole;

pub use self::whole::{forgetting_warning, verify};
