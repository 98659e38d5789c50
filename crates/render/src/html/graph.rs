//! The dependency graph, as data for the script that draws it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use rustc_hash::FxHashMap;
use terrane_addr::ConfigResource;
use terrane_plan::{Action, Plan};
use terrane_review::is_worth_showing;

use super::markup::escape;

/// A declaration of the configuration.
#[derive(Clone, Debug)]
pub struct Node {
    /// The address of a resource block. Any other node, such as a variable, only passes dependencies on.
    pub resource: Option<String>,
    /// Indices of the earlier nodes that it refers to.
    pub needs: Vec<usize>,
}

pub(super) struct Graph {
    nodes: Vec<Node>,
    /// The nodes from here on are resources that only the state has.
    configured: usize,
    by_address: FxHashMap<String, usize>,
}

impl Graph {
    pub fn new(nodes: Vec<Node>) -> Graph {
        let by_address = nodes.iter().enumerate().filter_map(|(index, node)| Some((node.resource.clone()?, index)));
        Graph { by_address: by_address.collect(), configured: nodes.len(), nodes }
    }

    /// The node of a resource, which is added if the configuration no longer has it.
    pub fn block(&mut self, resource: ConfigResource) -> usize {
        *self.by_address.entry(resource.to_string()).or_insert_with_key(|address| {
            self.nodes.push(Node { resource: Some(address.clone()), needs: Vec::new() });
            self.nodes.len() - 1
        })
    }

    pub fn write(&self, plan: &Plan, out: &mut String) {
        let find = |resource: &ConfigResource| self.by_address.get(&resource.to_string()).copied();
        let mut unchanged = vec![0_usize; self.nodes.len()];
        let mut recorded: BTreeMap<usize, BTreeSet<&ConfigResource>> = BTreeMap::new();
        for change in &plan.changes {
            let Some(index) = find(&change.address.config_resource()) else { continue };
            unchanged[index] += usize::from(change.action == Action::NoOp && !is_worth_showing(change));
            if let Some(instance) = plan.prior_state.instances.get(&change.address).filter(|_| index >= self.configured)
            {
                recorded
                    .entry(index)
                    .or_default()
                    .extend(instance.objects().flat_map(|(_, it)| it.dependencies.iter()));
            }
        }
        out.push_str("<template id=\"nodes\">\n");
        for (index, node) in self.nodes.iter().enumerate() {
            let recorded = recorded.get(&index).into_iter().flatten().filter_map(|resource| find(resource));
            let needs: Vec<_> = node.needs.iter().copied().chain(recorded).map(|index| index.to_string()).collect();
            _ = write!(out, "<i data-needs=\"{}\"", needs.join(" "));
            if let Some(address) = &node.resource {
                _ = write!(out, " data-address=\"{}\" data-unchanged=\"{}\"", escape(address), unchanged[index]);
            }
            out.push_str("></i>\n");
        }
        out.push_str("</template>\n");
    }
}
