//! `prevent_destroy`.

use terrane_diag::{Diagnostic, Result};
use terrane_plan::Change;
use terrane_value::{Type, convert};

use crate::walk::{Scope, Walk};

pub fn check_prevent_destroy(walk: &Walk, change: &Change) -> Result<()> {
    if !change.action.deletes() || change.deposed.is_some() {
        return Ok(());
    }
    let graph = walk.graph();
    let Some(node) = graph.block_of(&change.address) else { return Ok(()) };
    let declaration = graph.resource(node).declaration;
    let Some(expr) = &declaration.lifecycle.prevent_destroy else { return Ok(()) };

    // Without its module instance the expression may have no value. That refuses too, which is the safe side.
    let scope = match walk.instances.find_frame(&change.address.module).found() {
        Some(frame) => Scope::new(walk, frame),
        None => Scope::bare(walk, graph.nodes[node].module),
    };
    let flag = convert(&scope.evaluator().evaluate(expr)?, &Type::Bool).ok().filter(|flag| flag.marks().is_empty());
    let error = match flag.and_then(|flag| flag.as_bool()) {
        Some(false) => return Ok(()),
        Some(true) => {
            let detail = format!(
                "The plan would destroy {}, which has lifecycle.prevent_destroy set. \
                 Unset that, or leave the instance out of the plan with -exclude.",
                change.address
            );
            Diagnostic::error("Instance cannot be destroyed", detail).at(&declaration.span)
        }
        None => {
            let detail = "It must be true or false, known while planning, and neither sensitive nor ephemeral.";
            Diagnostic::error("Invalid prevent_destroy argument", detail).at(&expr.span)
        }
    };
    Err(error.about(&change.address).into())
}
