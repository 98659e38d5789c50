//! Calls the functions through expressions, with just enough of an evaluator to write them down.

mod differences;
mod files;
mod generated;
mod impure;
mod recorded;

use terrane_diag::Source;
use terrane_functions::{CallError, Environment, Phase, lookup};
use terrane_os::Context;
use terrane_syntax::{BinaryOp, Expr, ExprKind, NumberLiteral, UnaryOp, parse_expression};
use terrane_value::{Marks, Number, Type, Value, View};

fn environment_of(phase: Phase) -> Environment {
    Environment::new(phase, &Context::of_process().unwrap())
}

fn planning() -> Environment {
    environment_of(Phase::Plan { timestamp: "2024-05-06T07:08:09Z".into() })
}

fn call_in(environment: &Environment, name: &str, arguments: &[Value]) -> Result<Value, CallError> {
    lookup(name).unwrap_or_else(|| panic!("there is no function {name}")).call(arguments, environment)
}

fn call(name: &str, arguments: &[Value]) -> Result<Value, CallError> {
    call_in(&planning(), name, arguments)
}

fn evaluate(source: &str) -> Result<Value, CallError> {
    value_of(&parse_expression(&Source::new("test", source)).unwrap_or_else(|_| panic!("cannot parse {source}")))
}

/// Any reference is an unknown string, and any conditional is `true ? null : x`.
fn value_of(expr: &Expr) -> Result<Value, CallError> {
    let all = |exprs: &[Expr]| exprs.iter().map(value_of).collect::<Result<Vec<_>, _>>();
    Ok(match &expr.kind {
        ExprKind::Null => Value::null(Type::Dynamic),
        ExprKind::Bool(truth) => Value::bool(*truth),
        ExprKind::Number(NumberLiteral::Int(number)) => Value::number(Number::literal(*number)),
        ExprKind::Number(NumberLiteral::Text(text)) => Value::number(Number::parse(text).unwrap()),
        ExprKind::String(text) => Value::string(text),
        ExprKind::Tuple(items) => Value::tuple(all(items)?),
        ExprKind::Object(items) => {
            let mut entries = Vec::new();
            for item in items {
                entries.push((value_of(&item.key)?.as_name().unwrap().clone(), value_of(&item.value)?));
            }
            Value::object(entries)
        }
        ExprKind::Call(function) => call(&function.name.text, &all(&function.arguments)?)?,
        ExprKind::Traversal(_) => Value::unknown(Type::String),
        ExprKind::Conditional(conditional) => Value::null(value_of(&conditional.otherwise)?.ty()),
        ExprKind::Unary(UnaryOp::Negate, operand) => Value::number(value_of(operand)?.as_number().unwrap().negated()),
        ExprKind::Binary(BinaryOp::NotEqual, a, b) => {
            let equal = value_of(a)?.equals(&value_of(b)?);
            equal.as_bool().map_or(equal, |equal| Value::bool(!equal))
        }
        other => panic!("the tests do not evaluate {other:?}"),
    })
}

/// `error`, or the value with its type if it is wholly known, and its sensitive paths if it has any.
fn describe(source: &str) -> String {
    let Ok(value) = evaluate(source) else { return "error".into() };
    let mut text = show(&value);
    if value.is_wholly_known() {
        text += &format!(" : {}", show_type(&value.ty()));
    }
    let paths = value.marked_paths(Marks::SENSITIVE);
    if !paths.is_empty() {
        let paths = paths.iter().map(|path| if path.0.is_empty() { ".".into() } else { path.to_string() });
        text += &format!(" sensitive at {}", paths.collect::<Vec<_>>().join(" "));
    }
    text
}

fn commas(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

/// JSON in ASCII.
fn show(value: &Value) -> String {
    let unit = |unit: u16| match char::from_u32(unit.into()) {
        Some(c @ ('"' | '\\' | '\n' | '\r' | '\t')) => c.escape_default().to_string(),
        Some(c @ ' '..='~') => c.to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    let quote = |text: &str| format!("\"{}\"", text.encode_utf16().map(unit).collect::<String>());
    match value.view() {
        View::Null => "null".into(),
        View::Unknown => "(unknown)".into(),
        View::Bool(truth) => truth.to_string(),
        View::Number(number) => number.to_string(),
        View::String(text) => quote(text),
        View::List(items) | View::Set(items) | View::Tuple(items) => format!("[{}]", commas(items.iter().map(show))),
        View::Map(entries) | View::Object(entries) => {
            format!("{{{}}}", commas(entries.iter().map(|(key, item)| format!("{}: {}", quote(key), show(item)))))
        }
    }
}

fn show_type(ty: &Type) -> String {
    match ty {
        Type::Dynamic => "dynamic".into(),
        Type::Bool | Type::Number | Type::String => ty.to_string(),
        Type::List(element) => format!("list({})", show_type(element)),
        Type::Set(element) => format!("set({})", show_type(element)),
        Type::Map(element) => format!("map({})", show_type(element)),
        Type::Tuple(elements) => format!("tuple([{}])", commas(elements.iter().map(show_type))),
        Type::Object(attributes) => {
            format!("object({{{}}})", commas(attributes.iter().map(|(name, ty)| format!("{name}={}", show_type(ty)))))
        }
    }
}

#[track_caller]
fn check(source: &str, expected: &str) {
    assert_eq!(describe(source), expected, "{source}");
}

#[track_caller]
fn check_error(source: &str, part: &str) {
    let message = evaluate(source).expect_err(source).message;
    assert!(message.contains(part), "{source}: {message}");
}
