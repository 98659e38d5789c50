//! What can be known about an unknown value.

use std::sync::Arc;

use super::{Repr, Value, View};
use crate::{Name, Number, Type};

/// An unknown list of a known length becomes a list of unknowns, up to this length.
const MAX_EXPANDED_LENGTH: usize = 1 << 20;

/// Limits on what an unknown value may turn out to be. All but `not_null` leave it free to be null.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Refinement {
    pub not_null: bool,
    pub prefix: Option<Name>,
    /// The bound, and whether it is inclusive.
    pub min: Option<(Number, bool)>,
    pub max: Option<(Number, bool)>,
    pub min_length: Option<usize>,
    pub max_length: Option<usize>,
}

impl Refinement {
    /// Only the limits that mean something for the type.
    fn for_type(self, ty: &Type) -> Refinement {
        let base = Refinement { not_null: self.not_null, ..Refinement::default() };
        match ty {
            Type::Dynamic => Refinement::default(),
            Type::String => Refinement { prefix: self.prefix.filter(|prefix| !prefix.is_empty()), ..base },
            Type::Number => Refinement {
                min: self.min.filter(|(bound, _)| !bound.is_infinite()),
                max: self.max.filter(|(bound, _)| !bound.is_infinite()),
                ..base
            },
            Type::List(_) | Type::Set(_) | Type::Map(_) => {
                Refinement { min_length: self.min_length.filter(|min| *min > 0), max_length: self.max_length, ..base }
            }
            _ => base,
        }
    }

    /// The tighter of each limit.
    fn and(self, other: &Refinement) -> Refinement {
        fn tighter<T: Clone>(a: Option<T>, b: &Option<T>, first_wins: impl Fn(&T, &T) -> bool) -> Option<T> {
            match (a, b) {
                (Some(a), Some(b)) if !first_wins(&a, b) => Some(b.clone()),
                (a, b) => a.or_else(|| b.clone()),
            }
        }
        Refinement {
            not_null: self.not_null || other.not_null,
            prefix: tighter(self.prefix, &other.prefix, |a, b| a.len() >= b.len()),
            min: tighter(self.min, &other.min, |a, b| a.0.cmp(&b.0).then(b.1.cmp(&a.1)).is_ge()),
            max: tighter(self.max, &other.max, |a, b| a.0.cmp(&b.0).then(a.1.cmp(&b.1)).is_le()),
            min_length: self.min_length.max(other.min_length),
            max_length: tighter(self.max_length, &other.max_length, |a, b| a <= b),
        }
    }

    /// The known value, or at least the known container, if the limits leave only one.
    fn only_value(&self, ty: &Type) -> Option<Value> {
        if !self.not_null {
            return None;
        }
        if let (Some((min, true)), Some((max, true))) = (&self.min, &self.max) {
            return (min == max).then(|| Value::number(min.clone()));
        }
        let length = self.max_length.filter(|max| *max == self.min_length.unwrap_or(0))?;
        let unknowns = |element: &Type| Value::sequence_of(ty.clone(), vec![Value::unknown(element.clone()); length]);
        match ty {
            Type::List(element) if length <= MAX_EXPANDED_LENGTH => Some(unknowns(element)),
            Type::Set(element) if length <= 1 => Some(unknowns(element)),
            Type::Map(_) if length == 0 => Some(Value::mapping_of(ty.clone(), Vec::new())),
            _ => None,
        }
    }

    /// False only if the value is certainly outside the limits.
    pub fn allows(&self, value: &Value) -> bool {
        match value.view() {
            View::Null => !self.not_null,
            View::String(text) => self.prefix.as_ref().is_none_or(|prefix| text.starts_with(prefix.as_str())),
            View::Number(number) => {
                let within = |bound: &Option<(Number, bool)>, side| {
                    bound.as_ref().is_none_or(
                        |(bound, inclusive)| {
                            if number == bound { *inclusive } else { number.cmp(bound) == side }
                        },
                    )
                };
                within(&self.min, std::cmp::Ordering::Greater) && within(&self.max, std::cmp::Ordering::Less)
            }
            _ => {
                let (min, max) = value.length_bounds();
                self.max_length.is_none_or(|limit| min <= limit)
                    && max.is_none_or(|max| max >= self.min_length.unwrap_or(0))
            }
        }
    }
}

impl Value {
    pub fn refinement(&self) -> Option<&Refinement> {
        if let Repr::Refined(_, refined) = &self.0 { Some(&refined.1) } else { None }
    }

    /// Adds limits to an unknown value of a known type, which may make it known. Other values stay as they are.
    pub fn refined(self, refinement: Refinement) -> Value {
        if self.is_known() {
            return self;
        }
        let ty = self.ty();
        let mut refinement = refinement.for_type(&ty);
        if let Some(earlier) = self.refinement() {
            refinement = refinement.and(earlier);
        }
        if refinement == Refinement::default() {
            return self;
        }
        match refinement.only_value(&ty) {
            Some(known) => known.with_marks(self.marks()),
            None => Value(Repr::Refined(self.marks(), Arc::new((ty, refinement)))),
        }
    }

    pub fn not_null(self) -> Value {
        self.refined(Refinement { not_null: true, ..Refinement::default() })
    }

    /// Whether the value is certain not to be null.
    pub fn is_never_null(&self) -> bool {
        if self.is_known() { !self.is_null() } else { self.refinement().is_some_and(|limits| limits.not_null) }
    }

    /// The fewest and the most items that a container may turn out to have. Unknowns in a set may yet merge.
    pub fn length_bounds(&self) -> (usize, Option<usize>) {
        let exactly = |length| (length, Some(length));
        match self.view() {
            View::Set(items) if !self.is_wholly_known() => (1, Some(items.len())),
            View::List(items) | View::Set(items) | View::Tuple(items) => exactly(items.len()),
            View::Map(entries) | View::Object(entries) => exactly(entries.len()),
            _ => match (self.ty(), self.refinement()) {
                (Type::Tuple(elements), _) => exactly(elements.len()),
                (Type::Object(object), _) => exactly(object.len()),
                (_, Some(limits)) => (limits.min_length.unwrap_or(0), limits.max_length),
                (_, None) => (0, None),
            },
        }
    }

    /// Whether this unknown value may turn out to be `other`, going by its type and refinement.
    pub fn may_become(&self, other: &Value) -> bool {
        self.refinement().is_none_or(|limits| limits.allows(other))
            && (other.is_null() || other.is_untyped() || other.conforms_to(&self.ty()).is_ok())
    }

    pub fn unknown_as_null(&self) -> Value {
        if self.is_wholly_known() {
            self.clone()
        } else if self.is_known() {
            self.map_items(|_, item| item.unknown_as_null())
        } else {
            Value::null(self.ty()).with_marks(self.marks())
        }
    }
}
