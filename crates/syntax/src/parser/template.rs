//! Quoted strings, heredocs and template files.
//!
//! A template is first read as a flat row of pieces, since strip markers and a heredoc's indentation take no notice
//! of how directives nest. The row is then folded into a tree.

use std::borrow::Cow;

use terrane_diag::Span;

use super::collection::ForClause;
use super::{Parsed, Parser, SyntaxError, fitted};
use crate::lexer::{Kind, Token};
use crate::{Expr, ExprKind, Ident, TemplateFor, TemplateIf, TemplatePart};

enum Piece<'a> {
    /// At most one line.
    Text(Cow<'a, str>),
    Interpolation(Expr),
    Directive(Directive, Span),
}

enum Directive {
    If(Box<Expr>),
    Else,
    EndIf,
    For(Box<ForClause>),
    EndFor,
}

impl<'a> Parser<'a> {
    pub(super) fn bare_template(&mut self) -> Parsed<Expr> {
        let pieces = self.pieces(false)?;
        Ok(Expr { kind: fold(pieces)?, span: self.input.span(0, self.input.text.len() as u32) })
    }

    pub(super) fn enclosed_template(&mut self) -> Parsed<Expr> {
        let open = self.take();
        let quoted = open.kind == Kind::OpenQuote;
        // Most strings are plain text.
        if let [text @ Token { kind: Kind::Text, .. }, close @ Token { kind: Kind::CloseQuote, .. }, ..] =
            self.tokens[self.next..]
        {
            self.next += 2;
            let kind = ExprKind::String(self.unescape(text, true)?.as_ref().into());
            return Ok(Expr { kind, span: self.input.span(open.start, close.end) });
        }
        let mut pieces = self.nested(|parser| parser.pieces(quoted))?;
        let close = self.take_if(if quoted { Kind::CloseQuote } else { Kind::CloseHeredoc });
        let close = close.ok_or_else(|| self.unclosed(open))?;
        if self.text(open).starts_with("<<-") {
            remove_indent(&mut pieces);
        }
        Ok(Expr { kind: fold(pieces)?, span: self.input.span(open.start, close.end) })
    }

    pub(super) fn quoted_label(&mut self) -> Parsed<Ident> {
        let open = self.take();
        let text = self.take_if(Kind::Text).map(|text| self.unescape(text, true)).transpose()?.unwrap_or_default();
        let close = self.take();
        match close.kind {
            Kind::CloseQuote => Ok(Ident { text: text.as_ref().into(), span: self.input.span(open.start, close.end) }),
            Kind::OpenInterpolation | Kind::OpenDirective => {
                let detail = "The label of a block is fixed text. It cannot hold `${ }` or `%{ }`.";
                Err(SyntaxError::new("Template in a block label", detail, &self.span(close)))
            }
            _ => Err(self.unclosed(open)),
        }
    }

    /// Reads up to the end of the template. A strip marker reaches only into the piece of text next to it.
    fn pieces(&mut self, quoted: bool) -> Parsed<Vec<Piece<'a>>> {
        let mut pieces = Vec::new();
        let mut strip_next = false;
        let own_depth = self.depth;
        loop {
            if let Some(token) = self.take_if(Kind::Text) {
                let mut text = self.unescape(token, quoted)?;
                if std::mem::take(&mut strip_next) {
                    narrow(&mut text, str::trim_start);
                }
                pieces.push(Piece::Text(text));
                continue;
            }
            let open = self.peek();
            if !matches!(open.kind, Kind::OpenInterpolation | Kind::OpenDirective) {
                return Ok(pieces);
            }
            if let (true, Some(Piece::Text(text))) = (self.text(open).ends_with('~'), pieces.last_mut()) {
                narrow(text, str::trim_end);
            }
            let piece = self.with_newlines(false, Self::sequence)?;
            strip_next = self.text(self.tokens[self.next - 1]).starts_with('~');
            // What follows an opening directive will be its child in the tree.
            match piece {
                Piece::Directive(Directive::If(_) | Directive::For(_), _) => self.depth += 1,
                Piece::Directive(Directive::EndIf | Directive::EndFor, _) if self.depth > own_depth => self.depth -= 1,
                _ => {}
            }
            pieces.push(piece);
        }
    }

    /// One `${ }` or `%{ }`.
    fn sequence(&mut self) -> Parsed<Piece<'a>> {
        let open = self.take();
        if open.kind == Kind::OpenInterpolation {
            let expr = self.expression()?;
            self.close(open, Kind::CloseSequence, "`}` to end the interpolation (for a literal `${`, write `$${`)")?;
            return Ok(Piece::Interpolation(expr));
        }
        let directive = if self.take_keyword("if") {
            Directive::If(Box::new(self.expression()?))
        } else if self.take_keyword("for") {
            Directive::For(Box::new(self.for_clause()?))
        } else if self.take_keyword("else") {
            Directive::Else
        } else if self.take_keyword("endif") {
            Directive::EndIf
        } else if self.take_keyword("endfor") {
            Directive::EndFor
        } else {
            return Err(self.unexpected("if, else, endif, for or endfor (for a literal `%{`, write `%%{`)"));
        };
        Ok(Piece::Directive(directive, self.close(open, Kind::CloseSequence, "`}` to end the directive")?))
    }

    /// Backslashes are escapes only between quotes. `$${` and `%%{` are escapes in every template.
    fn unescape(&self, token: Token, quoted: bool) -> Parsed<Cow<'a, str>> {
        let raw = self.text(token);
        let mut out = String::new();
        let (mut copied, mut at) = (0, 0);
        while at < raw.len() {
            let (meaning, length) = match raw.as_bytes()[at..] {
                [b'$', b'$', b'{', ..] => ('$', 2),
                [b'%', b'%', b'{', ..] => ('%', 2),
                [b'\\', ..] if quoted => backslash_escape(&raw[at..]).ok_or_else(|| self.bad_escape(token, at))?,
                _ => {
                    at += 1;
                    continue;
                }
            };
            out.push_str(&raw[copied..at]);
            out.push(meaning);
            at += length;
            copied = at;
        }
        Ok(if copied == 0 { Cow::Borrowed(raw) } else { Cow::Owned(out + &raw[copied..]) })
    }

    fn bad_escape(&self, token: Token, at: usize) -> SyntaxError {
        let length: usize = self.text(token)[at..].chars().take(2).map(char::len_utf8).sum();
        let start = token.start + at as u32;
        let detail = "The escapes are \\n, \\r, \\t, \\\", \\\\, and \\uXXXX or \\UXXXXXXXX with the hexadecimal code of \
                      a character. For a backslash itself, write two.";
        SyntaxError::new("Unknown escape in a string", detail, &self.input.span(start, start + length as u32))
    }
}

/// The character that the escape at the start of `text` stands for, and the escape's length.
fn backslash_escape(text: &str) -> Option<(char, usize)> {
    let length = match text.as_bytes().get(1)? {
        b'n' => return Some(('\n', 2)),
        b'r' => return Some(('\r', 2)),
        b't' => return Some(('\t', 2)),
        b'"' => return Some(('"', 2)),
        b'\\' => return Some(('\\', 2)),
        b'u' => 6,
        b'U' => 10,
        _ => return None,
    };
    let code = text.get(2..length)?.chars().try_fold(0, |code, digit| Some(code << 4 | digit.to_digit(16)?))?;
    Some((char::from_u32(code)?, length))
}

fn narrow(text: &mut Cow<'_, str>, part: impl Fn(&str) -> &str) {
    *text = match text {
        Cow::Borrowed(text) => Cow::Borrowed(part(text)),
        Cow::Owned(text) => Cow::Owned(part(text).to_owned()),
    };
}

/// Removes the indentation that all lines of a `<<-` heredoc share. Blank lines neither count nor change.
///
/// This comes after strip markers, so a line whose preceding break was stripped keeps its indentation.
fn remove_indent(pieces: &mut [Piece<'_>]) {
    let mut indented = Vec::new();
    let mut shared = usize::MAX;
    let mut at_line_start = true;
    for piece in pieces {
        let starts_line = at_line_start;
        at_line_start = matches!(piece, Piece::Text(text) if text.ends_with('\n'));
        match piece {
            _ if !starts_line => {}
            Piece::Text(text) if at_line_start && text.trim_start().is_empty() => {}
            Piece::Text(text) => {
                shared = shared.min(text.chars().take_while(|c| c.is_whitespace()).count());
                indented.push(text);
            }
            _ => return,
        }
    }
    for text in indented {
        narrow(text, |text| text.char_indices().nth(shared).map_or("", |(at, _)| &text[at..]));
    }
}

/// A directive whose end has not been seen yet.
struct Unfinished {
    opening: Directive,
    span: Span,
    /// The parts that come before the directive.
    before: Vec<TemplatePart>,
    /// The first branch of an `if`, once its `else` has been seen.
    then: Option<Vec<TemplatePart>>,
}

fn fold(mut pieces: Vec<Piece<'_>>) -> Parsed<ExprKind> {
    if let [Piece::Interpolation(_)] = pieces[..]
        && let Some(Piece::Interpolation(only)) = pieces.pop()
    {
        return Ok(ExprKind::TemplateWrap(Box::new(only)));
    }
    let mut open: Vec<Unfinished> = Vec::new();
    let mut parts = Vec::new();
    for piece in pieces {
        match piece {
            Piece::Text(text) => match parts.last_mut() {
                Some(TemplatePart::Text(earlier)) => earlier.push_str(&text),
                _ if text.is_empty() => {}
                _ => parts.push(TemplatePart::Text(text.as_ref().into())),
            },
            Piece::Interpolation(expr) => parts.push(TemplatePart::Interpolation(expr)),
            Piece::Directive(opening @ (Directive::If(_) | Directive::For(_)), span) => {
                open.push(Unfinished { opening, span, before: std::mem::take(&mut parts), then: None });
            }
            Piece::Directive(Directive::Else, span) => match open.last_mut() {
                Some(Unfinished { opening: Directive::If(_), then: then @ None, .. }) => {
                    *then = Some(std::mem::take(&mut parts));
                }
                _ => return Err(misplaced(&span)),
            },
            Piece::Directive(ending, span) => {
                let Unfinished { opening, before, then, .. } = open.pop().ok_or_else(|| misplaced(&span))?;
                let inside = std::mem::replace(&mut parts, before);
                parts.push(match (opening, ending) {
                    (Directive::If(condition), Directive::EndIf) => {
                        let (then, otherwise) =
                            if let Some(then) = then { (then, inside) } else { (inside, Vec::new()) };
                        TemplatePart::If(Box::new(TemplateIf { condition: *condition, then, otherwise }))
                    }
                    (Directive::For(clause), Directive::EndFor) => {
                        let ForClause { key_name, value_name, collection } = *clause;
                        TemplatePart::For(Box::new(TemplateFor { key_name, value_name, collection, body: inside }))
                    }
                    _ => return Err(misplaced(&span)),
                });
            }
        }
    }
    if let Some(Unfinished { opening, span, .. }) = open.pop() {
        let ending = if matches!(opening, Directive::If(_)) { "endif" } else { "endfor" };
        let detail = format!("The template ends before the `%{{ {ending} }}` of this directive.");
        return Err(SyntaxError::new("Unclosed template directive", detail, &span));
    }
    Ok(match &parts[..] {
        [] => ExprKind::String("".into()),
        [TemplatePart::Text(text)] => ExprKind::String(text.clone()),
        _ => ExprKind::Template(fitted(parts)),
    })
}

fn misplaced(span: &Span) -> SyntaxError {
    let detail = "This does not belong to the innermost open directive. \
                  Each `if` takes at most one `else` and then `endif`, and each `for` takes `endfor`.";
    SyntaxError::new("Misplaced template directive", detail, span)
}
