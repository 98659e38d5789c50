//! Refinements, and equality that may be unknown.

use terrane_value::{Refinement, Type, Value, convert};

use crate::value;

fn string() -> Value {
    Value::unknown(Type::String)
}

#[test]
fn equality() {
    let null = || Value::null(Type::Dynamic);
    let prefixed = string().refined(Refinement { prefix: Some("ab".into()), ..Refinement::default() });
    let positive =
        Value::unknown(Type::Number).refined(Refinement { min: Some((0.into(), false)), ..Refinement::default() });
    let pair = |a: Value, b: &str| Value::tuple(vec![a, Value::string(b)]);
    for (a, b, expected) in [
        (null(), Value::null(Type::String), Some(true)),
        (value("1"), value(r#""1""#), Some(false)),
        (value("[]"), Value::list(Type::String, Vec::new()), Some(false)),
        (string(), string(), None),
        (string(), null(), None),
        (string().not_null(), null(), Some(false)),
        (string(), value("1"), Some(false)),
        (Value::dynamic(), value("1"), None),
        (prefixed.clone(), Value::string("abc"), None),
        (prefixed, Value::string("a"), Some(false)),
        (positive.clone(), value("0"), Some(false)),
        (positive, value("1"), None),
        (pair(string(), "a"), value(r#"["x","b"]"#), None),
        (pair(Value::dynamic(), "a"), value(r#"["x","a"]"#), None),
        (pair(Value::dynamic(), "a"), value(r#"["x"]"#), Some(false)),
    ] {
        assert_eq!((a.equals(&b).as_bool(), b.equals(&a).as_bool()), (expected, expected), "{a:?} and {b:?}");
    }
}

#[test]
fn refinements_add_up_until_they_leave_one_value() {
    let at_least = Refinement { min: Some((2.into(), true)), ..Refinement::default() };
    let at_most = Refinement { max: Some((2.into(), true)), ..Refinement::default() };
    let bounded = Value::unknown(Type::Number).refined(at_least).refined(at_most);
    assert!(!bounded.is_known());
    assert_eq!(bounded.not_null(), Value::int(2));
    assert_eq!(Value::dynamic().not_null().refinement(), None);
}

#[test]
fn conversion_keeps_what_is_known_of_a_length() {
    let pair = Value::unknown(Type::tuple([Type::String, Type::String])).not_null();
    assert_eq!(
        convert(&pair, &Type::list(Type::Dynamic)).unwrap(),
        Value::list(Type::String, vec![string(), string()])
    );
    assert_eq!(convert(&pair, &Type::set(Type::Dynamic)).unwrap().length_bounds(), (1, Some(2)));
}
