//! Narrows a change to the attributes that something refers to.

use terrane_value::{PathStep, Value, View};

use super::align::by_key;
use super::build::names;

/// `before`, with only the parts at `paths` taken from `after`. The parts of a null `after` are null.
pub(crate) fn keep_relevant(before: &Value, after: &Value, paths: &[&[PathStep]]) -> Value {
    if paths.is_empty() {
        return before.clone();
    }
    if paths.iter().any(|path| path.is_empty()) || !after.marks().is_empty() {
        return after.clone();
    }
    let below = |leads_here: &dyn Fn(&PathStep) -> bool| -> Vec<&[PathStep]> {
        paths.iter().filter(|path| leads_here(&path[0])).map(|path| &path[1..]).collect()
    };
    match (before.view(), after.view()) {
        (View::Object(entries), View::Null) => {
            let narrowed = entries.iter().map(|(name, old)| {
                (name.clone(), keep_relevant(old, &Value::null(old.ty()), &below(&|step| names(step, name))))
            });
            before.with_entries(narrowed.collect())
        }
        (View::Object(old), View::Object(new)) | (View::Map(old), View::Map(new))
            if before.ty().element() == after.ty().element() =>
        {
            let narrowed = by_key(old, new).filter_map(|(name, old, new)| {
                let paths = below(&|step| names(step, name));
                let value = match (old, new) {
                    (Some(old), Some(new)) => Some(keep_relevant(old, new, &paths)),
                    _ if paths.is_empty() => old.cloned(),
                    _ => new.cloned(),
                };
                Some((name.clone(), value?))
            });
            before.with_entries(narrowed.collect())
        }
        (View::List(old), View::List(new)) if old.len() == new.len() && before.ty() == after.ty() => {
            let narrowed = old.iter().zip(new).zip(0..);
            let narrowed =
                narrowed.map(|((old, new), at)| keep_relevant(old, new, &below(&|step| *step == PathStep::Index(at))));
            before.with_elements(narrowed.collect())
        }
        _ => after.clone(),
    }
}
