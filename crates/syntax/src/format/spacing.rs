//! Whether a space goes between two tokens on a line.

use super::{Word, nesting};
use crate::lexer::Kind::{self, *};
use crate::lexer::number_length;

/// `line` holds the words before `right`. The first rule that fits decides.
pub(super) fn space_between(line: &[Word<'_>], right: Kind) -> bool {
    let Some((word, earlier)) = line.split_last() else { return false };
    let earlier = earlier.last().map(|word| word.kind);
    match (word.kind, right) {
        (_, Newline | Comma | Ellipsis | Dot) | (Dot, _) => false,
        (Ident, OpenParen | DoubleColon) | (DoubleColon, Ident) => false,
        (Comma, _) => true,
        // A space here would become part of the string.
        (Text | OpenQuote | OpenHeredoc, _) | (_, Text | CloseQuote | CloseHeredoc) => false,
        (CloseSequence, OpenInterpolation | OpenDirective) => false,
        // `for x in [...]` is not an index.
        (Ident, _) if word.text == "in" && earlier == Some(Ident) => true,
        (Ident | Number | CloseBrace | CloseBracket | CloseParen | CloseSequence, OpenBracket) => false,
        (Bang, _) => false,
        (Minus, _) => !earlier.is_none_or(expects_operand),
        (OpenBrace, CloseBrace) => false,
        (OpenBrace, _) | (_, CloseBrace) => true,
        (OpenInterpolation | OpenDirective, OpenBrace) | (CloseBrace, CloseSequence) => true,
        (left, right) => nesting(left) <= 0 && nesting(right) >= 0,
    }
}

/// Whether a step would become part of the number before it, as in `a.0 .1`. OpenTofu drops that space all the same.
pub(super) fn would_join_number(line: &[Word<'_>], rest: &[Word<'_>]) -> bool {
    matches!((line, rest), ([.., Word { kind: Number, .. }], [Word { kind: Dot, .. }, step, ..])
        if number_length(step.text.as_bytes()) > 0)
}

/// Whether a minus after this token is written as a sign. As in OpenTofu, one after `=>` or `${` is not.
fn expects_operand(kind: Kind) -> bool {
    let arithmetic = matches!(kind, Plus | Minus | Star | Slash | Percent);
    let logic = matches!(kind, Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual | And | Or | Bang);
    arithmetic || logic || matches!(kind, OpenParen | OpenBrace | OpenBracket | Assign | Colon | Comma | Question)
}
