//! The protobuf messages of plugin protocols 5 and 6, with the fields that we use.
//!
//! The two protocols differ only in some method names and in the last fields of a schema's attribute.
//! This is public so that the test provider speaks through the same definitions: OpenTofu accepting that
//! provider then vouches for every field number.

/// Declares messages. Each field is `NAME: TYPE = NUMBER (ENCODING)`, with the encoding in prost's words.
macro_rules! messages {
    ($($(#[$doc:meta])* $name:ident {
        $($(#[$field_doc:meta])* $field:ident: $ty:ty = $number:tt ($($encoding:tt)*),)*
    })*) => {$(
        $(#[$doc])*
        #[derive(Clone, PartialEq, prost::Message)]
        pub struct $name {
            $($(#[$field_doc])* #[prost($($encoding)*, tag = $number)] pub $field: $ty,)*
        }
    )*};
}

mod calls;
mod method;
mod schema;

pub use calls::*;
pub use method::{Method, Protocol, SHUTDOWN_PATH, STDIO_PATH};
pub use prost::bytes::Bytes;
pub use schema::*;

/// A plugin serves only if its environment holds this variable with this value.
pub const MAGIC_COOKIE: (&str, &str) =
    ("TF_PLUGIN_MAGIC_COOKIE", "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2");
