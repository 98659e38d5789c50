//! Functions that set, clear and inspect the sensitive and ephemeral marks.

use terrane_value::{Marks, Type, Value};

use super::{ANY, BOOL, any};
use crate::function::{Call, Function, Outcome, Parameter};

const VALUE: &[Parameter] = &[any("value").null().unknown().dynamic().marked()];

pub static FUNCTIONS: &[Function] = &[
    Function::new("ephemeralasnull", VALUE, ANY, |call| Ok(ephemeral_as_null(&call[0]))).unrefined(),
    Function::new("issensitive", VALUE, BOOL, is_sensitive),
    Function::new("nonsensitive", VALUE, ANY, |call| Ok(call[0].clone().without_marks(Marks::SENSITIVE))).unrefined(),
    Function::new("sensitive", VALUE, ANY, |call| Ok(call[0].clone().with_marks(Marks::SENSITIVE))).unrefined(),
];

fn is_sensitive(call: &Call) -> Outcome {
    // An unknown value may gain or lose the mark by the time it is known.
    Ok(match call[0].is_known() {
        true => Value::bool(call[0].marks().contains(Marks::SENSITIVE)),
        false => Value::unknown(Type::Bool),
    })
}

fn ephemeral_as_null(value: &Value) -> Value {
    let kept = value.marks() - Marks::EPHEMERAL;
    if value.is_wholly_known() && !value.deep_marks().contains(Marks::EPHEMERAL) {
        value.clone()
    } else if !value.is_known() {
        // It may yet become null, so what was known about it no longer holds.
        Value::unknown(value.ty()).with_marks(kept)
    } else if value.marks().contains(Marks::EPHEMERAL) {
        Value::null(value.ty()).with_marks(kept)
    } else if let Some(elements) = value.elements() {
        value.with_elements(elements.iter().map(ephemeral_as_null).collect())
    } else if let Some(entries) = value.entries() {
        value.with_entries(entries.iter().map(|(key, value)| (key.clone(), ephemeral_as_null(value))).collect())
    } else {
        value.clone()
    }
}
