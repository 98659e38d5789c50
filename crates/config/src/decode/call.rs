//! `module` blocks.

use std::collections::BTreeMap;

use terrane_diag::{Diagnostic, Diagnostics};
use terrane_syntax::{Block, Expr, ExprKind};

use super::items::{Items, check_name, only_attributes, placeholder};
use super::{Layer, meta, provider};
use crate::{ModuleCall, PassedProvider, Repetition};

pub fn blank(block: &Block, diagnostics: &mut Diagnostics) -> ModuleCall {
    check_name(&block.labels[0], diagnostics);
    ModuleCall {
        name: block.labels[0].text.clone(),
        source: placeholder(&block.header),
        version: None,
        arguments: BTreeMap::new(),
        stray_blocks: Vec::new(),
        repetition: Repetition::Single,
        depends_on: Vec::new(),
        providers: Vec::new(),
        span: block.header.clone(),
        body_span: block.body.span.clone(),
    }
}

pub fn fill(call: &mut ModuleCall, block: Block, layer: Layer, diagnostics: &mut Diagnostics) {
    let mut items = Items::new(block.body);
    if let Some(source) = layer.required(&mut items, "source", diagnostics) {
        call.source = source;
    }
    if let Some(version) = items.expr("version", diagnostics) {
        call.version = Some(version);
    }
    let enabled = items.block("lifecycle", diagnostics).and_then(|block| {
        let mut items = Items::new(block.body);
        let enabled = items.attribute("enabled", diagnostics);
        items.finish(diagnostics);
        enabled
    });
    meta::repetition(&mut call.repetition, &mut items, enabled, meta::MODULE_RANKING, layer, diagnostics);
    meta::depends_on(&mut call.depends_on, &mut items, layer, diagnostics);
    if let Some(expr) = items.expr("providers", diagnostics) {
        let providers = passed_providers(&expr, diagnostics);
        if !providers.is_empty() {
            call.providers = providers;
        }
    }
    items.reserve("locals", 0, diagnostics);
    items.reserve("provider", 1, diagnostics);
    let mut rest = items.rest(diagnostics);
    call.stray_blocks.extend(rest.blocks.drain(..).map(|block| block.kind));
    let arguments = only_attributes(rest, diagnostics);
    call.arguments.extend(arguments.into_iter().map(|argument| (argument.name.text.clone(), argument)));
}

pub fn passed_providers(expr: &Expr, diagnostics: &mut Diagnostics) -> Vec<PassedProvider> {
    let invalid =
        |detail: String, span: &terrane_diag::Span| Diagnostic::error("Invalid providers argument", detail).at(span);
    let mut passed: Vec<PassedProvider> = Vec::new();
    let ExprKind::Object(items) = &expr.kind else {
        diagnostics.push(invalid("Write it out in braces, such as { aws = aws.west }.".into(), &expr.span));
        return passed;
    };
    for item in items {
        let child = provider::reference(&item.key, diagnostics);
        let parent = provider::reference(&item.value, diagnostics);
        let (Some(child), Some(parent)) = (child, parent) else { continue };
        if let Some(key) = &child.key {
            diagnostics.push(invalid(format!("The called module's name {child} cannot have a key."), &key.span));
        } else if passed.iter().any(|earlier| earlier.child.name == child.name && earlier.child.alias == child.alias) {
            diagnostics.push(invalid(format!("A configuration is already passed as {child}."), &parent.span));
        } else {
            passed.push(PassedProvider { child, parent });
        }
    }
    passed
}
