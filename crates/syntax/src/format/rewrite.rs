//! Replaces old spellings: bare labels, `"${x}"` as the whole value of an argument, and quoted or incomplete types.

use std::ops::Range;

use terrane_diag::Span;

use super::{Word, ends_line, nesting};
use crate::lexer::{self, Kind, Start, Token};
use crate::{Attribute, Block, Body, Expr, ExprKind, quote};

struct Rewriter<'a> {
    text: &'a str,
    tokens: Vec<Token>,
    /// Ranges of tokens, none overlapping, and what takes their place.
    edits: Vec<(Range<usize>, Vec<Word<'a>>)>,
}

/// The tokens of a file that parses, with the old spellings replaced.
pub(super) fn words<'a>(text: &'a str, body: &Body) -> Vec<Word<'a>> {
    let mut rewriter = Rewriter { text, tokens: lexer::tokens(text, Start::Code), edits: Vec::new() };
    rewriter.body(body, true, false);
    let mut edits = std::mem::take(&mut rewriter.edits);
    edits.sort_by_key(|(range, _)| range.start);
    let mut words = Vec::with_capacity(rewriter.tokens.len());
    let mut done = 0;
    for (range, replacement) in edits {
        words.extend(rewriter.copy(done..range.start).chain(replacement));
        done = range.end;
    }
    let end = rewriter.tokens.len() - 1;
    words.extend(rewriter.copy(done..end));
    // Blanks at the very end of a file stay, as spaces.
    let last = rewriter.tokens[..end].last().map_or(0, |token| token.end as usize);
    let blanks = text[last..].trim_start_matches(lexer::BYTE_ORDER_MARK).len();
    words.push(Word { spaces_before: blanks, ..Word::new(Kind::End, "") });
    words
}

impl<'a> Rewriter<'a> {
    fn copy(&self, range: Range<usize>) -> impl Iterator<Item = Word<'a>> {
        self.tokens[range].iter().map(|token| Word::new(token.kind, token.text(self.text)))
    }

    fn tokens_in(&self, span: &Span) -> Range<usize> {
        let at = |offset: u32| self.tokens.partition_point(|token| token.start < offset);
        at(span.start)..at(span.end)
    }

    fn body(&mut self, body: &Body, is_file: bool, is_variable: bool) {
        for attribute in &body.attributes {
            if is_variable && attribute.name.text == "type" {
                self.type_constraint(attribute);
            } else {
                self.lone_interpolation(attribute);
            }
        }
        for block in &body.blocks {
            self.labels(block);
            self.body(&block.body, false, is_file && block.kind.text == "variable");
        }
    }

    /// Quotes the labels and drops any comments before and between them.
    fn labels(&mut self, block: &Block) {
        let header = self.tokens_in(&block.header);
        let quoted = block.labels.iter().map(|label| Word::new(Kind::Ident, quote(&label.text)));
        self.edits.push((header.start + 1..header.end, quoted.collect()));
    }

    /// A collection that was named in quotes held strings.
    fn type_constraint(&mut self, attribute: &Attribute) {
        let complete = match attribute.expr.span.text() {
            "list" => "list(any)",
            "map" => "map(any)",
            "set" => "set(any)",
            "\"string\"" => "string",
            "\"list\"" => "list(string)",
            "\"map\"" => "map(string)",
            _ => return,
        };
        self.edits.push((self.tokens_in(&attribute.expr.span), vec![Word::new(Kind::Ident, complete)]));
    }

    fn lone_interpolation(&mut self, attribute: &Attribute) {
        let Some(inside) = self.unwrapped(&attribute.expr) else { return };
        let whole = self.tokens_in(&attribute.expr.span);
        let mut words: Vec<Word<'a>> = inside.into_iter().flat_map(|range| self.copy(range)).collect();
        let kinds: Vec<Kind> = words.iter().map(|word| word.kind).collect();
        if kinds.contains(&Kind::OpenHeredoc) {
            return;
        }
        let looks_enclosed = matches!(kinds[..], [Kind::OpenParen, .., Kind::CloseParen]);
        let line_ends_here = matches!(self.tokens[whole.end].kind, Kind::Newline | Kind::LineComment | Kind::End);
        // OpenTofu goes by the first test alone, and so writes a file that no longer parses when only the second holds.
        if (kinds.contains(&Kind::Newline) && !looks_enclosed) || ends_argument_early(&kinds, line_ends_here) {
            words.insert(0, Word::new(Kind::OpenParen, "("));
            words.push(Word::new(Kind::CloseParen, ")"));
        }
        self.edits.push((whole, words));
    }

    /// The tokens that are left without every enclosing `"${` and `}"` and the line breaks next to them, if there are
    /// any to take off. OpenTofu takes off one pair each time that it is run.
    fn unwrapped(&self, mut expr: &Expr) -> Option<Vec<Range<usize>>> {
        let (mut before, mut after) = (Vec::new(), Vec::new());
        while let ExprKind::TemplateWrap(inner) = &expr.kind {
            let (outer, core) = (self.tokens_in(&expr.span), self.tokens_in(&inner.span));
            let is_content = |at: &usize| self.tokens[*at].kind != Kind::Newline;
            let mut content = (outer.start + 2..outer.end - 2).filter(is_content);
            let first = content.next()?;
            before.push(first..core.start);
            after.push(core.end..content.next_back().unwrap_or(first) + 1);
            expr = inner;
        }
        let core = (!before.is_empty()).then(|| self.tokens_in(&expr.span))?;
        Some(before.into_iter().chain([core]).chain(after.into_iter().rev()).collect())
    }
}

/// Whether an expression has a line break that would matter once it is no longer inside `${ }`.
fn ends_argument_early(kinds: &[Kind], line_ends_after: bool) -> bool {
    let mut depth = 0;
    kinds.iter().enumerate().any(|(at, &kind)| {
        depth += nesting(kind);
        depth == 0 && ends_line(kind) && !(line_ends_after && at + 1 == kinds.len())
    })
}
