//! The arguments and blocks of an object that a configuration could set, and the configuration that sets some of them.

use std::collections::BTreeMap;

use terrane_addr::Name;
use terrane_schema::{Attribute, Block, NestedBlock};
use terrane_value::{Path, PathStep, Type, Value, View};

/// One argument with a value, or all blocks of one kind in one place.
pub struct Setting {
    /// In a set it counts by position.
    pub path: Path,
    /// As far as providers and `ignore_changes` can name it, which is up to the first set.
    pub named: Path,
    pub value: Value,
    /// It holds other settings.
    pub is_parent: bool,
    pub required: bool,
    pub computed: bool,
    pub deprecated: bool,
    pub sensitive: bool,
}

/// Parents come before what they hold.
pub fn settings(block: &Block, object: &Value) -> Vec<Setting> {
    let mut found = Vec::new();
    configuration(block, object, &mut |setting| {
        found.push(setting);
        true
    });
    found
}

/// What a block would decode to that has only the settings which `keep` accepts.
pub fn configuration(block: &Block, object: &Value, keep: &mut dyn FnMut(Setting) -> bool) -> Value {
    let place = Place { path: Path::default(), named: Path::default(), is_in_set: false };
    body(&block.attributes, &block.blocks, object, &place, keep)
}

/// The legacy SDK cannot tell these from a value that was never set.
pub fn is_blank(value: &Value) -> bool {
    match value.view() {
        View::Null => true,
        View::Bool(flag) => !flag,
        View::Number(number) => number.to_i64() == Some(0),
        View::String(text) => text.is_empty(),
        View::List(items) | View::Set(items) | View::Tuple(items) => items.is_empty(),
        View::Map(entries) | View::Object(entries) => entries.is_empty(),
        View::Unknown => false,
    }
}

struct Place {
    path: Path,
    named: Path,
    is_in_set: bool,
}

impl Place {
    fn child(&self, step: PathStep, enters_set: bool) -> Place {
        let is_in_set = self.is_in_set || enters_set;
        let named = if is_in_set { self.named.clone() } else { self.named.child(step.clone()) };
        Place { path: self.path.child(step), named, is_in_set }
    }

    fn setting(&self, value: &Value) -> Setting {
        let (path, named, value) = (self.path.clone(), self.named.clone(), value.clone());
        let [is_parent, required, computed, deprecated, sensitive] = [false; 5];
        Setting { path, named, value, is_parent, required, computed, deprecated, sensitive }
    }
}

fn body(
    attributes: &BTreeMap<Name, Attribute>,
    blocks: &BTreeMap<Name, NestedBlock>,
    object: &Value,
    place: &Place,
    keep: &mut dyn FnMut(Setting) -> bool,
) -> Value {
    if object.is_null() {
        return object.clone();
    }
    let member = |name: &Name| {
        let value = object.get(name).filter(|value| !value.is_null())?;
        Some((value, place.child(PathStep::Attribute(name.clone()), false)))
    };
    let mut entries = Vec::new();
    for (name, attribute) in attributes {
        // The legacy SDK calls `id` optional, and refuses it all the same.
        let is_id = place.path.is_empty() && name == "id" && attribute.computed;
        // Such an echo of the whole object may hold secrets, and no schema says where.
        let is_echo = attribute.computed && attribute.ty == Type::Dynamic;
        let given = member(name).filter(|_| (attribute.required || attribute.optional) && !is_id && !is_echo);
        let value = given.and_then(|(value, place)| argument(attribute, value, &place, keep));
        entries.push((name.clone(), value.unwrap_or_else(|| Value::null(attribute.ty.clone()))));
    }
    for (name, NestedBlock { block, min_items, nesting, .. }) in blocks {
        let value = member(name).filter(|(value, _)| !is_blank(value) || !nesting.is_collection());
        let value = value.and_then(|(value, place)| {
            let (required, deprecated) = (*min_items > 0, block.deprecated);
            keep(Setting { is_parent: true, required, deprecated, ..place.setting(value) }).then(|| {
                let mut rewrite =
                    |item: &Value, place: &Place| body(&block.attributes, &block.blocks, item, place, keep);
                if nesting.is_collection() { each(value, &place, &mut rewrite) } else { rewrite(value, &place) }
            })
        });
        entries.push((name.clone(), value.unwrap_or_else(|| blocks[name].empty_value())));
    }
    Value::object(entries)
}

fn argument(
    attribute: &Attribute,
    value: &Value,
    place: &Place,
    keep: &mut dyn FnMut(Setting) -> bool,
) -> Option<Value> {
    let inner = match (&attribute.nested, &attribute.ty) {
        (Some(nested), _) => Some((nested.attributes.clone(), nested.nesting.is_collection())),
        // What the legacy SDK treats as blocks.
        (None, Type::List(element) | Type::Set(element)) if let Type::Object(fields) = &**element => {
            let optional = |(name, ty): &(Name, Type)| (name.clone(), Attribute::optional(ty.clone()));
            Some((fields.attributes().iter().map(optional).collect(), true))
        }
        _ => None,
    };
    let &Attribute { required, computed, deprecated, sensitive, .. } = attribute;
    let is_parent = inner.is_some() && !is_blank(value);
    if !keep(Setting { is_parent, required, computed, deprecated, sensitive, ..place.setting(value) }) {
        return None;
    }
    let Some((attributes, is_collection)) = inner else { return Some(value.clone()) };
    let mut rewrite = |item: &Value, place: &Place| body(&attributes, &BTreeMap::new(), item, place, keep);
    Some(if is_collection { each(value, place, &mut rewrite) } else { rewrite(value, place) })
}

fn each(collection: &Value, place: &Place, rewrite: &mut dyn FnMut(&Value, &Place) -> Value) -> Value {
    if let Some(entries) = collection.entries() {
        let entry =
            |(key, item): &(Name, Value)| (key.clone(), rewrite(item, &place.child(PathStep::Key(key.clone()), false)));
        return collection.with_entries(entries.iter().map(entry).collect());
    }
    let is_set = matches!(collection.view(), View::Set(_));
    let items = (0..).zip(collection.elements().unwrap_or_default());
    collection.with_elements(items.map(|(at, item)| rewrite(item, &place.child(PathStep::Index(at), is_set))).collect())
}

/// The settable places where `planned` is known to differ from `prior`, as `ignore_changes` can name them.
pub fn differences(block: &Block, prior: &Value, planned: &Value, path: &Path, found: &mut Vec<Path>) {
    let differing = |name: &Name| {
        let (before, after) = (prior.get(name)?, planned.get(name)?);
        let differs = if after.is_wholly_known() { before != after } else { !after.may_become(before) };
        differs.then(|| (before, after, path.child(PathStep::Attribute(name.clone()))))
    };
    let settable = block.attributes.iter().filter(|(_, attribute)| attribute.required || attribute.optional);
    found.extend(settable.filter_map(|(name, _)| Some(differing(name)?.2)));
    for (name, nested) in &block.blocks {
        let Some((before, after, path)) = differing(name) else { continue };
        match (before.view(), after.view()) {
            (View::List(before), View::List(after)) if before.len() == after.len() => {
                for (at, (before, after)) in (0..).zip(before.iter().zip(after)) {
                    differences(&nested.block, before, after, &path.child(PathStep::Index(at)), found);
                }
            }
            (View::Object(_), View::Object(_)) if !nested.nesting.is_collection() => {
                differences(&nested.block, before, after, &path, found);
            }
            _ => found.push(path),
        }
    }
}
