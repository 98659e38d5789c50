//! The `encryption` block, and `TF_ENCRYPTION`, which holds the content of one.

use std::collections::BTreeMap;

use terrane_addr::Name;
use terrane_diag::{Diagnostic, Diagnostics, Result, Source, Span};
use terrane_syntax::{Block, Body, Expr, StepKind, parse_file, parse_json_file};

use super::chain::{invalid, static_traversal};
use super::items::{Items, duplicate};

#[derive(Clone, Debug)]
pub struct Encryption {
    /// By address, such as `key_provider.pbkdf2.main`.
    pub key_providers: BTreeMap<String, EncryptionPart>,
    /// By address, such as `method.aes_gcm.main`.
    pub methods: BTreeMap<String, EncryptionPart>,
    pub state: Option<EncryptionTarget>,
    pub plan: Option<EncryptionTarget>,
    pub remote_default: Option<EncryptionTarget>,
    /// By the name of a `terraform_remote_state`.
    pub remotes: BTreeMap<String, EncryptionTarget>,
    pub span: Span,
}

/// A key provider or a method. Its type decides what the body may hold.
#[derive(Clone, Debug)]
pub struct EncryptionPart {
    pub kind: Name,
    pub body: Body,
    /// A key provider's `encrypted_metadata_alias`.
    pub alias: Option<(String, Span)>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct EncryptionTarget {
    pub enforced: bool,
    /// An address. It may be left to an override.
    pub method: Option<(String, Span)>,
    pub fallback: Option<Box<EncryptionTarget>>,
    pub span: Span,
}

impl Encryption {
    /// Reads the text of `TF_ENCRYPTION`, in either syntax.
    pub fn parse(source: &Source) -> Result<Encryption> {
        let is_json = source.text().trim_start().starts_with('{');
        let (body, mut diagnostics) = if is_json { parse_json_file(source) } else { parse_file(source) };
        if diagnostics.has_errors() {
            crate::inputs::hide_quoted_text(&mut diagnostics);
            return Err(diagnostics);
        }
        let encryption = Encryption::decode(body, &source.span(0, 0), &mut diagnostics);
        diagnostics.into_result(encryption)
    }

    pub(crate) fn decode(body: Body, span: &Span, diagnostics: &mut Diagnostics) -> Encryption {
        let mut items = Items::new(body);
        let mut encryption = Encryption {
            key_providers: parts(&mut items, "key_provider", diagnostics),
            methods: parts(&mut items, "method", diagnostics),
            state: items.block("state", diagnostics).map(|block| target(block, true, diagnostics)),
            plan: items.block("plan", diagnostics).map(|block| target(block, true, diagnostics)),
            remote_default: None,
            remotes: BTreeMap::new(),
            span: span.clone(),
        };
        if let Some(block) = items.block("remote_state_data_sources", diagnostics) {
            let mut items = Items::new(block.body);
            encryption.remote_default =
                items.block("default", diagnostics).map(|block| target(block, false, diagnostics));
            for block in items.blocks("remote_state_data_source", 1, diagnostics) {
                let (name, header) = (block.labels[0].text.to_string(), block.header.clone());
                if let Some(first) = encryption.remotes.insert(name.clone(), target(block, false, diagnostics)) {
                    diagnostics.push(duplicate(
                        &format!("The remote_state_data_source {name:?}"),
                        &header,
                        &first.span,
                    ));
                }
            }
            items.finish(diagnostics);
        }
        items.finish(diagnostics);
        encryption
    }

    /// Applies an override file or `TF_ENCRYPTION`. It can only give warnings.
    pub fn merge(&mut self, over: Encryption, diagnostics: &mut Diagnostics) {
        for (own, parts) in [(&mut self.key_providers, over.key_providers), (&mut self.methods, over.methods)] {
            for (address, part) in parts {
                let Some(base) = own.get_mut(&address) else {
                    own.insert(address, part);
                    continue;
                };
                base.body = Body::merged(&base.body, &part.body);
                // As in tofu, which must find the metadata where we put it.
                if let Some((alias, span)) = part.alias
                    && base.alias.as_ref().is_none_or(|(own, _)| *own != alias)
                {
                    let detail = format!("Only the first declaration of {address} can set encrypted_metadata_alias.");
                    diagnostics.push(Diagnostic::warning("Setting has no effect", detail).at(&span));
                }
            }
        }
        self.state = merged(self.state.take(), over.state);
        self.plan = merged(self.plan.take(), over.plan);
        self.remote_default = merged(self.remote_default.take(), over.remote_default);
        for (name, target) in over.remotes {
            let target = merged(self.remotes.remove(&name), Some(target));
            self.remotes.extend(target.map(|target| (name, target)));
        }
    }
}

fn merged(base: Option<EncryptionTarget>, over: Option<EncryptionTarget>) -> Option<EncryptionTarget> {
    match (base, over) {
        (Some(base), Some(over)) => Some(EncryptionTarget {
            enforced: base.enforced || over.enforced,
            method: over.method.or(base.method),
            fallback: over.fallback.or(base.fallback),
            span: base.span,
        }),
        (base, over) => base.or(over),
    }
}

fn parts(items: &mut Items, keyword: &'static str, diagnostics: &mut Diagnostics) -> BTreeMap<String, EncryptionPart> {
    const ALIAS: &str = "encrypted_metadata_alias";
    let mut parts = BTreeMap::new();
    for Block { labels, mut body, header, .. } in items.blocks(keyword, 2, diagnostics) {
        let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "_-".contains(letter);
        for label in labels.iter().filter(|label| label.text.is_empty() || !label.text.chars().all(is_allowed)) {
            let detail =
                format!("{:?} cannot be a name here. Use letters, digits, underscores and dashes.", label.text);
            diagnostics.push(Diagnostic::error("Invalid name", detail).at(&label.span));
        }
        let aliases = body.attributes.extract_if(.., |item| keyword == "key_provider" && item.name.text == ALIAS);
        let aliases = Body { attributes: aliases.collect(), ..Body::empty(&header) };
        let alias = Items::new(aliases).text(ALIAS, diagnostics).filter(|(alias, _)| !alias.is_empty());
        let address = format!("{keyword}.{}.{}", labels[0].text, labels[1].text);
        let part = EncryptionPart { kind: labels[0].text.clone(), body, alias, span: header.clone() };
        if let Some(first) = parts.insert(address.clone(), part) {
            diagnostics.push(duplicate(&address, &header, &first.span));
        }
    }
    parts
}

/// The parser bounds how deep fallbacks nest.
fn target(block: Block, may_enforce: bool, diagnostics: &mut Diagnostics) -> EncryptionTarget {
    let mut items = Items::new(block.body);
    let enforced = may_enforce && items.flag("enforced", diagnostics) == Some(true);
    let method = items.expr("method", diagnostics).and_then(|expr| method(expr, diagnostics));
    let fallback = items.block("fallback", diagnostics).map(|block| Box::new(target(block, false, diagnostics)));
    items.finish(diagnostics);
    EncryptionTarget { enforced, method, fallback, span: block.header }
}

fn method(expr: Expr, diagnostics: &mut Diagnostics) -> Option<(String, Span)> {
    const FORM: &str = "the method as method.TYPE.NAME";
    let span = expr.span.clone();
    let traversal = static_traversal(expr, FORM, diagnostics)?;
    let is_named = traversal.steps.iter().all(|step| matches!(step.kind, StepKind::Attribute(_)));
    let is_method = traversal.root.text == "method" && traversal.steps.len() == 2 && is_named;
    diagnostics.keep(if is_method { Ok((traversal.to_string(), span)) } else { Err(invalid(&span, FORM)) })
}
