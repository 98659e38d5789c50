//! Calendar arithmetic as Go does it, and the parts of a timestamp.

use jiff::civil::Date;
use terrane_formats::time::{Fields, Syntax, Timestamp};

const SECOND: i128 = 1_000_000_000;
const DAY: i128 = 86_400 * SECOND;

/// The calendar repeats after this many years, weekdays included.
const CYCLE_YEARS: i128 = 400;
const CYCLE_DAYS: i128 = 146_097;

#[derive(Clone, Copy)]
pub(super) enum Unit {
    Years,
    Months,
    Days,
    Hours,
    Minutes,
    Seconds,
}

pub(super) fn parse(text: &str) -> Option<Timestamp> {
    Timestamp::parse(text, Syntax::Lenient).ok()
}

pub(super) fn from_unix(seconds: i64) -> Timestamp {
    Timestamp { unix_nanoseconds: i128::from(seconds) * SECOND, offset_seconds: 0 }
}

/// Days from the start of the year 0 to the start of a month, counted from then too.
fn days_before_month(month: i128) -> i128 {
    let year = month.div_euclid(12);
    let date = Date::constant(year.rem_euclid(CYCLE_YEARS) as i16, month.rem_euclid(12) as i8 + 1, 1);
    year.div_euclid(CYCLE_YEARS) * CYCLE_DAYS + date.duration_since(Date::ZERO).as_nanos() / DAY
}

/// A day that the new month lacks runs over into the next: 31 January plus a month is in March.
/// None if the year would not have four digits.
pub(super) fn add(start: Timestamp, amount: i64, unit: Unit) -> Option<Timestamp> {
    let months = |count: i128| {
        let fields = start.fields();
        let month = i128::from(fields.year) * 12 + i128::from(fields.civil.month() - 1);
        (days_before_month(month + count) - days_before_month(month)) * DAY
    };
    let amount = i128::from(amount);
    let distance = match unit {
        Unit::Years => months(amount * 12),
        Unit::Months => months(amount),
        Unit::Days => amount * DAY,
        Unit::Hours => amount * 3600 * SECOND,
        Unit::Minutes => amount * 60 * SECOND,
        Unit::Seconds => amount * SECOND,
    };
    let end = Timestamp { unix_nanoseconds: start.unix_nanoseconds + distance, ..start };
    (distance.abs() <= 25 * CYCLE_DAYS * DAY && (0..=9999).contains(&end.fields().year)).then_some(end)
}

pub(super) const PART_NAMES: [&str; 7] = ["year", "month", "day", "hour", "minute", "second", "unix"];

/// The values for [`PART_NAMES`].
pub(super) fn parts(moment: Timestamp) -> impl Iterator<Item = (&'static str, i64)> {
    let Fields { year, civil } = moment.fields();
    let unix = moment.unix_nanoseconds.div_euclid(SECOND) as i64;
    let within_year = [civil.month(), civil.day(), civil.hour(), civil.minute(), civil.second()].map(i64::from);
    PART_NAMES.into_iter().zip([year].into_iter().chain(within_year).chain([unix]))
}
