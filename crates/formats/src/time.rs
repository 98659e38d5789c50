//! RFC 3339 timestamps and Go's duration syntax. Errors may quote the input.

use std::fmt;
use std::time::SystemTime;

use jiff::SignedDuration;
use jiff::civil::DateTime;

const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
const NANOSECONDS: i128 = 1_000_000_000;

/// A moment, and the offset from UTC that it was written with. It displays as RFC 3339 in whole seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timestamp {
    pub unix_nanoseconds: i128,
    pub offset_seconds: i32,
}

/// How closely a timestamp must follow RFC 3339.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Strict,
    /// As Go's `time.Parse`: also a one-digit hour, a decimal comma, and offsets up to `24:60`.
    Lenient,
    /// Also one digit in any field but the year, a small `t`, a bare date, and a space with no offset.
    Yaml,
}

/// The calendar and the clock at a timestamp's own offset.
pub struct Fields {
    pub year: i64,
    /// Moved by whole cycles of 400 years, so right in all but its year. That gets around jiff's last year, 9999.
    pub civil: DateTime,
}

impl Timestamp {
    pub fn now() -> Timestamp {
        let elapsed = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Timestamp { unix_nanoseconds: elapsed.as_nanos() as i128, offset_seconds: 0 }
    }

    pub fn parse(text: &str, syntax: Syntax) -> Result<Timestamp, String> {
        let (local, offset_seconds) = Reader { rest: text, syntax }
            .timestamp()
            .ok_or_else(|| format!("{text:?} is not a real date and time in the form 2024-01-31T08:30:00Z"))?;
        let unix_nanoseconds = local.duration_since(EPOCH).as_nanos() - i128::from(offset_seconds) * NANOSECONDS;
        Ok(Timestamp { unix_nanoseconds, offset_seconds })
    }

    pub fn plus(self, nanoseconds: i64) -> Timestamp {
        Timestamp { unix_nanoseconds: self.unix_nanoseconds + i128::from(nanoseconds), ..self }
    }

    pub fn fields(self) -> Fields {
        const CYCLE_SECONDS: i128 = 146_097 * 86_400;
        let seconds = self.unix_nanoseconds.div_euclid(NANOSECONDS) + i128::from(self.offset_seconds);
        let civil = EPOCH + SignedDuration::from_secs(seconds.rem_euclid(CYCLE_SECONDS) as i64);
        Fields { year: i64::from(civil.year()) + 400 * seconds.div_euclid(CYCLE_SECONDS) as i64, civil }
    }

    /// The offset like `+01:30`, with `separator` for the colon.
    pub fn offset(self, separator: &str) -> String {
        let (sign, minutes) = (if self.offset_seconds < 0 { '-' } else { '+' }, self.offset_seconds.abs() / 60);
        format!("{sign}{:02}{separator}{:02}", minutes / 60, minutes % 60)
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Fields { year, civil } = self.fields();
        let sign = if year < 0 { "-" } else { "" };
        let zone = if self.offset_seconds == 0 { "Z".into() } else { self.offset(":") };
        write!(f, "{sign}{:04}-{}{zone}", year.abs(), civil.strftime("%m-%dT%H:%M:%S"))
    }
}

struct Reader<'a> {
    rest: &'a str,
    syntax: Syntax,
}

impl<'a> Reader<'a> {
    fn take(&mut self, c: char) -> Option<()> {
        self.rest.strip_prefix(c).map(|rest| self.rest = rest)
    }

    fn digits(&mut self, least: usize, most: usize) -> Option<&'a str> {
        let digits;
        (digits, self.rest) = self.rest.split_at(self.rest.bytes().take(most).take_while(u8::is_ascii_digit).count());
        (digits.len() >= least).then_some(digits)
    }

    fn field(&mut self, least_digits: usize) -> Option<i8> {
        self.digits(least_digits, 2)?.parse().ok()
    }

    fn field_after(&mut self, separator: char) -> Option<i8> {
        self.take(separator)?;
        self.field(if self.syntax == Syntax::Yaml { 1 } else { 2 })
    }

    fn timestamp(&mut self) -> Option<(DateTime, i32)> {
        let yaml = self.syntax == Syntax::Yaml;
        let year = self.digits(4, 4)?.parse().ok()?;
        let (month, day) = (self.field_after('-')?, self.field_after('-')?);
        if yaml && self.rest.is_empty() {
            return Some((DateTime::new(year, month, day, 0, 0, 0, 0).ok()?, 0));
        }
        let spaced = yaml && self.rest.starts_with(' ');
        if spaced {
            self.rest = self.rest.trim_start_matches(' ');
        } else {
            self.take('T').or_else(|| self.take('t').filter(|_| yaml))?;
        }
        let hour = self.field(if self.syntax == Syntax::Strict { 2 } else { 1 })?;
        let (minute, second) = (self.field_after(':')?, self.field_after(':')?);
        let local = DateTime::new(year, month, day, hour, minute, second, self.nanoseconds()?).ok()?;
        let offset = if spaced { 0 } else { self.offset()? };
        self.rest.is_empty().then_some((local, offset))
    }

    fn nanoseconds(&mut self) -> Option<i32> {
        if self.take('.').is_none() && (self.syntax == Syntax::Strict || self.take(',').is_none()) {
            return Some(0);
        }
        format!("{:0<9.9}", self.digits(1, usize::MAX)?).parse().ok()
    }

    fn offset(&mut self) -> Option<i32> {
        if self.take('Z').is_some() {
            return Some(0);
        }
        let sign = self.take('+').map(|()| 1).or_else(|| self.take('-').map(|()| -1))?;
        let (hours, (), minutes) = (self.field(2)?, self.take(':')?, self.field(2)?);
        let slack = i8::from(self.syntax != Syntax::Strict);
        (hours < 24 + slack && minutes < 60 + slack).then(|| sign * 60 * (i32::from(hours) * 60 + i32::from(minutes)))
    }
}

/// Reads a duration such as `1h30m` or `-1.5s`, as nanoseconds.
pub fn parse_duration(text: &str) -> Result<i64, String> {
    let malformed = || format!("{text:?} is not a duration like 1h30m; the units are h, m, s, ms, us and ns");
    let too_long = || format!("{text:?} exceeds the limit of about 292 years");
    let in_number = |c: char| c.is_ascii_digit() || c == '.';
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if rest == "0" {
        return Ok(0);
    }
    let mut total: i128 = 0;
    loop {
        let (amount, after) = rest.split_at(rest.find(|c| !in_number(c)).ok_or_else(malformed)?);
        let unit;
        (unit, rest) = after.split_at(after.find(in_number).unwrap_or(after.len()));
        let unit = match unit {
            "h" => 3600 * NANOSECONDS,
            "m" => 60 * NANOSECONDS,
            "s" => NANOSECONDS,
            "ms" => 1_000_000,
            "us" | "\u{b5}s" | "\u{3bc}s" => 1000,
            "ns" => 1,
            _ => return Err(malformed()),
        };
        let (whole, fraction) = amount.split_once('.').unwrap_or((amount, ""));
        if whole.len() + fraction.len() == 0 || fraction.contains('.') {
            return Err(malformed());
        }
        let whole: u64 = format!("0{whole}").parse().map_err(|_| too_long())?;
        // The fraction goes through a float, as in Go, where 0.3333333333333333333h is exactly 20m.
        let fraction = &fraction[..fraction.len().min(19)];
        let part =
            fraction.parse::<u64>().unwrap_or(0) as f64 * (unit as f64 / 10u64.pow(fraction.len() as u32) as f64);
        total = total.saturating_add(i128::from(whole) * unit + part as i128);
        if rest.is_empty() {
            return i64::try_from(if text.starts_with('-') { -total } else { total }).map_err(|_| too_long());
        }
    }
}
