//! Text formats and character rules.

pub mod base64;
pub mod charset;
mod code_pages;
pub mod csv;
pub mod printf;
pub mod unicode;
