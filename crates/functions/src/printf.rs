//! The `%` verbs of `format` and `formatlist`.

use terrane_value::{MAX_STRING_BYTES, Number, Type, Value, View, convert, json};

use crate::unicode::{grapheme_count, grapheme_offset};

/// The largest width or precision of a verb.
const MAX_WIDTH: usize = 1_000_000;

/// A parsed format string.
pub struct Format<'a> {
    pieces: Vec<Piece<'a>>,
}

enum Piece<'a> {
    Text(&'a str),
    Verb(Verb<'a>),
}

/// `%[flags][width][.precision][[index]]letter`
struct Verb<'a> {
    source: &'a str,
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    argument: usize,
    letter: char,
}

impl<'a> Format<'a> {
    pub fn parse(mut rest: &'a str) -> Result<Self, String> {
        let (mut pieces, mut next_argument) = (Vec::new(), 0);
        while let Some(start) = rest.find('%') {
            if rest[start..].starts_with("%%") {
                pieces.push(Piece::Text(&rest[..=start]));
                rest = &rest[start + 2..];
                continue;
            }
            let verb = Verb::parse(&rest[start..], next_argument)?;
            pieces.push(Piece::Text(&rest[..start]));
            next_argument = verb.argument + 1;
            rest = &rest[start + verb.source.len()..];
            pieces.push(Piece::Verb(verb));
        }
        pieces.push(Piece::Text(rest));
        Ok(Format { pieces })
    }

    /// The arguments must be wholly known. The last one must be used, but earlier ones may be skipped.
    ///
    /// Stops once the text is longer than a string may be.
    pub fn render(&self, arguments: &[Value]) -> Result<String, String> {
        let (mut out, mut used) = (String::new(), 0);
        for piece in &self.pieces {
            if out.len() > MAX_STRING_BYTES {
                return Ok(out);
            }
            match piece {
                Piece::Text(text) => out += text,
                Piece::Verb(verb) => {
                    used = used.max(verb.argument + 1);
                    let written = match arguments.get(verb.argument) {
                        Some(argument) => verb.write(argument, &mut out),
                        None => Err(format!("it needs value {}, but there are {}", verb.argument + 1, arguments.len())),
                    };
                    written.map_err(|fault| format!("at {}, {fault}", verb.source))?;
                }
            }
        }
        if used < arguments.len() {
            return Err(format!("{} values are given, but the format uses {used}", arguments.len()));
        }
        Ok(out)
    }
}

fn take_count(rest: &mut &str) -> Result<usize, String> {
    let digits;
    (digits, *rest) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    let count = if digits.is_empty() { Some(0) } else { digits.parse().ok() };
    count.filter(|&count| count <= MAX_WIDTH).ok_or_else(|| format!("{digits} exceeds the limit of {MAX_WIDTH}"))
}

impl<'a> Verb<'a> {
    /// Reads the verb at the start of `text`.
    fn parse(text: &'a str, mut argument: usize) -> Result<Self, String> {
        let mut rest = text[1..].trim_start_matches(['0', '#', '-', '+', ' ']);
        let flags = &text[1..text.len() - rest.len()];
        let width = take_count(&mut rest)?;
        let mut precision = None;
        if let Some(after) = rest.strip_prefix('.') {
            rest = after;
            precision = Some(take_count(&mut rest)?);
        }
        if let Some(after) = rest.strip_prefix('[') {
            const BAD_INDEX: &str = "an index is written like [2], counting from 1";
            rest = Some(after).filter(|after| !after.starts_with('0')).ok_or(BAD_INDEX)?;
            argument = take_count(&mut rest)?.checked_sub(1).ok_or(BAD_INDEX)?;
            rest = rest.strip_prefix(']').ok_or(BAD_INDEX)?;
        }
        let letter = rest.chars().next().ok_or("it ends inside a verb; write %% for a percent sign")?;
        let source = &text[..text.len() - rest.len() + letter.len_utf8()];
        if !"vtbdoxXeEfgGsq".contains(letter) {
            return Err(format!("{source} is not a verb; write %% for a percent sign"));
        }
        Ok(Verb { source, flags, width, precision, argument, letter })
    }

    fn has(&self, flag: char) -> bool {
        self.flags.contains(flag)
    }

    fn write(&self, argument: &Value, out: &mut String) -> Result<(), String> {
        let value = match self.letter {
            'v' => Ok(argument.clone()),
            _ if argument.is_null() => return Err("the value is null".into()),
            't' => convert(argument, &Type::Bool),
            's' | 'q' => convert(argument, &Type::String),
            _ => convert(argument, &Type::Number),
        };
        let value = value.map_err(|error| error.to_string())?;
        match (self.letter, value.view()) {
            ('t', View::Bool(truth)) => *out += if truth { "true" } else { "false" },
            ('s' | 'q', View::String(text)) => self.write_string(text, out),
            ('b' | 'd' | 'o' | 'x' | 'X', View::Number(number)) => self.write_integer(number, out)?,
            ('e' | 'E' | 'f' | 'g' | 'G', View::Number(number)) => self.write_fraction(number, out),
            (_, View::String(text)) if !self.has('#') => self.pad_text(text, out),
            (_, View::Number(number)) if !self.has('#') => {
                let sign = if number.is_infinite() && !number.is_negative() { "+" } else { "" };
                let sign = if number.has_minus_sign() { "-" } else { sign };
                self.pad_text(&format!("{sign}{}", number.magnitude('g', None)), out);
            }
            _ => {
                let mut text = String::new();
                json::encode_plain(&value, &mut text).map_err(|error| error.to_string())?;
                self.pad_text(&text, out);
            }
        }
        Ok(())
    }

    fn write_string(&self, mut text: &str, out: &mut String) {
        // A precision of zero cuts nothing.
        if let Some(precision @ 1..) = self.precision {
            text = &text[..grapheme_offset(text, precision)];
        }
        if self.letter == 's' {
            return self.pad_text(text, out);
        }
        let mut quoted = String::new();
        json::quote(text, &mut quoted);
        self.pad_text(&quoted, out);
    }

    /// Text takes zeros on either side, unlike a number.
    fn pad_text(&self, text: &str, out: &mut String) {
        let missing = if self.width == 0 { 0 } else { self.width.saturating_sub(grapheme_count(text)) };
        let padding = if self.has('0') { "0" } else { " " }.repeat(missing);
        out.extend(if self.has('-') { [text, &padding] } else { [&padding, text] });
    }

    fn sign(&self, negative: bool) -> &'static str {
        match () {
            _ if negative => "-",
            _ if self.has('+') => "+",
            _ if self.has(' ') => " ",
            _ => "",
        }
    }

    /// Zeros go between the sign and the digits, and spaces outside both.
    fn pad_number(&self, sign: &str, digits: &str, with_zeros: bool, out: &mut String) {
        let missing = self.width.saturating_sub(sign.len() + digits.len());
        let padding = if with_zeros { "0" } else { " " }.repeat(missing);
        out.extend(match () {
            _ if with_zeros => [sign, &padding, digits],
            _ if self.has('-') => [sign, digits, &padding],
            _ => [&padding, sign, digits],
        });
    }

    fn write_integer(&self, number: &Number, out: &mut String) -> Result<(), String> {
        let integer = number.abs().to_bigint().ok_or("a whole number is required")?;
        if number.is_zero() && self.precision == Some(0) {
            return Ok(());
        }
        let (base, digits) = match self.letter {
            'b' => ("0b", format!("{integer:b}")),
            'o' => ("0", format!("{integer:o}")),
            'x' => ("0x", format!("{integer:x}")),
            'X' => ("0X", format!("{integer:X}")),
            _ => ("", integer.to_string()),
        };
        let digits = "0".repeat(self.precision.unwrap_or(0).saturating_sub(digits.len())) + &digits;
        let sign = [self.sign(number.is_negative()), if self.has('#') { base } else { "" }].concat();
        self.pad_number(&sign, &digits, self.has('0') && !self.has('-') && self.precision.is_none(), out);
        Ok(())
    }

    fn write_fraction(&self, number: &Number, out: &mut String) {
        let sign = match number.is_infinite() && !number.is_negative() {
            true if self.has(' ') => " ",
            true => "+",
            false => self.sign(number.has_minus_sign()),
        };
        let digits = number.magnitude(self.letter, self.precision);
        self.pad_number(sign, &digits, self.has('0') && !number.is_infinite(), out);
    }
}
