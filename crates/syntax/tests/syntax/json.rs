use terrane_diag::Source;
use terrane_syntax::{Body, Expr, ExprKind, JsonString, enclosing_block, parse_json_file};

use crate::bodies::outline;
use crate::{faults, shape};

fn json(text: &str) -> Body {
    let (body, diagnostics) = parse_json_file(&Source::new("main.tf.json", text));
    assert!(diagnostics.is_empty(), "{text}\n{diagnostics}");
    body
}

fn blocks(text: &str, labels: usize) -> String {
    let body = json(text);
    match body.blocks_of("b", labels) {
        Ok(blocks) => outline(&Body { blocks: blocks.into_iter().cloned().collect(), ..Body::empty(&body.span) }),
        Err(error) => format!("{:?}", faults(&error)),
    }
}

fn string(expr: &Expr) -> &JsonString {
    let ExprKind::JsonString(string) = &expr.kind else { panic!("not a string: {expr:?}") };
    string
}

#[test]
fn values_are_exact() {
    let body =
        json("\u{feff}{\"a\": [null, true, -1, 1.50, 18446744073709551617, \"\\u00e9\\ud83d\\ude00\\/\\ud800\"]}");
    assert_eq!(outline(&body), "a=(tuple null true -1 #1.50 #18446744073709551617 json\"é😀/\u{fffd}\")");
}

#[test]
fn a_comment_property_counts_only_in_a_value() {
    assert_eq!(outline(&json(r#"{"//": "x", "a": {"//": 1}}"#)), r#"a=(object json"//" 1)"#);
    assert_eq!(blocks(r#"{"b": {"//": "x", "a": 1}}"#, 0), "b{a=1}");
}

#[test]
fn arrays_and_repeated_keys_give_several_blocks() {
    assert_eq!(blocks(r#"{"b": [{"a": 1}, {"a": 2}], "b": {"a": 3}, "b": null}"#, 0), "b{a=1} b{a=2} b{a=3}");
    assert_eq!(blocks(r#"[{"b": {"x": [{}, {}]}}, {"b": [{"y": {}}, {"x": {}}]}]"#, 1), "b:x{} b:x{} b:y{} b:x{}");
    assert_eq!(blocks(r#"{"b": {"t": {"m": {}, "n": {"a": 1}}}}"#, 2), "b:t:m{} b:t:n{a=1}");
    assert_eq!(blocks(r#"{"b": [[{"a": 1}, {"c": 2}]]}"#, 0), "b{a=1 c=2}");
    assert_eq!(blocks(r#"{"b": []}"#, 0), "");
}

#[test]
fn misshapen_blocks_are_refused() {
    assert_eq!(blocks(r#"{"b": {"t": {}}}"#, 2), r#"[("Too few block labels", "{}")]"#);
    assert_eq!(blocks(r#"{"b": {"t": 1}}"#, 1), r#"[("JSON object expected", "1")]"#);
    assert_eq!(blocks(r#"{"b": [true]}"#, 0), r#"[("JSON object expected", "true")]"#);
}

#[test]
fn one_property_can_be_read_with_different_labels() {
    let body = json(r#"{"b": {"x": {}, "y": {}}}"#);
    assert_eq!([1, 0, 1].map(|labels| body.attributes[0].as_blocks(labels).unwrap().len()), [2, 1, 2]);
}

#[test]
fn a_repeated_key_is_an_error_only_for_an_argument() {
    let body = json(r#"{"a": 1, "b": {}, "a": 2, "b": {}}"#);
    assert_eq!(faults(&body.repeated_arguments(|name| name == "a")), [("Argument set twice", "\"a\"")]);
}

#[test]
fn dynamic_gives_blocks_unless_it_is_just_a_name() {
    assert_eq!(blocks(r#"{"b": {"dynamic": {"x": {"for_each": 1}}}}"#, 0), "b{dynamic:x{for_each=1}}");
    assert_eq!(blocks(r#"{"b": {"dynamic": true}}"#, 0), "b{dynamic=true}");
    let body = json(r#"{"locals": {"dynamic": {"x": {"content": 1}}}}"#);
    assert!(body.blocks_of("locals", 0).unwrap()[0].body.attribute("dynamic").is_some());
}

#[test]
fn ranges_inside_a_string_allow_for_its_escapes() {
    let body = json(r#"{"a": "\u00e9\n${m[\"k\"]} ${b}", "c": "\t${1 2}"}"#);
    let template = string(&body.attributes[0].expr).template().unwrap();
    let mut texts = Vec::new();
    template.children(&mut |child| texts.push(child.span.text()));
    assert_eq!(shape(template), r#"<"é\n" m["k"] " " b>"#);
    assert_eq!(texts, [r#"m[\"k\"]"#, "b"]);
    assert_eq!(faults(&string(&body.attributes[1].expr).template().unwrap_err()), [("Syntax error", "2")]);
}

#[test]
fn a_string_can_hold_a_reference_or_a_type() {
    let body = json(r#"{"a": "x.y[0]", "b": "all", "c": "list(string)"}"#);
    assert_eq!(body.attributes[0].expr.as_traversal().unwrap().span().text(), "x.y[0]");
    assert_eq!(body.attributes[1].expr.as_keyword(), Some("all"));
    assert_eq!(shape(string(&body.attributes[2].expr).expression().unwrap()), "(list string)");
}

#[test]
fn the_enclosing_block_is_named_as_in_native_syntax() {
    let body = json(r#"{"resource": {"a": {"b": {}, "c": {"x": 1}}}}"#);
    let span = body.blocks_of("resource", 2).unwrap()[1].body.attributes[0].span.clone();
    assert_eq!(enclosing_block(&span).as_deref(), Some("resource \"a\" \"c\""));
}

#[test]
fn malformed_json_is_refused_at_the_cause() {
    for (text, at) in [
        ("", ""),
        ("{\"a\": 1,}", "}"),
        ("{\"a\": [1 2]}", "2"),
        ("{a: 1}", "a"),
        ("{} x", "x"),
        ("// note\n{}", "/"),
        ("{\"a\": 01}", "01"),
        ("{\"a\": 1.}", "1."),
        ("{\"a\": True}", "T"),
        ("{\"a\": \"x\ny\"}", "\n"),
        ("{\"a\": \"\\q\"}", "\\"),
    ] {
        assert_eq!(faults(&parse_json_file(&Source::new("a.json", text)).1), [("Malformed JSON", at)], "{text}");
    }
    assert_eq!(faults(&parse_json_file(&Source::new("a.json", "1")).1), [("JSON object expected", "1")]);
}
