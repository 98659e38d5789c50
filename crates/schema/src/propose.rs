//! The value that a provider is asked to plan: the configuration, with computed attributes carried over.

use std::collections::VecDeque;
use std::hash::{Hash, Hasher};

use rustc_hash::{FxHashMap, FxHasher};
use terrane_value::{Type, Value};

use crate::shape::{Member, Shape, map_objects};
use crate::{Block, Nesting};

/// The configuration, in which each computed attribute that is not set has its prior value.
pub fn proposed(block: &Block, prior: &Value, config: &Value) -> Value {
    if config.entries().is_none() { prior.clone() } else { carry_over(Shape::of(block), prior, config) }
}

/// What a data source that has not been read yet will return: the configuration, with the rest unknown.
pub fn planned_data(block: &Block, config: &Value) -> Value {
    if config.entries().is_none() { Value::unknown(block.ty()) } else { left_to_compute(Shape::of(block), config) }
}

fn left_to_compute(shape: Shape<'_>, config: &Value) -> Value {
    shape.rewrite(config, |_, member, value| match (member.attribute, member.nested) {
        (Some(attribute), _) if attribute.computed && value.is_null() => Some(Value::unknown(attribute.ty.clone())),
        // tofu leaves them null in blocks that have no position, and the plan shows it.
        (_, Some((Nesting::Set | Nesting::Map, _)) | None) => None,
        (_, Some((nesting, inner))) => Some(map_objects(nesting, value, |_, object| left_to_compute(inner, object))),
    })
}

fn carry_over(shape: Shape<'_>, prior: &Value, config: &Value) -> Value {
    if prior.entries().is_none() {
        return config.clone();
    }
    shape.rewrite(config, |name, member, value| {
        let before = prior.get(name)?;
        if let Some(attribute) = member.attribute.filter(|attribute| attribute.computed && value.is_null()) {
            // What only a configuration can set shows that the attribute was configured, and now is not.
            let was_removed = attribute.optional && holds_configured_values(member, before);
            return (!was_removed).then(|| before.clone());
        }
        let (nesting, inner) = member.nested?;
        let mut unpaired = (nesting == Nesting::Set).then(|| Unpaired::new(inner, before));
        Some(map_objects(nesting, value, |step, object| {
            let counterpart = match (&mut unpaired, step) {
                (Some(unpaired), _) => unpaired.take(object),
                (None, Some(step)) => before.step(step),
                (None, None) => Some(before),
            };
            counterpart.map_or_else(|| object.clone(), |counterpart| carry_over(inner, counterpart, object))
        }))
    })
}

fn holds_configured_values(member: Member<'_>, value: &Value) -> bool {
    let Some((nesting, inner)) = member.nested else { return false };
    let in_object = |object: &Value| {
        inner.members(object).any(|(_, member, value)| {
            !value.is_null()
                && (member.attribute.is_some_and(|a| !a.computed) || holds_configured_values(member, value))
        })
    };
    if nesting.is_collection() { value.children().any(|(_, object)| in_object(object)) } else { in_object(value) }
}

/// The prior elements of a set that no configured element has claimed, grouped so that pairing is not quadratic.
struct Unpaired<'a> {
    shape: Shape<'a>,
    groups: FxHashMap<u64, VecDeque<&'a Value>>,
}

impl<'a> Unpaired<'a> {
    fn new(shape: Shape<'a>, prior: &'a Value) -> Unpaired<'a> {
        let mut unpaired = Unpaired { shape, groups: FxHashMap::default() };
        for object in prior.elements().unwrap_or_default() {
            unpaired.groups.entry(unpaired.group(object)).or_default().push_back(object);
        }
        unpaired
    }

    /// A hash of the attributes in which a pair cannot differ.
    fn group(&self, object: &Value) -> u64 {
        let mut hasher = FxHasher::default();
        for (_, member, value) in self.shape.members(object) {
            if member.nested.is_none() && member.attribute.is_some_and(|attribute| !attribute.computed) {
                value.hash(&mut hasher);
            }
        }
        hasher.finish()
    }

    fn take(&mut self, config: &Value) -> Option<&'a Value> {
        let group = self.groups.get_mut(&self.group(config))?;
        let position = group.iter().position(|prior| could_come_from(self.shape, prior, config))?;
        group.remove(position)
    }
}

/// Whether all that the prior object holds is either configured or left for the provider to compute.
fn could_come_from(shape: Shape<'_>, prior: &Value, config: &Value) -> bool {
    shape.members(prior).all(|(name, member, before)| match (config.get(name), member.nested) {
        (None, _) => false,
        (Some(value), _) if value == before => true,
        (Some(value), _) if matches!(value.ty(), Type::Set(_)) => false,
        (Some(value), None) => value.is_null() && member.attribute.is_some_and(|attribute| attribute.computed),
        (Some(value), Some((nesting, inner))) if nesting.is_collection() => before
            .children()
            .all(|(step, before)| value.step(&step).is_some_and(|object| could_come_from(inner, before, object))),
        (Some(value), Some((_, inner))) => could_come_from(inner, before, value),
    })
}
