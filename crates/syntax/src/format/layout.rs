//! Indentation, and the alignment of `=` and of comments across neighbouring lines.

use unicode_segmentation::UnicodeSegmentation;

use super::spacing::{space_between, would_join_number};
use super::{Word, ends_line, nesting};
use crate::lexer::Kind;

const INDENT: usize = 2;

/// The words up to a line break outside literal text. A heredoc thus belongs to the line that opens it.
struct Line<'w, 'a> {
    words: &'w mut [Word<'a>],
    /// Where the `=` is, if the value after it ends on this line.
    assignment: Option<usize>,
    /// Where a comment is that follows something else and ends the line.
    comment: Option<usize>,
}

/// Sets the spaces before each word but the last, which is the end of the file.
pub(super) fn set_spaces(words: &mut [Word<'_>]) {
    let Some((_, words)) = words.split_last_mut() else { return };
    let mut lines: Vec<Line> = words.split_inclusive_mut(|word| ends_line(word.kind)).map(Line::new).collect();
    let mut indentation = Indentation::default();
    for line in &mut lines {
        if line.words[0].kind != Kind::Newline {
            line.words[0].spaces_before = INDENT * indentation.level_of_next(line.net_nesting());
        }
        for at in 1..line.words.len() {
            let (before, next) = line.words.split_at(at);
            let spaced = space_between(before, next[0].kind) || would_join_number(before, next);
            line.words[at].spaces_before = usize::from(spaced);
        }
    }
    align(&mut lines, |line| line.assignment);
    align(&mut lines, |line| line.comment);
}

impl<'w, 'a> Line<'w, 'a> {
    fn new(words: &'w mut [Word<'a>]) -> Line<'w, 'a> {
        let ends_in_comment = matches!(words, [_, .., Word { kind: Kind::Comment | Kind::LineComment, .. }]);
        let equals = (1..words.len()).find(|&at| words[at].kind == Kind::Assign);
        let assignment = equals.filter(|&at| net_nesting(&words[at..]) == 0);
        Line { assignment, comment: ends_in_comment.then(|| words.len() - 1), words }
    }

    /// How many more brackets the line opens than it closes. Those within a heredoc do not count.
    fn net_nesting(&self) -> isize {
        let before_value = &self.words[..self.assignment.unwrap_or(self.words.len())];
        net_nesting(before_value.split(|word| word.kind == Kind::OpenHeredoc).next().unwrap_or_default())
    }
}

fn net_nesting(words: &[Word<'_>]) -> isize {
    words.iter().map(|word| nesting(word.kind)).sum()
}

/// A line that opens brackets adds one level however many they are, and the level lasts until all are closed.
#[derive(Default)]
struct Indentation {
    open_by_level: Vec<usize>,
}

impl Indentation {
    fn level_of_next(&mut self, net_nesting: isize) -> usize {
        let mut count = net_nesting.unsigned_abs();
        if net_nesting > 0 {
            self.open_by_level.push(count);
            return self.open_by_level.len() - 1;
        }
        while let Some(closed) = self.open_by_level.pop_if(|open| *open <= count) {
            count -= closed;
        }
        if let Some(open) = self.open_by_level.last_mut() {
            *open -= count;
        }
        self.open_by_level.len()
    }
}

/// In each run of lines that all have the word that `column` finds, lines those words up.
fn align(lines: &mut [Line<'_, '_>], column: impl Fn(&Line<'_, '_>) -> Option<usize>) {
    let width_before = |line: &Line| Some(line.words[..column(line)?].iter().map(width).sum::<usize>());
    for run in lines.chunk_by_mut(|above, below| column(above).is_some() && column(below).is_some()) {
        let widest = run.iter().filter_map(width_before).max().unwrap_or(0);
        for line in run {
            if let (Some(at), Some(width)) = (column(line), width_before(line)) {
                line.words[at].spaces_before = widest - width + 1;
            }
        }
    }
}

fn width(word: &Word<'_>) -> usize {
    word.spaces_before + word.text.graphemes(true).count()
}
