//! A small provider plugin, so that tests of plugins need nothing installed. Never part of the product.
//!
//! # Getting an executable
//!
//! A crate whose tests need it declares an example whose `main` calls [`serve`]. `cargo test` builds examples and
//! `cargo install` leaves them out. A test then calls [`install`], which writes a launcher script for that example.
//!
//! Cargo skips examples when it is given `--test` or a filter, so put a filter after the dashes:
//! `cargo test -p terrane -- plugins`.
//!
//! OpenTofu runs the same script if `TF_DISABLE_PLUGIN_TLS=1` is set.
//!
//! # What it offers
//!
//! The provider's `dir` names the folder that holds each object as `NAME.json`, which a test may change or remove.
//! While `dir` is unknown, the provider defers if it may. `provider_meta` takes a `label`.
//!
//! | Name | What it has |
//! | --- | --- |
//! | resource `test_object` | `name` (forces replacement), `text`, `size` (optional and computed), `secret` (sensitive), `password` (write-only; kept in `NAME.password`), `fail`; computed `id`, `label` and `revision` (counted in private data); blocks `rule` (list) and `tag` (set); in protocol 6 the nested attribute `endpoints`. It is imported by name, upgraded from version 0, where `text` was `title`, and moved from `test_legacy`. |
//! | resource `test_legacy` | `name`, `text`, `id`. Like the legacy SDK it strays from its plan: `text` is stored in lower case, and null as `""`. |
//! | data `test_object` | The `text` of the object with that `name`. |
//! | ephemeral `test_token` | A `value` for a `name`. The file `NAME.token` exists while it is open. |
//! | function `join(separator, parts...)` | Refuses an empty part. |
//! | function `dir()` | Offered only once the provider is configured. |
//!
//! The identity of a `test_object` is its `name` (`key` in version 0) and a `zone`: `home`, or the text of `zone.txt`.
//! If that is empty the identity has only nulls, and if it is `nonsense` the wrong type. A read or an update
//! refuses an identity that has changed. Calls that carry one are listed in `identities.log`, if that file exists.
//!
//! # Ways to go wrong
//!
//! `fail` takes effect during apply: `create` (an error and a partial object), `update`, `delete`, `crash`,
//! `hang` (writes `NAME.hanging`, then waits to be stopped), `nonsense` (an answer of the wrong type) and `chatter`
//! (succeeds after printing more than any buffer holds). For the process as a whole, see [`Quirk`].

mod identity;
mod objects;
mod provider;
mod schemas;
mod server;
mod settings;
mod setup;

pub use server::serve;
pub use settings::{Launcher, Quirk, install};
pub use setup::{SETTINGS, wait_until};
pub use terrane_plugin::wire::Protocol;
