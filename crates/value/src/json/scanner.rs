//! The grammar of JSON. Errors give a position and never quote the text, which may be secret.

use std::borrow::Cow;

use terrane_escapes::read_json;

use super::MAX_DEPTH;
use super::search::plain_to_read;
use crate::PathError;

#[derive(Clone)]
pub(super) struct Scanner<'a> {
    text: &'a str,
    offset: usize,
    depth: usize,
}

/// A whole scalar, or the opening bracket of a container.
pub(super) enum Token<'a> {
    Null,
    Bool(bool),
    Number(&'a str),
    String(Cow<'a, str>),
    Array,
    Object,
}

impl<'a> Scanner<'a> {
    /// Reads a document that holds one value and nothing else.
    pub fn document<T>(
        text: &'a str,
        read: impl FnOnce(&mut Scanner<'a>) -> Result<T, PathError>,
    ) -> Result<T, PathError> {
        let mut scanner = Scanner { text, offset: 0, depth: 0 };
        let value = read(&mut scanner)?;
        scanner.skip_space();
        if scanner.offset < text.len() { Err(scanner.expected("the end of the text")) } else { Ok(value) }
    }

    pub fn expected(&self, what: &str) -> PathError {
        if self.offset >= self.text.len() {
            return PathError::new(format!("the JSON ends where {what} should follow"));
        }
        let before = &self.text[..self.text.floor_char_boundary(self.offset)];
        let line = before.matches('\n').count() + 1;
        let column = before.chars().rev().take_while(|c| *c != '\n').count() + 1;
        PathError::new(format!("invalid JSON at line {line}, column {column}: expected {what}"))
    }

    fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.offset).copied()
    }

    fn skip_space(&mut self) {
        while let Some(b' ' | b'\n' | b'\r' | b'\t') = self.peek() {
            self.offset += 1;
        }
    }

    fn take(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.offset += usize::from(found);
        found
    }

    fn take_word(&mut self, word: &str) -> bool {
        let found = self.text.as_bytes()[self.offset..].starts_with(word.as_bytes());
        self.offset += if found { word.len() } else { 0 };
        found
    }

    pub fn token(&mut self) -> Result<Token<'a>, PathError> {
        self.skip_space();
        match self.peek() {
            Some(b'"') => self.string().map(Token::String),
            Some(b'-' | b'0'..=b'9') => self.number().map(Token::Number),
            _ if self.take(b'[') => Ok(Token::Array),
            _ if self.take(b'{') => Ok(Token::Object),
            _ if self.take_word("null") => Ok(Token::Null),
            _ if self.take_word("true") => Ok(Token::Bool(true)),
            _ if self.take_word("false") => Ok(Token::Bool(false)),
            _ => Err(self.expected("a value")),
        }
    }

    /// After `Token::Array`: calls `item` to read each element.
    pub fn elements(&mut self, item: impl FnMut(&mut Self) -> Result<(), PathError>) -> Result<(), PathError> {
        self.items(b']', item)
    }

    /// After `Token::Object`: calls `item` with each name to read its value.
    pub fn members(
        &mut self,
        mut item: impl FnMut(&mut Self, Cow<'a, str>) -> Result<(), PathError>,
    ) -> Result<(), PathError> {
        self.items(b'}', |scanner| {
            scanner.skip_space();
            let name = scanner.string()?;
            scanner.skip_space();
            if scanner.take(b':') { item(scanner, name) } else { Err(scanner.expected("a colon")) }
        })
    }

    fn items(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Result<(), PathError>) -> Result<(), PathError> {
        if self.depth == MAX_DEPTH {
            return Err(PathError::new(format!("the JSON nests more than {MAX_DEPTH} levels deep")));
        }
        self.skip_space();
        if self.take(close) {
            return Ok(());
        }
        self.depth += 1;
        loop {
            item(self)?;
            self.skip_space();
            if self.take(close) {
                self.depth -= 1;
                return Ok(());
            }
            if !self.take(b',') {
                return Err(self.expected(&format!("a comma or `{}`", char::from(close))));
            }
        }
    }

    pub fn skip_value(&mut self) -> Result<(), PathError> {
        match self.token()? {
            Token::Array => self.elements(Scanner::skip_value),
            Token::Object => self.members(|scanner, _| scanner.skip_value()),
            _ => Ok(()),
        }
    }

    fn number(&mut self) -> Result<&'a str, PathError> {
        let start = self.offset;
        self.take(b'-');
        if !self.take(b'0') {
            self.digits()?;
        }
        if self.take(b'.') {
            self.digits()?;
        }
        if self.take(b'e') || self.take(b'E') {
            _ = self.take(b'+') || self.take(b'-');
            self.digits()?;
        }
        Ok(&self.text[start..self.offset])
    }

    fn digits(&mut self) -> Result<(), PathError> {
        let count = self.text.as_bytes()[self.offset..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.offset += count;
        if count == 0 { Err(self.expected("a digit")) } else { Ok(()) }
    }

    fn string(&mut self) -> Result<Cow<'a, str>, PathError> {
        if !self.take(b'"') {
            return Err(self.expected("a string"));
        }
        let mut unescaped = String::new();
        loop {
            let rest = &self.text[self.offset..];
            let plain = &rest[..plain_to_read(rest.as_bytes())];
            self.offset += plain.len();
            if self.take(b'"') {
                return Ok(if unescaped.is_empty() { plain.into() } else { (unescaped + plain).into() });
            }
            let escape = &rest[plain.len()..];
            if !self.take(b'\\') {
                return Err(self.expected("a closing quote"));
            }
            let (meaning, length) =
                read_json(escape).ok_or_else(|| self.expected("an escape such as \\n or \\u00e9"))?;
            unescaped.push_str(plain);
            unescaped.push(meaning);
            self.offset += length - 1;
        }
    }
}
