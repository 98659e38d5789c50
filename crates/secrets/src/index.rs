//! The search for secrets in text, however they are spelt or encoded.
//!
//! A run learns of secrets while it prints, and each object has a few of its own. So this is a hash table, which grows
//! in constant time and costs nothing to set up, and not an automaton, which must be built anew.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_formats::base64;
use terrane_value::{Name, Value};

use crate::encoding::{self, MAX_WORK_BYTES, decode};
use crate::spelling::{bones, is_letter_or_digit, skeleton, unescape, unescaped};
use crate::{HIDDEN, members, shapes};

/// A shorter secret is found only as a whole word. Inside others it turns up by chance, which would hint at it.
pub(crate) const MIN_EMBEDDED_LENGTH: usize = 8;
/// A still shorter one is found only as a whole value.
pub(crate) const MIN_WORD_LENGTH: usize = 3;
/// So are these, which any document may say without having been given them.
pub(crate) const CONSTANTS: [&str; 3] = ["true", "false", "null"];
/// A secret up to this long is also found in base64 that cannot be decoded, as when it is wrapped or cut.
const MAX_PRE_ENCODED_LENGTH: usize = 256;

#[derive(Default)]
pub struct Index {
    known: FxHashSet<Name>,
    skeletons: Table<MIN_EMBEDDED_LENGTH>,
    /// The secrets with too few letters and digits to be known by them.
    literals: Table<MIN_WORD_LENGTH>,
}

/// Patterns of at least `N` bytes, each with the secret that it stands for.
#[derive(Default)]
struct Table<const N: usize> {
    /// By the first bytes.
    lengths: FxHashMap<u64, Vec<usize>>,
    /// First bytes, length and last bytes. They spare hashing the whole of a long text that only begins alike.
    outlines: FxHashSet<(u64, usize, u64)>,
    patterns: FxHashMap<Box<[u8]>, Name>,
}

impl<const N: usize> Table<N> {
    fn head(bytes: &[u8]) -> u64 {
        let mut word = [0; 8];
        word[..N].copy_from_slice(&bytes[..N]);
        u64::from_le_bytes(word)
    }

    fn outline(bytes: &[u8]) -> (u64, usize, u64) {
        (Self::head(bytes), bytes.len(), Self::head(&bytes[bytes.len() - N..]))
    }

    /// False if the pattern is too short.
    fn insert(&mut self, pattern: &str, secret: &Name) -> bool {
        let pattern = pattern.as_bytes();
        if pattern.len() < N {
            return false;
        }
        let lengths = self.lengths.entry(Self::head(pattern)).or_default();
        if let Err(at) = lengths.binary_search(&pattern.len()) {
            lengths.insert(at, pattern.len());
        }
        self.outlines.insert(Self::outline(pattern));
        self.patterns.entry(pattern.into()).or_insert_with(|| secret.clone());
        true
    }

    fn find(&self, text: &str) -> Vec<(Range<usize>, &Name)> {
        let (text, mut found) = (text.as_bytes(), Vec::new());
        for (at, window) in text.windows(N).enumerate() {
            let Some(lengths) = self.lengths.get(&Self::head(window)) else { continue };
            for candidate in lengths.iter().map_while(|length| text.get(at..at + length)) {
                if self.outlines.contains(&Self::outline(candidate)) {
                    found.extend(self.patterns.get(candidate).map(|secret| (at..at + candidate.len(), secret)));
                }
            }
        }
        found
    }
}

impl Index {
    /// With everything that is marked in these values.
    pub fn of<'v>(values: impl IntoIterator<Item = &'v Value>) -> Index {
        let mut index = Index::default();
        for value in values {
            members::each_marked(value, &mut |part| members::all(part, &mut |text| index.insert_with_pieces(&text)));
        }
        index
    }

    pub fn is_empty(&self) -> bool {
        self.known.is_empty()
    }

    pub(crate) fn texts(&self) -> impl Iterator<Item = &Name> {
        self.known.iter()
    }

    pub(crate) fn contains(&self, secret: &str) -> bool {
        self.known.contains(secret)
    }

    /// What a secret holds in encoded form is secret too.
    pub(crate) fn insert(&mut self, secret: &Name) {
        if secret.trim().is_empty() || !self.known.insert(secret.clone()) || CONSTANTS.contains(&secret.as_str()) {
            return;
        }
        self.insert_spellings(secret, secret);
        if let Some(inner) = decode(secret, &mut { MAX_WORK_BYTES }) {
            self.insert_spellings(&inner.text, secret);
        }
    }

    /// Also what may be quoted of it alone: its lines, and the credentials in it if it is a document.
    pub(crate) fn insert_with_pieces(&mut self, secret: &Name) {
        self.insert(secret);
        let lines = secret.lines().map(str::trim).filter(|line| line.len() >= MIN_EMBEDDED_LENGTH);
        lines.for_each(|line| self.insert(&line.into()));
        members::credentials_in(secret, &mut |text| self.insert(&text));
    }

    fn insert_spellings(&mut self, text: &str, secret: &Name) {
        let plain = unescape(text).map(|plain| plain.text);
        for text in plain.as_deref().into_iter().chain([text]).map(str::trim) {
            if !self.skeletons.insert(&skeleton(text), secret) {
                self.literals.insert(&text.to_ascii_lowercase(), secret);
            }
        }
        if text.len() <= MAX_PRE_ENCODED_LENGTH {
            // Each three bytes are encoded apart from the others, and the secret may begin anywhere among them.
            for rest in (0..3).filter_map(|skipped| text.as_bytes().get(skipped..)) {
                self.skeletons.insert(&skeleton(&base64::encode(&rest[..rest.len() / 3 * 3])), secret);
            }
        }
    }

    /// The secrets that `text` is or holds.
    pub(crate) fn secrets_in(&self, text: &str) -> Vec<&Name> {
        let mut found = Vec::new();
        self.search(text, &mut |_, secret| found.push(secret));
        found
    }

    pub fn is_in(&self, text: &str) -> bool {
        !self.secrets_in(text).is_empty()
    }

    /// Looks at every string, number and key.
    pub fn is_in_value(&self, value: &Value) -> bool {
        !self.is_empty()
            && (members::text(value).is_some_and(|text| self.is_in(&text))
                || value.elements().unwrap_or_default().iter().any(|item| self.is_in_value(item))
                || value.entries().unwrap_or_default().iter().any(|(key, it)| self.is_in(key) || self.is_in_value(it)))
    }

    fn search<'s>(&'s self, text: &str, found: &mut dyn FnMut(Range<usize>, &'s Name)) {
        let Some(any) = self.known.iter().next() else { return };
        if let Some(secret) = self.known.get(text) {
            found(0..text.len(), secret);
        }
        self.search_escaped(text, found);

        let plain = unescape(text);
        let origin = |at: usize| plain.as_ref().map_or(at, |plain| plain.origins[at]);
        let mut bytes_left = MAX_WORK_BYTES;
        let mut open = |range: Range<usize>, encoded: &str| {
            let Some(inner) = decode(encoded, &mut bytes_left) else { return false };
            let is_whole = encoding::each_layer(&inner.text, |layer| {
                self.search_escaped(layer, &mut |_, secret| found(range.clone(), secret));
            });
            // What is too much to search may hold any of them.
            if !is_whole {
                found(range, any);
            }
            true
        };
        if !open(0..text.len(), text) {
            for (at, run) in encoding::runs(plain.as_ref().map_or(text, |plain| &plain.text)) {
                open(origin(at)..origin(at + run.len()), run);
            }
        }
    }

    /// As it stands too, since a backslash before a secret need not be an escape.
    fn search_escaped<'s>(&'s self, text: &str, found: &mut dyn FnMut(Range<usize>, &'s Name)) {
        self.search_plain(text, found);
        if let Some(plain) = unescape(text) {
            self.search_plain(&plain.text, &mut |at, secret| {
                found(plain.origins[at.start]..plain.origins[at.end], secret)
            });
        }
    }

    fn search_plain<'s>(&'s self, text: &str, found: &mut dyn FnMut(Range<usize>, &'s Name)) {
        if !self.literals.patterns.is_empty() {
            for (at, secret) in self.literals.find(&text.to_ascii_lowercase()) {
                let is_word =
                    !text[..at.start].ends_with(is_letter_or_digit) && !text[at.end..].starts_with(is_letter_or_digit);
                if is_word || at.len() >= MIN_EMBEDDED_LENGTH {
                    found(at, secret);
                }
            }
        }
        let matches = self.skeletons.find(&skeleton(text));
        if matches.is_empty() {
            return;
        }
        let origins: Vec<usize> = bones(text).flat_map(|(at, it)| std::iter::repeat_n(at, it.len_utf8())).collect();
        for (at, secret) in matches {
            let range = origins[at.start]..text.ceil_char_boundary(origins[at.end - 1] + 1);
            found(with_edges(text, with_edges(text, range, secret.trim()), unescaped(secret).trim()), secret);
        }
    }

    /// The ranges of `text` that hold a secret or a private key, sorted and apart.
    pub fn find_in(&self, text: &str) -> Vec<Range<usize>> {
        find_all(&[self], text)
    }
}

/// Widens the range of a skeleton by the marks with which its secret begins and ends.
fn with_edges(text: &str, range: Range<usize>, secret: &str) -> Range<usize> {
    let lead = secret.split(is_letter_or_digit).next().unwrap_or("");
    let trail = secret.rsplit(is_letter_or_digit).next().unwrap_or("");
    let start = text[..range.start].trim_end_matches(|it| lead.contains(it)).len();
    start..text.len() - text[range.end..].trim_start_matches(|it| trail.contains(it)).len()
}

pub(crate) fn find_all(indexes: &[&Index], text: &str) -> Vec<Range<usize>> {
    let mut found = shapes::private_keys(text);
    indexes.iter().for_each(|index| index.search(text, &mut |range, _| found.push(range)));
    merged(found)
}

pub(crate) fn merged(mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let overlaps = next.start < kept.end;
        kept.end = if overlaps { kept.end.max(next.end) } else { kept.end };
        overlaps
    });
    ranges
}

/// The ranges are sorted and apart.
pub(crate) fn replaced(text: &str, ranges: &[Range<usize>], by: impl Fn(&str) -> String) -> String {
    let (mut out, mut copied) = (String::new(), 0);
    for range in ranges {
        out.extend([&text[copied..range.start], &by(&text[range.clone()])]);
        copied = range.end;
    }
    out + &text[copied..]
}

/// All places are found before any is replaced, so that secrets which overlap leave no remnant.
pub(crate) fn scrubbed(indexes: &[&Index], text: &str) -> String {
    replaced(text, &find_all(indexes, text), |_| HIDDEN.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scrub(text: &str, secrets: &[&str]) -> String {
        let mut index = Index::default();
        secrets.iter().for_each(|secret| index.insert_with_pieces(&(*secret).into()));
        scrubbed(&[&index], text).replace(HIDDEN, "*")
    }

    #[test]
    fn a_short_secret_is_found_in_each_spelling() {
        assert_eq!(scrub(r#"a"<b, "a\"<b", "a\"\u003cb" a%22%3Cb"#, &["a\"<b"]), r#"*, "*", "*" *"#);
    }

    #[test]
    fn a_long_secret_is_found_in_each_spelling() {
        let secret = "!Plüm&'Ostrich 42\\n?";
        for spelling in [
            secret,
            r"!Pl\u00fcm\u0026'Ostrich 42\\n?",
            r"!Pl\\u00fcm\\u0026'Ostrich 42\\\\n?",
            "%21Pl%C3%BCm%26%27Ostrich+42%5Cn%3F",
            "!Plüm&amp;&#39;Ostrich 42\\n?",
            "!PLÜM&''OSTRICH\n    42\\n?",
            base64::encode(format!("user:{secret}")).trim_end_matches('='),
            base64::encode(terrane_formats::gzip::compress(secret.as_bytes(), false)).trim_end_matches('='),
        ] {
            assert_eq!(scrub(&format!("<{spelling}>"), &[secret]), "<*>", "{spelling}");
        }
        assert_eq!(scrub(r"CORP\nancy-drew-1", &["nancy-drew-1"]), r"CORP\*");
        assert_eq!(scrub("at line second-line", &["first-line\n  second-line\n"]), "at line *");
    }

    #[test]
    fn a_short_secret_is_found_as_a_word_and_a_long_one_anywhere() {
        assert_eq!(scrub("pin, spinning, xlongsecretx 7", &["pin", "longsecret", "", "7"]), "*, spinning, x*x 7");
        assert_eq!(scrub("x!@#$%^&*(x", &["!@#$%^&*("]), "x*x");
    }

    #[test]
    fn overlapping_secrets_leave_nothing() {
        assert_eq!(scrub("<abcdefghijkl>", &["abcdefgh", "efghijkl"]), "<*>");
    }

    #[test]
    fn broken_escapes_are_text() {
        for text in ["%", "%C3", "%C3é", "%é1", "\\", "\\u12", "\\ué", "&;", "&#;", "&#x;", "&#xé;", "\\é;", "%F0%9F"]
        {
            assert_eq!(scrub(text, &["pin", "longsecret"]), text);
        }
    }
}
