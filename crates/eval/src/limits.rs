//! Ends an evaluation that asks for too large a value or for too much work.
//!
//! Nothing discards these errors. OpenTofu has no such limits, so a `try` that fell back would make another plan.

use std::sync::Arc;

use terrane_diag::{Diagnostic, Span};
use terrane_value::{Excess, Extent, MAX_VALUES, Type, Value};

use crate::Evaluator;

/// How many turns the loops of one expression or block may take in all.
const MAX_TURNS: usize = 30_000_000;

/// What a generated block or a call of a template counts for, in turns.
pub(crate) const COSTLY_TURN: usize = 50;

impl Evaluator<'_> {
    /// `value`, unless it is too large.
    #[inline]
    pub(crate) fn bounded(&mut self, value: Value, place: Span) -> Value {
        let Some(excess) = value.excess() else { return value };
        self.fail_too_large(excess, place);
        Value::dynamic()
    }

    /// Counts an item towards a container that is being filled, so that it is stopped before it fills the memory.
    #[inline]
    pub(crate) fn counted(&mut self, item: Value, extent: &mut Extent, place: Span) -> Value {
        extent.add(&item);
        if let Some(excess) = extent.excess() {
            self.fail_too_large(excess, place);
        }
        item
    }

    /// Whether a value of this type could be within the limit. A null, an unknown or an empty collection is small
    /// itself, but can carry the type of something huge, and types are compared and written out too.
    pub(crate) fn allows_type(&mut self, ty: &Type, place: Span) -> bool {
        if parts(ty) > MAX_VALUES {
            self.fail_too_large(Excess::Values, place);
        }
        !self.given_up
    }

    #[cold]
    pub(crate) fn fail_too_large(&mut self, excess: Excess, place: Span) {
        self.give_up(Diagnostic::error("Value too large", format!("The value {excess}.")).at(place));
    }

    /// Whether the evaluation may go on with so many more turns.
    pub(crate) fn take_turns(&mut self, turns: usize, place: Span) -> bool {
        self.turns = self.turns.saturating_add(turns);
        if self.turns > MAX_TURNS {
            let detail = format!(
                "The loops here exceed the limit of {MAX_TURNS} turns, in which a dynamic block or a call of a \
                 template counts as {COSTLY_TURN}. A lookup in a map can often replace an inner loop."
            );
            self.give_up(Diagnostic::error("Too many loop turns", detail).at(place));
        }
        !self.given_up
    }

    /// From here on every expression is unknown at once, and only this error is reported.
    pub(crate) fn give_up(&mut self, error: Diagnostic) {
        if !self.given_up {
            self.given_up = true;
            self.fatal.clear();
            self.fail_fatally([error]);
        }
    }
}

/// How many types a type is made of, or at least more than the limit.
fn parts(ty: &Type) -> usize {
    match ty {
        Type::Tuple(elements) => 1 + sum_of_parts(elements.iter()),
        Type::Object(object) => 1 + sum_of_parts(object.iter().map(|(_, ty)| ty)),
        _ => 1 + ty.element().map_or(0, parts),
    }
}

/// The instances of a resource share one type, which is walked once.
fn sum_of_parts<'t>(types: impl Iterator<Item = &'t Type>) -> usize {
    let (mut sum, mut previous) = (0, None::<(&Type, usize)>);
    for ty in types {
        let count = match (previous, ty) {
            (Some((Type::Object(a), count)), Type::Object(b)) if Arc::ptr_eq(a, b) => count,
            _ => parts(ty),
        };
        (sum, previous) = (sum + count, Some((ty, count)));
        if sum > MAX_VALUES {
            break;
        }
    }
    sum
}

#[cfg(test)]
mod tests {
    use terrane_diag::Source;

    use super::*;
    use crate::evaluator::Names;

    #[test]
    fn the_turns_of_nested_loops_add_up() {
        let loops = [
            "[for a in [1, 2] : [for b in [1, 2, 3] : a]]",
            r#""%{for a in [1, 2]}%{for b in [1, 2, 3]}%{endfor}%{endfor}""#,
        ];
        for text in loops {
            let expr = terrane_syntax::parse_expression(Source::new("test", text)).unwrap();
            let mut evaluator = Evaluator::with_names(None, Names::None);
            evaluator.turns = MAX_TURNS - 7;
            assert!(evaluator.evaluate(&expr).unwrap_err().to_string().contains("limit of 30000000 turns"));
            evaluator.turns = MAX_TURNS - 8;
            assert!(evaluator.evaluate(&expr).unwrap().is_wholly_known());
        }
    }
}
