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
use terrane_diag::Diagnostics;
use terrane_syntax::Expr;
use terrane_value::{Marks, Value, View};

use super::{Expansion, Frame, Phase, Walk};
use crate::graph::{Demand, Kind, NodeId, Volatility};

#[derive(Default)]
pub struct Pins<'w> {
    /// Those of the plan that this walk follows, if it follows one.
    given: Option<&'w BTreeMap<Name, Value>>,
    made: Mutex<Vec<(NodeId, Name, Value)>>,
    /// By node and frame: why a local or a variable has no value.
    failures: Mutex<FxHashMap<(NodeId, usize), Failure>>,
}

#[derive(Clone)]
pub struct Failure {
    pub errors: Diagnostics,
    /// The value, with each part that failed unknown.
    pub remains: Value,
}

impl<'w> Walk<'w> {
    pub fn following(self, given: Option<&'w BTreeMap<Name, Value>>) -> Walk<'w> {
        Walk { pins: Pins { given, ..Pins::default() }, ..self }
    }

    /// The pins for the plan that this walk makes, each with its node.
    pub fn take_pins(&self) -> Vec<(NodeId, Name, Value)> {
        std::mem::take(&mut *self.pins.made.lock())
    }

    pub(super) fn pinned_value(&self, node: NodeId, frame: &Frame, expr: &Expr) -> Result<Value, Diagnostics> {
        let evaluate = || self.scope(frame).evaluator().evaluate(expr);
        match self.graph.nodes[node].volatility {
            Volatility { value: true, demand: Demand::Planned, .. } => {}
            Volatility { value: true, demand: Demand::Unused, .. } if self.pins.given.is_some() => {
                return evaluate().or_else(|_| Ok(Value::dynamic()));
            }
            _ => return evaluate(),
        }
        let name = self.object_name(node, frame);
        let value = match self.pins.given.and_then(|pins| pins.get(name.as_str())) {
            Some(planned) if planned.is_wholly_known() => planned.clone(),
            Some(planned) => evaluate().map(|now| filled_in(planned, &now)).or_else(|errors| {
                let value = filled_in(planned, &self.past_errors(frame, &None, expr));
                if value.is_wholly_known() { Ok(value) } else { Err(errors) }
            })?,
            None => evaluate()?,
        };
        self.pin(node, name, || value.clone());
        Ok(value)
    }

    pub(super) fn pinned_expansion(
        &self,
        node: NodeId,
        frame: &Frame,
        expr: &Expr,
        evaluate: impl FnOnce() -> Result<Expansion, Diagnostics>,
    ) -> Result<Expansion, Diagnostics> {
        if !self.graph.nodes[node].volatility.expansion {
            return evaluate();
        }
        let name = self.object_name(node, frame);
        let expansion = match self.pins.given.and_then(|pins| pins.get(name.as_str())) {
            Some(planned) if planned.is_wholly_known() => expansion_of(planned),
            Some(planned) => {
                let now = evaluate().map_or_else(|_| self.past_errors(frame, &None, expr), |now| value_of(&now));
                with_planned_keys(planned, &now)
            }
            None => evaluate()?,
        };
        if !matches!(expansion, Expansion::Unknown) {
            self.pin(node, name, || value_of(&expansion));
        }
        Ok(expansion)
    }

    fn pin(&self, node: NodeId, name: String, value: impl FnOnce() -> Value) {
        if matches!(self.phase, Phase::Plan(_)) {
            self.pins.made.lock().push((node, name.into(), without_ephemeral(&value())));
        }
    }

    /// Keeps back the errors of a local or a variable that the plan could evaluate, until something needs its value.
    pub(super) fn failing_on_use(
        &self,
        node: NodeId,
        frame: &Frame,
        result: Result<(), Diagnostics>,
    ) -> Result<(), Diagnostics> {
        let may_wait = self.pins.given.is_some() && self.graph.nodes[node].volatility.value;
        match result {
            Err(errors) if may_wait && self.value(node, frame).is_none() => {
                let remains = self.remains_of(node, frame).unwrap_or_else(Value::dynamic);
                self.pins.failures.lock().insert((node, frame.index), Failure { errors, remains });
                Ok(())
            }
            result => result,
        }
    }

    pub(super) fn failure(&self, node: NodeId, frame: &Frame) -> Option<Failure> {
        if self.pins.given.is_none() || self.value(node, frame).is_some() {
            return None;
        }
        self.pins.failures.lock().get(&(node, frame.index)).cloned()
    }

    fn remains_of(&self, node: NodeId, frame: &Frame) -> Option<Value> {
        match self.graph.nodes[node].kind {
            Kind::Local(local) => Some(self.past_errors(frame, &None, &local.expr)),
            Kind::Variable(variable) => {
                let arguments = &self.graph.call(self.graph.call_of(frame.module)?).declaration.arguments;
                let given = self.past_errors(self.parent(frame)?, &frame.binding, &arguments.get(&variable.name)?.expr);
                variable.prepare(Some(&given)).ok()
            }
            _ => None,
        }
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
