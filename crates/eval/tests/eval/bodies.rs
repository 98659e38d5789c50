//! Bodies decoded against a schema.

use terrane_eval::span_of_path;
use terrane_schema::{Attribute, Block, NestedBlock, NestedType, Nesting};
use terrane_value::{Path, PathStep, Type, Value, conforms};

use crate::fixture::{Fixture, body, content, places, sensitive_places};

fn leaf(ty: Type) -> Block {
    Block::of_attributes([("v", Attribute::optional(ty))])
}

/// A block whose only content is the nested block `b`.
fn around(nested: NestedBlock) -> Block {
    Block::new(Vec::<(&str, Attribute)>::new(), [("b", nested)])
}

fn nested(nesting: Nesting) -> Block {
    around(NestedBlock::new(nesting, leaf(Type::String)))
}

/// `b` blocks that have the argument `v` and `c` blocks.
fn two_levels() -> Block {
    let c = NestedBlock::new(Nesting::List, leaf(Type::String));
    around(NestedBlock::new(Nesting::List, Block::new([("v", Attribute::optional(Type::String))], [("c", c)])))
}

/// A semicolon stands for a line break.
fn decoded(schema: &Block, text: &str) -> Value {
    let value = Fixture::new().evaluator().decode(&body(&text.replace(';', "\n")), schema).unwrap();
    conforms(&value.ty(), &schema.ty()).unwrap();
    value
}

fn b(schema: &Block, text: &str) -> String {
    content(decoded(schema, text).get("b").unwrap())
}

fn errors(schema: &Block, text: &str) -> Vec<String> {
    let errors = Fixture::new().evaluator().decode(&body(&text.replace(';', "\n")), schema).unwrap_err();
    places(&errors).into_iter().map(|place| place.trim_end_matches([' ', '@', '{']).into()).collect()
}

fn dynamic(for_each: &str, content: &str) -> String {
    format!(r#"dynamic "b" {{; for_each = {for_each}; content {{; {content}; }}; }};"#)
}

#[test]
fn arguments_are_converted_and_absent_ones_are_null() {
    let schema = Block::of_attributes([
        ("id", Attribute::computed(Type::String)),
        ("name", Attribute::required(Type::String)),
        ("ports", Attribute::optional(Type::set(Type::Number))),
    ]);
    let value = decoded(&schema, r#"name = sensitive(1); ports = ["2", 1, 2]"#);
    assert_eq!(content(&value), r#"{"id": null, "name": "1", "ports": [1, 2]}"#);
    assert_eq!((value.ty(), sensitive_places(&value)), (schema.ty(), ".name".into()));
    assert_eq!(
        errors(&schema, r#"prots = []; ports = ["x"]; name {}"#),
        [
            "Unexpected argument @ prots",
            "Unexpected block @ name",
            "Argument missing",
            r#"Unsuitable value for argument @ ["x"]"#
        ]
    );
}

#[test]
fn every_missing_argument_is_reported() {
    let schema = Block::of_attributes(["a", "b", "c", "d", "e"].map(|name| (name, Attribute::required(Type::Bool))));
    assert_eq!(errors(&schema, "").len(), 5);
}

#[test]
fn a_wrong_name_comes_with_advice() {
    let block = NestedBlock::new(Nesting::List, leaf(Type::String));
    let schema = Block::new([("region", Attribute::optional(Type::String))], [("rule", block)]);
    for (text, advice) in [
        ("regoin = 1", r#"Did you mean "region"?"#),
        ("rules {}", r#"Did you mean "rule"?"#),
        ("rule = {}", "without the equals sign."),
        ("region {}", "with an equals sign."),
    ] {
        let errors = Fixture::new().evaluator().decode(&body(text), &schema).unwrap_err();
        assert!(errors[0].detail.ends_with(advice), "{errors}");
    }
}

#[test]
fn each_nesting_has_its_own_shape() {
    for (nesting, absent, text, present) in [
        (Nesting::Single, "null", "b { v = 1 }", r#"{"v": "1"}"#),
        (Nesting::Group, r#"{"v": null}"#, "b { v = 1 }", r#"{"v": "1"}"#),
        (Nesting::List, "[]", "b { v = 2 }; b { v = 1 }", r#"[{"v": "2"}, {"v": "1"}]"#),
        (Nesting::Set, "[]", "b { v = 2 }; b { v = 1 }; b { v = 2 }", r#"[{"v": "1"}, {"v": "2"}]"#),
        (Nesting::Map, "{}", r#"b "k" { v = 1 }"#, r#"{"k": {"v": "1"}}"#),
    ] {
        let schema = nested(nesting);
        assert_eq!([b(&schema, ""), b(&schema, text)], [absent, present]);
        assert_eq!([decoded(&schema, "").ty(), decoded(&schema, text).ty()], [schema.ty(), schema.ty()]);
    }
}

#[test]
fn blocks_with_untyped_arguments_keep_their_own_types() {
    let schema = |nesting| around(NestedBlock::new(nesting, leaf(Type::Dynamic)));
    assert_eq!(b(&schema(Nesting::List), "b { v = 1 }; b { v = [] }"), r#"[{"v": 1}, {"v": []}]"#);
    assert_eq!(b(&schema(Nesting::Map), r#"b "x" { v = 1 }; b "y" { v = [] }"#), r#"{"x": {"v": 1}, "y": {"v": []}}"#);
    assert_eq!(errors(&schema(Nesting::Set), "b { v = 1 }; b { v = [] }"), ["Blocks differ in type @ b"]);
}

#[test]
fn blocks_are_counted_and_their_labels_checked() {
    let limited =
        around(NestedBlock { min_items: 1, max_items: 2, ..NestedBlock::new(Nesting::List, leaf(Type::String)) });
    assert_eq!(errors(&limited, ""), ["Too few blocks"]);
    assert_eq!(errors(&limited, &dynamic("[1, 2, 3]", "")), [r#"Too many blocks @ dynamic "b""#]);
    assert_eq!(b(&limited, &format!("b {{}}; b {{}}; {}", dynamic("local.list", ""))), "(unknown)");
    assert_eq!(errors(&nested(Nesting::Single), "b {}; b {}"), ["Too many blocks @ b"]);
    assert_eq!(errors(&nested(Nesting::Map), "b {}"), ["Too few block labels @ b"]);
    assert_eq!(errors(&nested(Nesting::Map), r#"b "k" {}; b "k" {}"#), [r#"Repeated label @ b "k""#]);
}

#[test]
fn nested_attributes_may_leave_out_what_is_not_required() {
    let attributes = [("a".into(), Attribute::required(Type::Number)), ("z".into(), Attribute::computed(Type::Bool))];
    let inner = NestedType { nesting: Nesting::List, attributes: attributes.into() };
    let schema = Block::of_attributes([("b", Attribute::optional(Type::Dynamic).with_nested(inner))]);
    assert_eq!(b(&schema, r#"b = [{ a = "1" }]"#), r#"[{"a": 1, "z": null}]"#);
    assert_eq!(decoded(&schema, "b = local.any").ty(), schema.ty());
    assert_eq!(errors(&schema, "b = [{}]"), ["Unsuitable value for argument @ [{}]"]);
    assert_eq!(errors(&schema, "b { a = 1 }"), ["Unexpected block @ b"]);
}

#[test]
fn dynamic_blocks_take_their_place_among_static_ones() {
    let generated = dynamic("{ y = 2, x = 1 }", r#"v = "${b.key}${b.value}""#);
    let text = format!("b {{ v = 0 }}; {generated} b {{ v = 3 }}");
    assert_eq!(b(&nested(Nesting::List), &text), r#"[{"v": "0"}, {"v": "x1"}, {"v": "y2"}, {"v": "3"}]"#);
    assert_eq!(b(&nested(Nesting::List), &dynamic(r#"toset(["k"])"#, "v = b.key")), r#"[{"v": "k"}]"#);
    assert_eq!(b(&nested(Nesting::Single), &dynamic("[]", "nonsense = 1")), "null");
}

#[test]
fn dynamic_blocks_nest_and_name_their_iterators() {
    let inner = r#"dynamic "c" {; for_each = b.value; iterator = it; content { v = "${b.key}${it.value}" }; }"#;
    let expected = r#"[{"c": [{"v": "0a"}, {"v": "0b"}], "v": null}, {"c": [], "v": null}]"#;
    assert_eq!(b(&two_levels(), &dynamic(r#"[["a", "b"], []]"#, inner)), expected);
}

#[test]
fn dynamic_blocks_compute_their_labels() {
    let text = |for_each, label| dynamic(&format!("{for_each}; labels = [{label}]"), "v = b.key");
    let schema = nested(Nesting::Map);
    assert_eq!(b(&schema, &text(r#"["x", "y"]"#, "b.value")), r#"{"x": {"v": "0"}, "y": {"v": "1"}}"#);
    assert_eq!(b(&schema, &text("local.list", "b.value")), "(unknown)");
    for for_each in ["[later]", "[null]", "[sensitive(1)]", "sensitive([1])"] {
        assert_eq!(errors(&schema, &text(for_each, "b.value")), ["Unsuitable label @ b.value"]);
    }
    assert_eq!(errors(&schema, &text("[1]", "1, 2")), ["Malformed dynamic block @ [1, 2]"]);
    assert_eq!(errors(&schema, &dynamic("[1]", "")), ["Malformed dynamic block"]);
}

#[test]
fn an_unknown_for_each_leaves_the_blocks_unknown_but_checks_their_form() {
    for for_each in ["local.list", "local.any", "sensitive(local.map)"] {
        let schema = nested(Nesting::Set);
        let value = decoded(&schema, &dynamic(for_each, "v = [][0]"));
        assert_eq!((content(&value), value.ty()), (r#"{"b": (unknown)}"#.into(), schema.ty()));
        assert_eq!(errors(&schema, &dynamic(for_each, "w = 1")), ["Unexpected argument @ w"]);
    }
    assert_eq!(b(&nested(Nesting::Single), &dynamic("local.list", "v = 1")), r#"{"v": (unknown)}"#);
    assert_eq!(b(&nested(Nesting::List), &dynamic("[later]", "v = b.value")), r#"[{"v": (unknown)}]"#);
}

#[test]
fn a_sensitive_for_each_marks_the_arguments_and_whatever_uses_the_iterator() {
    let derived = r#"dynamic "c" {; for_each = [b.value]; content { v = c.value }; }"#;
    let unrelated = r#"dynamic "c" {; for_each = [1]; content { v = c.value }; }"#;
    let text = dynamic("sensitive([1])", &format!("v = 0; c {{ v = 0 }}; c {{ v = b.value }}; {derived}; {unrelated}"));
    assert_eq!(sensitive_places(&decoded(&two_levels(), &text)), ".b[0].c[1].v .b[0].c[2].v .b[0].v");
    assert_eq!(sensitive_places(&decoded(&nested(Nesting::Set), &dynamic("sensitive([1])", "v = 0"))), ".b");
}

#[test]
fn a_conversion_error_keeps_secret_keys_to_itself() {
    let schema = around(NestedBlock::new(Nesting::List, leaf(Type::map(Type::Number))));
    let fixture = Fixture::new()
        .with("secret", r#"sensitive({ hush = "hush" })"#)
        .with("all", "sensitive([nonsensitive(secret)])");
    for text in ["b { v = secret }".into(), dynamic("all", "v = b.value")] {
        let errors = fixture.evaluator().decode(&body(&text.replace(';', "\n")), &schema).unwrap_err();
        assert!(!format!("{errors:?}").contains("hush"), "{errors}");
    }
}

#[test]
fn malformed_dynamic_blocks_are_refused() {
    for (text, expected) in [
        (dynamic("null", ""), "Nothing to loop over @ null"),
        (dynamic("later", ""), "Nothing to loop over @ later"),
        (dynamic("[1]; v = 1", ""), "Malformed dynamic block @ v"),
        (dynamic("[1]; labels = []", ""), "Malformed dynamic block @ labels"),
        (dynamic("[1]; iterator = a.b", ""), "Malformed dynamic block @ a.b"),
        (dynamic("[1]; content {}", ""), "Malformed dynamic block @ content"),
        (dynamic("[1]; other {}", ""), "Malformed dynamic block @ other"),
        (r#"dynamic "b" { for_each = [] }"#.into(), "Malformed dynamic block"),
        (r#"dynamic "b" {; content {}; }"#.into(), "Malformed dynamic block"),
        (r#"dynamic "z" {}"#.into(), r#"Unexpected block @ "z""#),
        ("dynamic {}".into(), "Wrong number of labels @ dynamic"),
    ] {
        assert_eq!(errors(&nested(Nesting::List), &text), [expected], "{text}");
    }
}

#[test]
fn a_legacy_list_or_set_of_objects_may_be_written_as_blocks() {
    let element = Type::object([("v", Type::String), ("w", Type::list(Type::object([("x", Type::Bool)])))]);
    let list = Block::of_attributes([("b", Attribute::required(Type::list(element.clone())))]);
    assert_eq!(
        b(&list, "b { v = 1 }; b {; w { x = true }; }"),
        r#"[{"v": "1", "w": null}, {"v": null, "w": [{"x": true}]}]"#
    );
    assert_eq!(b(&list, &dynamic("[1]", "v = b.value")), r#"[{"v": "1", "w": null}]"#);
    assert_eq!([b(&list, "b = []"), b(&list, ""), b(&list, &dynamic("[]", ""))], ["[]", "null", "null"]);
    assert_eq!(b(&list, &dynamic("local.list", "v = 1")), "(unknown)");
    assert_eq!(errors(&list, "b = []; b {}"), ["Unexpected block @ b"]);

    let set = Attribute::optional(Type::set(element.clone()));
    assert_eq!(
        b(&Block::of_attributes([("b", set.clone())]), &dynamic("local.list", "v = 1")),
        r#"[{"v": (unknown), "w": null}]"#
    );
    let modern = Block::of_attributes([("b", set), ("object", Attribute::optional(element))]);
    assert_eq!(errors(&modern, "b {}"), ["Unexpected block @ b"]);
}

#[test]
fn the_schema_tells_blocks_from_arguments_in_json() {
    let list = nested(Nesting::List);
    assert_eq!(b(&list, r#"{"b": {"v": "${1 + 1}", "//": "a comment"}}"#), r#"[{"v": "2"}]"#);
    assert_eq!(b(&nested(Nesting::Map), r#"{"b": {"k": {"v": 1}}}"#), r#"{"k": {"v": "1"}}"#);
    let generated = r#""dynamic": {"b": {"for_each": [1], "iterator": "it", "content": {"v": "${it.value}"}}}"#;
    let text = format!(r#"{{"b": [{{"v": 0}}], {generated}, "b": {{"v": 2}}}}"#);
    assert_eq!(b(&list, &text), r#"[{"v": "0"}, {"v": "1"}, {"v": "2"}]"#);
    assert_eq!(errors(&list, r#"{"b": {"v": 1, "v": 2}}"#), [r#"Argument set twice @ "v""#]);
    assert_eq!(errors(&list, r#"{"c": {}}"#), [r#"Unexpected argument @ "c""#]);
}

#[test]
fn a_path_leads_back_to_the_text() {
    let text = r#"tags = { a = [1, 20] }
        b { v = 30 }
        b {
        }
        m "k" { v = 40 }
        dynamic "d" {
          for_each = x
          content { v = 50 }
        }"#;
    let found = |text: &str, path: &str| {
        let step = |step: &str| match (step.parse(), step.strip_prefix('@')) {
            (Ok(position), _) => PathStep::Index(position),
            (_, Some(key)) => PathStep::Key(key.into()),
            _ => PathStep::Attribute(step.into()),
        };
        span_of_path(&body(text), &Path(path.split('.').map(step).collect())).unwrap()
    };
    for (path, expected) in
        [("tags.@a.1", "20"), ("tags.@z", "{ a = [1, 20] }"), ("b.0.v", "30"), ("m.@k.v", "40"), ("d.7.v", "50")]
    {
        assert_eq!(found(text, path).text(), expected);
    }
    assert_eq!([found(text, "b.1.v"), found(text, "b.2.v")].map(|span| span.start_position().line), [3, 1]);
    assert_eq!(found(r#"{"b": {"v": 60}}"#, "b.0.v").text(), "60");
}
