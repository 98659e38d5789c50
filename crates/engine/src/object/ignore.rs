//! `ignore_changes`: puts prior values back into a configuration.

use terrane_syntax::Traversal;
use terrane_value::{Path, PathStep, Type, Value};

use crate::graph::path_step;

pub fn revert_paths(config: &Value, prior: &Value, paths: &[Traversal]) -> Value {
    paths.iter().fold(config.clone(), |config, path| {
        let root = PathStep::Attribute(path.root.text.clone());
        let steps: Vec<PathStep> = std::iter::once(root).chain(path.steps.iter().map(path_step)).collect();
        revert(&config, prior, &steps).unwrap_or(config)
    })
}

pub fn revert_at<'p>(config: &Value, prior: &Value, paths: impl IntoIterator<Item = &'p Path>) -> Value {
    paths.into_iter().fold(config.clone(), |config, path| revert(&config, prior, &path.0).unwrap_or(config))
}

/// `None` where the path leads nowhere in one of the two, which leaves the configuration as it is.
fn revert(config: &Value, prior: &Value, steps: &[PathStep]) -> Option<Value> {
    let Some((step, rest)) = steps.split_first() else { return Some(prior.clone()) };
    let is_map = matches!(config.ty(), Type::Map(_));
    match step {
        PathStep::Key(key) if rest.is_empty() && is_map => revert_key(config, prior, key),
        // OpenTofu ignores a whole object if the path ends in one of its attributes written as a key.
        PathStep::Key(_) if rest.is_empty() => Some(prior.clone()),
        // It also passes over a key of a map that is written as an attribute. Validation warns of that.
        PathStep::Attribute(name) | PathStep::Key(name) if is_map == matches!(step, PathStep::Key(_)) => {
            let mut entries = config.entries()?.to_vec();
            let entry = entries.iter_mut().find(|entry| entry.0 == *name)?;
            entry.1 = revert(&entry.1, &prior.get(name)?.clone().with_marks(prior.marks()), rest)?;
            fits(config, entries.iter().map(|entry| &entry.1)).then(|| config.with_entries(entries))
        }
        PathStep::Index(index) if !matches!(config.ty(), Type::Set(_)) => {
            let (mut elements, at) = (config.elements()?.to_vec(), usize::try_from(*index).ok()?);
            let earlier = prior.elements()?.get(at)?.clone().with_marks(prior.marks());
            elements[at] = revert(elements.get(at)?, &earlier, rest)?;
            fits(config, elements.iter()).then(|| config.with_elements(elements))
        }
        _ => None,
    }
}

/// A key that the prior map lacks is kept out, and one that the configuration lacks is kept in.
fn revert_key(config: &Value, prior: &Value, key: &terrane_value::Name) -> Option<Value> {
    let element = config.ty().element()?.clone();
    let mut entries = if config.is_null() { Vec::new() } else { config.entries()?.to_vec() };
    entries.retain(|entry| entry.0 != *key);
    entries.extend(prior.get(key).map(|value| (key.clone(), value.clone().with_marks(prior.marks()))));
    if config.is_null() && entries.is_empty() {
        return None;
    }
    let element = entries.first().map_or(element, |entry| entry.1.ty());
    fits(config, entries.iter().map(|entry| &entry.1)).then(|| Value::map(element, entries).with_marks(config.marks()))
}

/// Under a dynamic attribute the prior value may be of another type than its new neighbours in a list or map.
fn fits<'v>(container: &Value, mut items: impl Iterator<Item = &'v Value>) -> bool {
    let first = items.next().map(Value::ty);
    container.ty().element().is_none() || items.all(|item| Some(item.ty()) == first)
}
