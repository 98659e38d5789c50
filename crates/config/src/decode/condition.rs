//! Blocks that hold a condition and its message.

use terrane_diag::{Diagnostic, Diagnostics};
use terrane_eval::{Use, uses};
use terrane_syntax::{Expr, ExprKind, Traversal};

use super::Layer;
use super::items::Items;
use super::meta::refuse_override;
use crate::{Condition, Reference};

/// Takes the `validation`, `precondition`, `postcondition` or `assert` blocks.
pub fn conditions(
    items: &mut Items,
    kind: &'static str,
    layer: Layer,
    diagnostics: &mut Diagnostics,
) -> Vec<Condition> {
    let mut found = Vec::new();
    for block in items.blocks(kind, 0, diagnostics) {
        if layer == Layer::Override {
            diagnostics.push(refuse_override(kind, &block.header));
            continue;
        }
        let mut items = Items::new(block.body);
        let condition = items.required("condition", diagnostics);
        let error_message = items.required("error_message", diagnostics);
        items.finish(diagnostics);
        let Some(condition) = condition.filter(|expr| !matches!(expr.kind, ExprKind::Invalid)) else { continue };
        if !any_traversal(&condition, |_| true) {
            let detail = "This condition refers to nothing, so its result is always the same.";
            diagnostics.push(Diagnostic::error("Constant condition", detail).at(&condition.span));
        } else if let Some(error_message) = error_message {
            found.push(Condition { condition, error_message, span: block.header });
        }
    }
    found
}

/// Takes the `assert` blocks of a body that no override file can change.
pub fn assertions(items: &mut Items, diagnostics: &mut Diagnostics) -> Vec<Condition> {
    conditions(items, "assert", Layer::Base, diagnostics)
}

pub fn any_traversal(expr: &Expr, test: impl Fn(&Traversal) -> bool) -> bool {
    let mut found = false;
    uses(expr, &mut |used| found = found || matches!(used, Use::Traversal(traversal) if test(traversal)));
    found
}

pub fn refers_to(expr: &Expr, target: &Reference) -> bool {
    any_traversal(expr, |traversal| Reference::parse(traversal).is_ok_and(|(reference, _)| reference == *target))
}
