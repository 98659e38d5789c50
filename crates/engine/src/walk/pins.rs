//! What a plan knew stays as planned, whatever has happened to the files since.
//!
//! A plan pins the outputs and the expansions that draw on files. An apply or a later round takes the known parts
//! from those pins, and evaluates only to fill in the rest. Locals, variables and the outputs that only providers use
//! are not pinned, since they may hold credentials that no plan should store. They are evaluated again, and a local or
//! a variable that now fails is an error only where it is needed.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use terrane_addr::Name;
use terrane_diag::{Diagnostics, Result};
use terrane_value::{Marks, Value, View};

use super::repetition::Expansion;
use crate::ids::{FrameId, NodeId};

pub struct Pins<'w> {
    /// Those of the plan that this walk follows, if it follows one.
    given: Option<&'w BTreeMap<Name, Value>>,
    /// `None` unless this walk makes a plan.
    made: Option<Mutex<Vec<Pin>>>,
    failures: Mutex<FxHashMap<(NodeId, FrameId), Failure>>,
}

pub struct Pin {
    pub node: NodeId,
    pub address: Name,
    pub value: Value,
}

/// Why a local or a variable that the plan could evaluate has no value now.
#[derive(Clone)]
pub struct Failure {
    pub errors: Diagnostics,
    /// The value, with each part that failed unknown.
    pub remains: Value,
}

impl<'w> Pins<'w> {
    pub fn new(given: Option<&'w BTreeMap<Name, Value>>, makes_plan: bool) -> Pins<'w> {
        Pins { given, made: makes_plan.then(Mutex::default), failures: Mutex::default() }
    }

    pub fn follows_plan(&self) -> bool {
        self.given.is_some()
    }

    /// For the plan that this walk makes.
    pub fn take(&self) -> Vec<Pin> {
        self.made.as_ref().map(|made| std::mem::take(&mut *made.lock())).unwrap_or_default()
    }

    /// The value of an output. `past_errors` gives as much of it as the files that are still there do.
    pub(super) fn value(
        &self,
        node: NodeId,
        address: String,
        evaluate: impl FnOnce() -> Result<Value>,
        past_errors: impl FnOnce() -> Value,
    ) -> Result<Value> {
        let value = match self.planned(&address) {
            Some(planned) if planned.is_wholly_known() => planned.clone(),
            Some(planned) => evaluate().map(|now| filled_in(planned, &now)).or_else(|errors| {
                let value = filled_in(planned, &past_errors());
                if value.is_wholly_known() { Ok(value) } else { Err(errors) }
            })?,
            None => evaluate()?,
        };
        self.pin(node, address, || value.clone());
        Ok(value)
    }

    /// The same for the instances of a block.
    pub(super) fn expansion(
        &self,
        node: NodeId,
        address: String,
        evaluate: impl FnOnce() -> Result<Expansion>,
        past_errors: impl FnOnce() -> Value,
    ) -> Result<Expansion> {
        let expansion = match self.planned(&address) {
            Some(planned) if planned.is_wholly_known() => expansion_of(planned),
            Some(planned) => {
                with_planned_keys(planned, &evaluate().map_or_else(|_| past_errors(), |now| value_of(&now)))
            }
            None => evaluate()?,
        };
        if !matches!(expansion, Expansion::Unknown) {
            self.pin(node, address, || value_of(&expansion));
        }
        Ok(expansion)
    }

    fn planned(&self, address: &str) -> Option<&'w Value> {
        self.given?.get(address)
    }

    fn pin(&self, node: NodeId, address: String, value: impl FnOnce() -> Value) {
        if let Some(made) = &self.made {
            made.lock().push(Pin { node, address: address.into(), value: without_ephemeral(&value()) });
        }
    }

    pub(super) fn keep_failure(&self, node: NodeId, frame: FrameId, failure: Failure) {
        self.failures.lock().insert((node, frame), failure);
    }

    pub(super) fn failure(&self, node: NodeId, frame: FrameId) -> Option<Failure> {
        self.given.and_then(|_| self.failures.lock().get(&(node, frame)).cloned())
    }
}

/// The planned keys stay even if one has gone. Its `each.value` is then unknown, which fails only its users.
fn with_planned_keys(planned: &Value, now: &Value) -> Expansion {
    let fill = |(key, item): &(Name, Value)| {
        (key.clone(), now.get(key).map_or_else(|| item.clone(), |now| filled_in(item, now)))
    };
    Expansion::ForEach(planned.entries().unwrap_or_default().iter().map(fill).collect())
}

fn value_of(expansion: &Expansion) -> Value {
    match expansion {
        Expansion::Single => Value::bool(true),
        Expansion::Disabled => Value::bool(false),
        Expansion::Count(count) => Value::int(*count as i64),
        Expansion::ForEach(items) => Value::object(items.iter().cloned()),
        Expansion::Unknown => Value::dynamic(),
    }
}

fn expansion_of(value: &Value) -> Expansion {
    match (value.as_bool(), value.as_i64()) {
        (Some(true), _) => Expansion::Single,
        (Some(false), _) => Expansion::Disabled,
        (None, Some(count)) => Expansion::Count(usize::try_from(count).unwrap_or(0)),
        (None, None) => Expansion::ForEach(value.entries().unwrap_or_default().to_vec()),
    }
}

/// No plan may hold an ephemeral value, so each counts as unknown.
fn without_ephemeral(value: &Value) -> Value {
    match value.view() {
        _ if !value.deep_marks().contains(Marks::EPHEMERAL) => value.clone(),
        View::Object(entries) if !value.marks().contains(Marks::EPHEMERAL) => {
            value.with_entries(entries.iter().map(|(key, item)| (key.clone(), without_ephemeral(item))).collect())
        }
        _ => Value::unknown(value.ty()),
    }
}

/// `planned` with its unknown parts taken from `now`. Where the two no longer line up, `now` stands, as in OpenTofu.
fn filled_in(planned: &Value, now: &Value) -> Value {
    let value = match (planned.view(), now.view()) {
        _ if planned.is_wholly_known() => planned.clone(),
        (View::Object(entries), View::Object(_)) | (View::Map(entries), View::Map(_)) => {
            let fill = |(key, item): &(Name, Value)| match now.get(key) {
                Some(now) => Some((key.clone(), filled_in(item, now))),
                None => item.is_wholly_known().then(|| (key.clone(), item.clone())),
            };
            match entries.iter().map(fill).collect::<Option<Vec<_>>>() {
                Some(entries) if matches!(now.view(), View::Object(_)) => Value::object(entries),
                Some(entries) if planned.ty() == now.ty() => now.with_entries(entries),
                _ => now.clone(),
            }
        }
        (View::Tuple(items), View::Tuple(fresh)) if items.len() == fresh.len() => {
            Value::tuple(items.iter().zip(fresh).map(|(item, now)| filled_in(item, now)).collect())
        }
        (View::List(items), View::List(fresh)) if items.len() == fresh.len() && planned.ty() == now.ty() => {
            now.with_elements(items.iter().zip(fresh).map(|(item, now)| filled_in(item, now)).collect())
        }
        _ => now.clone(),
    };
    value.with_marks(planned.marks() | now.marks())
}
