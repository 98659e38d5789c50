//! Reading and printing numbers in decimal.

use std::fmt::{self, Write};

use dashu_int::ops::{BitTest, UnsignedAbs};
use dashu_int::{IBig, UBig};

use super::{Big, LITERAL_BITS, MAX_EXPONENT, Number, Repr};

/// The magnitude `0.DIGITS * 10^point`. The digits have no zero at either end, so zero has none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Digits {
    pub digits: String,
    pub point: i64,
}

/// How many digits to keep. Ties go to the even digit.
#[derive(Clone, Copy, Debug)]
pub enum Rounding {
    /// The fewest that identify the number at its precision.
    Shortest,
    Significant(usize),
    /// Digits after the decimal point.
    Places(usize),
}

impl Number {
    /// Reads what `tonumber` accepts: a sign, then `Inf` or digits with an optional point and an `e` or `p` exponent.
    pub fn parse(text: &str) -> Option<Number> {
        let negative = text.starts_with('-');
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        if let Ok(value) = text.parse::<i64>() {
            return Some(if value == 0 { Number::zero(negative, LITERAL_BITS) } else { Number::literal(value) });
        }
        if matches!(unsigned, "Inf" | "inf") {
            return Some(Number::infinity(negative));
        }
        let (mantissa, suffix) = unsigned.split_at(unsigned.find(['e', 'E', 'p', 'P']).unwrap_or(unsigned.len()));
        let exponent = if suffix.is_empty() { 0 } else { suffix[1..].parse::<i64>().ok()? };
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits = [whole, fraction].concat();
        if digits.is_empty() || digits.len() as i64 > MAX_EXPONENT || !digits.bytes().all(|b| b.is_ascii_digit()) {
            return None;
        }
        let magnitude: IBig = digits.parse().ok()?;
        if magnitude.is_zero() {
            return Some(Number::zero(negative, LITERAL_BITS));
        }
        if !(-MAX_EXPONENT..=MAX_EXPONENT).contains(&exponent) {
            return None;
        }
        let signed = if negative { -magnitude } else { magnitude };
        let twos = exponent - fraction.len() as i64;
        let fives = if suffix.starts_with(['p', 'P']) { twos - exponent } else { twos };
        let power = IBig::from(5).pow(fives.unsigned_abs() as usize);
        let number = if fives < 0 {
            Number::ratio(signed, &power, twos, LITERAL_BITS)
        } else {
            Number::rounded(signed * power, twos, LITERAL_BITS)
        };
        number.in_range().ok()
    }

    /// The decimal digits of the magnitude. None for infinity.
    pub fn digits(&self, rounding: Rounding) -> Option<Digits> {
        let (mantissa, exponent) = self.to_binary()?;
        let magnitude = mantissa.unsigned_abs();
        let exact = |magnitude: UBig| {
            let (scale, places) = decimal_scale(exponent);
            Digits::new((magnitude * scale).to_string(), places)
        };
        Some(match rounding {
            Rounding::Shortest if matches!(self.0, Repr::Big(_)) => shortest(magnitude, exponent, self.precision()),
            Rounding::Shortest => exact(magnitude),
            Rounding::Significant(count) => exact(magnitude).rounded(i64::try_from(count).unwrap_or(i64::MAX)),
            Rounding::Places(places) => {
                let exact = exact(magnitude);
                let keep = exact.point.saturating_add_unsigned(places as u64);
                exact.rounded(keep)
            }
        })
    }

    /// The number without its sign, as Go's `%e`, `%f` or `%g` prints it, or one of their capitals.
    pub fn magnitude(&self, verb: char, precision: Option<usize>) -> String {
        let places = precision.unwrap_or(6);
        let rounding = match verb {
            'f' => Rounding::Places(places),
            'e' | 'E' => Rounding::Significant(places + 1),
            _ => precision.map_or(Rounding::Shortest, |digits| Rounding::Significant(digits.max(1))),
        };
        let Some(digits) = self.digits(rounding) else { return "Inf".into() };
        let exponent = if digits.digits.is_empty() { 0 } else { digits.point - 1 };
        let marker = if verb.is_ascii_uppercase() { 'E' } else { 'e' };
        let scientific = |places| format!("{}{marker}{exponent:+03}", digits.positional(1, places));
        match verb {
            'f' => digits.positional(digits.point, places as i64),
            'e' | 'E' => scientific(places as i64),
            _ if (-4..places.max(1) as i64).contains(&exponent) => digits.to_string(),
            _ => scientific(digits.digits.len() as i64 - 1),
        }
    }

    /// Appends the number as Go's `%.10g` prints it.
    pub(crate) fn write_ten_digits(&self, out: &mut String) {
        let is_short = matches!(self.0, Repr::Small { value, .. } if value.unsigned_abs() < 10_000_000_000);
        if is_short || self.is_infinite() {
            _ = write!(out, "{self}");
        } else {
            out.extend([if self.has_minus_sign() { "-" } else { "" }, &self.magnitude('g', Some(10))]);
        }
    }

    pub(super) fn text<'a>(&self, big: &'a Big) -> &'a str {
        big.text.get_or_init(|| {
            let digits = shortest((&big.mantissa).unsigned_abs(), big.exponent, big.precision);
            format!("{}{digits}", if self.is_negative() { "-" } else { "" }).into()
        })
    }
}

/// `2^exponent` as an integer and the number of its digits that follow the decimal point.
fn decimal_scale(exponent: i64) -> (UBig, i64) {
    match usize::try_from(exponent) {
        Ok(shift) => (UBig::ONE << shift, 0),
        Err(_) => (UBig::from(5u8).pow(exponent.unsigned_abs() as usize), -exponent),
    }
}

/// The shortest decimal within half a unit in the last place, and of two such the nearer.
fn shortest(magnitude: UBig, exponent: i64, precision: u32) -> Digits {
    let shift = precision as usize + 1 - magnitude.bit_len();
    let halves = magnitude << shift;
    // A decimal exactly halfway to a neighbour reads back as whichever of the two is even.
    let margin = u8::from(halves.bit(1));
    let (half, places) = decimal_scale(exponent - shift as i64);
    let exact = halves * &half;
    let high = (&exact + &half - margin).to_string();
    let padded = |value: &UBig| {
        let text = value.to_string();
        "0".repeat(high.len() - text.len()) + &text
    };
    let below = padded(&(&exact - half + margin - 1u8));
    let exact = padded(&exact);
    // Every decimal in (below, high] will do. The first position at which those two differ is the last one needed.
    let last = below.bytes().zip(high.bytes()).position(|(a, b)| a != b).expect("the interval is not empty");
    let can_go_down = exact.as_bytes()[last] > below.as_bytes()[last];
    let can_go_up = exact.as_bytes()[last] < high.as_bytes()[last];
    let up = can_go_up && (!can_go_down || rounds_up(exact.as_bytes(), last + 1));
    let point = exact.len() as i64 - places;
    cut(exact, point, last + 1, up)
}

fn rounds_up(digits: &[u8], keep: usize) -> bool {
    let (kept, rest) = digits.split_at(keep);
    match rest {
        [b'5', tail @ ..] if tail.iter().all(|digit| *digit == b'0') => kept.last().is_some_and(|digit| digit % 2 == 1),
        [first, ..] => *first >= b'5',
        [] => false,
    }
}

/// Keeps the first digits of `0.DIGITS * 10^point`, adding one to the last if `up`.
fn cut(mut digits: String, point: i64, keep: usize, up: bool) -> Digits {
    digits.truncate(keep);
    if up {
        digits.truncate(digits.trim_end_matches('9').len());
        match digits.pop() {
            Some(digit) => digits.push(char::from(digit as u8 + 1)),
            None => return Digits { digits: "1".into(), point: point + 1 },
        }
    }
    let places = digits.len() as i64 - point;
    Digits::new(digits, places)
}

impl Digits {
    fn new(text: String, places: i64) -> Digits {
        let text = text.trim_start_matches('0');
        let point = if text.is_empty() { 0 } else { text.len() as i64 - places };
        Digits { digits: text.trim_end_matches('0').into(), point }
    }

    fn rounded(self, keep: i64) -> Digits {
        match usize::try_from(keep) {
            Ok(keep) if keep >= self.digits.len() => self,
            Ok(keep) => {
                let up = rounds_up(self.digits.as_bytes(), keep);
                cut(self.digits, self.point, keep, up)
            }
            Err(_) => Digits { digits: String::new(), point: 0 },
        }
    }

    /// The digits with the decimal point after the first `point` of them, filled up with zeros.
    fn positional(&self, point: i64, places: i64) -> String {
        let digit = |index: i64| {
            usize::try_from(index).ok().and_then(|index| self.digits.as_bytes().get(index)).map_or('0', |&d| d.into())
        };
        let mut text: String = (point.min(1) - 1..point).map(digit).collect();
        if places > 0 {
            text.push('.');
            text.extend((point..point + places).map(digit));
        }
        text
    }
}

/// Plain decimal, without an exponent.
impl fmt::Display for Digits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.positional(self.point, self.digits.len() as i64 - self.point))
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Repr::Small { value, .. } => value.fmt(f),
            Repr::NegativeZero { .. } => f.write_str("-0"),
            Repr::Big(big) => f.write_str(self.text(big)),
            Repr::Infinite { negative } => f.write_str(if *negative { "-Inf" } else { "+Inf" }),
        }
    }
}
