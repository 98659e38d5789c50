//! Attribute access and indexing.

use terrane_diag::{Diagnostic, Result, Span, ValueNote, did_you_mean};
use terrane_syntax::{Expr, Step, StepKind};
use terrane_value::{Marks, Name, Number, Type, Value, View, convert};

use crate::Evaluator;
use crate::notes::{counted, kind_of, quoted, with_article};

/// Every instance of a resource may miss in the same large map, so the search for a near name has a limit.
const MAX_SUGGESTION_CANDIDATES: usize = 500;

/// A failed access. It is worded only on demand, because most of them happen within `try`.
pub(crate) struct Fault {
    problem: Problem,
    collection: Value,
    key: Value,
    span: Span,
}

enum Problem {
    NullCollection,
    /// Only objects and maps have attributes.
    NoAttributes,
    NotIndexable,
    NullKey,
    /// The key cannot be converted to this type.
    KeyType(Type),
    NoSuchKey,
    NoSuchPosition,
}

/// Takes static steps from a value.
pub fn apply_steps(value: &Value, steps: &[Step]) -> Result<Value> {
    follow(value, steps).map_err(|fault| fault.diagnostic(false).into())
}

/// `collection[key]`, with errors at `span`.
pub fn index(collection: &Value, key: &Value, span: &Span) -> Result<Value> {
    element(collection, key, span).map_err(|fault| fault.diagnostic(false).into())
}

impl Evaluator<'_> {
    pub(super) fn steps(&mut self, source: &Expr, steps: &[Step]) -> Value {
        let value = self.eval_unbounded(source);
        follow(&value, steps).unwrap_or_else(|fault| self.fail_access(&fault, |this| this.notes([source])))
    }

    pub(super) fn index(&mut self, whole: &Expr, collection: &Expr, key: &Expr) -> Value {
        let brackets = whole.span.with_range(collection.span.end.min(whole.span.end), whole.span.end);
        let (collection, key) = (self.eval_unbounded(collection), self.eval(key));
        element(&collection, &key, &brackets)
            .unwrap_or_else(|fault| self.fail_access(&fault, |this| this.notes([whole])))
    }

    pub(super) fn fail_access(&mut self, fault: &Fault, notes: impl FnOnce(&Self) -> Vec<ValueNote>) -> Value {
        self.fail(|this| Diagnostic { values: notes(this), ..fault.diagnostic(this.among_secrets()) })
    }
}

pub(crate) fn follow(start: &Value, steps: &[Step]) -> Result<Value, Box<Fault>> {
    // Nearly every step finds a part of a known value, and those need no copies on the way.
    let (mut current, mut marks, mut rest) = (start, Marks::NONE, steps);
    while let Some((step, later)) = rest.split_first()
        && let Some(part) = known_part(current, &step.kind)
    {
        marks |= current.marks();
        (current, rest) = (part, later);
    }
    if rest.is_empty() {
        return Ok(current.clone().with_marks(marks));
    }
    rest.iter().try_fold(current.clone().with_marks(marks), |value, step| match &step.kind {
        StepKind::Attribute(name) => attribute(&value, name, &step.span),
        StepKind::Key(key) => element(&value, &Value::from_name(key.clone()), &step.span),
        StepKind::Index(position) => element(&value, &Value::int(*position), &step.span),
    })
}

fn known_part<'v>(value: &'v Value, step: &StepKind) -> Option<&'v Value> {
    match (step, value.view()) {
        (StepKind::Attribute(name) | StepKind::Key(name), _) => value.get(name),
        (StepKind::Index(position), View::List(elements) | View::Tuple(elements)) => {
            elements.get(usize::try_from(*position).ok()?)
        }
        (StepKind::Index(_), _) => None,
    }
}

fn attribute(object: &Value, name: &Name, span: &Span) -> Result<Value, Box<Fault>> {
    let key = Value::from_name(name.clone());
    let name = key.as_str().unwrap_or(name);
    let found = match object.ty() {
        _ if object.is_null() => Err(Problem::NullCollection),
        Type::Dynamic => Ok(Value::dynamic()),
        Type::Map(_) | Type::Object(_) if object.is_known() => object.get(name).cloned().ok_or(Problem::NoSuchKey),
        Type::Map(element) => Ok(Value::unknown((*element).clone())),
        ty @ Type::Object(_) => ty.attribute(name).cloned().map(Value::unknown).ok_or(Problem::NoSuchKey),
        _ => Err(Problem::NoAttributes),
    };
    located(found, object, &key, span)
}

fn element(collection: &Value, key: &Value, span: &Span) -> Result<Value, Box<Fault>> {
    located(look_up(collection, key), collection, key, span)
}

fn located(found: Result<Value, Problem>, collection: &Value, key: &Value, span: &Span) -> Result<Value, Box<Fault>> {
    found.map(|part| part.with_marks(collection.marks())).map_err(|problem| {
        Box::new(Fault { problem, collection: collection.clone(), key: key.clone(), span: span.clone() })
    })
}

/// As in OpenTofu, the marks of the key pass only to an element that was really picked, and never to an attribute.
fn look_up(collection: &Value, key: &Value) -> Result<Value, Problem> {
    // The type of a known tuple or object is not asked for, because it is built on demand.
    let key_type = match collection.view() {
        View::Null => return Err(Problem::NullCollection),
        View::List(_) | View::Tuple(_) => Some(Type::Number),
        View::Map(_) | View::Object(_) => Some(Type::String),
        _ => match collection.ty() {
            Type::List(_) | Type::Tuple(_) => Some(Type::Number),
            Type::Map(_) | Type::Object(_) => Some(Type::String),
            _ => None,
        },
    };
    if key.is_null() {
        return Err(Problem::NullKey);
    }
    if collection.is_untyped() || key.is_untyped() {
        return Ok(Value::dynamic());
    }
    let key_type = key_type.ok_or(Problem::NotIndexable)?;
    let key = convert(key, &key_type).map_err(|_| Problem::KeyType(key_type))?;
    let position = || key.as_i64().and_then(|position| usize::try_from(position).ok());
    let part = match (collection.view(), key.view()) {
        (View::Object(_), View::String(name)) => return collection.get(name).cloned().ok_or(Problem::NoSuchKey),
        (View::Map(_), View::String(name)) => collection.get(name).cloned().ok_or(Problem::NoSuchKey),
        (View::List(elements) | View::Tuple(elements), View::Number(_)) => {
            position().and_then(|position| elements.get(position)).cloned().ok_or(Problem::NoSuchPosition)
        }
        _ => match collection.ty() {
            Type::Tuple(types) if key.is_known() => {
                let ty = position().and_then(|position| types.get(position));
                ty.cloned().map(Value::unknown).ok_or(Problem::NoSuchPosition)
            }
            ty => return Ok(ty.element().cloned().map_or_else(Value::dynamic, Value::unknown)),
        },
    };
    part.map(|part| part.with_marks(key.marks()))
}

impl Fault {
    fn diagnostic(&self, among_secrets: bool) -> Diagnostic {
        let Fault { collection, key, .. } = self;
        let hide_key = among_secrets || !key.marks().is_empty();
        let hide_collection = among_secrets || !collection.marks().is_empty();
        let ty = collection.ty();
        let kind = with_article(&ty);
        let (summary, detail) = match &self.problem {
            Problem::NullCollection => {
                ("Access to a part of null", "The value before this step is null, so it has no parts.".into())
            }
            Problem::NoAttributes => ("Value has no attributes", format!("This is {kind}.{}", attribute_advice(&ty))),
            Problem::NotIndexable if matches!(ty, Type::Set(_)) => (
                "Value cannot be indexed",
                "The elements of a set have neither positions nor keys. Loop over it, or convert it with tolist."
                    .into(),
            ),
            Problem::NotIndexable => ("Value cannot be indexed", format!("This is {kind}, which has no elements.")),
            Problem::NullKey => ("Unsuitable index", "An index cannot be null.".into()),
            Problem::KeyType(wanted) => (
                "Unsuitable index",
                format!(
                    "The index must be {} here, and this one, {}, does not convert.",
                    with_article(wanted),
                    kind_of(key)
                ),
            ),
            Problem::NoSuchKey => {
                let (summary, what) = match ty {
                    Type::Map(_) => ("No such key", "The map has no key"),
                    _ => ("No such attribute", "The object has no attribute"),
                };
                let name = convert(key, &Type::String).ok().filter(|_| !hide_key);
                match name.as_ref().and_then(Value::as_str) {
                    None => (summary, format!("{what} of this name.")),
                    Some(name) if hide_collection => (summary, format!("{what} {}.", quoted(name))),
                    Some(name) => (summary, format!("{what} {}.{}", quoted(name), suggestion(name, collection))),
                }
            }
            Problem::NoSuchPosition => ("No such element", self.missing_position(hide_key, hide_collection)),
        };
        Diagnostic::error(summary, detail).at(&self.span)
    }

    fn missing_position(&self, hide_key: bool, hide_collection: bool) -> String {
        let (noun, length) = match self.collection.ty() {
            Type::Tuple(types) => ("tuple", types.len()),
            _ => ("list", self.collection.elements().map_or(0, <[_]>::len)),
        };
        let key = convert(&self.key, &Type::Number).ok().filter(|_| !hide_key);
        let key: Option<&Number> = key.as_ref().and_then(Value::as_number);
        let missing = match key {
            Some(key) if key.is_negative() || !key.is_integer() => {
                return format!("An index is a whole number from 0 up, but this is {key}.");
            }
            Some(key) => format!("There is no element at index {key}"),
            None => "There is no element at this index".into(),
        };
        if hide_collection {
            format!("{missing}.")
        } else {
            format!("{missing}: the {noun} has {}.", counted(length, "element"))
        }
    }
}

fn attribute_advice(ty: &Type) -> &'static str {
    match ty {
        Type::List(_) | Type::Tuple(_) => " Pick one element with an index, or take the attribute of all with [*].",
        Type::Set(_) => " Take the attribute of all its elements with [*].",
        _ => " Only objects and maps have attributes.",
    }
}

fn suggestion(name: &str, collection: &Value) -> String {
    if collection.length_bounds().0 > MAX_SUGGESTION_CANDIDATES {
        return String::new();
    }
    match collection.ty() {
        Type::Object(object) => did_you_mean(name, object.iter().map(|(name, _)| name)),
        _ => did_you_mean(name, collection.entries().unwrap_or_default().iter().map(|(name, _)| name)),
    }
}
