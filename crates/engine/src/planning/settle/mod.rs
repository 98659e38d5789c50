//! The fifth stage: settles what the deferrals mean for the rest of the plan.
//!
//! It takes the decisions, and gives what must wait with the deferred work, and an error for each deferral that no round
//! could end. It is a pure function, and has nothing to do where nothing is deferred. Afterwards this round deletes
//! nothing that a deferred object still depends on, unless the deferred work itself waits for that replacement.

mod at_risk;
mod holding;
mod installers;
mod rounds;

pub use self::rounds::{Settled, settle};
