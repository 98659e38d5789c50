//! Values and types as JSON, with exact numbers.

mod decode;
mod encode;
mod scanner;

pub use decode::{decode, decode_implied, decode_lenient, decode_type};
pub use encode::{encode, encode_plain, encode_type, quote};

/// How deeply arrays and objects may nest in a document that is read.
pub const MAX_DEPTH: usize = 10_000;
