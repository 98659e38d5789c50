//! Numeric functions.

use std::cmp::Ordering;

use terrane_value::{IBig, Number, Type, Value, convert};

use super::{NUMBER, any, number};
use crate::float;
use crate::function::{Call, Constraint, Failure, Function, Outcome, Parameter};

/// How many numbers `range` makes. Configurations can test for OpenTofu's limit with `can`, so it is the same.
const MAX_RANGE_LENGTH: usize = 1024;
/// The longest text that `parseint` reads.
const MAX_DIGITS: usize = 50_000;

const NUM: Parameter = number("num");

pub static FUNCTIONS: &[Function] = &[
    Function::new("abs", &[NUM.marked()], NUMBER, |call| {
        Ok(Value::number(call.number(0).abs()).with_marks(call[0].marks()))
    }),
    Function::new("ceil", &[NUM], NUMBER, |call| Ok(Value::number(call.number(0).ceil()))),
    Function::new("floor", &[NUM], NUMBER, |call| Ok(Value::number(call.number(0).floor()))),
    Function::new("log", &[NUM, number("base")], NUMBER, |call| approximate(call, |x, b| float::ln(x) / float::ln(b))),
    Function::new("max", &[], NUMBER, |call| extreme(call, Ordering::Greater)).rest(number("numbers")),
    Function::new("min", &[], NUMBER, |call| extreme(call, Ordering::Less)).rest(number("numbers")),
    Function::new("parseint", &[any("number"), number("base")], NUMBER, parseint).predicting(|call| {
        if call[0].ty() == Type::String { Ok(Type::Number) } else { Err(call.mismatch(0, "a string")) }
    }),
    Function::new("pow", &[NUM, number("power")], NUMBER, |call| approximate(call, float::pow)),
    Function::new("range", &[], Constraint::List(&NUMBER), range).rest(number("params")),
    Function::new("signum", &[NUM], NUMBER, |call| Ok(Value::int(call.integer(0)?.signum()))),
    Function::new("sum", &[any("list")], NUMBER, sum),
];

/// Applies an operation on 64-bit floats to both arguments.
fn approximate(call: &Call, operation: fn(f64, f64) -> f64) -> Outcome {
    let operand = |index: usize| match call.number(index).to_f64() {
        float if float.is_finite() || call.number(index).is_infinite() => Ok(float),
        _ => Err(Failure::at(index, "the number is too large for a 64-bit float")),
    };
    let result = Number::from_f64(operation(operand(0)?, operand(1)?));
    result.map(Value::number).ok_or_else(|| Failure::new("the result is not a real number"))
}

fn extreme(call: &Call, wins: Ordering) -> Outcome {
    let numbers = (0..call.arguments.len()).map(|index| call.number(index));
    let best = numbers.reduce(|best, number| if number.cmp(best) == wins { number } else { best });
    best.cloned().map(Value::number).ok_or_else(|| Failure::new("at least one number is required"))
}

fn parseint(call: &Call) -> Outcome {
    let text = call[0].as_str().ok_or_else(|| call.mismatch(0, "a string"))?;
    let base @ 2..=62 = call.integer(1)? else { return Err(Failure::at(1, "the base must be from 2 to 62")) };
    let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
    if digits.len() > MAX_DIGITS {
        return Err(Failure::at(0, format!("the number exceeds the limit of {MAX_DIGITS} digits")));
    }
    // Above base 36, capital letters are digits of their own that follow the small ones.
    let digit = |c: char| Some(i64::from(c.to_digit(36)?) + if base > 36 && c.is_ascii_uppercase() { 26 } else { 0 });
    let magnitude = digits.chars().try_fold(IBig::ZERO, |sum, c| Some(sum * base + digit(c).filter(|&d| d < base)?));
    let magnitude = magnitude
        .filter(|_| !digits.is_empty())
        .ok_or_else(|| Failure::at(0, "the text is not a whole number in this base").quoting(text))?;
    Ok(Value::number(Number::from_bigint(if text.starts_with('-') { -magnitude } else { magnitude })))
}

fn range(call: &Call) -> Outcome {
    let (mut next, end) = match call.arguments.len() {
        // In OpenTofu this zero has the precision of a float, which later divisions show.
        1 => (Number::from_f64(0.0).expect("zero is a number"), call.number(0)),
        2 | 3 => (call.number(0).clone(), call.number(1)),
        _ => return Err(Failure::new("range takes a limit, or a start, a limit and an optional step")),
    };
    let step = match call.arguments.len() {
        3 => call.number(2).clone(),
        _ => Number::from(if end.cmp(&next).is_lt() { -1 } else { 1 }),
    };
    let before_end = if step.is_negative() { Ordering::Greater } else { Ordering::Less };
    if next.cmp(end) == before_end.reverse() || (step.is_zero() && next != *end) {
        return Err(Failure::at(2, "this step never reaches the limit"));
    }
    let mut numbers = Vec::new();
    while next.cmp(end) == before_end && next != *end {
        if numbers.len() == MAX_RANGE_LENGTH {
            return Err(Failure::new(format!("the range exceeds the limit of {MAX_RANGE_LENGTH} numbers")));
        }
        numbers.push(Value::number(next.clone()));
        next = next.plus(&step).map_err(|error| Failure::new("the step cannot be added").because(error))?;
    }
    Ok(Value::list(Type::Number, numbers))
}

fn sum(call: &Call) -> Outcome {
    let elements = call[0].elements().ok_or_else(|| call.mismatch(0, "a list, set or tuple"))?;
    if !call[0].is_wholly_known() {
        return Ok(Value::unknown(Type::Number));
    }
    let mut total: Option<Number> = None;
    for (position, element) in elements.iter().enumerate() {
        let term = convert(element, &Type::Number).ok().and_then(|term| term.as_number().cloned());
        let term = term.ok_or_else(|| Failure::at(0, format!("element {position} is not a number")))?;
        let sum = total.map_or_else(|| Ok(term.clone()), |total| total.plus(&term));
        total = Some(sum.map_err(|error| Failure::at(0, "the numbers have no sum").because(error))?);
    }
    total.map(Value::number).ok_or_else(|| Failure::at(0, "the list is empty, so it has no sum"))
}
