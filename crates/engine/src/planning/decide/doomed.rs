//! Which instances a destroy takes.
//!
//! A target takes along what the state says depends on it. An exclusion keeps all that it needs, or is about to need.
//! Dependencies are transitive, so either search mostly ends with its second round.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use terrane_addr::{ConfigResource, ModuleInstance, ResourceInstance};
use terrane_state::{Instance, Object};

use crate::graph::{Graph, Selection};
use crate::planning::resources::{Stored, StoredResource};

pub struct Doomed<'s> {
    instances: FxHashSet<&'s ResourceInstance>,
    /// Instances that stay, of which only a deposed object depends on a target.
    deposed: FxHashSet<&'s ResourceInstance>,
}

/// One instance in the state.
#[derive(Clone, Copy)]
struct StoredInstance<'s> {
    resource: &'s StoredResource<'s>,
    address: &'s ResourceInstance,
    instance: &'s Instance,
}

/// A resource, in one instance of its module or in all.
type Place<'s> = (&'s ConfigResource, Option<&'s ModuleInstance>);

pub fn doomed<'s>(graph: &Graph, selection: &Selection, stored: &'s Stored<'s>) -> Doomed<'s> {
    let entries = Vec::from_iter(stored.resources.iter().flat_map(|resource| {
        resource.instances.iter().map(move |&(address, instance)| StoredInstance { resource, address, instance })
    }));
    let instances = entries.iter().map(|entry| entry.address).filter(|address| selection.names(address)).collect();
    let mut doomed = Doomed { instances, deposed: FxHashSet::default() };
    let mut is_changing = selection.is_partial();
    while is_changing {
        let count = doomed.instances.len();
        match selection.excludes {
            [] => doomed.take_dependents(graph, selection, &entries),
            _ => doomed.spare_dependencies(graph, &entries),
        }
        is_changing = doomed.instances.len() != count;
    }
    doomed
}

impl<'s> Doomed<'s> {
    /// Whether the current object of an instance goes, or its deposed ones.
    pub fn takes(&self, address: &ResourceInstance, is_deposed: bool) -> bool {
        self.instances.contains(address) || (is_deposed && self.deposed.contains(address))
    }

    fn take_dependents(&mut self, graph: &Graph, selection: &Selection, entries: &[StoredInstance<'s>]) {
        let going = entries.iter().filter(|entry| self.instances.contains(entry.address));
        let going: FxHashSet<Place<'_>> = going.flat_map(|entry| entry.places()).collect();
        let selected = |node: Option<_>| node.filter(|&node| selection.nodes.contains(node));
        for &entry in entries {
            let is_reversed = |needed: &ConfigResource| {
                let node = selected(graph.find_resource(needed));
                node.is_some_and(|node| graph.dependencies(node).contains(&entry.resource.address))
            };
            let depends = |object: &Arc<Object>| {
                // What a target needs now is no dependent of it, whatever it once was.
                let declared = selected(entry.resource.node).filter(|_| object.dependencies.iter().any(is_reversed));
                let dependencies = declared.map_or(&object.dependencies, |node| graph.dependencies(node));
                entry.needs(dependencies).any(|place| going.contains(&place))
            };
            if entry.instance.current.iter().any(depends) {
                self.instances.insert(entry.address);
            }
            if entry.instance.deposed.values().any(depends) {
                self.deposed.insert(entry.address);
            }
        }
    }

    fn spare_dependencies(&mut self, graph: &Graph, entries: &[StoredInstance<'s>]) {
        let mut needed: FxHashSet<Place<'_>> = FxHashSet::default();
        for entry in entries.iter().filter(|entry| !self.instances.contains(entry.address)) {
            let stored = entry.instance.objects().map(|(_, object)| &object.dependencies);
            let declared = entry.resource.node.map(|node| graph.dependencies(node));
            needed.extend(stored.chain(declared).flat_map(|dependencies| entry.needs(dependencies)));
        }
        for entry in entries.iter().filter(|entry| entry.places().iter().any(|place| needed.contains(place))) {
            self.instances.remove(entry.address);
        }

        // What waits for a whole module needs its orphans too, which the state may know by an older address.
        let kept = entries.iter().filter(|entry| !self.instances.contains(entry.address));
        let needed = graph.dag.upstream(kept.filter_map(|entry| entry.resource.node));
        for entry in entries.iter().filter(|entry| entry.resource.node.is_none()) {
            if graph.end_at(&entry.resource.address.module).is_some_and(|end| needed.contains(end)) {
                self.instances.remove(entry.address);
            }
        }
    }
}

impl<'s> StoredInstance<'s> {
    /// The names under which others may depend on it.
    fn places(self) -> [Place<'s>; 2] {
        [(&self.resource.address, None), (&self.resource.address, Some(&self.address.module))]
    }

    /// A reference within a module never reaches another instance of that module.
    fn needs(self, dependencies: &'s [ConfigResource]) -> impl Iterator<Item = Place<'s>> {
        let is_neighbour = move |needed: &ConfigResource| needed.module == self.resource.address.module;
        dependencies.iter().map(move |needed| (needed, is_neighbour(needed).then_some(&self.address.module)))
    }
}
