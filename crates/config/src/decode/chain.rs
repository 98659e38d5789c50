//! Expressions that are read as addresses instead of being evaluated, such as `module.a[each.key].b.c`.

use terrane_addr::{self as addr, InstanceKey, Mode, Name};
use terrane_diag::{Diagnostic, Diagnostics, Result, Source, Span};
use terrane_syntax::{Expr, ExprKind, Ident, NumberLiteral, Step, StepKind, Traversal, parse_expression};

/// Names and keys, read from the front.
pub struct Chain {
    /// In reverse order.
    links: Vec<Link>,
    pub span: Span,
}

enum Link {
    Name(Ident),
    Key(Expr),
}

impl Chain {
    /// `form` completes "Write ..." in the error for anything else.
    pub fn read(expr: &Expr, form: &str) -> Result<Chain> {
        let native = match &expr.kind {
            ExprKind::JsonString(text) => text.expression()?,
            _ => expr,
        };
        match links(native) {
            Some(links) => Ok(Chain { links, span: expr.span.clone() }),
            None => Err(invalid(&expr.span, form).into()),
        }
    }

    /// Also accepts a reference in quotes, as Terraform 0.11 required.
    pub fn read_legacy(expr: &Expr, form: &str, diagnostics: &mut Diagnostics) -> Option<Chain> {
        let text = match &expr.kind {
            ExprKind::String(text) => text,
            ExprKind::Invalid => return None,
            _ => return diagnostics.keep(Chain::read(expr, form)),
        };
        let span = expr.span.clone();
        let inner = parse_expression(&Source::new(span.source.name(), text.as_str())).ok();
        let links = inner.as_ref().and_then(links).filter(|links| links.iter().all(|link| link.step().is_some()));
        let mut links = diagnostics.keep(links.ok_or_else(|| invalid(&span, form)))?;
        for Link::Name(Ident { span: place, .. }) | Link::Key(Expr { span: place, .. }) in &mut links {
            *place = span.clone();
        }
        // The bare key of an object is a string too.
        if span.text().starts_with('"') {
            let detail = format!("The quotes are a legacy form. Write {text} without them.");
            diagnostics.push(Diagnostic::warning("Quoted reference", detail).at(&span));
        }
        Some(Chain { links, span })
    }

    pub fn is_empty(&self) -> bool {
        self.links.is_empty()
    }

    pub fn name(&mut self) -> Option<Ident> {
        match self.links.pop_if(|link| matches!(link, Link::Name(_)))? {
            Link::Name(name) => Some(name),
            Link::Key(_) => None,
        }
    }

    /// Takes the next name if it is this one.
    pub fn word(&mut self, word: &str) -> bool {
        self.links.pop_if(|link| matches!(link, Link::Name(name) if name.text == word)).is_some()
    }

    pub fn key(&mut self) -> Option<Expr> {
        match self.links.pop_if(|link| matches!(link, Link::Key(_)))? {
            Link::Key(key) => Some(key),
            Link::Name(_) => None,
        }
    }

    /// Takes the leading `module.NAME[KEY]` steps.
    pub fn modules(&mut self) -> Option<Vec<(Name, Option<Expr>)>> {
        let mut steps = Vec::new();
        while self.word("module") {
            steps.push((self.name()?.text, self.key()));
        }
        Some(steps)
    }

    pub fn resource(&mut self) -> Option<addr::Resource> {
        let modes = [("data", Mode::Data), ("ephemeral", Mode::Ephemeral)];
        let mode = modes.into_iter().find(|(word, _)| self.word(word)).map_or(Mode::Managed, |(_, mode)| mode);
        Some(addr::Resource { mode, type_name: self.name()?.text, name: self.name()?.text })
    }

    /// The remaining steps, with `.a` as the string `a`.
    pub fn into_keys(self) -> Vec<Expr> {
        let as_key = |link| match link {
            Link::Name(Ident { text, span }) => Expr { kind: ExprKind::String(text), span },
            Link::Key(key) => key,
        };
        self.links.into_iter().rev().map(as_key).collect()
    }

    /// Fails if a key is not a literal.
    pub fn into_traversal(mut self) -> Option<Traversal> {
        Some(Traversal { root: self.name()?, steps: self.links.iter().rev().map(Link::step).collect::<Option<_>>()? })
    }
}

impl Link {
    fn from_step(step: &Step) -> Link {
        let kind = match &step.kind {
            StepKind::Attribute(name) => return Link::Name(Ident { text: name.clone(), span: step.span.clone() }),
            StepKind::Key(key) => ExprKind::String(key.clone()),
            StepKind::Index(index) => ExprKind::Number(NumberLiteral::Int(*index)),
        };
        Link::Key(Expr { kind, span: step.span.clone() })
    }

    fn step(&self) -> Option<Step> {
        Some(match self {
            Link::Name(name) => Step { kind: StepKind::Attribute(name.text.clone()), span: name.span.clone() },
            Link::Key(key) => match literal_key(Some(key))? {
                InstanceKey::String(text) => Step { kind: StepKind::Key(text), span: key.span.clone() },
                InstanceKey::Int(index) => Step { kind: StepKind::Index(index), span: key.span.clone() },
                InstanceKey::None => return None,
            },
        })
    }
}

fn links(mut expr: &Expr) -> Option<Vec<Link>> {
    let mut links = Vec::new();
    let root = loop {
        match &expr.kind {
            ExprKind::Index(collection, key) => {
                links.push(Link::Key((**key).clone()));
                expr = collection;
            }
            ExprKind::Steps(source, steps) => {
                links.extend(steps.iter().rev().map(Link::from_step));
                expr = source;
            }
            ExprKind::Traversal(traversal) => {
                links.extend(traversal.steps.iter().rev().map(Link::from_step));
                break traversal.root.clone();
            }
            // These are ordinary names in an address, as in `provider = null.east`.
            ExprKind::Null => break Ident { text: "null".into(), span: expr.span.clone() },
            ExprKind::Bool(flag) => break Ident { text: flag.to_string().into(), span: expr.span.clone() },
            _ => return None,
        }
    };
    links.push(Link::Name(root));
    Some(links)
}

/// Fails if there is a key and it has to be computed.
pub fn literal_key(key: Option<&Expr>) -> Option<InstanceKey> {
    match key.map(|key| &key.kind) {
        None => Some(InstanceKey::None),
        Some(ExprKind::Number(NumberLiteral::Int(index))) => Some(InstanceKey::Int(*index)),
        // Through a value, so that the key is normalised as those of `for_each` are.
        Some(ExprKind::String(text)) => terrane_value::Value::string(text).as_name().cloned().map(InstanceKey::String),
        Some(_) => None,
    }
}

pub fn invalid(span: &Span, form: &str) -> Diagnostic {
    Diagnostic::error("Invalid address", format!("Write {form}.")).at(span)
}

/// An entry of `depends_on` or `ignore_changes`.
pub fn static_traversal(expr: Expr, form: &str, diagnostics: &mut Diagnostics) -> Option<Traversal> {
    if let ExprKind::Traversal(traversal) = expr.kind {
        return Some(traversal);
    }
    let traversal = Chain::read_legacy(&expr, form, diagnostics)?.into_traversal();
    diagnostics.keep(traversal.ok_or_else(|| invalid(&expr.span, form)))
}
