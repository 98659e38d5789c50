//! Regular expressions in Go's RE2 dialect, translated for the `regex` crate.
//!
//! The two look alike but differ in many corners: here `\w`, `\d`, `\s` and `\b` are ASCII, `\Q...\E` quotes, a `{`
//! that starts no count is a literal, classes have no set operators, and group names may repeat. So the translator
//! parses the whole pattern and writes every literal as an escape.

use std::fmt::Write;

use regex::{Captures, Regex, RegexBuilder};
use terrane_value::Excess;

use crate::function::allow_bytes;

/// The largest count of `{n,m}`, and the largest product of nested ones.
const MAX_REPEAT: u32 = 1000;
const MAX_GROUP_DEPTH: usize = 1000;
const MAX_COMPILED_BYTES: usize = 128 << 20;

const POSIX_CLASSES: [&str; 14] = [
    "alnum", "alpha", "ascii", "blank", "cntrl", "digit", "graph", "lower", "print", "punct", "space", "upper", "word",
    "xdigit",
];

#[derive(Debug)]
pub struct Pattern {
    /// Its groups have numbers only.
    pub regex: Regex,
    /// The name of each capture group, starting with group 1.
    pub groups: Vec<Option<String>>,
}

impl Pattern {
    /// The error may quote parts of the pattern.
    pub fn new(source: &str) -> Result<Pattern, String> {
        let mut translator = Translator { rest: source, out: String::new(), groups: Vec::new() };
        translator.alternatives(0)?;
        if !translator.rest.is_empty() {
            return Err("a ) has no opening parenthesis".into());
        }
        let mut builder = RegexBuilder::new(&translator.out);
        let regex = builder.size_limit(MAX_COMPILED_BYTES).nest_limit(5 * MAX_GROUP_DEPTH as u32).build();
        let regex = regex.map_err(|error| match error {
            regex::Error::CompiledTooBig(limit) => format!("compiled, it exceeds the limit of {limit} bytes"),
            // The earlier lines show the translation, which the user never wrote.
            _ => error.to_string().rsplit("error: ").next().unwrap_or_default().to_owned(),
        })?;
        Ok(Pattern { regex, groups: translator.groups })
    }

    /// Replaces every match. The replacement may refer to groups as `$1`, `$name` or `${name}`; `$$` is a dollar sign.
    pub fn replace_all(&self, text: &str, replacement: &str) -> Result<String, Excess> {
        let (mut out, mut copied) = (String::with_capacity(text.len()), 0);
        if replacement.contains('$') {
            for captures in self.regex.captures_iter(text) {
                let found = captures.get_match();
                out += &text[copied..found.start()];
                self.expand(replacement, &captures, &mut out)?;
                copied = found.end();
            }
        } else {
            for found in self.regex.find_iter(text) {
                out.extend([&text[copied..found.start()], replacement]);
                allow_bytes(out.len())?;
                copied = found.end();
            }
        }
        Ok(out + &text[copied..])
    }

    fn expand(&self, mut rest: &str, captures: &Captures, out: &mut String) -> Result<(), Excess> {
        while let Some((before, after)) = rest.split_once('$') {
            let (inserted, after) = match group_reference(after) {
                Some((name, after)) => (self.group(name, captures).unwrap_or(""), after),
                None => ("$", after.strip_prefix('$').unwrap_or(after)),
            };
            out.extend([before, inserted]);
            allow_bytes(out.len())?;
            rest = after;
        }
        *out += rest;
        allow_bytes(out.len())
    }

    fn group<'a>(&self, name: &str, captures: &Captures<'a>) -> Option<&'a str> {
        let found = match name.parse() {
            Ok(number) if name == "0" || !name.starts_with('0') => captures.get(number),
            _ => (1..)
                .zip(&self.groups)
                .filter(|(_, own)| own.as_deref() == Some(name))
                .find_map(|(n, _)| captures.get(n)),
        };
        found.map(|found| found.as_str())
    }
}

/// Splits off the `name` or `{name}` that follows a dollar sign.
fn group_reference(text: &str) -> Option<(&str, &str)> {
    let inner = text.strip_prefix('{').unwrap_or(text);
    let (name, rest) = inner.split_at(inner.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(inner.len()));
    let rest = if text.starts_with('{') { rest.strip_prefix('}')? } else { rest };
    (!name.is_empty()).then_some((name, rest))
}

struct Translator<'a> {
    rest: &'a str,
    out: String,
    groups: Vec<Option<String>>,
}

impl<'a> Translator<'a> {
    fn next(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    /// The text before `end`, skipping both.
    fn until(&mut self, end: &str) -> Option<&'a str> {
        let before;
        (before, self.rest) = self.rest.split_once(end)?;
        Some(before)
    }

    fn literal(&mut self, c: char) {
        if c.is_ascii_alphanumeric() {
            self.out.push(c);
        } else {
            _ = write!(self.out, "\\x{{{:x}}}", c as u32);
        }
    }

    /// Translates up to a closing parenthesis or the end. Gives the most times that counts repeat any part.
    fn alternatives(&mut self, depth: usize) -> Result<u32, String> {
        if depth > MAX_GROUP_DEPTH {
            return Err(format!("groups nest deeper than the limit of {MAX_GROUP_DEPTH}"));
        }
        let mut most = 1;
        // How often the parts of the last operand repeat, if there is one that may take an operator.
        let mut operand = None;
        while !self.rest.is_empty() && !self.rest.starts_with(')') {
            let start = self.rest;
            if let Some(times) = self.repetition()? {
                let operator = &start[..start.len() - self.rest.len()];
                let inner = operand.take().ok_or_else(|| format!("{operator} follows nothing that can repeat"))?;
                most = most.max(times.saturating_mul(inner));
                if most > MAX_REPEAT {
                    return Err(format!("{operator} repeats more than the limit of {MAX_REPEAT} times"));
                }
                continue;
            }
            operand = Some(1);
            match self.next().expect("the rest is not empty") {
                '(' => operand = self.group(depth)?,
                '[' => self.class()?,
                '\\' => self.escape()?,
                '|' => {
                    operand = None;
                    self.out.push('|');
                }
                c @ ('.' | '^' | '$') => self.out.push(c),
                c => self.literal(c),
            }
            most = most.max(operand.unwrap_or(1));
        }
        Ok(most)
    }

    /// Copies a repetition operator, if one is next, and gives its count.
    fn repetition(&mut self) -> Result<Option<u32>, String> {
        let (length, times) = match self.rest.as_bytes()[0] {
            b'*' | b'+' | b'?' => (1, 1),
            b'{' => match counts(self.rest) {
                Some((length, least, most)) if least <= most => (length, most.max(1)),
                Some((length, ..)) => {
                    return Err(format!("the counts of {} are in the wrong order", &self.rest[..length]));
                }
                None => return Ok(None),
            },
            _ => return Ok(None),
        };
        let length = length + usize::from(self.rest[length..].starts_with('?'));
        self.out += &self.rest[..length];
        self.rest = &self.rest[length..];
        Ok(Some(times))
    }

    /// After `(`. Gives `None` for flags without a group.
    fn group(&mut self, depth: usize) -> Result<Option<u32>, String> {
        if ["?=", "?!", "?<=", "?<!"].iter().any(|start| self.rest.starts_with(start)) {
            return Err("look-ahead and look-behind are not supported".into());
        }
        if self.eat("?P<") || self.eat("?<") {
            let is_name =
                |name: &&str| !name.is_empty() && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
            let name = self.until(">").filter(is_name).ok_or("a group name consists of letters, digits and _")?;
            self.groups.push(Some(name.into()));
            self.out.push('(');
        } else if self.eat("?") {
            let flags = self.flags()?;
            if self.eat(")") {
                self.out += &if flags.is_empty() { flags } else { format!("(?{flags})") };
                return Ok(None);
            }
            self.eat(":");
            _ = write!(self.out, "(?{flags}:");
        } else {
            self.groups.push(None);
            self.out.push('(');
        }
        let most = self.alternatives(depth + 1)?;
        self.next().ok_or("a ( is not closed")?;
        self.out.push(')');
        Ok(Some(most))
    }

    /// Reads the flags before `)` or `:`, and spells them without repeats.
    fn flags(&mut self) -> Result<String, String> {
        const KNOWN: &str = "imsU";
        let flags;
        (flags, self.rest) = self.rest.split_at(self.rest.find([')', ':']).ok_or("a ( is not closed")?);
        let (on, off) = flags.split_once('-').unwrap_or((flags, ""));
        if flags.ends_with('-') || !on.chars().chain(off.chars()).all(|flag| KNOWN.contains(flag)) {
            return Err(format!("(?{flags} is not supported; the flags are i, m, s and U"));
        }
        let set = KNOWN.chars().filter(|&flag| on.contains(flag) && !off.contains(flag));
        let cleared = KNOWN.chars().filter(|&flag| off.contains(flag));
        Ok(set.chain((!off.is_empty()).then_some('-')).chain(cleared).collect())
    }

    /// After a backslash outside a class.
    fn escape(&mut self) -> Result<(), String> {
        let assertions = [("A", r"\A"), ("z", r"\z"), ("b", r"(?-u:\b)"), ("B", r"(?-u:\B)")];
        if let Some((_, translation)) = assertions.iter().find(|(letter, _)| self.eat(letter)) {
            self.out += translation;
        } else if self.eat("Q") {
            let quoted = self.until(r"\E").unwrap_or_else(|| std::mem::take(&mut self.rest));
            quoted.chars().for_each(|c| self.literal(c));
        } else if !self.named_class()? {
            let c = self.escaped_character()?;
            self.literal(c);
        }
        Ok(())
    }

    /// After a backslash: translates `d`, `s`, `w`, `p` or their capitals, if one is next.
    fn named_class(&mut self) -> Result<bool, String> {
        let Some(letter) = self.rest.chars().next().filter(|c| "dswpDSWP".contains(*c)) else { return Ok(false) };
        self.next();
        let mut negated = letter.is_ascii_uppercase();
        let members = match letter.to_ascii_lowercase() {
            'd' => "0-9".into(),
            's' => r"\t\n\f\r ".into(),
            'w' => "0-9A-Za-z_".into(),
            _ => {
                let name =
                    if self.eat("{") { self.until("}").map(String::from) } else { self.next().map(String::from) };
                let name = name.ok_or(r"\p needs the name of a Unicode class")?;
                negated ^= name.starts_with('^');
                unicode_class(name.strip_prefix('^').unwrap_or(&name))?
            }
        };
        _ = write!(self.out, "[{}{members}]", if negated { "^" } else { "" });
        Ok(true)
    }

    /// After a backslash: the single character that the escape stands for.
    fn escaped_character(&mut self) -> Result<char, String> {
        let start = self.rest;
        let octal = start.bytes().take(3).take_while(|b| (b'0'..=b'7').contains(b)).count();
        let hex = |digits: &str| u32::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'));
        let code = match self.next().ok_or("the pattern ends with a backslash")? {
            c if c == '0' || octal > 1 => {
                self.rest = &start[octal..];
                u32::from_str_radix(&start[..octal], 8).ok()
            }
            '1'..='9' => return Err("back-references are not supported".into()),
            'x' if self.eat("{") => self.until("}").and_then(hex),
            'x' => self.rest.get(..2).filter(|digits| self.eat(digits)).and_then(hex),
            c if c.is_ascii() && !c.is_ascii_alphanumeric() => Some(c.into()),
            c => "a.tnvfr".find(c).map(|offset| 7 + offset as u32),
        };
        let written = &start[..start.len() - self.rest.len()];
        code.and_then(char::from_u32).ok_or_else(|| format!(r"\{written} is not a valid escape"))
    }

    /// After `[`.
    fn class(&mut self) -> Result<(), String> {
        let opening = if self.eat("^") { "[^" } else { "[" };
        self.out += opening;
        // The first member may be `]`.
        loop {
            self.class_member()?;
            if self.eat("]") {
                self.out.push(']');
                return Ok(());
            }
        }
    }

    fn class_member(&mut self) -> Result<(), String> {
        let start = self.rest;
        if self.eat("[:")
            && let Some(name) = self.until(":]")
        {
            if !POSIX_CLASSES.contains(&name.strip_prefix('^').unwrap_or(name)) {
                return Err(format!("there is no class [:{name}:]"));
            }
            _ = write!(self.out, "[:{name}:]");
            return Ok(());
        }
        self.rest = start;
        if self.eat("\\") && self.named_class()? {
            return Ok(());
        }
        self.rest = start;
        let low = self.class_character()?;
        self.literal(low);
        if !self.rest.starts_with("-]") && self.eat("-") {
            let high = self.class_character()?;
            if high < low {
                return Err(format!("the range {low}-{high} is in the wrong order"));
            }
            self.out.push('-');
            self.literal(high);
        }
        Ok(())
    }

    fn class_character(&mut self) -> Result<char, String> {
        match self.next().ok_or("a [ is not closed")? {
            '\\' => self.escaped_character(),
            c => Ok(c),
        }
    }
}

/// The length and the two counts of a leading `{n}`, `{n,}` or `{n,m}`. Without an upper count, both are `n`.
fn counts(text: &str) -> Option<(usize, u32, u32)> {
    let end = 1 + text[1..].find(|c: char| !c.is_ascii_digit() && c != ',')?;
    let count = |digits: &str| {
        let valid = digits == "0" || (digits.starts_with(|c| matches!(c, '1'..='9')) && !digits.contains(','));
        valid.then(|| digits.parse().unwrap_or(u32::MAX))
    };
    let inner = Some(&text[1..end]).filter(|_| text[end..].starts_with('}'))?;
    let (least, most) = inner.split_once(',').unwrap_or((inner, ""));
    Some((end + 1, count(least)?, count(if most.is_empty() { least } else { most })?))
}

/// Only general categories and scripts have names here, not the crate's many other properties.
fn unicode_class(name: &str) -> Result<String, String> {
    let plain = name.chars().all(|c| c.is_ascii_alphabetic() || " _-".contains(c));
    let mut spellings = ["gc", "sc"].iter().map(|property| format!(r"\p{{{property}={name}}}"));
    spellings
        .find(|class| plain && Regex::new(class).is_ok())
        .ok_or_else(|| format!("there is no Unicode class {name}"))
}
