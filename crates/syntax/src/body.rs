//! Looking into a body without knowing which of the two forms it was written in.

use std::collections::{HashMap, HashSet};

use terrane_diag::{Diagnostic, Diagnostics, Result, Span};

use crate::{Attribute, Block, Body, Ident};

impl Body {
    pub fn empty(span: &Span) -> Body {
        Body { attributes: Vec::new(), blocks: Vec::new(), span: span.clone() }
    }

    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|attribute| attribute.name.text == name)
    }

    /// The blocks of one kind, in the order written. It is an error if one has another number of labels.
    pub fn blocks_of(&self, kind: &str, labels: usize) -> Result<Vec<&Block>> {
        let mut found = Vec::new();
        let mut diagnostics = Diagnostics::new();
        for block in self.blocks.iter().filter(|block| block.kind.text == kind) {
            diagnostics.keep(block.expect_labels(labels));
            found.push(block);
        }
        for attribute in self.attributes.iter().filter(|attribute| attribute.is_json() && attribute.name.text == kind) {
            found.extend(diagnostics.keep(attribute.as_blocks(labels)).unwrap_or_default());
        }
        diagnostics.into_result(found)
    }

    /// An error for each argument that is set twice.
    ///
    /// JSON may repeat a property that stands for blocks, so its parser cannot tell. The native parser reports these.
    pub fn repeated_arguments(&self, is_argument: impl Fn(&str) -> bool) -> Diagnostics {
        let mut seen = HashMap::new();
        let names = self.attributes.iter().filter(|attribute| attribute.is_json()).map(|attribute| &attribute.name);
        names
            .filter_map(|name| Some((name, seen.insert(&name.text, &name.span)?)))
            .filter(|(name, _)| is_argument(&name.text))
            .map(|(name, earlier)| repeated_argument(name, earlier))
            .collect()
    }

    /// Applies an override: an item named X in `over` replaces every attribute, block and `dynamic "X"` of that name.
    pub fn merged(base: &Body, over: &Body) -> Body {
        let attribute_names = over.attributes.iter().map(|attribute| attribute.name.text.as_str());
        let replaced: HashSet<&str> = attribute_names.chain(over.blocks.iter().map(Block::produced_kind)).collect();
        let attributes = base.attributes.iter().filter(|attribute| !replaced.contains(attribute.name.text.as_str()));
        let blocks = base.blocks.iter().filter(|block| !replaced.contains(block.produced_kind()));
        Body {
            attributes: attributes.chain(&over.attributes).cloned().collect(),
            blocks: blocks.chain(&over.blocks).cloned().collect(),
            span: base.span.clone(),
        }
    }
}

impl Block {
    /// The block's kind or, for a `dynamic` block, the kind that it generates.
    pub fn produced_kind(&self) -> &str {
        match self.labels.first() {
            Some(label) if self.kind.text == "dynamic" => &label.text,
            _ => &self.kind.text,
        }
    }

    pub fn expect_labels(&self, count: usize) -> Result<(), Diagnostic> {
        if self.labels.len() == count {
            return Ok(());
        }
        let wanted = match count {
            0 => "no labels".to_owned(),
            1 => "one label".to_owned(),
            _ => format!("{count} labels"),
        };
        let detail = format!("A {:?} block takes {wanted}, but this one has {}.", self.kind.text, self.labels.len());
        Err(match self.labels.get(count) {
            Some(extra) => Diagnostic::error("Too many block labels", detail).at(&extra.span).within(&self.header),
            None => Diagnostic::error("Too few block labels", detail).at(&self.header),
        })
    }
}

pub(crate) fn repeated_argument(name: &Ident, earlier: &Span) -> Diagnostic {
    let detail = format!("{:?} was already set at {earlier}. Remove one of the two.", name.text);
    Diagnostic::error("Argument set twice", detail).at(&name.span)
}
