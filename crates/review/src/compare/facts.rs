//! Reads the JSON form of any engine's plan, and keeps what two plans must have in common.

use std::collections::{BTreeMap, BTreeSet};

use terrane_addr::DEFAULT_REGISTRY;
use terrane_config::Module;
use terrane_state::TERRAFORM_REGISTRY;
use terrane_value::json::{decode_implied, encode_plain};
use terrane_value::{Marks, Name, PathStep, Type, Value};

pub(super) const ACTIONS: &str = "actions";
pub(super) const DEFERRED: &str = "deferred to a later round";

/// These repeat the address or are folded into `before` and `after`. OpenTofu 1.11 has no identities. Any other member
/// is compared, also one that a later release adds.
const LEFT_OUT: &[&str] = &[
    "address",
    "module_address",
    "mode",
    "type",
    "name",
    "index",
    "deposed",
    "change",
    "after_unknown",
    "before_sensitive",
    "after_sensitive",
    "before_identity",
    "after_identity",
];

pub struct Facts {
    /// By what they are about, such as `aws_vpc.main` or `output.id`. Each is an object, with marks and unknown parts.
    pub(super) entries: BTreeMap<String, Value>,
    /// What `plantimestamp()` gave.
    pub(super) timestamp: String,
    /// The secrets that the plan holds unmarked, as far as they are known. These have marks.
    pub escaped: Vec<Value>,
}

#[derive(Clone, Copy)]
pub struct Reading<'a> {
    pub root: &'a Module,
    /// Drift is then the whole plan. Otherwise it is in the `before` of each change.
    pub is_refresh_only: bool,
    /// Terraform does not list them.
    pub with_ephemeral: bool,
}

fn items<'a>(object: &'a Value, key: &str) -> &'a [Value] {
    object.get(key).and_then(Value::elements).unwrap_or_default()
}

fn members<'a>(object: &'a Value, key: &str) -> &'a [(Name, Value)] {
    object.get(key).and_then(Value::entries).unwrap_or_default()
}

fn text<'a>(object: &'a Value, key: &str) -> &'a str {
    object.get(key).and_then(Value::as_str).unwrap_or_default()
}

fn only_action(action: &str) -> Value {
    Value::object([(ACTIONS, Value::string(action))])
}

impl Facts {
    /// Numbers keep every digit. The error is a phrase.
    pub fn read(json: &str, reading: Reading<'_>) -> Result<Facts, String> {
        let plan = decode_implied(json).map_err(|error| format!("it is not JSON: {}", error.message))?;
        match text(&plan, "format_version").split('.').next() {
            _ if plan.get("planned_values").is_none() => return Err("it is not a plan".into()),
            _ if is_true(plan.get("errored")) => return Err("the plan ended with errors".into()),
            Some("0" | "1") => {}
            _ => return Err("its format_version is not 1".into()),
        }
        let mut facts =
            Facts { entries: BTreeMap::new(), timestamp: text(&plan, "timestamp").into(), escaped: Vec::new() };
        for entry in items(&plan, "resource_changes") {
            if entry.get("deferred").is_none() && (reading.with_ephemeral || text(entry, "mode") != "ephemeral") {
                facts.add(object_name(entry), resource_change(entry));
            }
        }
        for entry in items(&plan, "resource_drift").iter().filter(|_| reading.is_refresh_only) {
            facts.add(format!("{} (drift)", object_name(entry)), resource_change(entry));
        }
        for entry in items(&plan, "deferred_changes") {
            let named =
                if entry.get("address").is_some() { entry } else { entry.get("resource_change").unwrap_or(entry) };
            facts.add(object_name(named), only_action(DEFERRED));
        }
        for entry in items(&plan, "action_invocations") {
            facts.add(text(entry, "address").into(), only_action("invoke"));
        }
        for (name, entry) in members(&plan, "output_changes") {
            facts.add(format!("output.{name}"), Value::object(change(entry)));
        }
        for (name, entry) in members(&plan, "variables") {
            let Some(variable) = reading.root.variables.get(name).filter(|it| !it.ephemeral) else { continue };
            let value = restored(entry.get("value"), None, Some(&Value::bool(variable.sensitive)));
            facts.add(format!("var.{name}"), Value::object([("value", value)]));
        }
        let checked = items(&plan, "checks").iter().flat_map(|check| items(check, "instances"));
        for instance in checked.filter(|instance| matches!(text(instance, "status"), "fail" | "error")) {
            let address = instance.get("address").map_or("", |address| text(address, "to_display"));
            facts.add(format!("{address} (conditions)"), only_action("a condition fails"));
        }
        Ok(facts)
    }

    /// A second entry for one subject must not take the place of the first.
    fn add(&mut self, subject: String, entry: Value) {
        let mut names = std::iter::once(subject.clone()).chain((2..).map(|count| format!("{subject} (entry {count})")));
        let free = names.find(|name| !self.entries.contains_key(name)).expect("the names never end");
        self.entries.insert(free, entry);
    }

    pub(super) fn part(&self, subject: &str, path: &[PathStep]) -> Option<&Value> {
        path.iter().try_fold(self.entries.get(subject)?, Value::step)
    }
}

fn object_name(entry: &Value) -> String {
    match (text(entry, "address"), text(entry, "deposed")) {
        (address, "") => address.into(),
        (address, key) => format!("{address} (deposed object {key})"),
    }
}

fn kept(object: &Value) -> BTreeMap<Name, Value> {
    object.entries().unwrap_or_default().iter().filter(|(key, _)| !LEFT_OUT.contains(&key.as_str())).cloned().collect()
}

fn resource_change(entry: &Value) -> Value {
    let mut facts = kept(entry);
    facts.extend(entry.get("change").map(change).unwrap_or_default());
    let provider = text(entry, "provider_name");
    let short =
        [DEFAULT_REGISTRY, TERRAFORM_REGISTRY].iter().find_map(|host| provider.strip_prefix(&format!("{host}/")));
    facts.insert("provider_name".into(), Value::string(short.unwrap_or(provider)));
    Value::object(facts)
}

fn change(change: &Value) -> BTreeMap<Name, Value> {
    let mut facts = kept(change);
    let actions: Vec<_> = items(change, ACTIONS).iter().filter_map(Value::as_str).collect();
    let before = restored(change.get("before"), None, change.get("before_sensitive"));
    let after = restored(change.get("after"), change.get("after_unknown"), change.get("after_sensitive"));
    if let paths @ [_, ..] = items(change, "replace_paths") {
        let paths: BTreeMap<_, _> = paths.iter().map(|path| replace_path(path, [&before, &after])).collect();
        let marks = paths.values().fold(Marks::NONE, |all, &marks| all | marks);
        let list = paths.into_keys().collect::<Vec<_>>().join(", ");
        facts.insert("replace_paths".into(), Value::string(list).with_marks(marks));
    }
    facts.insert(ACTIONS.into(), Value::string(actions.join(", then ")));
    facts.extend([("before".into(), before), ("after".into(), after)]);
    facts
}

/// A path that leads into a sensitive map has one of its keys, and so is sensitive itself.
fn replace_path(path: &Value, objects: [&Value; 2]) -> (String, Marks) {
    let (mut text, mut marks, mut parts) = (String::new(), Marks::NONE, objects.map(Some));
    for step in path.elements().unwrap_or(std::slice::from_ref(path)) {
        parts.iter().flatten().for_each(|part| marks |= part.marks());
        parts = parts.map(|part| match step.as_str() {
            Some(key) => part?.get(key),
            None => part?.elements()?.get(usize::try_from(step.as_i64()?).ok()?),
        });
        match step.as_str().filter(|name| terrane_syntax::is_identifier(name)) {
            Some(name) => text.extend([if text.is_empty() { "" } else { "." }, name]),
            None => {
                text.push('[');
                // It was read from JSON, so it can be written.
                _ = encode_plain(step, &mut text);
                text.push(']');
            }
        }
    }
    (text, marks)
}

fn is_true(flag: Option<&Value>) -> bool {
    flag.and_then(Value::as_bool) == Some(true)
}

fn has_true(flags: &Value) -> bool {
    is_true(Some(flags))
        || flags.elements().unwrap_or_default().iter().any(has_true)
        || flags.entries().unwrap_or_default().iter().any(|(_, inner)| has_true(inner))
}

/// Makes one value of the three trees that the format splits it into.
fn restored(known: Option<&Value>, unknown: Option<&Value>, sensitive: Option<&Value>) -> Value {
    let known = known.filter(|value| !value.is_null());
    let (unknown, sensitive) = (unknown.filter(|it| has_true(it)), sensitive.filter(|it| has_true(it)));
    let shapes = || known.into_iter().chain(unknown);
    let at_step = |step: &PathStep| {
        let [known, unknown, sensitive] = [known, unknown, sensitive].map(|tree| tree?.step(step));
        restored(known, unknown, sensitive)
    };
    let value = match shapes().next() {
        _ if is_true(unknown) => Value::dynamic(),
        None => Value::null(Type::Dynamic),
        Some(shape) if unknown.is_some() || sensitive.is_some() && !is_true(sensitive) => match shape.elements() {
            Some(_) => {
                let length = shapes().filter_map(Value::elements).map(<[_]>::len).max().unwrap_or(0);
                Value::tuple((0..length).map(|at| at_step(&PathStep::Index(at as i64))).collect())
            }
            None if shape.entries().is_some() => {
                let flagged = unknown.and_then(Value::entries).unwrap_or_default().iter().filter(|it| has_true(&it.1));
                let all = known.and_then(Value::entries).unwrap_or_default().iter().chain(flagged);
                let keys: BTreeSet<&Name> = all.map(|(key, _)| key).collect();
                Value::object(keys.into_iter().map(|key| (key.clone(), at_step(&PathStep::Key(key.clone())))))
            }
            None => shape.clone(),
        },
        Some(shape) => shape.clone(),
    };
    // Flags that fit no part of the value count for the whole of it.
    if is_true(sensitive) || sensitive.is_some() && value.deep_marks().is_empty() {
        return value.with_marks(Marks::SENSITIVE);
    }
    value
}
