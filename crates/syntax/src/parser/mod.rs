//! The parser of the native syntax: its entry points, its view of the tokens, and its errors.
//!
//! An error gives up on the attribute or block heading that it is in, and the body goes on with the next item.

mod body;
mod collection;
mod expression;
mod template;

use terrane_diag::{Diagnostic, Diagnostics, Result, Source, Span};

use crate::lexer::{self, Kind, Start, Token};
use crate::{Body, Expr, Ident};

/// The greatest height of a syntax tree. Each operator of a chain such as `a || b || c` adds a level.
///
/// Everything that walks a tree by recursion relies on this bound.
pub const MAX_NESTING: usize = 5_000;

/// Parses a file of attributes and blocks. After an error the body holds whatever could be read.
pub fn parse_file(source: &Source) -> (Body, Diagnostics) {
    let mut parser = Parser::new(Input::whole(source), Start::Code);
    let body = parser.file();
    (body, parser.diagnostics)
}

/// Parses a text that is one expression. Line breaks in it mean nothing.
pub fn parse_expression(source: &Source) -> Result<Expr> {
    Input::whole(source).expression()
}

/// Parses a text that is a template with no quotes around it.
pub fn parse_template(source: &Source) -> Result<Expr> {
    Input::whole(source).template()
}

/// A text to parse, and where its bytes are in a source. The two differ for the content of a JSON string.
pub(crate) struct Input<'a> {
    pub source: &'a Source,
    pub text: &'a str,
    /// From each offset listed, in order, the text and the source run in step: `(in the text, in the source)`.
    pub anchors: &'a [(u32, u32)],
}

impl Input<'_> {
    fn whole(source: &Source) -> Input<'_> {
        Input { source, text: source.text(), anchors: &[] }
    }

    pub fn expression(self) -> Result<Expr> {
        let mut parser = Parser::new(self, Start::Code);
        parser.newlines_matter = false;
        let expr = parser.expression()?;
        parser.expect(Kind::End, "the end of the expression")?;
        Ok(expr)
    }

    pub fn template(self) -> Result<Expr> {
        Ok(Parser::new(self, Start::Template).bare_template()?)
    }

    fn span(&self, start: u32, end: u32) -> Span {
        let locate = |at: u32| match self.anchors[..self.anchors.partition_point(|anchor| anchor.0 <= at)].last() {
            Some((in_text, in_source)) => in_source + (at - in_text),
            None => at,
        };
        Span { source: self.source.clone(), start: locate(start), end: locate(end) }
    }
}

/// Most lists in a tree have one or two items, and a vector that grows starts with room for four.
fn fitted<T>(mut items: Vec<T>) -> Vec<T> {
    // Shrinking in place would leave the allocator's block as large as it was.
    let mut exact = Vec::with_capacity(items.len());
    exact.append(&mut items);
    exact
}

/// Boxed, to keep the frames of the recursion small.
pub(crate) struct SyntaxError(Box<Diagnostic>);

pub(crate) type Parsed<T> = Result<T, SyntaxError>;

impl SyntaxError {
    pub fn new(summary: &str, detail: impl Into<String>, at: &Span) -> SyntaxError {
        SyntaxError(Box::new(Diagnostic::error(summary, detail).at(at)))
    }
}

impl From<SyntaxError> for Diagnostics {
    fn from(error: SyntaxError) -> Diagnostics {
        Diagnostics::from(*error.0)
    }
}

struct Parser<'a> {
    input: Input<'a>,
    tokens: Vec<Token>,
    next: usize,
    /// False directly inside parentheses, square brackets, `for` and template sequences.
    newlines_matter: bool,
    /// The level of the node that is being parsed.
    depth: usize,
    /// The level of the deepest node below it so far.
    deepest: usize,
    diagnostics: Diagnostics,
    /// Set from an error until an item parses again, since errors in between most likely follow from the first.
    muted: bool,
}

impl<'a> Parser<'a> {
    fn new(input: Input<'a>, start: Start) -> Parser<'a> {
        Parser {
            tokens: lexer::tokens(input.text, start),
            input,
            next: 0,
            newlines_matter: true,
            depth: 0,
            deepest: 0,
            diagnostics: Diagnostics::new(),
            muted: false,
        }
    }

    /// The next token that matters. A line comment counts as the line break that ends it.
    fn peek(&mut self) -> Token {
        loop {
            let token = self.tokens[self.next];
            match token.kind {
                Kind::Newline | Kind::LineComment if self.newlines_matter => {
                    return Token { kind: Kind::Newline, ..token };
                }
                Kind::Newline | Kind::LineComment | Kind::Comment => self.next += 1,
                _ => return token,
            }
        }
    }

    fn take(&mut self) -> Token {
        let token = self.peek();
        self.next += usize::from(token.kind != Kind::End);
        token
    }

    fn take_if(&mut self, kind: Kind) -> Option<Token> {
        (self.peek().kind == kind).then(|| self.take())
    }

    fn take_keyword(&mut self, word: &str) -> bool {
        let token = self.peek();
        let found = token.kind == Kind::Ident && self.text(token) == word;
        self.next += usize::from(found);
        found
    }

    fn expect(&mut self, kind: Kind, wanted: &str) -> Parsed<Token> {
        self.take_if(kind).ok_or_else(|| self.unexpected(wanted))
    }

    /// Like [`Parser::expect`] for a closing bracket, but blames the opening one if the text ends first.
    fn close(&mut self, open: Token, kind: Kind, wanted: &str) -> Parsed<Span> {
        match self.take_if(kind) {
            Some(close) => Ok(self.input.span(open.start, close.end)),
            None if self.peek().kind == Kind::End => Err(self.unclosed(open)),
            None => Err(self.unexpected(wanted)),
        }
    }

    fn name(&mut self, wanted: &str) -> Parsed<Ident> {
        let token = self.expect(Kind::Ident, wanted)?;
        Ok(self.ident(token))
    }

    fn text(&self, token: Token) -> &'a str {
        token.text(self.input.text)
    }

    fn span(&self, token: Token) -> Span {
        self.input.span(token.start, token.end)
    }

    fn ident(&self, token: Token) -> Ident {
        Ident { text: self.text(token).into(), span: self.span(token) }
    }

    fn with_newlines<T>(&mut self, matter: bool, parse: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.newlines_matter, matter);
        let result = parse(self);
        self.newlines_matter = outer;
        result
    }

    /// Parses a child of the current node.
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth >= MAX_NESTING {
            return Err(self.too_deep());
        }
        let (depth, deepest) = (self.depth, self.deepest);
        (self.depth, self.deepest) = (depth + 1, depth + 1);
        let result = parse(self);
        (self.depth, self.deepest) = (depth, deepest.max(self.deepest));
        result
    }

    /// Notes that what was parsed so far becomes the child of a new node, which grows the tree without recursion.
    fn deepen(&mut self) -> Parsed<()> {
        self.deepest += 1;
        if self.deepest > MAX_NESTING { Err(self.too_deep()) } else { Ok(()) }
    }

    fn too_deep(&self) -> SyntaxError {
        let detail = format!(
            "Brackets, blocks and chained operators may nest at most {MAX_NESTING} levels deep. \
             Split this into several values."
        );
        SyntaxError::new("Nesting too deep", detail, &self.span(self.tokens[self.next]))
    }

    fn unclosed(&self, open: Token) -> SyntaxError {
        let opening = self.text(open).trim_end();
        let at = self.input.span(open.start, open.start + opening.len() as u32);
        match open.kind {
            Kind::OpenQuote => {
                let detail = "This string has no closing quote on its line. \
                              For a line break inside a string, write \\n or use a heredoc.";
                SyntaxError::new("Unclosed string", detail, &at)
            }
            Kind::OpenHeredoc => {
                let marker = opening.trim_start_matches(['<', '-']);
                let detail = format!("End this heredoc with a line that holds only {marker}.");
                SyntaxError::new("Unclosed heredoc", detail, &at)
            }
            _ => SyntaxError::new("Unclosed bracket", format!("The text ends before this `{opening}` is closed."), &at),
        }
    }

    /// An error at the next token.
    fn unexpected(&mut self, wanted: &str) -> SyntaxError {
        let token = self.peek();
        let text = self.text(token);
        let found = match token.kind {
            Kind::Invalid => return self.invalid_character(token),
            Kind::End => "the end of the text".to_owned(),
            Kind::Newline => "the end of the line".to_owned(),
            Kind::OpenQuote => "a quoted string".to_owned(),
            Kind::OpenHeredoc => "a heredoc".to_owned(),
            // Not quoted, since the text may be the value of a sensitive variable.
            Kind::Ident => "a name".to_owned(),
            Kind::Number => "a number".to_owned(),
            _ => format!("`{text}`"),
        };
        let end = if token.kind == Kind::Newline { token.start + 1 } else { token.end };
        SyntaxError::new(
            "Syntax error",
            format!("Expected {wanted}, but found {found}."),
            &self.input.span(token.start, end),
        )
    }

    fn invalid_character(&self, token: Token) -> SyntaxError {
        let advice = match self.text(token).chars().next().unwrap_or_default() {
            '/' => {
                let at = self.input.span(token.start, token.start + 2);
                return SyntaxError::new("Unclosed comment", "End this comment with `*/`.", &at);
            }
            '\'' | '`' | '\u{2018}' | '\u{2019}' | '\u{201c}' | '\u{201d}' => {
                "Strings go in straight double quotes (\").".to_owned()
            }
            ';' => "Put each argument on its own line, and commas between the items of a collection.".to_owned(),
            '&' | '|' | '^' | '~' => "There are no bitwise operators. The logical ones are &&, || and !.".to_owned(),
            '$' => "`${ }` works only inside a string. Elsewhere, write the expression by itself.".to_owned(),
            other => format!("The character {other:?} has no meaning outside a string or a comment."),
        };
        SyntaxError::new("Unexpected character", advice, &self.span(token))
    }
}
