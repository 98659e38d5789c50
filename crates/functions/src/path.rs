//! Which files a path stands for: `~`, and the glob patterns of `fileset`.

use std::collections::BTreeSet;
use std::fs;
use std::iter::Peekable;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::str::Chars;

use terrane_formats::path::{clean, join, parts};
use terrane_os::Context;

/// How many patterns the `{a,b}` groups of one glob may stand for.
const MAX_GLOB_ALTERNATIVES: usize = 10_000;

/// Replaces a leading `~`, and leaves any other path as it is.
pub fn expand_home(context: &Context, path: &str) -> Result<String, String> {
    let Some(rest) = path.strip_prefix('~') else { return Ok(path.into()) };
    if !rest.is_empty() && !rest.starts_with(['/', '\\']) {
        return Err("only the current user's home directory can be written with ~".into());
    }
    let home = context.home().ok_or("the home directory is not known; set HOME")?;
    Ok(join(&home.to_string_lossy(), rest))
}

/// The path that the file functions open. `..` is resolved in the text, so `link/../a` and `missing/../a` are `a`.
pub fn resolve(context: &Context, path: &str) -> Result<PathBuf, String> {
    Ok(context.path(clean(&expand_home(context, path)?)))
}

/// The regular files that match a pattern with `*`, `**`, `?`, `[class]` and `{alternatives}`.
pub fn glob(context: &Context, pattern: &str) -> Result<BTreeSet<String>, String> {
    let mut found = BTreeSet::new();
    for pattern in expand_alternatives(pattern)? {
        let mut segments = parts(&pattern).map(Segment::parse).collect::<Result<Vec<_>, _>>()?;
        segments.dedup_by(|a, b| matches!((a, b), (Segment::AnyDepth, Segment::AnyDepth)));
        if let Some(Segment::AnyDepth) = segments.last() {
            segments.push(Segment::parse("*")?);
        }
        walk(context, if pattern.starts_with('/') { "/" } else { "." }, &segments, &mut Vec::new(), &mut found);
    }
    Ok(found)
}

fn expand_alternatives(pattern: &str) -> Result<Vec<String>, String> {
    let (mut pending, mut expanded) = (vec![pattern.to_owned()], Vec::new());
    while let Some(pattern) = pending.pop() {
        let cuts = first_group(&pattern)?;
        let (Some(&open), Some(&close)) = (cuts.first(), cuts.last()) else {
            expanded.push(pattern);
            continue;
        };
        for cut in cuts.windows(2) {
            pending.push([&pattern[..open], &pattern[cut[0] + 1..cut[1]], &pattern[close + 1..]].concat());
        }
        if pending.len() + expanded.len() > MAX_GLOB_ALTERNATIVES {
            return Err(format!("it has more than the limit of {MAX_GLOB_ALTERNATIVES} alternatives"));
        }
    }
    Ok(expanded)
}

/// The offsets of the braces and commas of the first outermost `{a,b}`, if there is one.
fn first_group(pattern: &str) -> Result<Vec<usize>, String> {
    let (mut cuts, mut depth, mut in_class) = (Vec::new(), 0usize, false);
    let mut bytes = pattern.bytes().enumerate();
    while let Some((offset, byte)) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'[' | b']' => in_class = byte == b'[',
            _ if in_class => {}
            b'{' => {
                depth += 1;
                cuts.extend((depth == 1).then_some(offset));
            }
            b',' if depth == 1 => cuts.push(offset),
            b'}' if depth == 1 => {
                cuts.push(offset);
                return Ok(cuts);
            }
            b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    if depth == 0 { Ok(cuts) } else { Err("a { is not closed".into()) }
}

enum Segment {
    Name(String),
    Wildcard(Vec<Piece>),
    AnyDepth,
}

enum Piece {
    /// `*`.
    Any,
    /// One character that is in one of the ranges or, if negated, in none.
    One { negated: bool, ranges: Vec<RangeInclusive<char>> },
}

impl Segment {
    fn parse(text: &str) -> Result<Segment, String> {
        if text == "**" {
            return Ok(Segment::AnyDepth);
        }
        if !text.contains(['*', '?', '[', '\\']) {
            return Ok(Segment::Name(text.into()));
        }
        let literal = |c: char| Piece::One { negated: false, ranges: vec![c..=c] };
        let (mut pieces, mut chars) = (Vec::new(), text.chars().peekable());
        while let Some(c) = chars.next() {
            pieces.push(match c {
                '\\' => literal(chars.next().ok_or("it ends with a backslash")?),
                '[' => class(&mut chars).ok_or_else(|| format!("{text:?} has a malformed [class]"))?,
                '*' => Piece::Any,
                '?' => Piece::One { negated: true, ranges: Vec::new() },
                _ => literal(c),
            });
        }
        Ok(Segment::Wildcard(pieces))
    }
}

/// Reads what follows a `[`.
fn class(chars: &mut Peekable<Chars<'_>>) -> Option<Piece> {
    let member =
        |chars: &mut Peekable<Chars<'_>>| chars.next().and_then(|c| if c == '\\' { chars.next() } else { Some(c) });
    let negated = chars.next_if(|c| matches!(c, '^' | '!')).is_some();
    let mut ranges = Vec::new();
    while chars.next_if_eq(&']').is_none() {
        let first = member(chars)?;
        let mut ahead = chars.clone();
        let is_range = ahead.next() == Some('-') && ahead.next() != Some(']');
        let last = if is_range { chars.next().and_then(|_| member(chars))? } else { first };
        ranges.push((first <= last).then_some(first..=last)?);
    }
    (!ranges.is_empty()).then_some(Piece::One { negated, ranges })
}

/// Only the last `*` ever needs to take more, so no pattern takes exponential time.
fn matches(mut pieces: &[Piece], mut name: &str) -> bool {
    let mut last_star: Option<(&[Piece], &str)> = None;
    loop {
        let mut rest = name.chars();
        match (pieces, rest.next()) {
            ([], None) => return true,
            ([Piece::Any, after @ ..], _) => (pieces, last_star) = (after, Some((after, name))),
            ([Piece::One { negated, ranges }, after @ ..], Some(c))
                if ranges.iter().any(|range| range.contains(&c)) != *negated =>
            {
                (pieces, name) = (after, rest.as_str());
            }
            _ => {
                let Some((after, from)) = last_star else { return false };
                let Some(taken) = from.chars().next() else { return false };
                (pieces, name) = (after, &from[taken.len_utf8()..]);
                last_star = Some((pieces, name));
            }
        }
    }
}

/// `inside` holds the real directories that `**` has entered, to stop at a link that leads back to one of them.
fn walk(context: &Context, path: &str, segments: &[Segment], inside: &mut Vec<PathBuf>, found: &mut BTreeSet<String>) {
    let place = context.path(path);
    // A directory that cannot be listed holds no matches.
    let names = || {
        let entries = fs::read_dir(&place).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().into_string().ok()).collect::<Vec<_>>()
    };
    match segments {
        [] if place.is_file() => drop(found.insert(path.into())),
        [] => {}
        _ if !place.is_dir() => {}
        [Segment::Name(name), rest @ ..] => walk(context, &join(path, name), rest, inside, found),
        [Segment::Wildcard(pieces), rest @ ..] => {
            for name in names().iter().filter(|name| matches(pieces, name)) {
                walk(context, &join(path, name), rest, inside, found);
            }
        }
        [Segment::AnyDepth, rest @ ..] => {
            let Some(real) = place.canonicalize().ok().filter(|real| !inside.contains(real)) else { return };
            walk(context, path, rest, inside, found);
            inside.push(real);
            for name in names() {
                walk(context, &join(path, &name), segments, inside, found);
            }
            inside.pop();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fits(pattern: &str, name: &str) -> bool {
        let Ok(Segment::Wildcard(pieces)) = Segment::parse(pattern) else { panic!("{pattern} is no wildcard") };
        matches(&pieces, name)
    }

    #[test]
    fn wildcards_match_whole_names() {
        for (pattern, yes, no) in [
            ("*.tf", "a.b.tf", "a.tfvars"),
            ("a*b*c", "abxbcc", "abxbcx"),
            ("?é", "üé", "é"),
            ("[a-c-]x", "-x", "dx"),
            ("[!a-c]", "d", "b"),
            (r"\*[\]]", "*]", "a]"),
        ] {
            assert!(fits(pattern, yes) && !fits(pattern, no), "{pattern}");
        }
        assert!(!fits(&"*a".repeat(100), &("a".repeat(200) + "b")));
    }

    #[test]
    fn malformed_classes_are_refused() {
        assert!(["[", "[]", "[a", "[b-a]", "[a-"].iter().all(|pattern| Segment::parse(pattern).is_err()));
    }
}
