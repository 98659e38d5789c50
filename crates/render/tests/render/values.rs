//! State, outputs and the console's forms.

use std::sync::Arc;

use terrane_render::{Style, json, text};
use terrane_review::StateReview;
use terrane_state::{Output, State};
use terrane_value::{Marks, Type, Value};

use crate::fixture::*;

#[test]
fn values_print_as_in_the_console() {
    let numbers = vec![Value::int(1)];
    let object = Value::object([
        ("a", value("null")),
        ("b", Value::null(Type::String)),
        ("c", Value::list(Type::String, Vec::new())),
        ("d", Value::map(Type::Number, [("a", Value::int(1))])),
        ("e", Value::set(Type::Number, numbers)),
        ("f", Value::string("x\ny")),
        ("g", Value::int(1).with_marks(Marks::SENSITIVE)),
        ("h", Value::null(Type::list(Type::Number))),
        ("i", Value::null(value("[1]").ty())),
    ]);
    check(
        &text::value(&object),
        r#"
{
  "a" = null
  "b" = tostring(null)
  "c" = tolist([])
  "d" = tomap({
    "a" = 1
  })
  "e" = toset([
    1,
  ])
  "f" = <<-EOT
  x
  y
  EOT
  "g" = (sensitive value)
  "h" = tolist(null) /* of number */
  "i" = null /* tuple */
}"#,
    );
    assert_eq!(text::value(&Value::string("a\nEOT\n")), "<<EOT_\na\nEOT\n\nEOT_");
}

#[test]
fn types_print_as_in_the_console() {
    let list = Type::list(Type::object([("c", Type::set(Type::Number))]));
    check(
        &text::type_of(&Type::object([("a", list), ("b", value("[]").ty()), ("c", Type::Dynamic)])),
        "
object({
    a: list(
        object({
            c: set(number),
        }),
    ),
    b: tuple([]),
    c: dynamic,
})",
    );
}

#[test]
fn outputs_hide_secrets_in_text_and_keep_exact_numbers_in_json() {
    let outputs = [("n".into(), Output { value: value("12345678901234567890.25"), sensitive: true })].into();
    assert_eq!(text::outputs(&outputs), "n = <sensitive>\n");
    check(
        &json::outputs(&outputs),
        r#"
{
  "n": {
    "sensitive": true,
    "type": "number",
    "value": 12345678901234567890.25
  }
}
"#,
    );
}

#[test]
fn only_a_primitive_has_a_raw_form() {
    assert_eq!(text::raw("o", &Value::string("a\n\x1b")).unwrap(), "a\n\x1b");
    assert!(text::raw("o", &value("[1]")).unwrap_err()[0].detail.contains("\"o\" is of type tuple"));
    assert!(text::raw("o", &value("null")).unwrap_err()[0].detail.contains("is null"));
}

#[test]
fn state_prints_whole_objects() {
    let object =
        thing(r#"{"input": "s", "output": "s", "secret": "t", "text": "a\nb\n", "item": [{"a": "1"}], "list": [1]}"#);
    let mut state = state(&[("test_thing.a", sensitive(object, "input")), ("test_thing.b", thing("{}"))]);
    state.outputs.insert("o".into(), Output { value: value(r#"{"a": null}"#), sensitive: false });
    check(
        &text::state(&StateReview::new(&state, None, &Default::default(), &providers()), Style::PLAIN).unwrap(),
        r#"
# test_thing.a:
resource "test_thing" "a" {
    input  = (sensitive value)
    list   = [
        1,
    ]
    output = (sensitive value)
    secret = (sensitive value)
    text   = <<-EOT
        a
        b
    EOT

    item {
        a = "1"
    }
}

# test_thing.b:
resource "test_thing" "b" {}


Outputs:

o = {
    a = null
}
"#,
    );
}

#[test]
fn an_object_of_an_older_schema_is_upgraded_and_one_of_a_newer_is_refused() {
    let shown = |version| {
        let mut state: State = state(&[("test_thing.a", thing("{}"))]);
        let object = state.instances.values_mut().next().and_then(|instance| instance.current.as_mut()).unwrap();
        Arc::make_mut(object).schema_version = version;
        text::state(&StateReview::new(&state, None, &Default::default(), &providers()), Style::PLAIN)
    };
    assert!(shown(SCHEMA_VERSION - 1).unwrap().contains("upgraded from 0"));
    assert!(shown(SCHEMA_VERSION + 1).unwrap_err().to_string().contains("a newer version of the provider"));
}
