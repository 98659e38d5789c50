//! When two texts are the same. Quoting, escaping, indenting and folding change only what is between the letters and
//! digits of a text, so it is known by those alone: its skeleton.

use std::borrow::Cow;

/// How many times over a text may have been escaped.
const MAX_ESCAPINGS: usize = 4;
const OPENERS: [char; 3] = ['\\', '%', '&'];

/// A text without its escapes.
pub(crate) struct Unescaped {
    pub text: String,
    /// For each of its bytes, and for its end, the offset in the original.
    pub origins: Vec<usize>,
}

/// Undoes the escapes of JSON, Go, YAML, URLs and HTML. `None` if there are none.
pub(crate) fn unescape(text: &str) -> Option<Unescaped> {
    let mut result = unescape_once(text)?;
    for _ in 1..MAX_ESCAPINGS {
        let Some(Unescaped { text, origins }) = unescape_once(&result.text) else { break };
        result = Unescaped { text, origins: origins.into_iter().map(|at| result.origins[at]).collect() };
    }
    Some(result)
}

pub(crate) fn unescaped(text: &str) -> Cow<'_, str> {
    unescape(text).map_or(text.into(), |plain| plain.text.into())
}

fn unescape_once(text: &str) -> Option<Unescaped> {
    let (mut plain, mut origins, mut copied) = (String::new(), Vec::new(), 0);
    for (at, _) in text.match_indices(OPENERS) {
        let Some((character, length)) = (at >= copied).then(|| escape(&text[at..])).flatten() else { continue };
        plain.push_str(&text[copied..at]);
        origins.extend(copied..at);
        plain.push(character);
        origins.resize(plain.len(), at);
        copied = at + length;
    }
    (copied > 0).then(|| {
        origins.extend(copied..=text.len());
        Unescaped { text: plain + &text[copied..], origins }
    })
}

/// The character that the start of `text` stands for, and the length of that start.
fn escape(text: &str) -> Option<(char, usize)> {
    let hex = |from: usize, count: usize| {
        let digits = text.get(from..from + count).filter(|it| it.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
        u32::from_str_radix(digits, 16).ok()
    };
    let coded = |count| Some((char::from_u32(hex(2, count)?).unwrap_or(char::REPLACEMENT_CHARACTER), 2 + count));
    match text.as_bytes() {
        [b'\\', b'u', ..] => coded(4),
        [b'\\', b'U', ..] => coded(8),
        [b'\\', b'x', ..] => coded(2),
        [b'\\', b'n', ..] => Some(('\n', 2)),
        [b'\\', b't', ..] => Some(('\t', 2)),
        [b'\\', b'r' | b'a' | b'b' | b'e' | b'f' | b'v', ..] => Some(('\r', 2)),
        [b'\\', byte, ..] if byte.is_ascii_punctuation() => Some((char::from(*byte), 2)),
        [b'%', ..] => {
            let count = (hex(1, 2)? as u8).leading_ones().clamp(1, 4) as usize;
            let byte = |at: usize| Some(hex(3 * at + 1, 2).filter(|_| text.as_bytes()[3 * at] == b'%')? as u8);
            let bytes = (0..count).map(byte).collect::<Option<Vec<u8>>>()?;
            Some((std::str::from_utf8(&bytes).ok()?.chars().next()?, 3 * count))
        }
        _ => {
            let end = text.bytes().take(10).position(|byte| byte == b';')?;
            let character = match text[..end].strip_prefix('&')? {
                "amp" => '&',
                "lt" => '<',
                "gt" => '>',
                "quot" => '"',
                "apos" => '\'',
                name if name.starts_with("#x") => char::from_u32(hex(3, end - 3)?)?,
                name => char::from_u32(name.strip_prefix('#')?.parse().ok()?)?,
            };
            Some((character, end + 1))
        }
    }
}

/// JSON spells the characters past U+FFFF as two escapes that mean nothing apart, so those do not count.
pub(crate) fn is_letter_or_digit(character: char) -> bool {
    character.is_alphanumeric() && character.len_utf16() == 1
}

/// The characters of the skeleton, each with its offset.
pub(crate) fn bones(text: &str) -> impl Iterator<Item = (usize, char)> {
    let kept = text.char_indices().filter(|(_, character)| is_letter_or_digit(*character));
    kept.map(|(at, it)| {
        (at, if it.is_ascii() { it.to_ascii_lowercase() } else { it.to_lowercase().next().unwrap_or(it) })
    })
}

/// The letters and digits, in lower case.
pub(crate) fn skeleton(text: &str) -> String {
    if text.is_ascii() {
        let mut bytes = text.to_ascii_lowercase().into_bytes();
        bytes.retain(u8::is_ascii_alphanumeric);
        return String::from_utf8(bytes).expect("all of it is ASCII");
    }
    bones(text).map(|(_, character)| character).collect()
}

/// Each run of letters and digits, in lower case.
pub(crate) fn words(text: &str) -> Vec<String> {
    unescaped(text).split(|it| !is_letter_or_digit(it)).filter(|word| !word.is_empty()).map(skeleton).collect()
}
