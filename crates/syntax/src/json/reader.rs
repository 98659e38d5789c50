//! Reads JSON text as expressions, keeping ranges, repeated keys and the digits of numbers.

use std::sync::OnceLock;

use ecow::EcoString;
use terrane_diag::{Source, Span};
use terrane_escapes::read_json;

use crate::lexer::BYTE_ORDER_MARK;
use crate::parser::{Parsed, SyntaxError};
use crate::{Expr, ExprKind, JsonString, NumberLiteral, ObjectItem};

/// Lower than the limit of the native syntax, since each level of blocks holds a copy of the levels below it.
const MAX_JSON_NESTING: usize = 1_000;

pub(super) fn read(source: &Source) -> Parsed<Expr> {
    let at = if source.text().starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
    let mut reader = Reader { source, at };
    let value = reader.value(0)?;
    match reader.peek() {
        None => Ok(value),
        Some(_) => Err(reader.expected("the end of the file after its one JSON value")),
    }
}

/// Where the content of a string is in its source, in the form of [`crate::parser::Input::anchors`].
pub(super) fn anchors(string: &Span) -> Vec<(u32, u32)> {
    let raw = string.text();
    let mut anchors = vec![(0, string.start + 1)];
    let (mut in_raw, mut in_text) = (1, 0);
    while let Some(plain) = raw[in_raw..].find('\\')
        && let Some((meaning, length)) = read_json(&raw[in_raw + plain..])
    {
        in_raw += plain + length;
        in_text += plain + meaning.len_utf8();
        anchors.push((in_text as u32, string.start + in_raw as u32));
    }
    anchors
}

struct Reader<'a> {
    source: &'a Source,
    at: usize,
}

impl<'a> Reader<'a> {
    fn rest(&self) -> &'a str {
        &self.source.text()[self.at..]
    }

    /// The next byte that is not white space.
    fn peek(&mut self) -> Option<u8> {
        self.at += self.rest().bytes().take_while(|b| matches!(b, b' ' | b'\t' | b'\n' | b'\r')).count();
        self.rest().bytes().next()
    }

    fn take_if(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    fn here(&self) -> Span {
        self.source.span(self.at, self.at + self.rest().chars().next().map_or(0, char::len_utf8))
    }

    fn expected(&self, wanted: &str) -> SyntaxError {
        let note = match self.rest().as_bytes() {
            [] => ", but the file ends",
            [b'/' | b'#', ..] => ". JSON has no comments: in a block, use a property named \"//\"",
            [b']' | b'}', ..] if self.source.text()[..self.at].trim_end().ends_with(',') => {
                ". JSON allows no comma after the last item"
            }
            _ => "",
        };
        SyntaxError::new("Malformed JSON", format!("Expected {wanted}{note}."), &self.here())
    }

    fn value(&mut self, depth: usize) -> Parsed<Expr> {
        let first = self.peek();
        let start = self.at;
        if depth > MAX_JSON_NESTING {
            let detail = format!("JSON arrays and objects may nest at most {MAX_JSON_NESTING} levels deep.");
            return Err(SyntaxError::new("Nesting too deep", detail, &self.here()));
        }
        let kind = match first {
            Some(b'{') => ExprKind::Object(self.items(b'}', |reader| reader.property(depth + 1))?),
            Some(b'[') => ExprKind::Tuple(self.items(b']', |reader| reader.value(depth + 1))?),
            Some(b'"') => ExprKind::JsonString(self.string()?),
            Some(b'-' | b'0'..=b'9') => ExprKind::Number(self.number()?),
            _ => self.keyword()?,
        };
        Ok(Expr { kind, span: self.source.span(start, self.at) })
    }

    fn items<T>(&mut self, close: u8, item: impl Fn(&mut Reader) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.at += 1;
        let mut items = Vec::new();
        while !self.take_if(close) {
            if !items.is_empty() && !self.take_if(b',') {
                return Err(self.expected(&format!("`,` or `{}`", char::from(close))));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn property(&mut self, depth: usize) -> Parsed<ObjectItem> {
        if self.peek() != Some(b'"') {
            return Err(self.expected("a property name in double quotes"));
        }
        let key = self.value(depth)?;
        if !self.take_if(b':') {
            return Err(self.expected("`:` after the property name"));
        }
        Ok(ObjectItem { key, value: self.value(depth)? })
    }

    fn keyword(&mut self) -> Parsed<ExprKind> {
        let length = self.rest().bytes().take_while(u8::is_ascii_alphanumeric).count();
        let kind = match &self.rest()[..length] {
            "null" => ExprKind::Null,
            "true" => ExprKind::Bool(true),
            "false" => ExprKind::Bool(false),
            _ => return Err(self.expected("a JSON value")),
        };
        self.at += length;
        Ok(kind)
    }

    fn number(&mut self) -> Parsed<NumberLiteral> {
        let length = self.rest().bytes().take_while(|b| b.is_ascii_digit() || b"+-.eE".contains(b)).count();
        let text = &self.rest()[..length];
        let digits = |text: &str| !text.is_empty() && text.bytes().all(|b| b.is_ascii_digit());
        let unsigned = text.strip_prefix('-').unwrap_or(text);
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, "0"));
        if !digits(whole)
            || !digits(fraction)
            || exponent.parse::<i64>().is_err()
            || (whole.starts_with('0') && whole != "0")
        {
            let detail = "This is not a JSON number. To give it as text, put it in quotes.";
            return Err(SyntaxError::new("Malformed JSON", detail, &self.source.span(self.at, self.at + length)));
        }
        self.at += length;
        Ok(text.parse().map_or_else(|_| NumberLiteral::Text(text.into()), NumberLiteral::Int))
    }

    fn string(&mut self) -> Parsed<Box<JsonString>> {
        let start = self.at;
        self.at += 1;
        let mut text = EcoString::new();
        loop {
            let plain = self.rest().bytes().take_while(|&b| b != b'"' && b != b'\\' && b >= b' ').count();
            text.push_str(&self.rest()[..plain]);
            self.at += plain;
            match self.rest().as_bytes() {
                [b'"', ..] => break,
                [b'\\', ..] => {
                    let escape = read_json(self.rest());
                    let (meaning, length) = escape.ok_or_else(|| self.expected("a JSON escape such as \\n or \\\\"))?;
                    text.push(meaning);
                    self.at += length;
                }
                _ => {
                    return Err(
                        self.expected("a closing quote (inside a string, write a line break as \\n and a tab as \\t)")
                    );
                }
            }
        }
        self.at += 1;
        let span = self.source.span(start, self.at);
        Ok(Box::new(JsonString { text, span, template: OnceLock::new(), expression: OnceLock::new() }))
    }
}
