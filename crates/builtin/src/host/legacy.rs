//! The habits of the legacy plugin SDK, which hardly tells null from empty. They show in the state.

use terrane_schema::{Attribute, Block, NestedBlock, Nesting};
use terrane_value::{Type, Value, View};

use super::{Checks, Draft, Fields, ResourceType};

impl<S> ResourceType<S> {
    pub const LEGACY: Self = ResourceType { is_legacy: true, validate: |checks, _| validate(checks), ..Self::PLAIN };
}

/// The attributes and blocks, with the `id` that the SDK adds to every type.
pub(crate) fn block<'a>(
    attributes: impl IntoIterator<Item = (&'a str, Attribute)>,
    blocks: impl IntoIterator<Item = (&'a str, NestedBlock)>,
) -> Block {
    Block::new(attributes.into_iter().chain([("id", Attribute::optional_computed(Type::String))]), blocks)
}

pub(crate) fn block_list<'a>(attributes: impl IntoIterator<Item = (&'a str, Attribute)>) -> NestedBlock {
    NestedBlock::new(Nesting::List, Block::of_attributes(attributes))
}

pub(crate) fn validate(checks: &mut Checks<'_>) {
    let config = checks.config;
    checks.require(!config.is_set("id"), "id", "not be set: the provider computes it");
    for (name, value) in config.entries().unwrap_or_default() {
        checks.require(!value.elements().unwrap_or_default().iter().any(Value::is_null), name, "not hold a null");
    }
}

fn is_blank(value: &Value) -> bool {
    match value.view() {
        View::Null => true,
        View::String(text) => text.is_empty(),
        View::List(items) => items.is_empty(),
        View::Map(entries) => entries.iter().all(|(_, item)| item.is_null()),
        _ => false,
    }
}

/// Whether nothing but null and "" is written in a block.
pub(crate) fn is_blank_block(block: &Value) -> bool {
    block.entries().is_some_and(|entries| entries.iter().all(|(_, value)| is_blank(value)))
}

/// Whether two values of a string or map attribute make no difference to the SDK.
pub(crate) fn is_same(a: &Value, b: &Value) -> bool {
    is_blank(a) && is_blank(b) || without_null_entries(a) == without_null_entries(b)
}

fn without_null_entries(value: &Value) -> Value {
    match value.view() {
        View::Map(entries) if entries.iter().any(|(_, item)| item.is_null()) => {
            value.with_entries(entries.iter().filter(|(_, item)| !item.is_null()).cloned().collect())
        }
        _ => value.clone(),
    }
}

fn map_entries(object: &Value, change: impl Fn(&Value) -> Value) -> Value {
    object
        .with_entries(object.entries().unwrap_or_default().iter().map(|(name, v)| (name.clone(), change(v))).collect())
}

/// Within a list of blocks, what is not set is stored as zero, unless nothing is set.
pub(crate) fn stored_blocks(list: &Value) -> Value {
    let zero = |value: &Value| match value.ty() {
        Type::String if value.is_null() => Value::string(""),
        Type::Number if value.is_null() => Value::int(0),
        _ => value.clone(),
    };
    let stored =
        |block| map_entries(block, |value| if is_blank_block(block) { Value::null(value.ty()) } else { zero(value) });
    list.elements().map_or_else(|| list.clone(), |blocks| list.with_elements(blocks.iter().map(stored).collect()))
}

/// The arguments of a data source as they are stored: at the top, whatever is empty becomes null.
pub(crate) fn stored_arguments(config: &Value) -> Draft {
    Draft::of(&map_entries(config, |value| match value.elements() {
        _ if is_blank(value) => Value::null(value.ty()),
        Some([first, ..]) if first.entries().is_some() => stored_blocks(value),
        _ => without_null_entries(value),
    }))
}
