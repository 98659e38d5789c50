//! The formatter. It gives the same text as `tofu fmt`, so that a team can mix the two.
//!
//! It works on tokens and never moves one to another line: a few old spellings are replaced, then the spaces are set.

mod layout;
mod rewrite;
mod spacing;

use std::borrow::Cow;

use terrane_diag::{Diagnostics, Source};

use crate::lexer::Kind;
use crate::parse_file;

/// A token of the output.
struct Word<'a> {
    kind: Kind,
    text: Cow<'a, str>,
    spaces_before: usize,
}

impl<'a> Word<'a> {
    fn new(kind: Kind, text: impl Into<Cow<'a, str>>) -> Word<'a> {
        Word { kind, text: text.into(), spaces_before: 0 }
    }
}

/// The file in the canonical style, or its syntax errors.
pub fn format(source: &Source) -> Result<String, Diagnostics> {
    let (body, diagnostics) = parse_file(source);
    let body = diagnostics.into_result(body)?;
    let mut words = rewrite::words(source.text(), &body);
    layout::set_spaces(&mut words);
    let mut out = String::with_capacity(source.text().len());
    for word in words {
        out.extend(std::iter::repeat_n(' ', word.spaces_before));
        out.push_str(&word.text);
    }
    Ok(out)
}

/// 1 for a token that opens brackets of any shape, -1 for one that closes them, and otherwise 0.
fn nesting(kind: Kind) -> isize {
    match kind {
        Kind::OpenBrace | Kind::OpenBracket | Kind::OpenParen | Kind::OpenInterpolation | Kind::OpenDirective => 1,
        Kind::CloseBrace | Kind::CloseBracket | Kind::CloseParen | Kind::CloseSequence => -1,
        _ => 0,
    }
}

fn ends_line(kind: Kind) -> bool {
    matches!(kind, Kind::Newline | Kind::LineComment)
}
