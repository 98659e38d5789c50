//! The order and the identity of set elements.

use terrane_value::{Type, Value, convert};

use crate::{plain, value};

fn set(text: &str) -> Value {
    convert(&value(text), &Type::set(Type::Dynamic)).unwrap()
}

#[test]
fn order() {
    for (given, expected) in [
        (r#"["b","a","B","a"]"#, r#"["B","a","b"]"#),
        ("[10,9,1.0,1]", "[1,9,10]"),
        ("[true,null,false]", "[false,true,null]"),
        (r#"[{"a":9},{"a":10}]"#, r#"[{"a":10},{"a":9}]"#),
        (r#"[["a"],["a b"],["a\n"]]"#, r#"[["a b"],["a"],["a\n"]]"#),
        ("[[2],[100000000000],[1.5]]", "[[1.5],[100000000000],[2]]"),
    ] {
        assert_eq!(plain(&set(given)), expected);
    }
}

#[test]
fn elements_that_sort_alike_keep_their_order_but_not_for_equality() {
    let (a, b) = (set("[[100000000002],[100000000001]]"), set("[[100000000001],[100000000002]]"));
    assert_eq!(plain(&a), "[[100000000002],[100000000001]]");
    assert_eq!(a, b);
    assert_ne!(a, set("[[100000000001],[100000000003]]"));
}

#[test]
fn unknown_elements_never_merge() {
    let set = Value::set(Type::String, vec![Value::dynamic(), Value::string("a"), Value::dynamic()]);
    assert_eq!(format!("{set:?}"), r#"set["a", unknown(string), unknown(string)]"#);
    assert_eq!(set.length_bounds(), (1, Some(3)));
    assert_eq!(convert(&set, &Type::list(Type::Dynamic)).unwrap(), Value::unknown(Type::list(Type::String)));
    assert_eq!(plain(&set.unknown_as_null()), r#"["a",null]"#);
}

#[test]
fn strings_and_keys_are_normalized() {
    assert_eq!(plain(&set(r#"["e\u0301","\u00e9"]"#)), r#"["é"]"#);
    assert_eq!(plain(&Value::object([("e\u{301}", Value::int(1)), ("é", Value::int(2))])), r#"{"é":2}"#);
}
