//! `provider` blocks and references to them.

use terrane_addr::{Constraints, Name, Provider};
use terrane_diag::{Diagnostic, Diagnostics, Span};
use terrane_syntax::{Block, Expr, Ident};

use super::chain::{Chain, invalid};
use super::items::{Items, check_name, duplicate};
use super::meta::not_overridden;
use super::{Layer, nothing_to_override};
use crate::{ProviderBlock, ProviderRef};

pub fn add(blocks: &mut Vec<ProviderBlock>, block: Block, layer: Layer, diagnostics: &mut Diagnostics) {
    let Some(new) = provider_block(block, diagnostics) else { return };
    let what = format!("The provider configuration {new}");
    match (blocks.iter_mut().find(|old| old.name == new.name && old.alias == new.alias), layer) {
        (Some(old), Layer::Base) => diagnostics.push(duplicate(&what, &new.span, &old.span)),
        (Some(old), Layer::Override) => {
            diagnostics.extend(new.for_each.map(|expr| not_overridden("for_each", &expr.span)));
            old.version = new.version.or(old.version.take());
            layer.set_body(&mut old.body, new.body);
        }
        // A default configuration always exists, even if no block declares it.
        (None, Layer::Override) if new.alias.is_some() => diagnostics.push(nothing_to_override(&what, &new.span)),
        (None, _) => blocks.push(new),
    }
}

pub fn provider_block(block: Block, diagnostics: &mut Diagnostics) -> Option<ProviderBlock> {
    let name = block.labels[0].text.clone();
    diagnostics.keep(check_local_name(&name, &block.header))?;
    let mut items = Items::new(block.body);
    let (alias, for_each) = alias_and_for_each(&mut items, diagnostics);
    let version = items.expr("version", diagnostics).and_then(|expr| {
        let detail = "Move this constraint to the provider's entry in required_providers.";
        diagnostics.push(Diagnostic::warning("Version in a provider block", detail).at(&expr.span));
        let text = super::settings::constraint_text(&expr, diagnostics)?;
        diagnostics.keep(version(text, &expr.span))
    });
    for reserved in ["count", "depends_on", "source"] {
        if let Some(argument) = items.attribute(reserved, diagnostics) {
            let detail = format!("The argument {reserved:?} is reserved and cannot be used in a provider block.");
            diagnostics.push(Diagnostic::error("Reserved name", detail).at(&argument.name.span));
        }
    }
    items.reserve("lifecycle", 0, diagnostics);
    items.reserve("locals", 0, diagnostics);
    Some(ProviderBlock { name, alias, for_each, version, body: items.rest(diagnostics), span: block.header })
}

pub fn alias_and_for_each(items: &mut Items, diagnostics: &mut Diagnostics) -> (Option<Name>, Option<Expr>) {
    let alias = items.text("alias", diagnostics).map(|(text, span)| Ident { text: text.into(), span });
    alias.iter().for_each(|alias| check_name(alias, diagnostics));
    let for_each = items.expr("for_each", diagnostics);
    if let (Some(for_each), None) = (&for_each, &alias) {
        let detail = "A provider's default configuration has exactly one instance. Give this block an alias.";
        diagnostics.push(Diagnostic::error("Provider for_each without an alias", detail).at(&for_each.span));
    }
    (alias.map(|alias| alias.text), for_each)
}

/// Checks a constraint on a provider's version.
pub fn version(text: String, span: &Span) -> Result<(String, Span), Diagnostic> {
    let detail = match text.parse::<Constraints>() {
        Ok(constraints) if constraints.is_empty() => "The constraint is empty. Leave it out.".to_owned(),
        Ok(_) => return Ok((text, span.clone())),
        Err(error) => format!("{error}."),
    };
    Err(Diagnostic::error("Invalid version constraint", detail).at(span))
}

pub fn check_local_name(name: &str, span: &Span) -> Result<(), Diagnostic> {
    let detail = match Provider::normalize_part(name) {
        Ok(normal) if normal == name => return Ok(()),
        Ok(normal) => format!("A provider's local name is in lower case. Write {normal:?} instead of {name:?}."),
        Err(error) => format!("For a provider, {error}."),
    };
    Err(Diagnostic::error("Invalid provider name", detail).at(span))
}

pub fn reference(expr: &Expr, diagnostics: &mut Diagnostics) -> Option<ProviderRef> {
    const FORM: &str = "a provider configuration as NAME, NAME.ALIAS or NAME.ALIAS[KEY]";
    let mut chain = Chain::read_legacy(expr, FORM, diagnostics)?;
    let name = chain.name()?;
    let alias = chain.name().map(|alias| alias.text);
    let key = alias.as_ref().and_then(|_| chain.key());
    if !chain.is_empty() {
        diagnostics.push(invalid(&chain.span, FORM));
        return None;
    }
    diagnostics.keep(check_local_name(&name.text, &name.span))?;
    Some(ProviderRef { name: name.text, alias, key, span: expr.span.clone() })
}
