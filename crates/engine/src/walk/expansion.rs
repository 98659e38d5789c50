//! `count`, `for_each` and `enabled`: which instances a block has.

use std::sync::atomic::{AtomicUsize, Ordering};

use terrane_addr::{InstanceKey, Name, Target};
use terrane_config::Repetition;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_eval::Evaluator;
use terrane_plan::PlanMode;
use terrane_syntax::Expr;
use terrane_value::{Marks, Type, Value, View, convert};

use super::{Binding, Frame, Phase, Walk};
use crate::graph::{Kind, NodeId};

/// The most instances of modules and resources in one run.
const MAX_INSTANCES: usize = 1_000_000;
const MAX_COUNT: i64 = MAX_INSTANCES as i64;

/// The most variables, locals, outputs and other named values in all instances of modules.
const MAX_NAMED_VALUES: usize = 20_000_000;

/// What a walk has expanded so far. The counts of nested modules multiply, so a limit for each block is not enough.
#[derive(Default)]
pub struct Census {
    instances: AtomicUsize,
    named_values: AtomicUsize,
}

pub enum Expansion {
    Single,
    Disabled,
    Count(usize),
    /// In key order.
    ForEach(Vec<(Name, Value)>),
    Unknown,
}

impl Expansion {
    fn size(&self) -> usize {
        match self {
            Expansion::Single => 1,
            Expansion::Disabled | Expansion::Unknown => 0,
            Expansion::Count(count) => *count,
            Expansion::ForEach(items) => items.len(),
        }
    }

    pub fn position(&self, key: &InstanceKey) -> Option<usize> {
        match (self, key) {
            (Expansion::Single, InstanceKey::None) => Some(0),
            (Expansion::Count(count), InstanceKey::Int(index)) => usize::try_from(*index).ok().filter(|at| at < count),
            (Expansion::ForEach(items), InstanceKey::String(key)) => {
                items.binary_search_by(|item| item.0.cmp(key)).ok()
            }
            _ => None,
        }
    }

    pub fn members(&self) -> Vec<(InstanceKey, Binding)> {
        match self {
            Expansion::Single => vec![(InstanceKey::None, None)],
            Expansion::Disabled | Expansion::Unknown => Vec::new(),
            Expansion::Count(count) => {
                (0..*count as i64).map(|index| (InstanceKey::Int(index), count_object(Value::int(index)))).collect()
            }
            Expansion::ForEach(items) => {
                let each = |key: &Name, value: &Value| each_object(Value::from_name(key.clone()), value.clone());
                items.iter().map(|(key, value)| (InstanceKey::String(key.clone()), each(key, value))).collect()
            }
        }
    }

    /// The value of the whole block, from those of its instances. `ty` is the type of one instance.
    pub fn assemble(&self, mut values: impl Iterator<Item = Value>, ty: Type) -> Value {
        match self {
            Expansion::Single => values.next().unwrap_or_else(|| Value::unknown(ty)),
            Expansion::Disabled => Value::null(ty),
            Expansion::Count(_) => Value::tuple(values.collect()),
            Expansion::ForEach(items) => Value::object(items.iter().map(|item| item.0.clone()).zip(values)),
            Expansion::Unknown => Value::dynamic(),
        }
    }
}

fn count_object(index: Value) -> Binding {
    Some(("count", Value::object([("index", index)])))
}

pub fn each_object(key: Value, value: Value) -> Binding {
    Some(("each", Value::object([("key", key), ("value", value)])))
}

/// `count` or `each` for an instance of which only the key is left, as when it is destroyed.
pub fn binding_of_key(key: &InstanceKey) -> Binding {
    match key {
        InstanceKey::None => None,
        InstanceKey::Int(index) => count_object(Value::int(*index)),
        InstanceKey::String(key) => each_object(Value::from_name(key.clone()), Value::dynamic()),
    }
}

pub fn unknown_each() -> Binding {
    each_object(Value::unknown(Type::String), Value::dynamic())
}

impl Walk<'_> {
    /// `whole` names the block, should it have to be deferred.
    pub(super) fn expand(
        &self,
        node: NodeId,
        frame: &Frame,
        repetition: &Repetition,
        whole: impl FnOnce() -> Target,
    ) -> Result<Expansion, Diagnostics> {
        let scope = self.scope(frame);
        type Evaluate = fn(&mut Evaluator<'_>, &Expr) -> Result<Expansion, Diagnostics>;
        let (argument, expr, evaluate): (_, _, Evaluate) = match repetition {
            Repetition::Single => return self.enrol(node, Expansion::Single),
            Repetition::Count(expr) => ("count", expr, evaluate_count),
            Repetition::ForEach(expr) => ("for_each", expr, evaluate_for_each),
            // OpenTofu's `validate` does not evaluate it.
            Repetition::Enabled(_) if self.phase == Phase::Validate => return Ok(Expansion::Unknown),
            Repetition::Enabled(expr) => ("enabled", expr, evaluate_enabled),
        };
        let expansion = self.pinned_expansion(node, frame, expr, || evaluate(&mut scope.evaluator(), expr))?;
        match (self.phase, expansion) {
            (Phase::Validate, _) => Ok(Expansion::Unknown),
            (Phase::Plan(PlanMode::Normal | PlanMode::RefreshOnly), Expansion::Unknown) => {
                let detail = "It depends on values that exist only after apply, so the instances cannot be planned. \
                    Use values that are known now, or first apply what it depends on with -target.";
                let refusal = invalid(&mut scope.evaluator(), argument, expr, detail);
                if matches!(repetition, Repetition::Enabled(_)) {
                    return Err(refusal);
                }
                let found = Unexpanded { address: whole(), frame: frame.index, refusal };
                self.unexpanded.lock().entry(node).or_default().push(found);
                Ok(Expansion::Unknown)
            }
            // Elsewhere the state or the plan says which instances to work on, so only a value becomes unknown.
            (_, expansion) => self.enrol(node, expansion),
        }
    }

    /// Counts instances before they are made.
    fn enrol(&self, node: NodeId, expansion: Expansion) -> Result<Expansion, Diagnostics> {
        let total = |counter: &AtomicUsize, more: usize| counter.fetch_add(more, Ordering::Relaxed) + more;
        let named_values = match &self.graph.nodes[node].kind {
            Kind::Call(call) => self.graph.names(call.child).value_slots * expansion.size(),
            _ => 0,
        };
        let limit = if total(&self.census.instances, expansion.size()) > MAX_INSTANCES {
            format!("{MAX_INSTANCES} instances of modules and resources")
        } else if total(&self.census.named_values, named_values) > MAX_NAMED_VALUES {
            format!("{MAX_NAMED_VALUES} named values in all instances of modules")
        } else {
            return Ok(expansion);
        };
        let detail = format!(
            "With {}, this run exceeds the limit of {limit}. The instances of nested modules multiply.",
            self.graph.name(node)
        );
        Err(Diagnostic::error("Too many instances", detail).at(self.graph.nodes[node].span().as_ref()).into())
    }

    pub fn take_unexpanded(&self, node: NodeId) -> Vec<Unexpanded> {
        self.unexpanded.lock().remove(&node).unwrap_or_default()
    }

    pub(super) fn members_of(&self, expansion: &Expansion, repetition: &Repetition) -> Vec<(InstanceKey, Binding)> {
        match self.phase {
            Phase::Validate => vec![(InstanceKey::None, unknown_binding(repetition))],
            _ => expansion.members(),
        }
    }
}

/// A block whose instances a plan could not tell.
pub struct Unexpanded {
    pub address: Target,
    pub frame: usize,
    pub refusal: Diagnostics,
}

/// `count` or `each` for any one instance.
pub fn unknown_binding(repetition: &Repetition) -> Binding {
    match repetition {
        Repetition::Count(_) => count_object(Value::unknown(Type::Number)),
        Repetition::ForEach(_) => unknown_each(),
        Repetition::Single | Repetition::Enabled(_) => None,
    }
}

fn invalid(evaluator: &mut Evaluator<'_>, argument: &str, expr: &Expr, detail: &str) -> Diagnostics {
    let error = Diagnostic::error(format!("Invalid {argument} argument"), detail).at(&expr.span);
    Diagnostic { values: evaluator.value_notes(expr), ..error }.into()
}

const EPHEMERAL: &str = "It is ephemeral, and the instances that it decides would be stored.";

fn evaluate_count(evaluator: &mut Evaluator<'_>, expr: &Expr) -> Result<Expansion, Diagnostics> {
    let value = evaluator.evaluate(expr)?;
    let detail = match convert(&value, &Type::Number) {
        _ if value.marks().contains(Marks::EPHEMERAL) => EPHEMERAL.to_owned(),
        _ if value.is_null() => "It must be a whole number, not null.".to_owned(),
        Err(_) => format!("It must be a whole number, not {}.", value.ty().friendly_name()),
        Ok(number) if !number.is_known() => return Ok(Expansion::Unknown),
        Ok(number) => match number.as_i64() {
            Some(count @ 0..=MAX_COUNT) => return Ok(Expansion::Count(count as usize)),
            _ => format!("It must be a whole number from 0 to the limit of {MAX_COUNT} instances."),
        },
    };
    Err(invalid(evaluator, "count", expr, &detail))
}

fn evaluate_enabled(evaluator: &mut Evaluator<'_>, expr: &Expr) -> Result<Expansion, Diagnostics> {
    let value = evaluator.evaluate(expr)?;
    let detail = match convert(&value, &Type::Bool) {
        _ if value.marks().contains(Marks::EPHEMERAL) => EPHEMERAL,
        _ if value.marks().contains(Marks::SENSITIVE) => "It is sensitive, and the plan would give it away.",
        Ok(flag) if !flag.is_known() => return Ok(Expansion::Unknown),
        Ok(flag) if flag.as_bool() == Some(true) => return Ok(Expansion::Single),
        Ok(flag) if flag.as_bool() == Some(false) => return Ok(Expansion::Disabled),
        _ => "It must be true or false.",
    };
    Err(invalid(evaluator, "enabled", expr, detail))
}

pub fn evaluate_for_each(evaluator: &mut Evaluator<'_>, expr: &Expr) -> Result<Expansion, Diagnostics> {
    let value = evaluator.evaluate(expr)?;
    let ty = value.ty();
    let keyed = match &ty {
        Type::Map(_) | Type::Object(_) | Type::Dynamic => true,
        Type::Set(element) => {
            matches!(**element, Type::String | Type::Dynamic) || value.elements().is_some_and(<[Value]>::is_empty)
        }
        _ => false,
    };
    let detail = match value.view() {
        _ if value.marks().contains(Marks::EPHEMERAL) => EPHEMERAL.to_owned(),
        _ if value.marks().contains(Marks::SENSITIVE) => {
            "It is sensitive, and its keys would show in the addresses of the instances.".to_owned()
        }
        View::Null => "It must be a map or a set of strings, not null.".to_owned(),
        _ if !keyed => format!("It must be a map or a set of strings, not {}.", ty.friendly_name()),
        View::Map(entries) | View::Object(entries) => return Ok(Expansion::ForEach(entries.to_vec())),
        View::Set(elements) if value.is_wholly_known() => {
            let keys: Option<Vec<_>> = elements.iter().map(|key| Some((key.as_name()?.clone(), key.clone()))).collect();
            match keys {
                Some(mut items) => {
                    items.sort_by(|a, b| a.0.cmp(&b.0));
                    return Ok(Expansion::ForEach(items));
                }
                None => "The set holds null, which cannot be the key of an instance.".to_owned(),
            }
        }
        _ => return Ok(Expansion::Unknown),
    };
    Err(invalid(evaluator, "for_each", expr, &detail))
}
