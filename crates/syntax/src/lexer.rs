//! Splits native syntax into tokens. It never fails: the parser reports a token that does not fit.

pub(crate) const BYTE_ORDER_MARK: &str = "\u{feff}";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Ident,
    Number,
    Newline,
    /// `/* ... */`
    Comment,
    /// `#` or `//`, with the line break that ends it.
    LineComment,
    OpenBrace,
    CloseBrace,
    OpenBracket,
    CloseBracket,
    OpenParen,
    CloseParen,
    OpenQuote,
    CloseQuote,
    /// Empty. Takes the place of the closing quote when the line ends first.
    MissingQuote,
    /// `<<NAME` and the line break after it.
    OpenHeredoc,
    /// The closing line of a heredoc, without its line break.
    CloseHeredoc,
    /// Literal text in a template, as written. It never goes on past a line break.
    Text,
    /// `${` or `${~`
    OpenInterpolation,
    /// `%{` or `%{~`
    OpenDirective,
    /// The `}` or `~}` that returns to a template.
    CloseSequence,
    Assign,
    Arrow,
    Colon,
    DoubleColon,
    Comma,
    Dot,
    Ellipsis,
    Question,
    Bang,
    Plus,
    Minus,
    Star,
    Slash,
    Percent,
    And,
    Or,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    /// A character that means nothing here, or a comment with no end.
    Invalid,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token {
    pub kind: Kind,
    pub start: u32,
    pub end: u32,
}

impl Token {
    pub fn text(self, source: &str) -> &str {
        &source[self.start as usize..self.end as usize]
    }
}

/// What a text starts as.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Start {
    Code,
    Template,
}

#[derive(Clone, Copy)]
enum Mode<'a> {
    /// Outside all templates.
    Code,
    /// Within `${ }` or `%{ }`, with this many braces open.
    Sequence(u32),
    Quoted,
    Heredoc(&'a str),
    BareTemplate,
}

struct Lexer<'a> {
    text: &'a str,
    at: usize,
    mode: Mode<'a>,
    outer_modes: Vec<Mode<'a>>,
    tokens: Vec<Token>,
}

/// All tokens of `text`. The last is [`Kind::End`].
pub(crate) fn tokens(text: &str, start: Start) -> Vec<Token> {
    let mut lexer = Lexer {
        text,
        at: if text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 },
        mode: if start == Start::Code { Mode::Code } else { Mode::BareTemplate },
        outer_modes: Vec::new(),
        tokens: Vec::with_capacity(text.len() / 3 + 2),
    };
    while lexer.at < text.len() {
        match lexer.mode {
            Mode::Code | Mode::Sequence(_) => lexer.code(),
            Mode::Quoted => lexer.quoted(),
            Mode::Heredoc(marker) => lexer.heredoc(marker),
            Mode::BareTemplate => lexer.template_line(),
        }
    }
    lexer.push(Kind::End, 0);
    lexer.tokens
}

/// Whether a bracket, heredoc or comment is open at the end of the text, so that more lines must follow.
pub fn is_unfinished(text: &str) -> bool {
    let mut open = 0isize;
    for token in tokens(text, Start::Code) {
        open += match token.kind {
            Kind::OpenBrace | Kind::OpenBracket | Kind::OpenParen | Kind::OpenHeredoc => 1,
            Kind::OpenInterpolation | Kind::OpenDirective => 1,
            Kind::CloseBrace | Kind::CloseBracket | Kind::CloseParen | Kind::CloseHeredoc | Kind::CloseSequence => -1,
            Kind::Invalid if token.text(text).starts_with("/*") => return true,
            // No further line can mend these.
            Kind::MissingQuote | Kind::Invalid => return false,
            _ => 0,
        };
    }
    open > 0
}

pub fn ends_in_heredoc(text: &str) -> bool {
    let tokens = tokens(text, Start::Code);
    let count = |kind| tokens.iter().filter(|token| token.kind == kind).count();
    count(Kind::OpenHeredoc) > count(Kind::CloseHeredoc)
}

pub fn is_identifier(text: &str) -> bool {
    !text.is_empty() && identifier_length(text) == text.len()
}

fn identifier_length(text: &str) -> usize {
    if !text.starts_with(|c| c == '_' || unicode_ident::is_xid_start(c)) {
        return 0;
    }
    let ascii = text.bytes().take_while(|&b| b.is_ascii_alphanumeric() || b == b'_' || b == b'-').count();
    text[ascii..].find(|c| c != '-' && !unicode_ident::is_xid_continue(c)).map_or(text.len(), |more| ascii + more)
}

/// A number takes in every dot that a digit or an exponent follows, so `0.1` in `x.0.1` is one token.
pub(crate) fn number_length(bytes: &[u8]) -> usize {
    let (mut at, mut length) = (0, 0);
    loop {
        at += match bytes[at..] {
            [b'.', ..] => {
                at += 1;
                continue;
            }
            [b'0'..=b'9', ..] => 1,
            [b'e' | b'E', b'0'..=b'9', ..] => 2,
            [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => 3,
            _ => return length,
        };
        length = at;
    }
}

fn line_break_length(bytes: &[u8]) -> Option<usize> {
    match bytes {
        [b'\n', ..] => Some(1),
        [b'\r', b'\n', ..] => Some(2),
        _ => None,
    }
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn push(&mut self, kind: Kind, length: usize) {
        self.tokens.push(Token { kind, start: self.at as u32, end: (self.at + length) as u32 });
        self.at += length;
    }

    fn enter(&mut self, mode: Mode<'a>, kind: Kind, length: usize) {
        self.outer_modes.push(std::mem::replace(&mut self.mode, mode));
        self.push(kind, length);
    }

    fn leave(&mut self, kind: Kind, length: usize) {
        self.mode = self.outer_modes.pop().unwrap_or(Mode::Code);
        self.push(kind, length);
    }

    fn code(&mut self) {
        let rest = self.rest();
        let (kind, length) = match rest.as_bytes() {
            [b' ' | b'\t', ..] => {
                self.at += rest.bytes().take_while(|b| matches!(b, b' ' | b'\t')).count();
                return;
            }
            [b'"', ..] => return self.enter(Mode::Quoted, Kind::OpenQuote, 1),
            [b'}', ..] if matches!(self.mode, Mode::Sequence(0)) => return self.leave(Kind::CloseSequence, 1),
            [b'~', b'}', ..] if matches!(self.mode, Mode::Sequence(0)) => return self.leave(Kind::CloseSequence, 2),
            [b'<', b'<', ..] if self.open_heredoc() => return,
            [b'\n', ..] => (Kind::Newline, 1),
            [b'\r', b'\n', ..] => (Kind::Newline, 2),
            [b'#', ..] | [b'/', b'/', ..] => (Kind::LineComment, rest.find('\n').map_or(rest.len(), |at| at + 1)),
            [b'/', b'*', ..] => rest[2..].find("*/").map_or((Kind::Invalid, rest.len()), |at| (Kind::Comment, at + 4)),
            [b'0'..=b'9', ..] => (Kind::Number, number_length(rest.as_bytes())),
            [b'.', b'.', b'.', ..] => (Kind::Ellipsis, 3),
            [b'=', b'>', ..] => (Kind::Arrow, 2),
            [b'=', b'=', ..] => (Kind::Equal, 2),
            [b'!', b'=', ..] => (Kind::NotEqual, 2),
            [b'<', b'=', ..] => (Kind::LessOrEqual, 2),
            [b'>', b'=', ..] => (Kind::GreaterOrEqual, 2),
            [b'&', b'&', ..] => (Kind::And, 2),
            [b'|', b'|', ..] => (Kind::Or, 2),
            [b':', b':', ..] => (Kind::DoubleColon, 2),
            [b'{', ..] => (Kind::OpenBrace, 1),
            [b'}', ..] => (Kind::CloseBrace, 1),
            [b'[', ..] => (Kind::OpenBracket, 1),
            [b']', ..] => (Kind::CloseBracket, 1),
            [b'(', ..] => (Kind::OpenParen, 1),
            [b')', ..] => (Kind::CloseParen, 1),
            [b'=', ..] => (Kind::Assign, 1),
            [b':', ..] => (Kind::Colon, 1),
            [b',', ..] => (Kind::Comma, 1),
            [b'.', ..] => (Kind::Dot, 1),
            [b'?', ..] => (Kind::Question, 1),
            [b'!', ..] => (Kind::Bang, 1),
            [b'+', ..] => (Kind::Plus, 1),
            [b'-', ..] => (Kind::Minus, 1),
            [b'*', ..] => (Kind::Star, 1),
            [b'/', ..] => (Kind::Slash, 1),
            [b'%', ..] => (Kind::Percent, 1),
            [b'<', ..] => (Kind::Less, 1),
            [b'>', ..] => (Kind::Greater, 1),
            _ => match identifier_length(rest) {
                0 => (Kind::Invalid, rest.chars().next().map_or(0, char::len_utf8)),
                length => (Kind::Ident, length),
            },
        };
        match (&mut self.mode, kind) {
            (Mode::Sequence(braces), Kind::OpenBrace) => *braces += 1,
            (Mode::Sequence(braces), Kind::CloseBrace) => *braces -= 1,
            _ => {}
        }
        self.push(kind, length);
    }

    fn open_heredoc(&mut self) -> bool {
        let rest = self.rest();
        let start = if rest.starts_with("<<-") { 3 } else { 2 };
        let end = start + identifier_length(&rest[start..]);
        let Some(line_break) = line_break_length(&rest.as_bytes()[end..]).filter(|_| end > start) else {
            return false;
        };
        self.enter(Mode::Heredoc(&rest[start..end]), Kind::OpenHeredoc, end + line_break);
        true
    }

    /// Opens `${` or `%{` if that is what comes next.
    fn open_sequence(&mut self) -> bool {
        let rest = self.rest().as_bytes();
        let kind = match rest {
            [b'$', b'{', ..] => Kind::OpenInterpolation,
            [b'%', b'{', ..] => Kind::OpenDirective,
            _ => return false,
        };
        self.enter(Mode::Sequence(0), kind, if rest.get(2) == Some(&b'~') { 3 } else { 2 });
        true
    }

    fn quoted(&mut self) {
        let rest = self.rest().as_bytes();
        match rest[0] {
            b'"' => return self.leave(Kind::CloseQuote, 1),
            b'\n' | b'\r' => return self.leave(Kind::MissingQuote, 0),
            _ if self.open_sequence() => return,
            _ => {}
        }
        let mut length = 0;
        loop {
            length += match rest[length..] {
                [] | [b'"' | b'\n' | b'\r', ..] | [b'$' | b'%', b'{', ..] => return self.push(Kind::Text, length),
                [b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..] => 3,
                [b'\\', b'"' | b'\\', ..] => 2,
                _ => 1,
            };
        }
    }

    fn heredoc(&mut self, marker: &str) {
        if self.text.as_bytes()[self.at - 1] == b'\n'
            // Unlike OpenTofu, the last line of a file needs no line break.
            && let Some(line) = self.rest().split('\n').next()
            && line.trim() == marker
        {
            return self.leave(Kind::CloseHeredoc, line.strip_suffix('\r').unwrap_or(line).len());
        }
        self.template_line();
    }

    fn template_line(&mut self) {
        if self.open_sequence() {
            return;
        }
        let rest = self.rest().as_bytes();
        let mut length = 0;
        loop {
            length += match rest[length..] {
                [] | [b'$' | b'%', b'{', ..] => return self.push(Kind::Text, length),
                [b'\n', ..] => return self.push(Kind::Text, length + 1),
                // OpenTofu ends the token here, so a strip marker on the next line leaves this one blank in place.
                [b'$' | b'%', b' ' | b'\t' | b'\r', ref after @ ..] if line_break_length(after).is_some() => {
                    return self.push(Kind::Text, length + 2);
                }
                [b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..] => 3,
                _ => 1,
            };
        }
    }
}
