//! Applying: carries out a plan, and journals each result.
//!
//! It takes the graph, a plan without errors and a journal that holds the plan's prior state. [`order`] makes a vertex
//! of each operation, as a pure function. [`applier`] then walks those, and evaluates and decides each instance again.
//!
//! Nothing is done that the plan does not have: a change that comes out otherwise is refused. Before a call with an
//! effect outside, its intent is durable. After it the result is, and only then is it reported. See [`recorder`].

mod applier;
mod chain;
mod needed;
mod operation;
mod order;
#[cfg(test)]
mod order_tests;
mod provisioners;
mod recorder;
mod remove;
mod write;

pub use self::applier::{Applied, apply};
