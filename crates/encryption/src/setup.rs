//! Evaluates an `encryption` block, and ties each target to its methods and their key providers.

use std::collections::BTreeMap;
use std::sync::Arc;

use terrane_config::{self as config, Config, EncryptionPart, EncryptionTarget, Outside};
use terrane_diag::{Diagnostic, Diagnostics, Result, Source, Span, did_you_mean};
use terrane_os::Context;
use terrane_state::Encryption;
use terrane_syntax::{Expr, Traversal};
use terrane_value::Value;

use crate::Ciphers;
use crate::arguments::Arguments;
use crate::cipher::{Fallback, Methods};
use crate::keys::{self, KeyProvider, Keys};
use crate::method::{self, Method};

const VARIABLE: &str = "TF_ENCRYPTION";

/// The longest chain of key providers.
const MAX_CHAIN: usize = 32;

/// `variable` is the text of `TF_ENCRYPTION`. Gives no ciphers if there is an error.
pub fn configure(config: &Config, outside: Outside<'_>, variable: Option<&str>) -> (Option<Ciphers>, Diagnostics) {
    let mut diagnostics = Diagnostics::new();
    let mut block = config.root().encryption.as_deref().cloned();
    if let Some(text) = variable.filter(|text| !text.trim().is_empty()) {
        match (diagnostics.keep(config::Encryption::parse(&Source::new(VARIABLE, text))), &mut block) {
            (Some(over), Some(block)) => block.merge(over, &mut diagnostics),
            (over, _) => block = over,
        }
    }
    let ciphers = block.as_ref().map_or_else(Ciphers::default, |block| {
        let evaluate = |expr: &Expr| config.early_value(outside, expr, &|name| key_provider(block, name));
        let mut setup = Setup { block, evaluate: &evaluate, context: outside.context, providers: BTreeMap::new() };
        setup.ciphers(&mut diagnostics)
    });
    diagnostics.sort();
    let diagnostics: Diagnostics = diagnostics.into_iter().map(without_secrets).collect();
    (Some(ciphers).filter(|_| !diagnostics.has_errors()), diagnostics)
}

/// Keeps the text of the variable, and the values in an expression, out of logs.
fn without_secrets(mut diagnostic: Diagnostic) -> Diagnostic {
    diagnostic.values.clear();
    if let Some(span) = diagnostic.subject.take_if(|span| span.source.name() == VARIABLE) {
        let position = span.start_position();
        diagnostic.detail =
            format!("{VARIABLE}, line {}, column {}: {}", position.line, position.column, diagnostic.detail);
        diagnostic.context = None;
    }
    diagnostic
}

/// In an expression, a key provider is a value that names it, so that no key is needed to evaluate one.
fn key_provider(block: &config::Encryption, traversal: &Traversal) -> Option<Result<Value, Diagnostic>> {
    (traversal.root.text == "key_provider").then(|| {
        let address = traversal.to_string();
        declared(&block.key_providers, &address, &traversal.span())?;
        Ok(keys::reference(&address))
    })
}

fn declared<'a>(
    parts: &'a BTreeMap<String, EncryptionPart>,
    address: &str,
    span: &Span,
) -> Result<&'a EncryptionPart, Diagnostic> {
    parts.get(address).ok_or_else(|| {
        let detail = format!("The encryption declares no {address}.{}", did_you_mean(address, parts.keys()));
        Diagnostic::error("Undeclared name", detail).at(span)
    })
}

struct Setup<'a> {
    block: &'a config::Encryption,
    evaluate: &'a dyn Fn(&Expr) -> Result<Value>,
    context: &'a Context,
    /// Shared by all methods, so that each key is made once.
    providers: BTreeMap<String, Arc<KeyProvider>>,
}

impl Setup<'_> {
    fn ciphers(&mut self, diagnostics: &mut Diagnostics) -> Ciphers {
        let block = self.block;
        for (what, parts, kinds) in
            [("key provider", &block.key_providers, keys::KINDS), ("method", &block.methods, method::KINDS)]
        {
            for part in parts.values().filter(|part| !kinds.contains(&part.kind.as_str())) {
                let detail =
                    format!("terrane does not support the {what} {:?}. It has {}.", part.kind, kinds.join(", "));
                diagnostics.push(Diagnostic::error("Unsupported encryption", detail).at(&part.span));
            }
        }
        if diagnostics.has_errors() {
            return Ciphers::default();
        }
        for part in block.methods.values().filter(|part| part.kind == method::UNENCRYPTED) {
            let detail = "With this method, a state or plan can be read or written as plain text. Remove it when the \
                          move to or from encryption is over.";
            diagnostics.push(Diagnostic::warning("Plain text is allowed", detail).at(&part.span));
        }
        let mut cipher = |target: Option<&EncryptionTarget>, reads_back| {
            target.and_then(|target| diagnostics.keep(self.target(target, reads_back))).unwrap_or_default()
        };
        Ciphers {
            state: cipher(block.state.as_ref(), true),
            plan: cipher(block.plan.as_ref(), false),
            remote_default: cipher(block.remote_default.as_ref(), false),
            remotes: block.remotes.iter().map(|(name, target)| (name.clone(), cipher(Some(target), false))).collect(),
        }
    }

    fn target(&mut self, target: &EncryptionTarget, reads_back: bool) -> Result<Encryption> {
        let mut named = Vec::new();
        for level in std::iter::successors(Some(target), |level| level.fallback.as_deref()) {
            let Some((address, span)) = &level.method else {
                let detail = format!("This block needs the argument \"method\", here or in {VARIABLE}.");
                return Err(Diagnostic::error("No encryption method", detail).at(&level.span).into());
            };
            let part = declared(&self.block.methods, address, span)?;
            if target.enforced && part.kind == method::UNENCRYPTED {
                let detail = format!("{address} allows plain text, which \"enforced\" forbids.");
                return Err(Diagnostic::error("Encryption is enforced", detail).at(span).into());
            }
            named.push((address.clone(), part));
        }
        let (address, part) = named.remove(0);
        let method = self.method(part)?;
        // A fallback often stays in place with its passphrase unset, so its faults count only if it is needed.
        let fallbacks = named.into_iter().map(|(address, part)| Fallback {
            address,
            method: self.method(part).map_err(|faults| {
                let causes: Vec<_> = faults.into_iter().map(|fault| without_secrets(fault).detail).collect();
                format!("it is not set up right ({})", causes.join(" "))
            }),
        });
        Ok(Encryption::new(Arc::new(Methods::new(address, method, fallbacks.collect(), reads_back))))
    }

    fn method(&mut self, part: &EncryptionPart) -> Result<Method> {
        let mut arguments = Arguments::new(part.body.clone(), &part.span, self.evaluate, self.context);
        let (algorithm, source) = method::read(&part.kind, &mut arguments);
        arguments.finish(())?;
        let keys = source.map(|source| self.keys(source, &part.span, &[])).transpose()?;
        Ok(Method { algorithm, keys })
    }

    /// `waiting` has the key providers that are chained to this one.
    fn keys(&mut self, source: keys::Source, span: &Span, waiting: &[&str]) -> Result<Keys> {
        let address = match source {
            keys::Source::Given(keys) => return Ok(keys),
            keys::Source::Provider(address) => address,
        };
        if let Some(provider) = self.providers.get(&address) {
            return Ok(Keys::Provider(provider.clone()));
        }
        let part = declared(&self.block.key_providers, &address, span)?;
        let invalid = |detail: String| Diagnostic::error("Invalid chain of key providers", detail).at(&part.span);
        if waiting.contains(&address.as_str()) {
            return Err(invalid(format!("{address} depends on itself.")).into());
        }
        if waiting.len() == MAX_CHAIN {
            return Err(invalid(format!("A chain can have at most {MAX_CHAIN} key providers.")).into());
        }
        let mut arguments = Arguments::new(part.body.clone(), &part.span, self.evaluate, self.context);
        let (kind, chain) = keys::read(&part.kind, &mut arguments);
        arguments.finish(())?;
        let chain = chain.map(|source| self.keys(source, &part.span, &[waiting, &[&address]].concat())).transpose()?;
        let name = part.alias.as_ref().map_or(&address, |(alias, _)| alias).clone();
        if chain.as_ref().is_some_and(|chain| chain.providers().any(|provider| provider.metadata_name == name)) {
            return Err(invalid(format!("Two of them keep their metadata as {name:?}. Change one alias.")).into());
        }
        let provider = Arc::new(KeyProvider::new(address.clone(), name, kind, chain));
        self.providers.insert(address, provider.clone());
        Ok(Keys::Provider(provider))
    }
}
