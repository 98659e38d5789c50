//! Finding and clearing the attributes of a value that the schema flags.

use terrane_value::{Path, PathStep, Value};

use crate::shape::{Shape, map_objects};
use crate::{Attribute, Block, Nesting};

/// The paths to mark as sensitive, in order. A set takes the place of anything sensitive within it.
pub fn sensitive_paths(block: &Block, value: &Value) -> Vec<Path> {
    if !block.has_sensitive() {
        return Vec::new();
    }
    sensitive_within(Shape::of(block), value)
}

fn sensitive_within(shape: Shape<'_>, object: &Value) -> Vec<Path> {
    let prefixed = |step: &PathStep, mut path: Path| {
        path.0.insert(0, step.clone());
        path
    };
    let mut found = Vec::new();
    for (name, member, value) in shape.members(object) {
        let step = PathStep::Attribute(name.clone());
        let within = match member.nested {
            None => Vec::new(),
            Some((Nesting::Single | Nesting::Group, inner)) => sensitive_within(inner, value),
            Some((_, inner)) => value
                .children()
                .flat_map(|(step, object)| sensitive_within(inner, object).into_iter().map(move |p| prefixed(&step, p)))
                .collect(),
        };
        let is_set = matches!(member.nested, Some((Nesting::Set, _)));
        if member.attribute.is_some_and(|attribute| attribute.sensitive) || is_set && !within.is_empty() {
            found.push(Path(vec![step.clone()]));
        }
        if !is_set {
            found.extend(within.into_iter().map(|path| prefixed(&step, path)));
        }
    }
    found
}

/// The value with each write-only attribute null and unmarked. Everything else keeps its marks.
pub fn without_write_only(block: &Block, value: &Value) -> Value {
    if !block.has_write_only() {
        return value.clone();
    }
    cleared(Shape::of(block), value, |attribute| attribute.write_only)
}

/// The value without what no configuration could have set.
pub fn without_computed_only(block: &Block, value: &Value) -> Value {
    cleared(Shape::of(block), value, |attribute| attribute.computed && !attribute.optional)
}

fn cleared(shape: Shape<'_>, object: &Value, flag: fn(&Attribute) -> bool) -> Value {
    shape.rewrite(object, |_, member, value| match member.attribute.filter(|attribute| flag(attribute)) {
        Some(attribute) => Some(Value::null(attribute.ty.clone())),
        None => member.nested.map(|(nesting, inner)| map_objects(nesting, value, |_, o| cleared(inner, o, flag))),
    })
}
