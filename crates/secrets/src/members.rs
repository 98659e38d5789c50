//! The texts that a sensitive value consists of.
//!
//! A mark often covers much that is no secret: the name beside a password, or all of a manifest. Such members are
//! sought where a copy is likely or where hiding costs little. Only the telling ones are sought across a whole plan.

use rustc_hash::FxHashSet;
use terrane_formats::yaml;
use terrane_value::{Name, Value, View};

use crate::index::{MIN_EMBEDDED_LENGTH, MIN_WORD_LENGTH};
use crate::shapes::is_credential;

/// Shorter ones are versions and sizes, such as `v1` and `512Mi`.
const MIN_MIXED_LENGTH: usize = 6;

pub(crate) type Visit<'a> = &'a mut dyn FnMut(Name);

/// Of a string or a number.
pub(crate) fn text(value: &Value) -> Option<Name> {
    match value.view() {
        View::String(text) => Some(text.clone()),
        View::Number(number) => Some(number.to_string().into()),
        _ => None,
    }
}

fn own_text(value: &Value, visit: Visit<'_>) {
    if let Some(text) = text(value) {
        visit(text);
    }
}

pub(crate) fn children(value: &Value) -> impl Iterator<Item = &Value> {
    value.elements().unwrap_or_default().iter().chain(value.entries().unwrap_or_default().iter().map(|(_, item)| item))
}

/// The outermost parts that have a mark.
pub(crate) fn each_marked<'v>(value: &'v Value, visit: &mut dyn FnMut(&'v Value)) {
    if !value.marks().is_empty() {
        visit(value);
    } else if !value.deep_marks().is_empty() {
        children(value).for_each(|item| each_marked(item, visit));
    }
}

/// The outermost parts that are among `wanted`.
pub(crate) fn each_among(value: &Value, wanted: &FxHashSet<Value>, visit: &mut dyn FnMut(&Value)) {
    if wanted.contains(value) {
        visit(value);
    } else if !wanted.is_empty() {
        children(value).for_each(|item| each_among(item, wanted, visit));
    }
}

/// The strings and numbers that no mark covers.
pub(crate) fn open(value: &Value, visit: Visit<'_>) {
    if value.marks().is_empty() {
        own_text(value, visit);
        children(value).for_each(|item| open(item, visit));
    }
}

/// The strings, numbers and keys that no mark covers.
pub(crate) fn open_with_keys(value: &Value, visit: Visit<'_>) {
    if value.marks().is_empty() {
        own_text(value, visit);
        value.entries().unwrap_or_default().iter().for_each(|(key, _)| visit(key.clone()));
        children(value).for_each(|item| open_with_keys(item, visit));
    }
}

pub(crate) fn all(value: &Value, visit: Visit<'_>) {
    own_text(value, visit);
    children(value).for_each(|item| all(item, visit));
}

/// Every string and number.
pub fn texts(value: &Value) -> Vec<Name> {
    let mut texts = Vec::new();
    all(value, &mut |text| texts.push(text));
    texts
}

pub(crate) fn is_mixed(text: &str) -> bool {
    text.contains(char::is_alphabetic) && text.contains(char::is_numeric)
}

/// Of a collection, the credentials, and the members that are long or mix letters with digits.
pub(crate) fn telling(value: &Value, visit: Visit<'_>) {
    credentials(value, visit);
    if value.get("apiVersion").is_none() {
        all(value, &mut |text| {
            if text.len() >= MIN_EMBEDDED_LENGTH || (text.len() >= MIN_MIXED_LENGTH && is_mixed(&text)) {
                visit(text);
            }
        });
    }
}

/// Of a collection, only what is under a key such as `password`.
pub(crate) fn credentials(value: &Value, visit: Visit<'_>) {
    let mut visit = |text: Name| {
        if text.len() >= MIN_WORD_LENGTH {
            visit(text);
        }
    };
    own_text(value, &mut visit);
    under_credential_keys(value, &mut visit);
}

fn under_credential_keys(value: &Value, visit: Visit<'_>) {
    for (key, item) in value.entries().unwrap_or_default() {
        let is_named = || key == "value" && value.get("name").and_then(Value::as_str).is_some_and(is_credential);
        if let Some(text) = text(item).filter(|_| is_credential(key) || is_named()) {
            visit(text);
        }
    }
    children(value).for_each(|item| under_credential_keys(item, visit));
}

/// What a text holds if it is YAML or JSON.
pub(crate) fn documents(text: &str) -> Vec<Value> {
    let mut documents = if text.contains(':') { yaml::decode_all(text).unwrap_or_default() } else { Vec::new() };
    documents.retain(|document| children(document).next().is_some());
    documents
}

/// The credentials in a document or a URL. That is only a guess, and `key: name` is common, so short ones are left out.
pub(crate) fn credentials_in(text: &str, visit: Visit<'_>) {
    let login = text.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@')).filter(|_| !text.contains('\n'));
    let password = login.and_then(|(login, _)| login.split_once(':')).map(|(_, password)| password);
    if let Some(password) = password.filter(|it| it.len() >= MIN_MIXED_LENGTH) {
        visit(password.into());
    }
    for document in documents(text) {
        credentials(&document, &mut |text| {
            if text.len() >= MIN_EMBEDDED_LENGTH {
                visit(text);
            }
        });
    }
}
