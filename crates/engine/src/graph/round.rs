//! What one round of an apply left for the next.

use rustc_hash::FxHashSet;
use terrane_addr::{ConfigResource, ModuleInstance, ModuleStep, Name, Resource, ResourceInstance, Target};
use terrane_plan::Deferred;

use super::selection::touches;
use super::{Graph, NodeId};

/// Only this is planned again. Anything else might be changed a second time, and was not announced.
#[derive(Default)]
pub struct Remainder<'p> {
    instances: FxHashSet<&'p ResourceInstance>,
    /// Instances of which only a delete is left.
    removals: FxHashSet<&'p ResourceInstance>,
    /// Resources whose instances were not known.
    resources: FxHashSet<(&'p ModuleInstance, &'p Resource)>,
    /// Module calls whose instances were not known, by the caller and the name.
    calls: FxHashSet<(&'p [ModuleStep], &'p Name)>,
    /// Resources whose instances followed from what was only expected, and so may now be others.
    blocks: FxHashSet<ConfigResource>,
}

impl<'p> Remainder<'p> {
    pub fn new(deferred: impl IntoIterator<Item = &'p Deferred>) -> Remainder<'p> {
        let mut remainder = Remainder::default();
        for item in deferred {
            match &item.address {
                Target::Instance(address) if item.is_removal() => remainder.removals.extend([address]),
                Target::Instance(address) => remainder.instances.extend([address]),
                Target::Resource(whole) => remainder.resources.extend([(&whole.module, &whole.resource)]),
                Target::Module(module) => {
                    remainder.calls.extend(module.split_last().map(|(last, caller)| (caller, &last.name)))
                }
            }
        }
        remainder
    }

    /// For the round that plans it.
    pub fn for_round(graph: &Graph<'_>, deferred: &'p [Deferred]) -> Remainder<'p> {
        let behind = graph.behind_deferred(deferred);
        let blocks = graph.resources.iter().filter(|&&node| graph.deciding_instances(node).any(|first| behind[first]));
        let blocks = blocks.map(|&node| graph.resource(node).address.clone()).collect();
        Remainder { blocks, ..Remainder::new(deferred) }
    }

    pub fn has(&self, address: &ResourceInstance) -> bool {
        let module = &address.module;
        self.instances.contains(address)
            || self.resources.contains(&(module, &address.resource))
            || (!self.blocks.is_empty() && self.blocks.contains(&address.config_resource()))
            || (0..module.len()).any(|depth| self.calls.contains(&(&module[..depth], &module[depth].name)))
    }

    /// Also if only its delete, or that of a deposed object, is left.
    pub fn touches(&self, address: &ResourceInstance) -> bool {
        self.removals.contains(address) || self.has(address)
    }
}

impl Graph<'_> {
    /// By node: whether it is deferred or waits for something that is. Nothing waits for a deferred delete.
    pub fn behind_deferred(&self, deferred: &[Deferred]) -> Vec<bool> {
        if deferred.is_empty() {
            return vec![false; self.nodes.len()];
        }
        let awaited = deferred.iter().filter(|item| !item.is_removal());
        self.dag.reversed().upstream(awaited.filter_map(|item| self.find_target(&item.address)))
    }

    /// The resource that an address names, or all those in the module that it names.
    pub fn resources_in(&self, target: &Target) -> impl Iterator<Item = NodeId> {
        let (all, one) = match target {
            Target::Module(_) => (&self.resources[..], None),
            _ => (&[][..], self.find_target(target)),
        };
        all.iter().copied().filter(move |&node| touches(target, &self.resource(node).address)).chain(one)
    }

    /// What the `count`, `for_each` and `enabled` of a node and of the modules around it refer to.
    pub fn deciding_instances(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        let around = std::iter::successors(Some(node), |&inner| self.call_of(self.nodes[inner].module));
        around.flat_map(|node| &self.nodes[node].expansion_waits).copied()
    }
}
