//! Compares two documents, and names each change by its path.

#![allow(clippy::mutable_key_type, reason = "whether a node is hidden has no effect on its hash")]

use std::rc::Rc;

use rustc_hash::FxHashMap;
use terrane_secrets::HIDDEN;

use super::tree::{Document, MAX_KEY_BYTES, Node, Shape, is_literal};
use super::{Detail, Entry, Reader, Within, quoted};
use crate::diff::{Edit, align};

/// Stands in a path for a key or name that is sensitive.
const HIDDEN_STEP: &str = "(sensitive)";
/// A longer item of a list may well be encoded text.
const MAX_WORD_BYTES: usize = 100;
/// How much of an old value in doubt may differ from the new one, its closing quote included.
const MAX_EDIT_BYTES: usize = 9;

pub(super) fn compare(
    reader: &mut Reader<'_>,
    documents: &[Option<Document>; 2],
    within: Within,
    notes: &mut Vec<String>,
) -> Vec<Entry> {
    let mut walk = Walk { reader, within, path: String::new(), entries: Vec::new(), reordered: None };
    match documents.each_ref().map(|side| side.as_ref().map(|side| side.roots.as_slice())) {
        [Some([old]), Some([new])] => walk.pair(old, new),
        [Some([old]), None] => walk.flatten(Edit::Remove, old),
        [None, Some([new])] => walk.flatten(Edit::Add, new),
        [old, new] => walk.items(old.unwrap_or(&[]), new.unwrap_or(&[])),
    }
    if let Some((first, count)) = walk.reordered {
        let place = if first.is_empty() { "at the top".to_owned() } else { format!("in {first}") };
        let more = if count > 1 { format!(" and in {} more", count - 1) } else { String::new() };
        notes.push(format!("the order of keys changes {place}{more}"));
    }
    walk.entries
}

struct Walk<'r, 'a> {
    reader: &'r mut Reader<'a>,
    within: Within,
    path: String,
    entries: Vec<Entry>,
    /// The path of the first mapping whose keys change order, and how many do.
    reordered: Option<(String, usize)>,
}

/// What an item of a list is matched by.
#[derive(PartialEq, Eq, Hash)]
enum Identity<'n> {
    Name(String),
    Content(&'n Node),
}

impl Walk<'_, '_> {
    fn push(&mut self, edit: Edit, detail: Detail) {
        self.entries.push(Entry { edit, path: self.path.clone(), detail });
    }

    fn at_key(&mut self, key: &Node, visit: impl FnOnce(&mut Self)) {
        let length = self.path.len();
        let text = key.text().unwrap_or("");
        let is_word = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        self.path.push_str(if length > 0 { "." } else { "" });
        match &key.shape {
            _ if self.is_secret(key) || self.reader.hides_step(text, self.within) => self.path.push_str(HIDDEN_STEP),
            Shape::Literal(_) => self.path.push_str(text),
            _ if is_word && !is_literal(text) => self.path.push_str(text),
            _ => self.path.push_str(&quoted(text)),
        }
        visit(self);
        self.path.truncate(length);
    }

    fn at_item(&mut self, index: usize, identity: &Identity<'_>, visit: impl FnOnce(&mut Self)) {
        let length = self.path.len();
        let is_word = |name: &str| {
            name.chars().all(|c| c.is_ascii_alphanumeric() || "_-./@:".contains(c))
                && !name.chars().all(|c| c.is_ascii_digit())
        };
        let step = match identity {
            Identity::Content(_) => index.to_string(),
            Identity::Name(name) if self.reader.hides_step(name, self.within) => HIDDEN_STEP.to_owned(),
            Identity::Name(name) if is_word(name) => name.clone(),
            Identity::Name(name) => quoted(name),
        };
        self.path.extend(["[", &step, "]"]);
        visit(self);
        self.path.truncate(length);
    }

    fn is_secret(&self, node: &Node) -> bool {
        (node.is_hidden() && !self.reader.show_sensitive)
            || node.text().into_iter().chain(node.tag.as_deref()).any(|text| {
                self.reader.is_secret(text, self.within)
                    || self.reader.may_hold_secret_object([Some(text), None], self.within)
            })
    }

    fn pair(&mut self, old: &Node, new: &Node) {
        match (&old.shape, &new.shape) {
            _ if old == new => {}
            (Shape::Mapping(_), Shape::Mapping(_)) if old.tag == new.tag => self.mappings(old, new),
            (Shape::Sequence(before), Shape::Sequence(after)) if old.tag == new.tag => self.items(before, after),
            _ if old.text().and(new.text()).is_some() => {
                let detail = self.leaves([Some(old), Some(new)]);
                self.push(Edit::Update, detail);
            }
            _ => {
                self.whole(Edit::Remove, old);
                self.whole(Edit::Add, new);
            }
        }
    }

    fn mappings(&mut self, old: &Node, new: &Node) {
        let (before, after) = (old.entries(), new.entries());
        let positions: FxHashMap<&Node, usize> = after.iter().map(|(key, _)| &**key).zip(0..).collect();
        let partners: Vec<Option<usize>> = before.iter().map(|(key, _)| positions.get(&**key).copied()).collect();
        if !partners.iter().flatten().is_sorted() {
            self.reordered.get_or_insert_with(|| (self.path.clone(), 0)).1 += 1;
        }
        let mut is_new = vec![true; after.len()];
        for ((key, value), partner) in before.iter().zip(partners) {
            match partner {
                None => self.at_key(key, |walk| walk.whole(Edit::Remove, value)),
                Some(at) if *value == after[at].1 => is_new[at] = false,
                Some(at) => {
                    is_new[at] = false;
                    self.at_key(key, |walk| walk.pair(value, &after[at].1));
                }
            }
        }
        for ((key, value), _) in after.iter().zip(is_new).filter(|(_, is_new)| *is_new) {
            self.at_key(key, |walk| walk.whole(Edit::Add, value));
        }
    }

    fn items(&mut self, before: &[Rc<Node>], after: &[Rc<Node>]) {
        let [old, new] = identities([before, after]);
        let [old_named, new_named] = [&old, &new].map(|side| {
            let named = side.iter().zip(0..).filter(|(identity, _)| matches!(identity, Identity::Name(_)));
            named.collect::<FxHashMap<_, usize>>()
        });
        for pair in align::by_subsequence(&old, &new, are_comparable) {
            match pair {
                (Some(from), Some(to)) if before[from] == after[to] => {}
                (Some(from), Some(to)) => self.at_item(to, &new[to], |walk| walk.pair(&before[from], &after[to])),
                (Some(from), None) if new_named.contains_key(&old[from]) => {}
                (Some(from), None) => self.at_item(from, &old[from], |walk| walk.whole(Edit::Remove, &before[from])),
                (None, Some(to)) => self.at_item(to, &new[to], |walk| match old_named.get(&new[to]) {
                    None => walk.whole(Edit::Add, &after[to]),
                    Some(&from) => {
                        walk.push(Edit::Update, Detail::Moved { from, to });
                        walk.pair(&before[from], &after[to]);
                    }
                }),
                (None, None) => {}
            }
        }
    }

    /// A node that comes or goes.
    fn whole(&mut self, edit: Edit, node: &Node) {
        if node.items().is_empty() && node.entries().is_empty() {
            return self.flatten(edit, node);
        }
        let outer = (std::mem::take(&mut self.path), std::mem::take(&mut self.entries));
        self.flatten(edit, node);
        let parts = std::mem::take(&mut self.entries);
        (self.path, self.entries) = outer;
        self.push(edit, Detail::Parts(parts));
    }

    /// One entry for each leaf.
    fn flatten(&mut self, edit: Edit, node: &Node) {
        if node.items().is_empty() && node.entries().is_empty() {
            let detail = self.leaves(if edit == Edit::Add { [None, Some(node)] } else { [Some(node), None] });
            return self.push(edit, detail);
        }
        if let Some(tag) = &node.tag {
            let is_hidden = self.is_secret(node) || self.reader.hides_step(tag, self.within);
            self.push(edit, if is_hidden { Detail::Sensitive } else { Detail::Value(spell_tag(tag)) });
        }
        for (key, value) in node.entries() {
            self.at_key(key, |walk| walk.flatten(edit, value));
        }
        let [identities, _] = identities([node.items(), &[]]);
        for (index, (item, identity)) in node.items().iter().zip(&identities).enumerate() {
            self.at_item(index, identity, |walk| walk.flatten(edit, item));
        }
    }

    fn leaves(&mut self, sides: [Option<&Node>; 2]) -> Detail {
        let present = || sides.into_iter().flatten();
        let secrets = self.reader.secrets_to_hide(self.within);
        if present().filter_map(Node::text).any(|text| secrets.is_some_and(|secrets| secrets.has_part(text))) {
            return Detail::Sensitive;
        }
        // What is hidden is not decoded, even where sensitive values are shown.
        let may_open = |node: &Node| !node.is_hidden() && matches!(node.shape, Shape::String(_)) && node.tag.is_none();
        if present().all(may_open)
            && let Some(inside) = self.reader.look(sides.map(|side| side.and_then(Node::text)), self.within)
        {
            return Detail::Inside(inside);
        }
        if present().any(|node| self.is_secret(node)) {
            return Detail::Sensitive;
        }
        let edit = if sides[1].is_some() { Edit::Update } else { Edit::Remove };
        let shown = |node: &Node| Some(spell(node, &self.reader.piece(node.text().unwrap_or(""), edit, self.within)?));
        match sides.map(|side| side.map(shown)) {
            [Some(Some(old)), Some(Some(new))] if self.reader.is_in_doubt && !is_edit(&old, &new) => {
                Detail::Swap(HIDDEN.to_owned(), new)
            }
            [Some(Some(old)), Some(Some(new))] if old != new => Detail::Swap(old, new),
            [Some(Some(value)), None] | [None, Some(Some(value))] => Detail::Value(value),
            _ => Detail::Sensitive,
        }
    }
}

/// Whether an old value is too short or too like the new one to be a secret that an open value replaces.
fn is_edit(old: &str, new: &str) -> bool {
    let shared = old.bytes().zip(new.bytes()).take_while(|(old, new)| old == new).count();
    let is_word = old.trim_matches('"').bytes().all(|byte| byte.is_ascii_lowercase());
    old.len() - shared <= if is_word || shared > MAX_EDIT_BYTES / 2 { MAX_EDIT_BYTES } else { MAX_EDIT_BYTES / 2 }
}

/// A scalar, of which `text` may be shown, or an empty collection.
fn spell(node: &Node, text: &str) -> String {
    let value = match &node.shape {
        Shape::String(_) => quoted(text),
        Shape::Literal(_) => text.to_owned(),
        Shape::Sequence(_) => "[]".to_owned(),
        Shape::Mapping(_) => "{}".to_owned(),
    };
    node.tag.as_ref().map(|tag| format!("{} {value}", spell_tag(tag))).unwrap_or(value)
}

fn spell_tag(tag: &str) -> String {
    match tag.strip_prefix("tag:yaml.org,2002:") {
        Some(name) => format!("!!{name}"),
        None if tag.starts_with('!') => tag.to_owned(),
        None => format!("!<{tag}>"),
    }
}

/// An item goes by its name only if no other on either side has the same.
fn identities<'n>(sides: [&'n [Rc<Node>]; 2]) -> [Vec<Identity<'n>>; 2] {
    let names = sides.map(|items| items.iter().map(|item| name_of(item)).collect::<Vec<_>>());
    let mut counts: FxHashMap<&str, [usize; 2]> = FxHashMap::default();
    for (side, names) in names.iter().enumerate() {
        names.iter().flatten().for_each(|name| counts.entry(name).or_default()[side] += 1);
    }
    [0, 1].map(|side| {
        let identity = |(item, name): (&'n Rc<Node>, &Option<String>)| match name {
            Some(name) if counts[name.as_str()].iter().all(|count| *count <= 1) => Identity::Name(name.clone()),
            _ => Identity::Content(item),
        };
        sides[side].iter().zip(&names[side]).map(identity).collect()
    })
}

/// `KIND/NAMESPACE/NAME` for a Kubernetes object, and otherwise its `name` or `path`.
fn name_of(item: &Node) -> Option<String> {
    fn field<'n>(node: &'n Node, name: &str) -> Option<&'n str> {
        node.get(name).filter(|value| !value.is_hidden())?.text().filter(|text| text.len() <= MAX_KEY_BYTES)
    }
    let object = || {
        let metadata = item.get("metadata")?;
        let parts = [Some(field(item, "kind")?), field(metadata, "namespace"), Some(field(metadata, "name")?)];
        Some(parts.into_iter().flatten().collect::<Vec<_>>().join("/"))
    };
    object().or_else(|| field(item, "name").or_else(|| field(item, "path")).map(str::to_owned))
}

/// Whether two different items at the same place are better shown as one that changes.
fn are_comparable(old: &Identity<'_>, new: &Identity<'_>) -> bool {
    let (Identity::Content(old), Identity::Content(new)) = (old, new) else { return false };
    match (&old.shape, &new.shape) {
        (Shape::Mapping(_), Shape::Mapping(_)) | (Shape::Sequence(_), Shape::Sequence(_)) => true,
        (Shape::String(old), Shape::String(new)) => {
            let flags = old.split_once('=').zip(new.split_once('='));
            flags.is_some_and(|(old, new)| old.0 == new.0)
                || [old, new]
                    .iter()
                    .all(|text| text.starts_with(['{', '[']) || text.contains('\n') || text.len() > MAX_WORD_BYTES)
        }
        _ => false,
    }
}
