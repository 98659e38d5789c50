//! Whole outputs for small plans, states and diagnostics. JSON shapes and the layout of diffs follow OpenTofu 1.11.5.

mod diagnostics;
mod diffs;
mod events;
mod fixture;
mod json;
mod plans;
mod values;
