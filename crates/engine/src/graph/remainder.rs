//! What one round of an apply left for the next.

use rustc_hash::FxHashSet;
use terrane_addr::{ConfigResource, ModuleInstance, ModuleStep, Name, Resource, ResourceInstance, Target};
use terrane_plan::Deferred;

use super::model::Graph;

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
    pub fn for_round(graph: &Graph, deferred: &'p [Deferred]) -> Remainder<'p> {
        let behind = graph.behind_deferred(deferred);
        let blocks =
            graph.resources().filter(|&node| graph.deciding_instances(node).any(|first| behind.contains(first)));
        let blocks = blocks.map(|node| graph.resource(node).address.clone()).collect();
        Remainder { blocks, ..Remainder::new(deferred) }
    }

    /// Whether the instance itself is left to be planned.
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
