//! Conversion, unification and conformance.

use terrane_value::{Type, Value, conforms, convert, unify};

use crate::{plain, ty, value};

#[test]
fn values_convert() {
    for (given, constraint, expected, expected_type) in [
        ("1.50", "'string'", r#""1.5""#, "string"),
        (r#""1""#, "'bool'", "true", "bool"),
        (r#"[1,"a",null]"#, "['list','dynamic']", r#"["1","a",null]"#, "list(string)"),
        ("[]", "['set','dynamic']", "[]", "set(any)"),
        ("[[1],[]]", "['list','dynamic']", "[[1],[]]", "list(list(number))"),
        (r#"{"a":{"x":1},"b":{"y":"2"}}"#, "['map','dynamic']", r#"{"a":{"x":"1"},"b":{"y":"2"}}"#, "map(map(string))"),
        (
            r#"{"a":1,"z":2}"#,
            "['object',{'a':'string','b':'bool'},['b']]",
            r#"{"a":"1","b":null}"#,
            "object({a = string, b = bool})",
        ),
        ("[]", "['list',['object',{'a':'bool'},['a']]]", "[]", "list(object({a = bool}))"),
        (
            r#"[{"a":1},{"a":"x"},{}]"#,
            "['list',['object',{'a':'dynamic'},['a']]]",
            r#"[{"a":"1"},{"a":"x"},{"a":null}]"#,
            "list(object({a = string}))",
        ),
    ] {
        let converted = convert(&value(given), &ty(constraint)).unwrap();
        assert_eq!((plain(&converted).as_str(), converted.ty().to_string().as_str()), (expected, expected_type));
    }
}

#[test]
fn errors_name_the_place_and_never_the_value() {
    for (given, constraint, expected) in [
        (
            r#"{"k":["secret"]}"#,
            "['map',['list','number']]",
            r#"at ["k"][0]: expected a number, but this string does not hold one"#,
        ),
        ("true", "'number'", "expected a number, but found a bool"),
        ("[1,true]", "['list','dynamic']", "the elements have no type in common"),
        ("[[1],null]", "['list','dynamic']", "the elements have no type in common"),
        ("[{}]", "['set',['object',{'a':'bool'}]]", r#"at [0]: the attribute "a" is required"#),
        ("[1]", "['tuple',[]]", "expected a tuple of length 0, but found a tuple of length 1"),
    ] {
        assert_eq!(convert(&value(given), &ty(constraint)).unwrap_err().to_string(), expected);
    }
}

#[test]
fn types_are_checked_even_without_content() {
    let numbers = Type::list(Type::Number);
    for empty in [Value::null(numbers.clone()), Value::unknown(numbers.clone()), Value::list(Type::Number, Vec::new())]
    {
        assert!(convert(&empty, &Type::list(Type::Bool)).is_err());
        assert_eq!(convert(&empty, &Type::set(Type::Dynamic)).unwrap().ty(), Type::set(Type::Number));
    }
}

#[test]
fn types_unify() {
    for (a, b, expected) in [
        ("'number'", "'string'", "string"),
        ("'number'", "'bool'", ""),
        ("'dynamic'", "'number'", "number"),
        ("'dynamic'", "['list','number']", "any"),
        ("['set','number']", "['list','string']", "list(string)"),
        ("['tuple',[]]", "['set','bool']", "set(bool)"),
        ("['tuple',['number']]", "['tuple',['string']]", "tuple([string])"),
        ("['tuple',['number']]", "['tuple',[]]", "list(number)"),
        ("['object',{'a':'number'}]", "['object',{'b':'string'}]", "map(string)"),
        ("['object',{'a':'string'}]", "['map','number']", "map(string)"),
        ("['object',{'a':'bool'}]", "['object',{'a':'number'}]", ""),
        ("['object',{}]", "['tuple',[]]", ""),
    ] {
        for types in [[ty(a), ty(b)], [ty(b), ty(a)]] {
            assert_eq!(unify(&types).map(|ty| ty.to_string()).unwrap_or_default(), expected, "{types:?}");
        }
    }
}

#[test]
fn a_value_conforms_just_as_its_type_does() {
    let values =
        ["{}", "null", "[1]", r#"{"a":1}"#, r#"{"b":1}"#, r#"{"a":null}"#, r#"{"a":1,"b":1}"#, r#"{"a":{"a":1}}"#];
    let parts =
        ["'number'", "'string'", "'dynamic'", "['map','number']", "['object',{}]", "['object',{'a':'dynamic'}]"];
    let constraints = parts.iter().flat_map(|part| [ty(part), ty(&format!("['object',{{'a':{part}}}]"))]);
    for constraint in constraints {
        for text in values {
            assert_eq!(value(text).conforms_to(&constraint), conforms(&value(text).ty(), &constraint), "{text}");
            let map = || convert(&value(text), &ty("['map','number']")).unwrap_or_else(|_| value(text));
            assert_eq!(map().conforms_to(&constraint), conforms(&map().ty(), &constraint), "{text} as a map");
        }
    }
}

#[test]
fn conformance_allows_only_dynamic_parts_to_differ() {
    let given = ty("['object',{'a':['list','number']}]");
    assert_eq!(conforms(&given, &ty("['object',{'a':['list','dynamic']}]")), Ok(()));
    assert_eq!(conforms(&given, &ty("['object',{'a':['set','number']}]")).unwrap_err().path.to_string(), ".a");
    assert!(conforms(&given, &ty("['object',{}]")).is_err());
    assert!(conforms(&Type::Dynamic, &Type::String).is_err());
}
