//! Values, and the trees of flags that say which of their parts are unknown or sensitive.

use terrane_addr::InstanceKey;
use terrane_value::{Marks, Path, PathStep, Type, Value, View};

use super::Writer;

/// For `output -json NAME`.
pub fn value(value: &Value) -> String {
    let mut json = Writer::default();
    json.value(value);
    json.finish()
}

impl Writer {
    /// Sensitive parts are included. Unknown parts are left out of objects, and null in arrays.
    pub fn value(&mut self, value: &Value) {
        match value.view() {
            View::Null | View::Unknown => self.null(),
            View::Bool(truth) => self.literal(truth),
            // JSON has no number for it.
            View::Number(number) if number.is_infinite() => self.display(number),
            View::Number(number) => self.literal(number),
            View::String(text) => self.string(text),
            View::List(items) | View::Set(items) | View::Tuple(items) => {
                self.array(|json| items.iter().for_each(|item| json.value(item)));
            }
            View::Map(entries) | View::Object(entries) => self.object(|json| {
                for (key, item) in entries.iter().filter(|(_, item)| item.is_known()) {
                    json.key(key).value(item);
                }
            }),
        }
    }

    /// `nothing` stands for a value that is wholly known.
    pub(super) fn unknown_flags(&mut self, value: &Value, nothing: &str) {
        if value.is_wholly_known() { self.literal(nothing) } else { self.flags(value, &|part| !part.is_known()) }
    }

    pub(super) fn sensitive_flags(&mut self, value: &Value) {
        self.flags(value, &|part| part.marks().contains(Marks::SENSITIVE));
    }

    /// The shape of `value`, with `true` for each flagged part. Objects leave out what would be `false`.
    fn flags(&mut self, value: &Value, is_flagged: &impl Fn(&Value) -> bool) {
        let flagged = is_flagged(value);
        match outline(value).filter(|_| !flagged) {
            None => self.literal(flagged),
            Some(Outline::Array) => self.array(|json| {
                value.elements().unwrap_or(&[]).iter().for_each(|item| json.flags(item, is_flagged));
            }),
            Some(Outline::Object) => self.object(|json| {
                let entries = value.entries().unwrap_or(&[]).iter();
                for (key, item) in entries.filter(|(_, item)| is_flagged(item) || outline(item).is_some()) {
                    json.key(key).flags(item, is_flagged);
                }
            }),
        }
    }

    pub(super) fn path(&mut self, path: &Path) {
        self.array(|json| {
            for step in &path.0 {
                match step {
                    PathStep::Attribute(name) | PathStep::Key(name) => json.string(name),
                    PathStep::Index(index) => json.literal(index),
                }
            }
        });
    }

    pub fn instance_key(&mut self, key: &InstanceKey) {
        match key {
            InstanceKey::None => self.null(),
            InstanceKey::Int(index) => self.literal(index),
            InstanceKey::String(key) => self.string(key),
        }
    }
}

enum Outline {
    Array,
    Object,
}

/// An unknown collection counts as an empty one.
fn outline(value: &Value) -> Option<Outline> {
    match value.view() {
        View::List(_) | View::Set(_) | View::Tuple(_) => Some(Outline::Array),
        View::Map(_) | View::Object(_) => Some(Outline::Object),
        View::Unknown => match value.ty() {
            Type::List(_) | Type::Set(_) | Type::Tuple(_) => Some(Outline::Array),
            Type::Map(_) | Type::Object(_) => Some(Outline::Object),
            _ => None,
        },
        _ => None,
    }
}
