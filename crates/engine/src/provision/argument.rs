//! The arguments of a decoded block.

use terrane_value::Value;

/// An empty string counts as not set.
pub fn text<'v>(block: &'v Value, name: &str) -> Option<&'v str> {
    block.get(name).and_then(Value::as_str).filter(|text| !text.is_empty())
}
