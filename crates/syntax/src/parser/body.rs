//! Attributes and blocks, and how parsing resumes after an error.

use std::collections::HashMap;

use super::{Parsed, Parser, SyntaxError, fitted};
use crate::body::repeated_argument;
use crate::lexer::{Kind, Token};
use crate::{Attribute, Block, Body, Expr, ExprKind, Ident};

/// Up to this many attributes, comparing all pairs of names is quicker than hashing them.
const SMALL_BODY: usize = 16;

impl Parser<'_> {
    pub(super) fn file(&mut self) -> Body {
        let mut body = Body::empty(&self.input.span(0, 0));
        self.items(&mut body, Kind::End);
        body
    }

    /// Reads items up to `end` or the end of the text, and leaves that token.
    fn items(&mut self, body: &mut Body, end: Kind) {
        loop {
            let next = self.peek().kind;
            if next == end || next == Kind::End {
                break;
            }
            if next == Kind::Newline {
                self.take();
                continue;
            }
            let first = self.next;
            if let Err(error) = self.item(body) {
                self.report(error);
                self.skip_item(first, end);
            }
        }
        self.drop_repeated_attributes(body);
    }

    fn report(&mut self, error: SyntaxError) {
        if !std::mem::replace(&mut self.muted, true) {
            self.diagnostics.push(*error.0);
        }
    }

    fn item(&mut self, body: &mut Body) -> Parsed<()> {
        let name = self.name("the unquoted name of an argument or a block")?;
        if self.take_if(Kind::Assign).is_some() {
            self.attribute(name, body)?;
            self.end_of_line("the end of the line after the argument's value")?;
            self.muted = false;
            return Ok(());
        }
        body.blocks.push(self.nested(|parser| parser.block(name))?);
        if let Err(error) = self.end_of_line("the end of the line after the block") {
            self.report(error);
            self.skip_item(self.next, Kind::CloseBrace);
        }
        Ok(())
    }

    /// Adds the attribute even if its value does not parse, so that nobody reports it as missing.
    fn attribute(&mut self, name: Ident, body: &mut Body) -> Parsed<()> {
        let (expr, result) = match self.expression() {
            Ok(expr) => (expr, Ok(())),
            Err(error) => (Expr { kind: ExprKind::Invalid, span: name.span.clone() }, Err(error)),
        };
        body.attributes.push(Attribute::new(name, expr));
        result
    }

    fn end_of_line(&mut self, wanted: &str) -> Parsed<()> {
        match self.peek().kind {
            Kind::Newline | Kind::End => Ok(()),
            _ => Err(self.unexpected(wanted)),
        }
    }

    fn block(&mut self, kind: Ident) -> Parsed<Block> {
        let mut labels = Vec::new();
        let open = loop {
            match self.peek().kind {
                Kind::OpenBrace => break self.take(),
                Kind::Ident => labels.push(self.name("a label")?),
                Kind::OpenQuote => labels.push(self.quoted_label()?),
                _ if labels.is_empty() => return Err(self.unexpected("`=` and a value, or `{` to start a block")),
                _ => return Err(self.unexpected("another label, or `{` on the same line to start the block")),
            }
        };
        let mut body = Body::empty(&self.span(open));
        if matches!(self.peek().kind, Kind::Newline | Kind::End | Kind::CloseBrace) {
            self.items(&mut body, Kind::CloseBrace);
        } else {
            self.one_line_body(open, &mut body)?;
        }
        let close = self.take();
        if close.kind == Kind::End {
            self.report(self.unclosed(open));
        }
        let header = labels.last().map_or(kind.span.clone(), |last| kind.span.to(&last.span));
        let body = Body { attributes: fitted(body.attributes), blocks: fitted(body.blocks), ..body };
        Ok(Block { span: kind.span.to(&self.span(close)), kind, labels: fitted(labels), body, header })
    }

    fn one_line_body(&mut self, open: Token, body: &mut Body) -> Parsed<()> {
        let name = self.name("an argument name or the end of the line")?;
        self.expect(Kind::Assign, "`=` (a block on one line can hold one argument and no blocks)")?;
        self.attribute(name, body)?;
        match self.peek().kind {
            Kind::CloseBrace => Ok(()),
            Kind::End => Err(self.unclosed(open)),
            _ => Err(self.unexpected("`}` (a block that starts its content on the line of `{` holds one argument)")),
        }
    }

    /// Moves from the start of a broken item to the first line break outside its brackets.
    fn skip_item(&mut self, first: usize, end: Kind) {
        let mut open: Vec<usize> = Vec::new();
        let mut open_by_family = [0usize; BRACKET_FAMILIES];
        self.next = first;
        loop {
            let kind = self.peek().kind;
            match bracket(kind) {
                _ if kind == Kind::End || (kind == Kind::Newline && open.is_empty()) => return,
                Some((family, true)) => {
                    open.push(family);
                    open_by_family[family] += 1;
                }
                // It also closes whatever was left open inside it.
                Some((family, false)) if open_by_family[family] > 0 => {
                    while let Some(inner) = open.pop() {
                        open_by_family[inner] -= 1;
                        if inner == family {
                            break;
                        }
                    }
                }
                _ if kind == end => return,
                _ => {}
            }
            self.take();
        }
    }

    fn drop_repeated_attributes(&mut self, body: &mut Body) {
        let attributes = &body.attributes;
        let is_repeat =
            |at: usize| attributes[..at].iter().any(|earlier| earlier.name.text == attributes[at].name.text);
        if attributes.len() <= SMALL_BODY && !(1..attributes.len()).any(is_repeat) {
            return;
        }
        let mut seen = HashMap::with_capacity(attributes.len());
        body.attributes.retain(|Attribute { name, .. }| {
            let first = seen.entry(name.text.clone()).or_insert_with(|| name.span.clone());
            if first.start != name.span.start {
                self.diagnostics.push(repeated_argument(name, first));
            }
            first.start == name.span.start
        });
    }
}

const BRACKET_FAMILIES: usize = 6;

/// Which pair of brackets a token belongs to, and whether it is the opening one.
fn bracket(kind: Kind) -> Option<(usize, bool)> {
    Some(match kind {
        Kind::OpenBrace | Kind::CloseBrace => (0, kind == Kind::OpenBrace),
        Kind::OpenBracket | Kind::CloseBracket => (1, kind == Kind::OpenBracket),
        Kind::OpenParen | Kind::CloseParen => (2, kind == Kind::OpenParen),
        Kind::OpenQuote | Kind::CloseQuote | Kind::MissingQuote => (3, kind == Kind::OpenQuote),
        Kind::OpenHeredoc | Kind::CloseHeredoc => (4, kind == Kind::OpenHeredoc),
        Kind::OpenInterpolation | Kind::OpenDirective | Kind::CloseSequence => (5, kind != Kind::CloseSequence),
        _ => return None,
    })
}
