//! `provisioner` blocks.

use terrane_diag::{Diagnostic, Diagnostics};
use terrane_syntax::{Block, Body, ExprKind};

use super::condition::any_traversal;
use super::items::Items;
use crate::{Provisioner, Reference};

const WITHDRAWN: [&str; 4] = ["chef", "habitat", "puppet", "salt-masterless"];

pub fn provisioners(items: &mut Items, diagnostics: &mut Diagnostics) -> Vec<Provisioner> {
    let blocks = items.blocks("provisioner", 1, diagnostics);
    blocks.into_iter().filter_map(|block| provisioner(block, diagnostics)).collect()
}

fn provisioner(block: Block, diagnostics: &mut Diagnostics) -> Option<Provisioner> {
    let kind = &block.labels[0];
    if WITHDRAWN.contains(&kind.text.as_str()) {
        let detail = format!("The {:?} provisioner no longer exists. Run the tool with \"remote-exec\".", kind.text);
        diagnostics.push(Diagnostic::error("Unsupported provisioner", detail).at(&kind.span));
        return None;
    }
    let mut items = Items::new(block.body);
    let on_destroy = is_second_keyword(&mut items, "when", ["create", "destroy"], diagnostics);
    let continue_on_failure = is_second_keyword(&mut items, "on_failure", ["fail", "continue"], diagnostics);
    let connection = items.block("connection", diagnostics).map(|block| block.body);
    items.reserve("lifecycle", 0, diagnostics);
    let body = items.rest(diagnostics);
    if on_destroy {
        connection.iter().chain([&body]).for_each(|body| check_destroy_references(body, diagnostics));
    }
    Some(Provisioner { kind: kind.text.clone(), body, connection, on_destroy, continue_on_failure, span: block.header })
}

/// Reads an argument that is one of two keywords, of which the first is the default.
fn is_second_keyword(
    items: &mut Items,
    name: &'static str,
    keywords: [&str; 2],
    diagnostics: &mut Diagnostics,
) -> bool {
    let Some(expr) = items.expr(name, diagnostics) else { return false };
    let keyword = match &expr.kind {
        ExprKind::String(text) => {
            let detail = format!("The quotes are a legacy form. Write {text} without them.");
            diagnostics.push(Diagnostic::warning("Quoted keyword", detail).at(&expr.span));
            Some(text.as_str())
        }
        _ => expr.as_keyword(),
    };
    if !keyword.is_some_and(|keyword| keywords.contains(&keyword)) {
        let detail = format!("The argument {name:?} must be {} or {}.", keywords[0], keywords[1]);
        diagnostics.push(Diagnostic::error("Invalid keyword", detail).at(&expr.span));
    }
    keyword == Some(keywords[1])
}

pub fn check_destroy_references(body: &Body, diagnostics: &mut Diagnostics) {
    for attribute in &body.attributes {
        let looks_outside = any_traversal(&attribute.expr, |traversal| {
            !matches!(traversal.root.text.as_str(), "self" | "path" | "terraform" | "tofu")
                && !Reference::is_instance_key(traversal)
        });
        if looks_outside {
            let detail = "A provisioner with when = destroy, and its connection, may refer only to self, count.index, \
                          each.key, path and terraform, since anything else may be gone by then. Keep the value in an \
                          attribute of this resource and read it through self.";
            diagnostics.push(Diagnostic::error("Invalid reference at destroy time", detail).at(&attribute.expr.span));
        }
    }
}
