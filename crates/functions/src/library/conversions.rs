//! Explicit type conversions.

use terrane_value::{Type, convert};

use super::{ANY, BOOL, LIST, NUMBER, SET, STRING, any};
use crate::function::{Call, Constraint, Failure, Function, Outcome, Parameter};

const VALUE: &[Parameter] = &[any("v").null().dynamic().marked()];
const MAP: Constraint = Constraint::Map(&ANY);

pub static FUNCTIONS: &[Function] = &[
    Function::new("tobool", VALUE, BOOL, |call| to(call, BOOL)).predicting(|call| check(call, BOOL)).unrefined(),
    Function::new("tolist", VALUE, LIST, |call| to(call, LIST)).predicting(|call| check(call, LIST)).unrefined(),
    Function::new("tomap", VALUE, MAP, |call| to(call, MAP)).predicting(|call| check(call, MAP)).unrefined(),
    Function::new("tonumber", VALUE, NUMBER, |call| to(call, NUMBER))
        .predicting(|call| check(call, NUMBER))
        .unrefined(),
    Function::new("toset", VALUE, SET, |call| to(call, SET)).predicting(|call| check(call, SET)).unrefined(),
    Function::new("tostring", VALUE, STRING, |call| to(call, STRING))
        .predicting(|call| check(call, STRING))
        .unrefined(),
];

fn to(call: &Call, target: Constraint) -> Outcome {
    let target = target.ty();
    convert(&call[0], &target).map_err(|error| {
        let (from, to) = (call[0].ty().friendly_name(), target.friendly_name());
        let failure = Failure::at(0, format!("this {from} cannot be converted to {to}"));
        match call[0].as_str() {
            Some(text) => failure.quoting(text),
            None => failure.because(error),
        }
    })
}

/// An unknown collection loses its element type here, as it does in OpenTofu.
fn check(call: &Call, target: Constraint) -> Result<Type, Failure> {
    to(call, target).map(|_| target.ty())
}
