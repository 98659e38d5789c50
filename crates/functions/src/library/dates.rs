//! Date and time functions.

use terrane_formats::time::{Fields, Syntax, Timestamp, parse_duration};
use terrane_value::{Type, Value};

use super::{NUMBER, STRING, string};
use crate::Phase;
use crate::function::{Call, Failure, Function, Outcome};

pub static FUNCTIONS: &[Function] = &[
    Function::new("formatdate", &[string("format"), string("time")], STRING, formatdate),
    Function::new("plantimestamp", &[], STRING, plantimestamp).unrefined(),
    Function::new("timeadd", &[string("timestamp"), string("duration")], STRING, timeadd).unrefined(),
    Function::new("timecmp", &[string("timestamp_a"), string("timestamp_b")], NUMBER, timecmp),
    Function::new("timestamp", &[], STRING, |_| Ok(Value::string(Timestamp::now().to_string()))).impure(),
];

fn timestamp(call: &Call, index: usize, syntax: Syntax) -> Result<Timestamp, Failure> {
    Timestamp::parse(call.string(index), syntax)
        .map_err(|fault| Failure::at(index, "an RFC 3339 timestamp is required").because(fault))
}

fn plantimestamp(call: &Call) -> Outcome {
    Ok(match &call.environment.phase {
        Phase::Validate => Value::unknown(Type::String),
        Phase::Plan { timestamp } | Phase::Apply { timestamp } => Value::from_name(timestamp.clone()),
    })
}

fn timeadd(call: &Call) -> Outcome {
    let start = timestamp(call, 0, Syntax::Strict)?;
    let duration =
        parse_duration(call.string(1)).map_err(|fault| Failure::at(1, "the duration is not valid").because(fault))?;
    Ok(Value::string(start.plus(duration).to_string()))
}

fn timecmp(call: &Call) -> Outcome {
    let (a, b) = (timestamp(call, 0, Syntax::Lenient)?, timestamp(call, 1, Syntax::Lenient)?);
    Ok(Value::int(a.unix_nanoseconds.cmp(&b.unix_nanoseconds) as i64))
}

fn formatdate(call: &Call) -> Outcome {
    let time = timestamp(call, 1, Syntax::Strict)?;
    let fields = time.fields();
    let (mut rest, mut out, mut quoted) = (call.string(0), String::new(), false);
    while let Some(c) = rest.chars().next() {
        let mut length = c.len_utf8();
        if rest.starts_with("''") {
            length = 2;
            out.push('\'');
        } else if c == '\'' {
            quoted = !quoted;
        } else if quoted || !c.is_ascii_alphabetic() {
            out.push(c);
        } else {
            length = rest.len() - rest.trim_start_matches(c).len();
            let unknown = || Failure::at(0, "letters that are not a date field need single quotes around them");
            out += &field(&rest[..length], time, &fields).ok_or_else(|| unknown().quoting(&rest[..length]))?;
        }
        rest = &rest[length..];
    }
    if quoted { Err(Failure::at(0, "a single quote is not closed")) } else { Ok(Value::string(out)) }
}

fn field(letters: &str, time: Timestamp, Fields { year, civil }: &Fields) -> Option<String> {
    let padded = |number: i64| format!("{number:00$}", letters.len());
    let word = |format: &str| civil.strftime(format).to_string();
    Some(match letters {
        "YYYY" => padded(*year),
        "YY" => padded(year % 100),
        "MMMM" => word("%B"),
        "MMM" => word("%b"),
        "MM" | "M" => padded(civil.month().into()),
        "DD" | "D" => padded(civil.day().into()),
        "EEEE" => word("%A"),
        "EEE" => word("%a"),
        "hh" | "h" => padded(civil.hour().into()),
        "HH" | "H" => padded(((civil.hour() + 11) % 12 + 1).into()),
        "AA" => word("%p"),
        "aa" => word("%P"),
        "mm" | "m" => padded(civil.minute().into()),
        "ss" | "s" => padded(civil.second().into()),
        "Z" if time.offset_seconds == 0 => "Z".into(),
        "ZZZ" if time.offset_seconds == 0 => "UTC".into(),
        "ZZZZZ" | "Z" => time.offset(":"),
        "ZZZZ" | "ZZZ" => time.offset(""),
        _ => return None,
    })
}
