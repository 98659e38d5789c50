//! The copies of secrets in one object: what its provider was given, against what it gave back.

use std::cell::LazyCell;

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_schema::{Attribute, Block, Nesting, sensitive_paths};
use terrane_value::{Marks, Name, Type, Value};

use crate::encoding::{MAX_WORK_BYTES, decode};
use crate::index::Index;
use crate::members;
use crate::shapes::is_credential;
use crate::trace::Flow;

/// A provider fills these in only where it holds the value to be no secret.
const DECLASSIFIED: [&str; 2] = ["insecure_", "nonsensitive_"];
/// Results that are made from a template, however short they are.
const RENDERED: [&str; 2] = ["rendered", "notes"];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Argument,
    /// Optional and computed.
    Either,
    Result,
}

/// An attribute, at any depth of blocks.
pub(crate) struct Field<'v> {
    name: &'v str,
    pub value: &'v Value,
    pub role: Role,
    /// Whether the schema calls it sensitive, so that its mark does not tell what the configuration did.
    is_always_marked: bool,
}

/// What a string or number without a mark may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Open,
    /// The echo of a document that is always sensitive, where nothing tells any more whether a secret was in it.
    Doubtful,
    Secret,
}

/// What must be hidden in one object, before and after a change, beyond what is marked.
#[derive(Default)]
pub struct Copies<'a> {
    flow: Option<&'a Flow>,
    pub(crate) verdicts: FxHashMap<Name, Verdict>,
    /// The weak secrets that are in this object, but not as copies.
    pub(crate) by_chance: FxHashSet<Name>,
    /// The secrets that the results hold unmarked.
    pub(crate) echoed: Vec<Name>,
    /// The texts that the provider made from a secret, in whatever way.
    pub(crate) renderings: Vec<Name>,
}

/// Without a schema, all is taken for a result.
pub(crate) fn fields<'v>(block: Option<&Block>, object: &'v Value, is_data: bool) -> Vec<Field<'v>> {
    let mut found = Vec::new();
    match block {
        Some(block) => add_block(block, object, &mut found),
        None => found.extend(object.entries().unwrap_or_default().iter().map(|(name, value)| {
            let role = if value.deep_marks().is_empty() { Role::Result } else { Role::Either };
            Field { name, value, role, is_always_marked: false }
        })),
    }
    // A data source keeps nothing, so it takes a sensitive argument only to make its result from it.
    found.iter_mut().for_each(|field| field.is_always_marked &= !is_data);
    found
}

fn add_block<'v>(block: &Block, object: &'v Value, found: &mut Vec<Field<'v>>) {
    for (name, value) in object.entries().unwrap_or_default().iter().filter(|(_, value)| !value.is_null()) {
        if let Some(attribute) = block.attributes.get(name) {
            add_attribute(name, attribute, value, found);
        } else if let Some(nested) = block.blocks.get(name) {
            if !value.marks().is_empty() {
                // A set has the marks of its elements.
                let has_own = |item: &&Value| !sensitive_paths(&nested.block, item).is_empty();
                let is_always_marked =
                    nested.nesting == Nesting::Set && instances(nested.nesting, value).iter().any(has_own);
                found.push(Field { name, value, role: Role::Argument, is_always_marked });
                continue;
            }
            for item in instances(nested.nesting, value) {
                match item.marks().is_empty() {
                    true => add_block(&nested.block, item, found),
                    false => found.push(Field { name, value: item, role: Role::Argument, is_always_marked: false }),
                }
            }
        }
    }
}

fn add_attribute<'v>(name: &'v str, attribute: &Attribute, value: &'v Value, found: &mut Vec<Field<'v>>) {
    let role = match (attribute.computed, attribute.optional) {
        _ if DECLASSIFIED.iter().any(|prefix| name.starts_with(prefix)) => Role::Argument,
        (true, false) => Role::Result,
        (true, true) => Role::Either,
        (false, _) => Role::Argument,
    };
    let has_no_marks = |nesting| instances(nesting, value).iter().chain([&value]).all(|it| it.marks().is_empty());
    let Some(nested) = attribute.nested.as_ref().filter(|it| role != Role::Result && has_no_marks(it.nesting)) else {
        return found.push(Field { name, value, role, is_always_marked: attribute.sensitive });
    };
    for (name, value) in instances(nested.nesting, value).into_iter().flat_map(|it| it.entries().unwrap_or_default()) {
        if let Some(attribute) = nested.attributes.get(name) {
            add_attribute(name, attribute, value, found);
        }
    }
}

fn instances(nesting: Nesting, value: &Value) -> Vec<&Value> {
    match nesting {
        Nesting::Single | Nesting::Group => vec![value],
        Nesting::Map => value.entries().unwrap_or_default().iter().map(|(_, item)| item).collect(),
        Nesting::List | Nesting::Set => value.elements().unwrap_or_default().iter().collect(),
    }
}

impl Field<'_> {
    /// The parts of an argument that the configuration made sensitive.
    pub fn each_given_secret(&self, given: &FxHashSet<Value>, visit: &mut dyn FnMut(&Value)) {
        match self.role {
            Role::Result => {}
            _ if self.is_always_marked => members::each_among(self.value, given, visit),
            _ => members::each_marked(self.value, &mut |part| visit(part)),
        }
    }

    /// Of an argument that is always sensitive, what its name or its key calls a credential.
    pub fn each_named_secret(&self, visit: members::Visit<'_>) {
        if self.is_always_marked && (self.value.as_str().is_none() || is_credential(self.name)) {
            members::credentials(self.value, visit);
        }
    }

    /// Such as the `yaml_body` of a `kubectl_manifest`, which is sensitive whether or not it holds a secret.
    pub fn is_veiled_document(&self, given: &FxHashSet<Value>) -> bool {
        let is_argument = self.is_always_marked && self.role != Role::Result;
        is_argument && self.value.as_str().is_some_and(is_document) && !given.contains(self.value)
    }

    /// Whether a text in this result may have been put together from the arguments.
    fn is_rendering(&self, text: &str) -> bool {
        let is_notes = |item: &Value| item.get("notes").and_then(Value::as_str) == Some(text);
        self.role == Role::Result
            && !text.is_empty()
            && (RENDERED.contains(&self.name)
                || self.value.elements().unwrap_or_default().iter().any(is_notes)
                || is_document(text)
                || decode(text, &mut { MAX_WORK_BYTES }).is_some_and(|inner| inner.is_worth_showing()))
    }

    pub fn has_rendering(&self) -> bool {
        let mut has = false;
        members::open(self.value, &mut |text| has = has || self.is_rendering(&text));
        has
    }
}

/// A certificate is made with a private key, and holds none of it.
fn is_document(text: &str) -> bool {
    (text.trim_end().contains('\n') || (text.len() > 2 && text.starts_with(['{', '['])))
        && !text.starts_with("-----BEGIN ")
}

fn open_texts(fields: &[Field<'_>], role: Role) -> Vec<Name> {
    let mut texts = Vec::new();
    for field in fields.iter().filter(|field| field.role == role) {
        members::open_with_keys(field.value, &mut |text| texts.push(text));
    }
    texts
}

/// The secrets that an object's own marks tell of.
#[derive(Default)]
struct Own {
    /// Those that the configuration put into its arguments.
    given: Index,
    /// Those that are sensitive only by the schema.
    other: Index,
    /// Whether the provider was given a secret, marked or not.
    has_received: bool,
}

impl Own {
    fn of(sides: &[Vec<Field<'_>>; 2], flow: &Flow) -> Own {
        let mut own = Own::default();
        for field in sides.iter().flatten() {
            field.each_given_secret(&flow.given, &mut |part| {
                own.has_received = true;
                members::all(part, &mut |text| own.given.insert(&text));
            });
            if !field.is_veiled_document(&flow.given) {
                members::each_marked(field.value, &mut |part| members::all(part, &mut |text| own.other.insert(&text)));
            }
            own.has_received = own.has_received || (field.role != Role::Result && flow.is_in_value(field.value));
        }
        own
    }
}

impl<'a> Copies<'a> {
    /// `sides` are the object before and after. A stored object has only the second.
    pub(crate) fn find(flow: &'a Flow, sides: &[Vec<Field<'_>>; 2]) -> Copies<'a> {
        let mut copies = Copies { flow: Some(flow), ..Copies::default() };
        let own = Own::of(sides, flow);
        sides.iter().for_each(|fields| copies.search_results(flow, &own, fields));
        copies.search_old_arguments(flow, sides);
        copies
    }

    /// What the configuration passes in the open is no secret of this object, as when a name is also the user's name
    /// in a Secret, or has been through `nonsensitive`.
    fn search_results(&mut self, flow: &Flow, own: &Own, fields: &[Field<'_>]) {
        let arguments = LazyCell::new(|| open_texts(fields, Role::Argument));
        let passed_whole = LazyCell::new(|| arguments.iter().collect::<FxHashSet<_>>());
        let passed_in = |index: &Index, texts: &[Name]| -> FxHashSet<Name> {
            texts.iter().flat_map(|text| index.secrets_in(text)).cloned().collect()
        };
        let given_openly = LazyCell::new(|| passed_in(&own.given, &arguments));
        let passed_openly = LazyCell::new(|| {
            let texts = [&arguments[..], &open_texts(fields, Role::Either)].concat();
            &passed_in(&own.other, &texts) | &passed_in(&flow.declared, &texts)
        });
        let is_in_doubt =
            fields.iter().any(|it| it.is_veiled_document(&flow.given) && !flow.vouched.contains(it.value));

        for field in fields.iter().filter(|field| field.role != Role::Argument) {
            let mut judge = |text: Name, is_key: bool| {
                let mut found = own.given.secrets_in(&text);
                found.retain(|secret| !given_openly.contains(*secret));
                if field.role == Role::Result {
                    let others = [&own.other, &flow.declared].into_iter().flat_map(|index| index.secrets_in(&text));
                    found.extend(others.filter(|secret| !passed_openly.contains(*secret)));
                }
                let is_rendering = (own.has_received || is_in_doubt || !found.is_empty())
                    && !is_key
                    && field.is_rendering(&text)
                    && !passed_whole.contains(&text);
                if found.is_empty() && !(is_rendering && own.has_received) {
                    if is_rendering {
                        self.verdicts.entry(text).or_insert(Verdict::Doubtful);
                    }
                    return;
                }
                self.echoed.extend(found.into_iter().filter(|secret| flow.declared.contains(secret)).cloned());
                self.renderings.extend(is_rendering.then(|| text.clone()));
                self.verdicts.insert(text, Verdict::Secret);
            };
            members::open(field.value, &mut |text| judge(text, false));
            // The names of attributes are the provider's own.
            if !own.given.is_empty() && field.value.ty().element().is_some() {
                field.value.entries().unwrap_or_default().iter().for_each(|(key, _)| judge(key.clone(), true));
            }
        }
    }

    /// An old argument has no mark if it was imported, or written before its variable became sensitive.
    fn search_old_arguments(&mut self, flow: &Flow, [before, after]: &[Vec<Field<'_>>; 2]) {
        if flow.declared.is_empty() {
            return;
        }
        let texts = |fields| [Role::Argument, Role::Either].into_iter().flat_map(move |role| open_texts(fields, role));
        let still_open: LazyCell<FxHashSet<_>, _> =
            LazyCell::new(|| texts(after).flat_map(|text| flow.declared.secrets_in(&text)).collect());
        for text in texts(before) {
            if flow.declared.secrets_in(&text).iter().any(|secret| !still_open.contains(secret)) {
                self.verdicts.insert(text, Verdict::Secret);
            }
        }
    }

    pub(crate) fn of_output(flow: &'a Flow) -> Copies<'a> {
        Copies { flow: Some(flow), ..Copies::default() }
    }

    /// Of a string or a number. Of a map or an object, the worst of its keys.
    pub fn verdict(&self, value: &Value) -> Verdict {
        let Some(flow) = self.flow.filter(|flow| !self.verdicts.is_empty() || flow.has_escapes()) else {
            return Verdict::Open;
        };
        let of_text = |text: &Name| match flow.is_in(text, &self.by_chance) {
            true => Verdict::Secret,
            false => self.verdicts.get(text).copied().unwrap_or(Verdict::Open),
        };
        let keys = value.entries().unwrap_or_default().iter().map(|(key, _)| key);
        members::text(value).iter().chain(keys).map(of_text).max().unwrap_or(Verdict::Open)
    }

    /// Whether any part of the value must be hidden.
    pub fn is_in(&self, value: &Value) -> bool {
        self.verdict(value) != Verdict::Open || members::children(value).any(|item| self.is_in(item))
    }
}

/// The object, with the marks of each argument of open type also on each result of open type: those of `input` on
/// `output`, and those of `manifest` on `object`. That hides what no search finds: a bool, or a value that has drifted.
pub fn with_echoes_marked(block: &Block, object: &Value) -> Value {
    let open = || block.attributes.iter().filter(|(_, it)| it.ty == Type::Dynamic && it.nested.is_none());
    let arguments = open().filter(|(_, it)| !it.computed).filter_map(|(name, _)| object.get(name));
    let mut result = object.clone();
    for argument in arguments.filter(|argument| !argument.deep_marks().is_empty()) {
        let mut paths = argument.marked_paths(Marks::SENSITIVE);
        for (name, _) in open().filter(|(_, it)| it.computed) {
            let Some(echo) = result.get(name).filter(|echo| echo.is_known() && !echo.is_null()) else { continue };
            let shares_a_key = argument.entries().unwrap_or_default().iter().any(|(key, _)| echo.get(key).is_some());
            paths.retain(|path| !path.0.is_empty() || shares_a_key || echo == argument);
            result = result.with_entry(name, echo.with_marks_at(&paths, Marks::SENSITIVE));
        }
    }
    result
}
