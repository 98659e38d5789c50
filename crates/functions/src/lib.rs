//! The language's built-in functions, from `abs` to `zipmap`.
//!
//! This crate knows values, but neither syntax nor scopes, so `try`, `can`, `templatefile` and `templatestring` live
//! with the evaluator. `function` holds what all functions share and `library` one file per family. The other modules
//! are the algorithms that the families rest on.

#![allow(clippy::mutable_key_type, reason = "a value's cached type has no effect on its hash")]

mod environment;
mod float;
mod function;
mod library;
mod network;
mod path;
pub mod pattern;
mod positions;
mod printf;
mod private_key;
mod unicode;

pub use environment::{Environment, Phase};
pub use function::{CallError, Constraint, Function, Parameter};
pub use library::{all, lookup};
pub use unicode::stable_prefix;
