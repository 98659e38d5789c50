//! Schemas through their public interface.

mod checks;
mod codecs;
mod proposals;
mod reshaping;

use terrane_schema::{Attribute, Block, NestedBlock, NestedType, Nesting, coerce};
use terrane_value::{Type, Value, json};

/// `key` is set by the user, `id` by the provider and `mode` by either.
fn attributes() -> [(&'static str, Attribute); 3] {
    [
        ("id", Attribute::computed(Type::String)),
        ("key", Attribute::optional(Type::String)),
        ("mode", Attribute::optional_computed(Type::String)),
    ]
}

/// Those attributes, and blocks named `b` that have them too.
fn with_blocks(nesting: Nesting) -> Block {
    Block::new(attributes(), [("b", NestedBlock::new(nesting, Block::of_attributes(attributes())))])
}

/// One attribute `b`, whose objects have those attributes.
fn with_nested_type(nesting: Nesting, outer: fn(Type) -> Attribute) -> Block {
    let nested = NestedType { nesting, attributes: Block::of_attributes(attributes()).attributes };
    Block::of_attributes([("b", outer(Type::Dynamic).with_nested(nested))])
}

/// A value of the block from JSON with single quotes, in which the string `?` is unknown.
fn object(block: &Block, text: &str) -> Value {
    fn with_unknowns(value: &Value) -> Value {
        match (value.elements(), value.entries()) {
            (Some(items), _) => value.with_elements(items.iter().map(with_unknowns).collect()),
            (_, Some(entries)) => {
                value.with_entries(entries.iter().map(|(k, v)| (k.clone(), with_unknowns(v))).collect())
            }
            _ if value.as_str() == Some("?") => Value::dynamic(),
            _ => value.clone(),
        }
    }
    coerce(block, &with_unknowns(&json::decode_implied(&text.replace('\'', "\"")).unwrap())).unwrap()
}
