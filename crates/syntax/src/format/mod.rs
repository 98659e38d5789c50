//! The formatter. It gives the same text as `tofu fmt`, so that a team can mix the two.
//!
//! It works on tokens and never moves one to another line: a few old spellings are replaced, then the spaces are set.

mod layout;
mod rewrite;
mod spacing;

use std::borrow::Cow;

use terrane_diag::{Result, Source};

use crate::lexer::{self, Kind, Start};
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
pub fn format(source: &Source) -> Result<String> {
    let (body, diagnostics) = parse_file(source);
    let body = diagnostics.into_result(body)?;
    Ok(spaced(rewrite::words(source.text(), &body)))
}

/// Generated text in the canonical style, whether it parses or not. Each word is a bracket, a brace, `=`, a comma, a
/// line break, or else a whole name or literal.
pub fn lay_out(words: &[Cow<'_, str>]) -> String {
    let words = words.iter().map(|word| match &**word {
        "[" | "]" | "{" | "}" | "=" | "," | "\n" => Word::new(lexer::tokens(word, Start::Code)[0].kind, &**word),
        whole => Word::new(Kind::Ident, whole),
    });
    spaced(words.chain([Word::new(Kind::End, "")]).collect())
}

fn spaced(mut words: Vec<Word<'_>>) -> String {
    layout::set_spaces(&mut words);
    let mut out = String::new();
    for word in words {
        out.extend(std::iter::repeat_n(' ', word.spaces_before));
        out.push_str(&word.text);
    }
    out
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
