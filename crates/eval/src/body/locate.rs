//! From a path in a decoded value back to the text that gave it.

use terrane_diag::Span;
use terrane_syntax::{Block, Body, Expr, ExprKind};
use terrane_value::{Path, PathStep};

use super::DYNAMIC;

/// Where the value at `path` was written, or else the nearest block around it. Nothing for the empty path.
pub fn span_of_path(body: &Body, path: &Path) -> Option<Span> {
    (!path.0.is_empty()).then(|| in_body(body, &path.0))
}

fn in_body(body: &Body, steps: &[PathStep]) -> Span {
    let [PathStep::Attribute(name), rest @ ..] = steps else { return body.span.clone() };
    if let Some(attribute) = body.attribute(name) {
        return in_expr(&attribute.expr, rest);
    }
    let is_dynamic = |block: &Block| block.kind.text == DYNAMIC;
    let blocks: Vec<&Block> = body.blocks.iter().filter(|block| block.produced_kind() == name).collect();
    let (chosen, rest) = match (rest, blocks.as_slice()) {
        ([PathStep::Index(_) | PathStep::Key(_), rest @ ..], [only]) if is_dynamic(only) => (Some(only), rest),
        // After a dynamic block, a position no longer says which block it means.
        ([PathStep::Index(position), rest @ ..], _) => {
            (blocks.iter().take_while(|block| !is_dynamic(block)).nth(*position as usize), rest)
        }
        ([PathStep::Key(key), rest @ ..], _) => {
            (blocks.iter().find(|block| block.labels.first().is_some_and(|label| label.text == *key)), rest)
        }
        (_, [only]) => (Some(only), rest),
        _ => (None, rest),
    };
    match chosen {
        None => body.span.clone(),
        // The blocks as a whole, as when there are too many, are the fault of none of them.
        Some(block) if is_dynamic(block) && steps.len() == 1 => body.span.clone(),
        Some(block) if is_dynamic(block) => {
            let content = block.body.blocks_of("content", 0).unwrap_or_default();
            content.first().map_or(block.body.span.clone(), |content| in_body(&content.body, rest))
        }
        Some(block) => in_body(&block.body, rest),
    }
}

/// Goes into tuple and object constructors as far as the path can be followed without evaluating.
fn in_expr(expr: &Expr, steps: &[PathStep]) -> Span {
    let Some((step, rest)) = steps.split_first() else { return expr.span.clone() };
    let part = match (&expr.kind, step) {
        (ExprKind::Tuple(elements), PathStep::Index(position)) => elements.get(*position as usize),
        (ExprKind::Object(items), PathStep::Attribute(name) | PathStep::Key(name)) => {
            items.iter().rev().find(|item| literal_key(&item.key) == Some(name)).map(|item| &item.value)
        }
        // In JSON, one object may stand for a list of one block.
        (ExprKind::Object(_), PathStep::Index(0)) => Some(expr),
        _ => None,
    };
    part.map_or(expr.span.clone(), |part| in_expr(part, rest))
}

fn literal_key(key: &Expr) -> Option<&str> {
    match &key.kind {
        ExprKind::String(text) => Some(text),
        ExprKind::JsonString(string) => Some(&string.text),
        _ => None,
    }
}
