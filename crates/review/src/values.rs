//! Where two values of an object differ.

use terrane_value::{Name, Path, PathStep, Value, View};

/// Which differences count.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Sort {
    /// Only these can make another value unknown.
    Unknown,
    /// Only these can give another value that is known.
    Known,
    Any,
}

/// The value at a path, or the unknown that is in the way.
pub fn reach<'v>(value: &'v Value, path: &Path) -> Option<&'v Value> {
    path.0.iter().try_fold(value, |value, step| if value.is_known() { value.step(step) } else { Some(value) })
}

pub fn differs_at(old: &Value, new: &Value, path: &Path, sort: Sort) -> bool {
    differs(reach(old, path), reach(new, path), sort)
}

/// Marks do not count. Nor does null against empty, which providers swap at will.
fn differs(old: Option<&Value>, new: Option<&Value>, sort: Sort) -> bool {
    let is_unknown = new.is_some_and(|new| !new.is_wholly_known());
    match sort {
        Sort::Unknown => return is_unknown,
        Sort::Any if is_unknown => return true,
        _ if old == new || new.is_some_and(|new| !new.is_known()) => return false,
        _ => {}
    }
    match (old.filter(|old| !is_empty(old)), new.filter(|new| !is_empty(new))) {
        (Some(old), Some(new)) => match children(old, new) {
            Some(children) => children.into_iter().any(|(_, old, new)| differs(old, new, sort)),
            None => old.unmarked() != new.unmarked(),
        },
        (old, new) => old.is_some() != new.is_some(),
    }
}

type Child<'v> = (PathStep, Option<&'v Value>, Option<&'v Value>);

/// The parts of two values side by side, if they can be paired.
fn children<'v>(old: &'v Value, new: &'v Value) -> Option<Vec<Child<'v>>> {
    match (old.view(), new.view()) {
        (View::Map(before) | View::Object(before), View::Map(after) | View::Object(after)) => {
            let names = before.iter().chain(after.iter().filter(|(name, _)| old.get(name).is_none()));
            Some(names.map(|(name, _)| (step_named(name), old.get(name), new.get(name))).collect())
        }
        (View::List(old) | View::Tuple(old), View::List(new) | View::Tuple(new)) if old.len() == new.len() => Some(
            old.iter().zip(new).zip(0..).map(|((old, new), at)| (PathStep::Index(at), Some(old), Some(new))).collect(),
        ),
        _ => None,
    }
}

/// `path`, led on for as long as only one part differs. It ends at a sensitive value, whose keys are sensitive too.
pub fn narrow(old: &Value, new: &Value, path: &Path) -> Path {
    let (mut old, mut new, mut narrowed) = (Some(old), Some(new), Path::default());
    while [old, new].into_iter().flatten().all(|value| value.marks().is_empty() && value.is_known()) {
        let step = path.0.get(narrowed.0.len()).cloned().or_else(|| {
            let mut differing =
                children(old?, new?)?.into_iter().filter(|(_, old, new)| differs(*old, *new, Sort::Any));
            differing.next().filter(|_| differing.next().is_none()).map(|(step, ..)| step)
        });
        let Some(step) = step else { break };
        (old, new) = (old.and_then(|old| old.step(&step)), new.and_then(|new| new.step(&step)));
        narrowed.0.push(step.name().map_or(step.clone(), step_named));
    }
    narrowed
}

/// Null counts as empty.
pub fn is_empty(value: &Value) -> bool {
    value.is_null() || value.as_str() == Some("") || value.elements() == Some(&[]) || value.entries() == Some(&[])
}

pub fn step_named(name: &Name) -> PathStep {
    if terrane_syntax::is_identifier(name) { PathStep::Attribute(name.clone()) } else { PathStep::Key(name.clone()) }
}
