//! Type constraints and their defaults.

use terrane_eval::TypeConstraint;
use terrane_value::Type;

use crate::fixture::{Fixture, body, describe, expr, places};

/// A constraint, a value, and what a variable of that type holds in OpenTofu 1.11.5.
const CASES: &[(&str, &str, &str)] = &[
    ("list", r#"[1, "a"]"#, r#"["1", "a"] : list(string)"#),
    ("any", r#"[1, "a"]"#, r#"[1, "a"] : tuple([number, string])"#),
    ("tuple([string, bool])", r#"[1, "true"]"#, r#"["1", true] : tuple([string, bool])"#),
    ("object({ a = string })", "{ a = 1, extra = 2 }", r#"{"a": "1"} : object({a=string})"#),
    (
        "object({ a = optional(number, 8), b = optional(string) })",
        "{}",
        r#"{"a": 8, "b": null} : object({a=number, b=string})"#,
    ),
    ("object({ a = optional(number, 8) })", "{ a = null }", r#"{"a": 8} : object({a=number})"#),
    ("object({ a = optional(number, 8) })", "null", "null : object({a=number})"),
    ("object({ a = optional(string, 8) })", "tomap({})", r#"{"a": "8"} : object({a=string})"#),
    (
        "object({ o = optional(object({ a = optional(bool, true) }), {}) })",
        "{}",
        r#"{"o": {"a": true}} : object({o=object({a=bool})})"#,
    ),
    (
        "object({ o = optional(object({ a = optional(bool, true) })) })",
        "{}",
        r#"{"o": null} : object({o=object({a=bool})})"#,
    ),
    (
        "object({ o = optional(list(object({ a = optional(bool, true) })), [{}]) })",
        "{}",
        r#"{"o": [{"a": true}]} : object({o=list(object({a=bool}))})"#,
    ),
    (
        "list(object({ a = optional(number, 8) }))",
        r#"[{}, { a = "2" }, null]"#,
        r#"[{"a": 8}, {"a": 2}, null] : list(object({a=number}))"#,
    ),
    (
        "list(object({ a = optional(number, 8) }))",
        "tolist([{ a = null }, { a = 2 }])",
        r#"[{"a": 8}, {"a": 2}] : list(object({a=number}))"#,
    ),
    (
        "list(object({ a = optional(any, 8) }))",
        r#"[{}, { a = "x" }]"#,
        r#"[{"a": "8"}, {"a": "x"}] : list(object({a=string}))"#,
    ),
    (
        "list(object({ a = optional(any) }))",
        r#"[{}, { a = "x" }]"#,
        r#"[{"a": null}, {"a": "x"}] : list(object({a=string}))"#,
    ),
    (
        "set(object({ a = optional(number, 8) }))",
        "toset([{ a = null }, { a = 8 }])",
        r#"[{"a": 8}] : set(object({a=number}))"#,
    ),
    (
        "map(object({ a = optional(list(string), []) }))",
        "{ x = {}, y = { a = [1] } }",
        r#"{"x": {"a": []}, "y": {"a": ["1"]}} : map(object({a=list(string)}))"#,
    ),
    (
        "map(object({ a = optional(map(string), {}) }))",
        "tomap({ x = { a = null } })",
        r#"{"x": {"a": {}}} : map(object({a=map(string)}))"#,
    ),
    (
        "tuple([bool, object({ a = optional(number, 8) })])",
        "[true, {}]",
        r#"[true, {"a": 8}] : tuple([bool, object({a=number})])"#,
    ),
    (
        "object({ x = string, a = optional(any, 8) })",
        r#"tomap({ x = "s" })"#,
        r#"{"a": "8", "x": "s"} : object({a=string, x=string})"#,
    ),
    (
        "object({ a = optional(number, 8), b = number })",
        "sensitive({ b = 1 })",
        r#"{"a": 8, "b": 1} : object({a=number, b=number}) sensitive at ."#,
    ),
    (
        "object({ a = optional(number, 8), b = number })",
        "{ a = sensitive(null), b = sensitive(1) }",
        r#"{"a": 8, "b": 1} : object({a=number, b=number}) sensitive at .b"#,
    ),
    (
        "list(object({ a = optional(number, 8) }))",
        "[{}, sensitive({})]",
        r#"[{"a": 8}, {"a": 8}] : list(object({a=number})) sensitive at [1]"#,
    ),
];

fn apply(constraint: &str, value: &str) -> String {
    let value = Fixture::new().evaluate(value).unwrap();
    let result = TypeConstraint::parse(&expr(constraint)).unwrap().apply(&value);
    result.map_or_else(|error| format!("error: {error}"), |value| describe(&value))
}

#[test]
fn defaults_are_filled_in_before_conversion() {
    for (constraint, value, expected) in CASES {
        assert_eq!(apply(constraint, value), *expected, "{value} as {constraint}");
    }
}

#[test]
fn an_unknown_attribute_with_a_default_cannot_be_null() {
    let value = Fixture::new().evaluate("{ a = later, b = later }").unwrap();
    let constraint = TypeConstraint::parse(&expr(r#"object({ a = optional(string, "d"), b = optional(string) })"#));
    let result = constraint.unwrap().apply(&value).unwrap();
    assert_eq!(["a", "b"].map(|name| result.get(name).unwrap().is_never_null()), [true, false]);
}

#[test]
fn an_error_names_the_part_unless_its_key_is_secret() {
    assert!(apply("map(map(number))", r#"{ open = { hush = "x" } }"#).contains("hush"));
    let error = apply("map(map(number))", r#"{ open = sensitive({ hush = "x" }) }"#);
    assert!(error.contains("open") && error.contains("number") && !error.contains("hush"), "{error}");
}

#[test]
fn a_json_constraint_is_a_string() {
    let body = body(r#"{"a": "set(string)", "b": "map"}"#);
    let parse = |name| TypeConstraint::parse(&body.attribute(name).unwrap().expr).unwrap().ty;
    assert_eq!([parse("a"), parse("b")], [Type::set(Type::String), Type::map(Type::Dynamic)]);
}

#[test]
fn malformed_constraints_are_refused() {
    for (text, expected) in [
        ("strnig", "Malformed type @ strnig"),
        (r#""string""#, r#"Malformed type @ "string""#),
        ("set", "Malformed type @ set"),
        ("list(list)", "Malformed type @ list"),
        ("list(string, bool)", "Malformed type @ list(string, bool)"),
        ("string()", "Malformed type @ string()"),
        ("list(optional(bool))", "Malformed type @ optional(bool)"),
        ("tuple(string)", "Malformed type @ string"),
        ("object([])", "Malformed type @ []"),
        (r#"object({ "a" = bool })"#, r#"Malformed type @ "a""#),
        ("object({ a = bool, a = bool })", "Malformed type @ a"),
        ("object({ a = optional() })", "Malformed type @ optional()"),
        ("object({ a = optional(number, []) })", "Unsuitable default @ []"),
        ("object({ a = optional(number, var.n) })", "Reference in a constant @ var.n"),
    ] {
        assert_eq!(places(&TypeConstraint::parse(&expr(text)).unwrap_err()), [expected]);
    }
}
