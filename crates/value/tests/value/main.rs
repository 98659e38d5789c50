//! Values through their public interface. Expected results were recorded from OpenTofu 1.11.5.

mod conversion;
mod json_codec;
mod marks;
mod numbers;
mod sets;
mod unknowns;

use terrane_value::{Type, Value, json};

/// A value from JSON, in which arrays are tuples.
fn value(text: &str) -> Value {
    json::decode_implied(text).unwrap()
}

/// A type from its JSON form, with single quotes for double ones.
fn ty(text: &str) -> Type {
    json::decode_type(&text.replace('\'', "\"")).unwrap()
}

fn plain(value: &Value) -> String {
    let mut text = String::new();
    json::encode_plain(value, &mut text).unwrap();
    text
}

#[test]
fn a_value_takes_three_words() {
    assert_eq!(size_of::<Value>(), 3 * size_of::<usize>());
}
