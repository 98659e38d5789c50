//! When a new object may be the very one that a plan deletes under another address. The delete must then come first.

use terrane_plan::Change;
use terrane_value::{Name, Value};

use super::kinds::document;

/// What names an object where it lives, as far as its arguments tell.
#[derive(PartialEq, Eq, Hash)]
pub struct OutsideName {
    /// Its kind or its type, in one spelling for all types that manage it.
    sort: String,
    name: Name,
}

impl OutsideName {
    /// `object` is one side of the change.
    pub fn of(change: &Change, object: &Value) -> Option<OutsideName> {
        let document = document(object);
        let metadata = document.get("metadata").map(|it| it.elements().and_then(<[Value]>::first).unwrap_or(it));
        let own = ["filename", "name"].into_iter().find_map(|name| document.get(name));
        let name = own.or_else(|| metadata?.get("name"))?.as_name()?.clone();
        let type_name = change.address.resource.type_name.trim_end_matches(|c: char| c.is_ascii_digit());
        let sort = match (family(change), document.get("kind").and_then(Value::as_str)) {
            ("kubernetes", Some(kind)) => kind.to_lowercase(),
            ("local", _) => "file".to_owned(),
            _ => type_name.trim_end_matches("_v").trim_start_matches("kubernetes_").replace('_', ""),
        };
        Some(OutsideName { sort, name })
    }
}

/// The providers of one family reach the same objects.
pub fn family(change: &Change) -> &str {
    match change.provider.config.provider.name.as_str() {
        "helm" | "kubectl" => "kubernetes",
        name => name,
    }
}
