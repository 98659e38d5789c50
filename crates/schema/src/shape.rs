//! One view of blocks and nested attribute types, so that each walk over a value handles both.

use std::collections::BTreeMap;

use terrane_value::{Name, PathStep, Value};

use crate::{Attribute, Block, NestedBlock, Nesting};

/// The schema of one object.
#[derive(Clone, Copy)]
pub(crate) struct Shape<'a> {
    attributes: &'a BTreeMap<Name, Attribute>,
    /// None for an object of a nested attribute type.
    pub block: Option<&'a Block>,
}

/// An attribute, a block type, or with both fields an attribute of a nested type.
#[derive(Clone, Copy)]
pub(crate) struct Member<'a> {
    pub attribute: Option<&'a Attribute>,
    pub nested: Option<(Nesting, Shape<'a>)>,
}

impl<'a> Shape<'a> {
    pub fn of(block: &'a Block) -> Shape<'a> {
        Shape { attributes: &block.attributes, block: Some(block) }
    }

    pub fn member(self, name: &str) -> Option<Member<'a>> {
        if let Some(attribute) = self.attributes.get(name) {
            let nested = attribute.nested.as_ref();
            let nested = nested.map(|nested| (nested.nesting, Shape { attributes: &nested.attributes, block: None }));
            return Some(Member { attribute: Some(attribute), nested });
        }
        let NestedBlock { nesting, block, .. } = self.block?.blocks.get(name)?;
        Some(Member { attribute: None, nested: Some((*nesting, Shape::of(block))) })
    }

    /// Each part of a known object, with its schema.
    pub fn members<'v>(self, object: &'v Value) -> impl Iterator<Item = (&'v Name, Member<'a>, &'v Value)> {
        let entries = object.entries().unwrap_or_default().iter();
        entries.filter_map(move |(name, value)| Some((name, self.member(name)?, value)))
    }

    /// The object with the parts for which `change` gives a new value replaced.
    pub fn rewrite(self, object: &Value, mut change: impl FnMut(&Name, Member<'a>, &Value) -> Option<Value>) -> Value {
        let entries = object.entries().unwrap_or_default();
        let mut changed: Option<Vec<(Name, Value)>> = None;
        for (index, (name, value)) in entries.iter().enumerate() {
            if let Some(new) = self.member(name).and_then(|member| change(name, member, value)) {
                changed.get_or_insert_with(|| entries.to_vec())[index].1 = new;
            }
        }
        changed.map_or_else(|| object.clone(), |entries| object.with_entries(entries))
    }
}

/// Replaces each object of a nested value. The step is None where there is a single one.
pub(crate) fn map_objects(
    nesting: Nesting,
    value: &Value,
    mut change: impl FnMut(Option<&PathStep>, &Value) -> Value,
) -> Value {
    if !nesting.is_collection() {
        return change(None, value);
    }
    let objects: Vec<Value> = value.children().map(|(step, object)| change(Some(&step), object)).collect();
    match value.entries() {
        _ if objects.is_empty() => value.clone(),
        Some(entries) => value.with_entries(entries.iter().map(|(key, _)| key.clone()).zip(objects).collect()),
        None => value.with_elements(objects),
    }
}
