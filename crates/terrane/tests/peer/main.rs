//! Runs `terrane` and `tofu` against the same servers, which also proves that the servers are faithful.
//!
//! It needs `tofu` on the PATH and real plugins in `$RIG/plugins`, so only `cargo test -p terrane --test peer` runs it.

mod backends;
mod buckets;
mod encryption;
#[allow(dead_code)]
#[path = "../cli/harness.rs"]
mod harness;
mod login;
mod module_sources;
mod providers;
mod tofu;
