//! Which declarations may give another value in an apply than in its plan, though no object has changed.

use terrane_addr::Mode;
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
    pub demand: Demand,
}

/// Where a value ends up.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Demand {
    #[default]
    Unused,
    /// Only in providers, ephemeral resources and checks. It may be a credential, which each job reads for itself.
    Passing,
    /// In objects, instances or outputs of the root.
    Planned,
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
        if !self.nodes.iter().any(|node| node.volatility.value || node.volatility.expansion) {
            return;
        }
        for &node in &self.order {
            let passes_on = |first: NodeId| {
                let first = &self.nodes[first];
                matches!(first.kind, Kind::Local(_) | Kind::Variable(_)) && first.volatility.value
            };
            let expansion = self.nodes[node].expansion_waits.iter().copied().any(passes_on);
            let value = self.sources(node).any(passes_on);
            self.nodes[node].volatility.expansion |= expansion;
            self.nodes[node].volatility.value |= value;
        }

        let mut demands = vec![Demand::Unused; self.nodes.len()];
        for &node in self.order.iter().rev() {
            demands[node] = match &self.nodes[node].kind {
                Kind::Resource(resource) if resource.mode() == Mode::Ephemeral => Demand::Passing,
                Kind::Provider(_) | Kind::Check(_) => Demand::Passing,
                Kind::Resource(_) | Kind::Call(_) | Kind::Import(_) => Demand::Planned,
                _ if self.nodes[node].is_root_output() => Demand::Planned,
                _ if self.nodes[node].has_conditions() => demands[node].max(Demand::Passing),
                _ => demands[node],
            };
            self.sources(node).for_each(|first| demands[first] = demands[first].max(demands[node]));
        }
        self.nodes.iter_mut().zip(demands).for_each(|(node, demand)| node.volatility.demand = demand);
    }
}
