//! Bringing a value that nearly fits a block into its exact form.

use terrane_value::{Name, PathError, Value, View, convert};

use crate::shape::{Shape, map_objects};
use crate::{Block, NestedBlock, Nesting};

/// Replaces the null and unknown blocks that providers of the legacy SDK return. Marks are kept.
pub fn normalize_legacy(block: &Block, value: &Value) -> Value {
    if value.is_null() {
        return Value::null(block.ty()).with_marks(value.marks());
    }
    if !value.is_known() {
        return with_unknown_content(block).with_marks(value.marks());
    }
    if block.blocks.is_empty() {
        return value.clone();
    }
    Shape::of(block).rewrite(value, |name, _, value| {
        // That SDK has neither maps of blocks nor dynamic types.
        let nested = block.blocks.get(name).filter(|n| n.nesting != Nesting::Map && !n.block.ty().has_dynamic())?;
        Some(match value.view() {
            View::Null => nested.empty_value().with_marks(value.marks()),
            View::Unknown => one_unknown_block(nested).with_marks(value.marks()),
            _ => map_objects(nested.nesting, value, |_, object| normalize_legacy(&nested.block, object)),
        })
    })
}

fn with_unknown_content(block: &Block) -> Value {
    let attributes = block.attributes.iter().map(|(name, a)| (name.clone(), Value::unknown(a.ty.clone())));
    Value::object(attributes.chain(block.blocks.iter().map(|(name, nested)| (name.clone(), one_unknown_block(nested)))))
}

fn one_unknown_block(nested: &NestedBlock) -> Value {
    match nested.nesting {
        Nesting::Single | Nesting::Group => with_unknown_content(&nested.block),
        Nesting::List | Nesting::Set => Value::sequence_of(nested.ty(), vec![with_unknown_content(&nested.block)]),
        Nesting::Map => nested.empty_value(),
    }
}

/// Converts an object to the block's type, filling in what may be left out. Marks are kept.
pub fn coerce(block: &Block, value: &Value) -> Result<Value, PathError> {
    let entries = match value.view() {
        View::Null => return Ok(Value::null(block.ty()).with_marks(value.marks())),
        View::Unknown => return Ok(Value::unknown(block.ty()).with_marks(value.marks())),
        View::Object(entries) | View::Map(entries) => entries,
        _ => return Err(PathError::new(format!("expected an object, but found a {}", value.ty().friendly_name()))),
    };
    if let Some((name, _)) = entries.iter().find(|(name, _)| Shape::of(block).member(name).is_none()) {
        return Err(PathError::new(format!("the attribute {name:?} is not expected")));
    }
    let attributes = block.attributes.iter().map(|(name, attribute)| match value.get(name) {
        Some(given) => named(name, convert(given, &attribute.constraint())),
        None if attribute.optional || attribute.computed => named(name, Ok(Value::null(attribute.ty.clone()))),
        None => Err(PathError::new(format!("the attribute {name:?} is required"))),
    });
    let blocks = block.blocks.iter().map(|(name, nested)| {
        named(name, value.get(name).map_or_else(|| Ok(nested.empty_value()), |given| coerce_blocks(nested, given)))
    });
    Ok(Value::object(attributes.chain(blocks).collect::<Result<Vec<_>, _>>()?).with_marks(value.marks()))
}

fn named(name: &Name, value: Result<Value, PathError>) -> Result<(Name, Value), PathError> {
    value.map(|value| (name.clone(), value)).map_err(|error| error.in_attribute(name))
}

fn coerce_blocks(nested: &NestedBlock, value: &Value) -> Result<Value, PathError> {
    let objects = || -> Result<Vec<Value>, PathError> {
        value
            .children()
            .map(|(step, object)| coerce(&nested.block, object).map_err(|error| error.within(step)))
            .collect()
    };
    let coerced = match (nested.nesting, value.elements(), value.entries()) {
        (Nesting::Single | Nesting::Group, ..) => return coerce(&nested.block, value),
        _ if value.is_null() => Value::null(nested.ty()),
        _ if !value.is_known() => Value::unknown(nested.ty()),
        (Nesting::List | Nesting::Set, Some(_), _) => convert(&Value::tuple(objects()?), &nested.ty())?,
        (Nesting::Map, _, Some(entries)) => {
            Value::mapping_of(nested.ty(), entries.iter().map(|(key, _)| key.clone()).zip(objects()?).collect())
        }
        (Nesting::Map, ..) => return Err(PathError::new("expected a map of objects")),
        _ => return Err(PathError::new("expected a list of objects")),
    };
    Ok(coerced.with_marks(value.marks()))
}
