//! Where errors point, what they say about values, and what they keep to themselves.

use terrane_diag::Diagnostics;
use terrane_eval::{apply_steps, constant, index};
use terrane_value::{Marks, Value};

use crate::fixture::{Fixture, body, content, expr, on_large_stack, places};

fn fixture() -> Fixture {
    Fixture::new().with("var", r#"{ zones = ["a", "b"], size = 5, server = { name = "web" }, none = null }"#)
}

fn everything(errors: &Diagnostics) -> String {
    format!("{errors:?}")
}

#[test]
fn errors_point_at_the_smallest_cause() {
    for (text, expected) in [
        ("var.server.nmae", "No such attribute @ .nmae"),
        ("var.zones[var.size]", "No such element @ [var.size]"),
        ("var.none.a.b", "Access to a part of null @ .a"),
        ("1 + var.zones", "Unsuitable operand @ var.zones"),
        ("false || var.none", "Unsuitable operand @ var.none"),
        ("var.size ? 1 : 2", "Unsuitable condition @ var.size"),
        ("true ? 1 : []", "Results of a conditional do not match @ 1 : []"),
        (r#""a${var.server}b""#, "Value cannot be interpolated @ var.server"),
        ("[for v in var.size : v]", "Nothing to loop over @ var.size"),
        ("{ for v in [1, 1] : v + 1 => v }", "Repeated key @ v + 1"),
        (r#"join(",", var.size)"#, "Unsuitable argument @ var.size"),
        ("max(1, var.zones...)", "Unsuitable argument @ var.zones"),
        ("upper()", "Function failed @ )"),
        ("uper(1)", "No such function @ uper"),
        ("try(var.a, var.b)", "Nothing left to try @ try"),
        ("0 / 0", "Arithmetic has no result @ 0 / 0"),
        ("{ var.size = 1 }", "Key could be a reference or text @ var.size"),
    ] {
        assert_eq!(places(&fixture().evaluate(text).unwrap_err()), [expected], "{text}");
    }
}

#[test]
fn a_wrong_reference_cannot_be_caught() {
    for text in ["try(nope, 1)", "can(nope)", "true ? 1 : nope", "true || nope", "try(provider::a::nope(), 1)"] {
        assert_eq!(fixture().evaluate(text).unwrap_err()[0].summary, "Undeclared", "{text}");
    }
}

#[test]
fn misspelt_names_get_a_suggestion() {
    for (text, expected) in [("var.server.nmae", "name"), ("uper(1)", "upper"), ("templatfile(1)", "templatefile")] {
        let detail = &fixture().evaluate(text).unwrap_err()[0].detail;
        assert!(detail.ends_with(&format!("Did you mean {expected:?}?")), "{detail}");
    }
}

#[test]
fn a_mismatch_names_the_part_that_differs() {
    let errors = fixture().evaluate("true ? { a = [1], b = 1 } : { a = [true], b = 2 }").unwrap_err();
    assert!(errors[0].detail.contains(r#"attribute "a", at index 0, the first is a number and the second a bool"#));
}

#[test]
fn notes_give_the_values_at_the_failing_turn() {
    let errors = fixture().evaluate("[for i in [0, 2] : var.zones[i]]").unwrap_err();
    let notes: Vec<_> = errors[0].values.iter().map(|note| format!("{} {}", note.traversal, note.statement)).collect();
    assert_eq!(notes, ["i is 2", "var.zones is a tuple with 2 elements"]);
}

#[test]
fn notes_describe_each_name_once() {
    let mut fixture = fixture().with("secret", r#"sensitive({ a = "hush" })"#);
    fixture.names.insert("token".into(), Value::string("hush").with_marks(Marks::EPHEMERAL));
    let condition = expr("[var.size, var.size, var.none, var.server.nope, secret.a, token, later, [for x in [] : x]]");
    let notes = fixture.evaluator().value_notes(&condition);
    assert_eq!(
        notes.iter().map(|note| format!("{} {}", note.traversal, note.statement)).collect::<Vec<_>>(),
        [
            "later is a string that is not known yet",
            "secret.a is sensitive",
            "token is ephemeral",
            "var.none is null",
            "var.server is an object with 1 attribute",
            "var.size is 5",
        ]
    );
}

#[test]
fn a_loop_that_fails_on_every_turn_reports_a_few() {
    // Each note looks its name up once more, which tells how many errors were worded.
    let worded = |turns: usize| {
        let fixture = Fixture::new();
        let errors = fixture.evaluate(&format!("[for i in range({turns}) : true && local[i]]")).unwrap_err();
        assert_eq!(errors.len(), 3);
        fixture.lookups.into_inner() - turns
    };
    assert_eq!(worded(500), worded(1000));
}

#[test]
fn no_error_shows_a_secret() {
    let fixture = Fixture::new()
        .with("word", r#"sensitive("hush")"#)
        .with("number", "sensitive(31337)")
        .with("words", r#"sensitive(["hush", "hush"])"#)
        .with("keyed", r#"sensitive({ hush = { hush = "hush" } })"#)
        .with("code", r#"sensitive("$${hush}")"#)
        .with("broken", r#"sensitive("$${hush hush}")"#)
        .with("spaced", r#"sensitive({ "hush hush" = 1 })"#);
    for text in [
        "word + 1",
        "{ a = 1 }[word]",
        "tomap({ a = 1 })[word]",
        "[1][number]",
        "[1][-number]",
        "[1][word]",
        "keyed.hash",
        "keyed[*].hash",
        "tonumber(word)",
        "max(words...)",
        "true ? keyed : { a = [] }",
        "{ for v in [word, word] : v => 1 }",
        "{ for v in words : v => 1 }",
        "[for v in words : tonumber(v)]",
        "[for v in words : file(v)]",
        "[for v in words : {}[v]]",
        "[for k, v in keyed : k + 1]",
        "[for k, v in keyed : v.hash]",
        "[for k, v in keyed : true ? v : { a = [] }]",
        r#"[for v in words : [for part in split(",", v) : part + 1]]"#,
        r#""%{for v in words}${v + 1}%{endfor}""#,
        "try(tonumber(word), [for v in words : v + 1])",
        "templatefile(word, {})",
        "[for v in words : templatefile(v, {})]",
        r#"templatefile("tests/templates/tree.tftpl", { n = word })"#,
        r#"templatestring("$${v + 1}", { v = word })"#,
        r#"templatestring("$${hash}", keyed)"#,
        r#"[for v in words : templatestring("$${tonumber(v)}", { v = v })]"#,
        r#"templatestring("a", spaced)"#,
        "templatestring(code, {})",
        "templatestring(broken, {})",
    ] {
        let report = everything(&fixture.evaluate(text).unwrap_err());
        assert!(!report.contains("hush") && !report.contains("31337"), "{text}: {report}");
    }
}

#[test]
fn a_constant_has_no_names_and_no_functions() {
    assert_eq!(content(&constant(&expr(r#"[for n in [1, 2] : "n${n * 2}"]"#)).unwrap()), r#"["n2", "n4"]"#);
    let errors = constant(&expr("[var.a, upper(1)]")).unwrap_err();
    assert_eq!(places(&errors), ["Reference in a constant @ var.a", "Function call in a constant @ upper"]);
}

#[test]
fn a_json_string_is_a_template_except_in_a_constant() {
    let body = body(r#"{"a": {"${local.k}": "${1 + 1}"}, "b": {"k": 1, "k": 2}, "c": "${"}"#);
    let [a, b, c] = ["a", "b", "c"].map(|name| &body.attribute(name).unwrap().expr);
    assert_eq!(content(&constant(a).unwrap()), r#"{"${local.k}": "${1 + 1}"}"#);
    assert_eq!(content(&fixture().evaluator().evaluate(a).unwrap()), r#"{"key": 2}"#);
    assert_eq!(constant(b).unwrap_err()[0].summary, "Repeated key");
    assert!(fixture().evaluator().evaluate(c).is_err());
}

#[test]
fn steps_and_indexes_work_without_an_evaluator() {
    let (var, path) = (&fixture().names["var"], expr("var.zones[1]"));
    let steps = &path.as_traversal().unwrap().steps;
    assert_eq!(content(&apply_steps(var, steps).unwrap()), r#""b""#);
    assert_eq!(places(&apply_steps(var, &steps[1..]).unwrap_err()), ["No such attribute @ [1]"]);
    assert_eq!(content(&index(var, &Value::string("size"), &path.span).unwrap()), "5");
}

#[test]
fn the_deepest_expression_that_parses_is_evaluated() {
    on_large_stack(|| {
        let depth = terrane_syntax::MAX_NESTING - 10;
        let text = format!("{}1{}", "abs(".repeat(depth), ")".repeat(depth));
        assert_eq!(fixture().evaluate(&text).unwrap().as_i64(), Some(1));
    });
}

#[test]
fn nested_failures_of_try_do_not_multiply_the_work() {
    on_large_stack(|| {
        let fixture = fixture();
        let text = format!("{}provider::test::tick(){}", "try(".repeat(40), ")".repeat(40));
        assert_eq!(fixture.evaluate(&text).unwrap_err().len(), 1);
        assert_eq!(fixture.ticks.into_inner(), 41);
    });
}
