//! Whole outputs for small plans, states and diagnostics. JSON shapes and the layout of diffs follow OpenTofu 1.11.5.

mod causes;
mod compare;
mod diagnostics;
mod diffs;
mod events;
mod fixture;
mod html;
mod inside;
mod json;
mod plans;
mod values;
