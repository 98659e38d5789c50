//! Which declarations may give another value in an apply than in its plan, though no object has changed.

use terrane_config::Reference;
use terrane_eval::Use;

use super::{Graph, Kind, NodeId};

/// Whether a declaration draws on files, or on the machine that evaluates it.
#[derive(Clone, Copy, Default)]
pub struct Volatility {
    /// In its `count`, `for_each` or `enabled`.
    pub expansion: bool,
    /// In any other expression.
    pub value: bool,
}

pub(super) fn looks_outside(used: Use<'_>) -> bool {
    match used {
        Use::BuiltinFunction(name) => {
            let name = name.text.strip_prefix("core::").unwrap_or(&name.text);
            // A template may call any function.
            name.starts_with("file") || ["templatefile", "templatestring", "abspath", "pathexpand"].contains(&name)
        }
        Use::ProviderFunction(_) => true,
        Use::Traversal(traversal) => {
            traversal.root.text == "path"
                && matches!(Reference::parse(traversal), Ok((Reference::Path(name), _)) if name == "cwd")
        }
        Use::OutputOfInstances { .. } => false,
    }
}

impl Graph<'_> {
    /// Only locals and variables pass it on. The plan holds what is known of everything else.
    pub(super) fn spread_volatility(&mut self) {
        for &node in &self.order {
            let passes_on = |&first: &NodeId| {
                matches!(self.nodes[first].kind, Kind::Local(_) | Kind::Variable(_))
                    && self.nodes[first].volatility.value
            };
            let own = self.nodes[node].volatility;
            self.nodes[node].volatility = Volatility {
                expansion: own.expansion || self.nodes[node].expansion_waits.iter().any(passes_on),
                value: own.value || self.dag.waits_of(node).iter().any(passes_on),
            };
        }
    }
}
