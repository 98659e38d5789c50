//! Source files and ranges within them.

use std::fmt;
use std::sync::OnceLock;

use unicode_segmentation::UnicodeSegmentation;

/// A named text. It lives for the rest of the process, so a [`Span`] is `Copy` and needs no table to be shown.
pub struct Source {
    name: String,
    text: String,
    line_starts: OnceLock<Vec<u32>>,
}

/// A place in a source. Lines and columns count from 1, and columns count grapheme clusters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub line: u32,
    pub column: u32,
    pub byte: u32,
}

impl Source {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> &'static Source {
        Box::leak(Box::new(Source { name: name.into(), text: text.into(), line_starts: OnceLock::new() }))
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn span(&'static self, start: usize, end: usize) -> Span {
        Span { source: self, start: start as u32, end: end as u32 }
    }

    pub fn position(&self, byte: u32) -> Position {
        let starts = self.line_starts();
        let line = starts.partition_point(|&start| start <= byte);
        let before = self.text.get(starts[line - 1] as usize..byte as usize).unwrap_or("");
        Position { line: line as u32, column: before.graphemes(true).count() as u32 + 1, byte }
    }

    /// The whole of a line, without its line ending. Empty past the end of the text.
    pub fn line(&'static self, line: u32) -> Span {
        let start = self.line_starts().get(line.max(1) as usize - 1).map_or(self.text.len(), |&at| at as usize);
        let length = self.text[start..].lines().next().map_or(0, str::len);
        self.span(start, start + length)
    }

    fn line_starts(&self) -> &[u32] {
        self.line_starts.get_or_init(|| {
            std::iter::once(0).chain(self.text.match_indices('\n').map(|(at, _)| at as u32 + 1)).collect()
        })
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// A half-open range of bytes in a source.
#[derive(Clone, Copy)]
pub struct Span {
    pub source: &'static Source,
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// From the start of this span to the end of `last`.
    pub fn to(self, last: Span) -> Span {
        Span { end: last.end.max(self.start), ..self }
    }

    pub fn text(self) -> &'static str {
        self.source.text.get(self.start as usize..self.end as usize).unwrap_or("")
    }

    pub fn start_position(self) -> Position {
        self.source.position(self.start)
    }

    pub fn end_position(self) -> Position {
        self.source.position(self.end)
    }
}

impl PartialEq for Span {
    fn eq(&self, other: &Span) -> bool {
        (self.start, self.end) == (other.start, other.end) && self.source.name == other.source.name
    }
}

impl Eq for Span {}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let at = self.start_position();
        write!(f, "{}:{}:{}", self.source.name, at.line, at.column)
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_count_graphemes_and_lines_drop_their_ending() {
        let source = Source::new("a.tf", "one\r\ne\u{301}x = 1\n");
        assert_eq!(source.position(8), Position { line: 2, column: 2, byte: 8 });
        assert_eq!(source.line(1).text(), "one");
        assert_eq!(source.line(9).text(), "");
    }
}
