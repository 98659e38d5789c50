//! JSON in both forms.

use terrane_value::{Number, Type, Value, json};

use crate::{plain, ty, value};

fn encode(value: &Value, ty: &Type) -> String {
    let mut text = String::new();
    json::encode(value, ty, &mut text).unwrap();
    text
}

#[test]
fn strings_have_go_escapes_and_numbers_stay_exact() {
    let text = r#"["\u003c\u0026\u003e\u2028\b\f\n\u0001\"\\é€😀",18446744073709551617,0.1,-0]"#;
    assert_eq!(plain(&value(text)), text);
    assert_eq!(value(r#""\ud83d\ude00 \ud83d \/""#), Value::string("😀 \u{fffd} /"));
}

#[test]
fn a_dynamic_position_carries_its_type() {
    let schema = ty("['object',{'a':'dynamic','b':'dynamic','c':'dynamic'}]");
    let set = Value::set(Type::Number, vec![Value::int(1)]);
    let object = Value::object([("a", set), ("b", Value::null(Type::String)), ("c", Value::null(Type::Dynamic))]);
    let text = r#"{"a":{"value":[1],"type":["set","number"]},"b":{"value":null,"type":"string"},"c":null}"#;
    assert_eq!(encode(&object, &schema), text);
    assert_eq!(json::decode(text, &schema), Ok(object));
}

#[test]
fn old_states_are_read_with_some_tolerance() {
    let schema = ty("['object',{'a':'number','b':'string','c':'bool'}]");
    let text = r#"{"b":1.0,"gone":[{}],"a":"2"}"#;
    assert_eq!(plain(&json::decode_lenient(text, &schema).unwrap()), r#"{"a":2,"b":"1.0","c":null}"#);
    assert_eq!(json::decode(text, &schema).unwrap_err().message, r#"the attribute "gone" is not expected"#);
}

#[test]
fn what_is_not_json_is_refused() {
    for text in
        ["", "[1,]", "{\"a\"}", "01", "1.", "-", "nul", "\"a", "\"\n\"", r#""\x""#, r#""\u12""#, "1 1", "1e9999999"]
    {
        assert!(json::decode_implied(text).is_err(), "{text}");
    }
    let error = json::decode_implied("[\n \"é\" x]").unwrap_err();
    assert_eq!(error.message, "invalid JSON at line 2, column 6: expected a comma or `]`");
    for value in [Value::dynamic(), Value::number(Number::infinity(false))] {
        assert!(json::encode_plain(&value, &mut String::new()).is_err());
    }
}

#[test]
fn nesting_is_limited() {
    let nested = |depth| json::decode_implied(&("[".repeat(depth) + &"]".repeat(depth))).map(drop);
    let thread = std::thread::Builder::new().stack_size(256 << 20);
    let results = thread.spawn(move || [json::MAX_DEPTH, json::MAX_DEPTH + 1].map(nested)).unwrap().join().unwrap();
    assert_eq!(results.map(|result| result.is_ok()), [true, false]);
}

#[test]
fn types_round_trip() {
    let text = r#"["object",{"a":["tuple",["bool",["map","dynamic"]]],"b":["set","string"]},["b"]]"#;
    let mut written = String::new();
    json::encode_type(&ty(text), &mut written);
    assert_eq!(written, text);
    for text in [r#""int""#, r#"["list"]"#, r#"["list","bool",[]]"#, r#"["object",[]]"#, "1"] {
        assert!(json::decode_type(text).is_err(), "{text}");
    }
}
