//! Functions on plain text.

use terrane_value::{MAX_VALUES, Name, Type, Value};

use super::{BOOL, STRING, STRINGS, known_prefix, number, string, string_list, strings};
use crate::function::{Call, Failure, Function, Outcome, Parameter, allow_bytes, allow_values};
use crate::unicode::{self, grapheme_count, grapheme_offset};

const STR: Parameter = string("str");

pub static FUNCTIONS: &[Function] = &[
    Function::new("chomp", &[STR], STRING, |call| text(call.string(0).trim_end_matches(['\r', '\n']))),
    Function::new("endswith", &[STR, string("suffix")], BOOL, |call| test(call, |text, end| text.ends_with(end))),
    Function::new("indent", &[number("spaces"), STR], STRING, indent),
    Function::new("join", &[string("separator")], STRING, join).rest(strings("lists")),
    Function::new("lower", &[STR], STRING, |call| map_characters(call, unicode::to_lower)),
    Function::new("split", &[string("separator"), STR], STRINGS, split),
    Function::new("startswith", &[STR.unknown(), string("prefix")], BOOL, startswith),
    Function::new("strcontains", &[STR, string("substr")], BOOL, |call| test(call, |text, part| text.contains(part)))
        .unrefined(),
    Function::new("strrev", &[STR], STRING, strrev),
    Function::new("substr", &[STR, number("offset"), number("length")], STRING, substr),
    Function::new("title", &[STR], STRING, title),
    Function::new("trim", &[STR, string("cutset")], STRING, |call| {
        text(call.string(0).trim_matches(|c| call.string(1).contains(c)))
    }),
    Function::new("trimprefix", &[STR, string("prefix")], STRING, |call| {
        text(call.string(0).strip_prefix(call.string(1)).unwrap_or(call.string(0)))
    }),
    Function::new("trimspace", &[STR], STRING, |call| text(call.string(0).trim())),
    Function::new("trimsuffix", &[STR, string("suffix")], STRING, |call| {
        text(call.string(0).strip_suffix(call.string(1)).unwrap_or(call.string(0)))
    }),
    Function::new("upper", &[STR], STRING, |call| map_characters(call, unicode::to_upper)),
];

fn text(text: &str) -> Outcome {
    Ok(Value::string(text))
}

fn test(call: &Call, holds: fn(&str, &str) -> bool) -> Outcome {
    Ok(Value::bool(holds(call.string(0), call.string(1))))
}

fn map_characters(call: &Call, map: impl FnMut(char) -> char) -> Outcome {
    text(&call.string(0).chars().map(map).collect::<String>())
}

fn indent(call: &Call) -> Outcome {
    let (spaces, lines) = (call.count(0)?, call.string(1));
    allow_bytes(spaces.saturating_mul(lines.matches('\n').count().max(1)))?;
    text(&lines.replace('\n', &format!("\n{}", " ".repeat(spaces))))
}

fn join(call: &Call) -> Outcome {
    if call.arguments.len() < 2 {
        return Err(Failure::new("at least one list is required after the separator"));
    }
    if !call.arguments.iter().all(Value::is_wholly_known) {
        return Ok(Value::unknown(Type::String));
    }
    let mut parts = Vec::new();
    for index in 1..call.arguments.len() {
        for (position, element) in call.elements(index).iter().enumerate() {
            parts.push(element.as_str().ok_or_else(|| Failure::at(index, format!("element {position} is null")))?);
        }
    }
    let separators = call.string(0).len().saturating_mul(parts.len().saturating_sub(1));
    let bytes = parts.iter().fold(separators, |bytes, part| bytes.saturating_add(part.len()));
    allow_bytes(bytes)?;
    let mut joined = Name::with_capacity(bytes);
    for (position, part) in parts.into_iter().enumerate() {
        joined.push_str(if position == 0 { "" } else { call.string(0) });
        joined.push_str(part);
    }
    Ok(Value::from_name(joined))
}

fn split(call: &Call) -> Outcome {
    if call.string(1).len() > MAX_VALUES {
        allow_values(call.string(1).matches(call.string(0)).take(MAX_VALUES + 1).count())?;
    }
    Ok(match (call.string(0), call.string(1)) {
        ("", text) => string_list(text.split_inclusive(|_| true)),
        (separator, text) => string_list(text.split(separator)),
    })
}

fn startswith(call: &Call) -> Outcome {
    let (start, prefix) = (call[0].as_str().unwrap_or_else(|| known_prefix(&call[0])), call.string(1));
    let decided = call[0].is_known() || start.len() >= prefix.len();
    Ok(if decided { Value::bool(start.starts_with(prefix)) } else { Value::unknown(Type::Bool) })
}

fn strrev(call: &Call) -> Outcome {
    // Filled from the end, since a list of the clusters would take many times the memory of the text.
    let mut reversed = vec![0; call.string(0).len()];
    let mut end = reversed.len();
    for cluster in unicode::graphemes(call.string(0)) {
        reversed[end - cluster.len()..end].copy_from_slice(cluster.as_bytes());
        end -= cluster.len();
    }
    text(&String::from_utf8_lossy(&reversed))
}

fn substr(call: &Call) -> Outcome {
    let (whole, offset, length) = (call.string(0), call.integer(1)?, call.integer(2)?);
    let start = match usize::try_from(offset) {
        Ok(start) => start,
        Err(_) => grapheme_count(whole).saturating_sub(offset.unsigned_abs() as usize),
    };
    let rest = &whole[grapheme_offset(whole, start)..];
    // In OpenTofu a length of zero after a negative offset means "to the end".
    if length < 0 || (length == 0 && offset < 0) {
        return text(rest);
    }
    text(&rest[..grapheme_offset(rest, length as usize)])
}

fn title(call: &Call) -> Outcome {
    let mut at_word_start = true;
    map_characters(call, |c| {
        let mapped = if at_word_start { unicode::to_title(c) } else { c };
        at_word_start = c.is_whitespace() || (c.is_ascii() && !c.is_ascii_alphanumeric() && c != '_');
        mapped
    })
}
