//! Types, empty values, and the functions that pick or clear attributes.

use terrane_schema::*;
use terrane_value::{Marks, Path, PathStep, Type, Value};

use crate::{object, with_blocks, with_nested_type};

fn with_secrets(nesting: Nesting) -> Block {
    let inner = [
        ("key", Attribute::optional(Type::String)),
        ("secret", Attribute::optional(Type::String).sensitive().write_only()),
    ];
    Block::new(inner.clone(), [("b", NestedBlock::new(nesting, Block::of_attributes(inner)))])
}

#[test]
fn blocks_with_dynamic_attributes_form_tuples_and_objects() {
    let inner = || Block::of_attributes([("a", Attribute::optional(Type::Dynamic))]);
    let nestings = [("group", Nesting::Group), ("list", Nesting::List), ("map", Nesting::Map)];
    let block =
        Block::new(inner().attributes, nestings.map(|(name, nesting)| (name, NestedBlock::new(nesting, inner()))));
    assert_eq!(block.ty().to_string(), "object({a = any, group = object({a = any}), list = any, map = any})");
    assert_eq!(
        format!("{:?}", block.empty_value()),
        r#"{"a": null(any), "group": {"a": null(any)}, "list": [], "map": {}}"#
    );
}

#[test]
fn flagged_attributes_are_found_and_a_set_stands_for_its_content() {
    for (nesting, blocks, expected) in [
        (Nesting::List, "[{},{}]", &[".b[0].secret", ".b[1].secret", ".secret"][..]),
        (Nesting::Map, "{'k':{}}", &[r#".b["k"].secret"#, ".secret"]),
        (Nesting::Set, "[{}]", &[".b", ".secret"]),
        (Nesting::Set, "[]", &[".secret"]),
        (Nesting::Single, "'?'", &[".secret"]),
    ] {
        let block = with_secrets(nesting);
        let value = object(&block, &format!("{{'b':{blocks}}}"));
        assert_eq!(sensitive_paths(&block, &value).iter().map(Path::to_string).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn write_only_values_are_cleared_with_their_marks() {
    let block = with_secrets(Nesting::List);
    let value = object(&block, "{'key':'k','secret':'s','b':[{'secret':'s'}]}");
    let value = value.with_marks_at(&sensitive_paths(&block, &value), Marks::EPHEMERAL);
    let cleared = without_write_only(&block, &value.with_marks_at(&[Path::attribute("key")], Marks::SENSITIVE));
    assert_eq!(cleared, object(&block, "{'key':'k','b':[{}]}"));
    assert_eq!(cleared.marked_paths(Marks::ALL), [Path::attribute("key")]);
}

#[test]
fn what_only_the_provider_sets_is_cleared() {
    let block = with_nested_type(Nesting::Set, Attribute::optional);
    let cleared = without_computed_only(&block, &object(&block, "{'b':[{'id':'1','mode':'m'}]}"));
    assert_eq!(cleared, object(&block, "{'b':[{'mode':'m'}]}"));
}

#[test]
fn legacy_blocks_are_never_null_or_unknown() {
    let block = with_blocks(Nesting::List);
    assert_eq!(normalize_legacy(&block, &object(&block, "{'b':null}")), object(&block, "{'b':[]}"));
    assert_eq!(
        normalize_legacy(&block, &object(&block, "{'b':'?'}")),
        object(&block, "{'b':[{'id':'?','key':'?','mode':'?'}]}")
    );
}

#[test]
fn paths_lead_to_attributes() {
    let (block, blocks) = (with_secrets(Nesting::Map), Path::attribute("b"));
    let element = blocks.child(PathStep::Key("secret".into()));
    assert!(block.attribute_at(&element.child(PathStep::Attribute("secret".into()))).unwrap().sensitive);
    for path in [blocks, element, Path::attribute("key").child(PathStep::Index(0)), Path::default()] {
        assert!(block.attribute_at(&path).is_none(), "{path}");
    }
}

#[test]
fn coercion_refuses_missing_and_extra_attributes() {
    let block = Block::of_attributes([("a", Attribute::required(Type::Number))]);
    let error = |entries: &[&str]| {
        coerce(&block, &Value::object(entries.iter().map(|name| (*name, Value::bool(true))))).unwrap_err()
    };
    assert_eq!(error(&[]).to_string(), r#"the attribute "a" is required"#);
    assert_eq!(error(&["z"]).to_string(), r#"the attribute "z" is not expected"#);
    assert_eq!(error(&["a"]).to_string(), "at .a: expected a number, but found a bool");
}
