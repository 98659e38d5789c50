//! Functions that take a regular expression.

use std::sync::Arc;

use regex::{Captures, Match};
use terrane_value::{Extent, Type, Value};

use super::{ANY, LIST, STRING, string};
use crate::function::{Call, Failure, Function, Outcome, allow_bytes};
use crate::pattern::Pattern;

pub static FUNCTIONS: &[Function] = &[
    Function::new("regex", &[string("pattern"), string("string")], ANY, regex).predicting(predicted_match),
    Function::new("regexall", &[string("pattern"), string("string")], LIST, regexall)
        .predicting(|call| predicted_match(call).map(Type::list)),
    Function::new("replace", &[string("str"), string("substr"), string("replace")], STRING, replace),
];

fn compile(call: &Call, index: usize, source: &str) -> Result<Arc<Pattern>, Failure> {
    call.environment.pattern(source).map_err(|fault| Failure::at(index, "the pattern is not valid").because(fault))
}

/// The pattern of `regex` or `regexall`, whose groups decide the type of a match.
fn matcher(call: &Call) -> Result<Arc<Pattern>, Failure> {
    let pattern = compile(call, 0, call.string(0))?;
    if pattern.groups.iter().any(Option::is_some) && pattern.groups.iter().any(Option::is_none) {
        return Err(Failure::at(0, "the pattern has both named and unnamed groups; write (?:...) for the latter"));
    }
    Ok(pattern)
}

/// The matched text, or a tuple or object of the groups. Without captures it is an example of the type.
fn match_value(pattern: &Pattern, captures: Option<&Captures>) -> Value {
    let group = |number: usize| {
        let found = captures.and_then(|captures| captures.get(number));
        found.as_ref().map(Match::as_str).map_or_else(|| Value::null(Type::String), Value::string)
    };
    let groups = (1..=pattern.groups.len()).map(group);
    match pattern.groups.first() {
        None => group(0),
        Some(None) => Value::tuple(groups.collect()),
        Some(Some(_)) => Value::object(pattern.groups.iter().flatten().map(String::as_str).zip(groups)),
    }
}

fn predicted_match(call: &Call) -> Result<Type, Failure> {
    if call[0].is_known() { matcher(call).map(|pattern| match_value(&pattern, None).ty()) } else { Ok(Type::Dynamic) }
}

fn regex(call: &Call) -> Outcome {
    let pattern = matcher(call)?;
    let captures = pattern.regex.captures(call.string(1));
    let captures = captures.ok_or_else(|| Failure::new("the pattern matches no part of the string"))?;
    Ok(match_value(&pattern, Some(&captures)))
}

fn regexall(call: &Call) -> Outcome {
    let pattern = matcher(call)?;
    let (mut matches, mut extent) = (Vec::new(), Extent::default());
    for captures in pattern.regex.captures_iter(call.string(1)) {
        let found = match_value(&pattern, Some(&captures));
        extent.add(&found);
        extent.excess().map_or(Ok(()), Err)?;
        matches.push(found);
    }
    Ok(Value::list(match_value(&pattern, None).ty(), matches))
}

fn replace(call: &Call) -> Outcome {
    let (text, search, replacement) = (call.string(0), call.string(1), call.string(2));
    Ok(match search.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) {
        Some(source) => Value::string(compile(call, 1, source)?.replace_all(text, replacement)?),
        None => {
            let growth = replacement.len().saturating_sub(search.len());
            let length = |matches: usize| text.len().saturating_add(matches.saturating_mul(growth));
            // The matches are counted only if there could be too many.
            allow_bytes(length(text.len() + 1)).or_else(|_| allow_bytes(length(text.matches(search).count())))?;
            Value::string(text.replace(search, replacement))
        }
    })
}
