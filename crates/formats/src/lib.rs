//! Ways to write data as text or bytes: YAML, CSV, gzip, Base64, URLs, character sets, paths, timestamps and
//! durations.
//!
//! Each is read and written as OpenTofu and its providers do it, since other bytes in a result show as a change. Knows
//! values, and nothing of the language, of providers or of secrets.

pub mod base64;
pub mod charset;
pub mod csv;
mod data_url;
pub mod gzip;
pub mod path;
pub mod percent;
pub mod time;
pub mod yaml;

pub use data_url::DataUrl;
