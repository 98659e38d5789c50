//! HCL and its JSON form: lexer, parser and formatter. Knows nothing of values.

mod ast;
mod body;
mod format;
mod json;
mod lexer;
mod outline;
mod parser;
mod text;

pub use ast::*;
pub use format::{format, lay_out};
pub use json::parse_json_file;
pub use lexer::{ends_in_heredoc, is_identifier, is_unfinished};
pub use outline::enclosing_block;
pub use parser::{MAX_NESTING, parse_expression, parse_file, parse_template};
pub use text::{decode_text, quote};
