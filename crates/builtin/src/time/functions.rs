//! The functions that take timestamps and durations apart.

use terrane_formats::time::{Timestamp, parse_duration};
use terrane_value::{Number, Type, Value};

use super::calendar;
use crate::host::Catalog;

pub(super) fn add_to(catalog: Catalog) -> Catalog {
    let epoch = calendar::from_unix(0);
    catalog
        .function("duration_parse", ("duration", Type::String), of_duration(0).ty(), |text| {
            let nanoseconds = parse_duration(text.as_str().unwrap_or_default());
            nanoseconds.map(of_duration).map_err(|_| "this is not a duration like 1h30m, of at most 292 years".into())
        })
        .function("rfc3339_parse", ("timestamp", Type::String), of_moment(epoch, "rfc3339").ty(), |text| {
            let moment =
                text.as_str().and_then(calendar::parse).ok_or("this is not a timestamp like 2024-01-31T08:30:00Z")?;
            Ok(of_moment(moment, "rfc3339"))
        })
        .function("unix_timestamp_parse", ("unix_timestamp", Type::Number), of_moment(epoch, "unix").ty(), |number| {
            let seconds = number.as_i64().ok_or("this is not a whole number that fits in 64 bits")?;
            Ok(of_moment(calendar::from_unix(seconds), "unix"))
        })
}

fn of_duration(nanoseconds: i64) -> Value {
    // Whole units and the rest are converted apart, as in Go, where the last digit depends on it.
    let fractional = |unit: i64| {
        let amount = (nanoseconds / unit) as f64 + (nanoseconds % unit) as f64 / unit as f64;
        Value::number(Number::from_f64(amount).filter(|n| !n.is_integer()).unwrap_or_else(|| (amount as i64).into()))
    };
    Value::object([
        ("hours", fractional(3_600_000_000_000)),
        ("minutes", fractional(60_000_000_000)),
        ("seconds", fractional(1_000_000_000)),
        ("milliseconds", Value::int(nanoseconds / 1_000_000)),
        ("microseconds", Value::int(nanoseconds / 1000)),
        ("nanoseconds", Value::int(nanoseconds)),
    ])
}

/// Every fact about a moment but the one that was given.
fn of_moment(moment: Timestamp, given: &str) -> Value {
    let fields = moment.fields();
    let date = fields.civil.date();
    let week = date.iso_week_date();
    let numbers = calendar::parts(moment).chain([
        ("iso_week", week.week().into()),
        ("iso_year", fields.year + i64::from(week.year() - date.year())),
        ("weekday", date.weekday().to_sunday_zero_offset().into()),
        ("year_day", date.day_of_year().into()),
    ]);
    let texts = [
        ("month_name", date.strftime("%B").to_string()),
        ("weekday_name", date.strftime("%A").to_string()),
        ("rfc3339", moment.to_string()),
    ];
    let all =
        numbers.map(|(name, n)| (name, Value::int(n))).chain(texts.map(|(name, text)| (name, Value::string(text))));
    Value::object(all.filter(|(name, _)| *name != given))
}
