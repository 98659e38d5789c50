//! Bodies: decoding one against a schema, and finding where a part of the result was written.

mod block_syntax;
mod decode;
mod dynamic;
mod locate;

use terrane_schema::Nesting;

pub use locate::span_of_path;

pub(crate) const DYNAMIC: &str = "dynamic";

pub(crate) fn label_count(nesting: Nesting) -> usize {
    usize::from(nesting == Nesting::Map)
}
