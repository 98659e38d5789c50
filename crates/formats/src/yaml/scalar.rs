//! Which value a scalar stands for: YAML 1.1's booleans and timestamps with YAML 1.2's numbers.

use terrane_value::{IBig, Number, Type, Value, convert};

use super::events::Style;
use crate::base64;
use crate::time::{Syntax, Timestamp};

/// `tag` is the name of a standard tag, such as `int`.
pub fn resolve(text: &str, tag: Option<&str>, style: Style) -> Result<Value, String> {
    let quoted = style == Style::Quoted;
    let value = match tag {
        Some("str") => Some(Value::string(text)),
        Some("binary") => base64::decode(text).ok().map(|_| Value::string(text)),
        None if quoted => Some(Value::string(text)),
        // OpenTofu reads a block like a plain scalar and then makes a string of it, so `|-` and `1.10` give "1.1".
        None if style == Style::Block => convert(&resolve(text, None, Style::Plain)?, &Type::String).ok(),
        None if matches!(text, ".nan" | ".NaN" | ".NAN") => return Err("NaN is not supported".into()),
        None if is_number(text) => number(text),
        None => keyword(text).or_else(|| timestamp(text)).or_else(|| Some(Value::string(text))),
        Some(tag @ ("bool" | "int" | "float" | "null" | "timestamp")) => tagged(text, tag, quoted),
        Some(other) => return Err(format!("the tag !!{other} is not supported on a scalar")),
    };
    value.ok_or_else(|| format!("{text:?} is not a valid {}", tag.unwrap_or("number")))
}

/// In OpenTofu the look of a scalar, quotes included, outranks these tags. They decide only what is left.
fn tagged(text: &str, tag: &str, quoted: bool) -> Option<Value> {
    if quoted && text.chars().next().is_none_or(|first| "+-.0123456789yYnNtTfFoO~".contains(first)) {
        return Some(Value::string(text));
    }
    keyword(text).or_else(|| match tag {
        _ if is_number(text) => number(text),
        "int" | "float" => number(&text.replace('_', "")),
        "timestamp" => timestamp(text),
        "null" => Some(Value::null(Type::Dynamic)),
        _ => None,
    })
}

fn keyword(text: &str) -> Option<Value> {
    Some(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::null(Type::Dynamic),
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Value::bool(true),
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Value::bool(false),
        _ if matches!(unsigned(text), ".inf" | ".Inf" | ".INF") => {
            Value::number(Number::infinity(text.starts_with('-')))
        }
        _ => return None,
    })
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['+', '-']).unwrap_or(text)
}

fn is_number(text: &str) -> bool {
    let only = |digits: &str, radix| digits.chars().all(|c| c.is_digit(radix));
    let some = |digits: &str, radix| !digits.is_empty() && only(digits, radix);
    let (mantissa, exponent) = unsigned(text).split_once(['e', 'E']).unwrap_or((unsigned(text), "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    (only(whole, 10) && only(fraction, 10) && whole.len() + fraction.len() > 0 && some(unsigned(exponent), 10))
        || text.strip_prefix("0x").is_some_and(|digits| some(digits, 16))
        || text.strip_prefix("0o").is_some_and(|digits| some(digits, 8))
}

fn number(text: &str) -> Option<Value> {
    let radix = match unsigned(text).get(..2) {
        Some("0x" | "0X") => 16,
        Some("0o" | "0O") => 8,
        Some("0b" | "0B") => 2,
        _ => return Number::parse(text).map(Value::number),
    };
    let magnitude = IBig::from(u64::from_str_radix(&unsigned(text)[2..], radix).ok()?);
    Some(Value::number(Number::from_bigint(if text.starts_with('-') { -magnitude } else { magnitude })))
}

fn timestamp(text: &str) -> Option<Value> {
    // Most scalars are turned away here, before an error message is built for them.
    text.as_bytes().get(4).filter(|&&byte| byte == b'-')?;
    Timestamp::parse(text, Syntax::Yaml).ok().map(|time| Value::string(time.to_string()))
}
