//! The escapes in quoted strings, which addresses, syntax and values share without knowing each other.

use std::fmt::{self, Display, Write};

/// Go's `unicode.IsPrint`.
pub fn is_printable(c: char) -> bool {
    // The standard library shows its table of printable characters only through `escape_debug`,
    // which also escapes a combining mark unless something precedes it.
    if c.is_ascii() { !c.is_ascii_control() } else { String::from_iter(['a', c]).escape_debug().count() == 2 }
}

/// What to put between quotes for HCL to read exactly `text`. A character that is not `shown` is written by its code.
pub fn for_hcl(text: &str, shown: fn(char) -> bool) -> impl Display {
    fmt::from_fn(move |f| {
        if text.bytes().all(|byte| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\' | b'{')) {
            return f.write_str(text);
        }
        text.char_indices().try_for_each(|(at, c)| match c {
            '\n' | '\r' | '\t' | '"' | '\\' => c.escape_default().fmt(f),
            '$' | '%' if text[at + 1..].starts_with('{') => write!(f, "{c}{c}"),
            _ if shown(c) => f.write_char(c),
            '\0'..='\u{ffff}' => write!(f, "\\u{:04x}", u32::from(c)),
            _ => write!(f, "\\U{:08x}", u32::from(c)),
        })
    })
}

/// The character that the JSON escape at the start of `text` stands for, and the escape's length.
#[inline]
pub fn read_json(text: &str) -> Option<(char, usize)> {
    let unit = |at: usize| {
        let digits = text.get(at..at + 6)?.strip_prefix("\\u")?;
        digits.chars().try_fold(0u16, |unit, digit| Some(unit << 4 | digit.to_digit(16)? as u16))
    };
    let meaning = match text.as_bytes().get(1)? {
        &same @ (b'"' | b'\\' | b'/') => char::from(same),
        b'b' => '\u{8}',
        b'f' => '\u{c}',
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        b'u' => {
            let decoded = char::decode_utf16([0, 6].into_iter().map_while(unit)).next()?;
            // Half a surrogate pair reads as U+FFFD, as it does in Go.
            return Some(decoded.map_or((char::REPLACEMENT_CHARACTER, 6), |c| (c, 6 * c.len_utf16())));
        }
        _ => return None,
    };
    Some((meaning, 2))
}
