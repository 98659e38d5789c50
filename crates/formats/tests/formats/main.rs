//! The formats, each on its own.

mod encodings;
mod yaml;
