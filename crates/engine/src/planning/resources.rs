//! The state after its moves, arranged for planning: by resource, and for quick lookups.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use terrane_addr::{ConfigResource, Mode, ResourceInstance};
use terrane_state::{Instance, Object, State};

use super::moves::Moves;
use crate::graph::Graph;
use crate::ids::{IdVec, NodeId, StoredId};

pub struct Stored<'s> {
    pub state: &'s State,
    pub moves: &'s Moves,
    pub resources: IdVec<StoredId, StoredResource<'s>>,
    by_node: FxHashMap<NodeId, StoredId>,
    /// The state's own map compares addresses, which is slow.
    by_address: FxHashMap<&'s ResourceInstance, &'s Instance>,
}

/// A resource that has instances in the state, in any instances of its module.
pub struct StoredResource<'s> {
    pub address: ConfigResource,
    /// `None` if the resource's block is gone.
    pub node: Option<NodeId>,
    pub instances: Vec<(&'s ResourceInstance, &'s Instance)>,
}

impl<'s> Stored<'s> {
    pub fn new(graph: &Graph, state: &'s State, moves: &'s Moves) -> Stored<'s> {
        let (mut resources, mut ids) = (IdVec::<StoredId, StoredResource>::new(), FxHashMap::default());
        let instances = Vec::from_iter(&state.instances);
        for run in instances.chunk_by(|(a, _), (b, _)| a.resource == b.resource && a.module == b.module) {
            let id = *ids.entry(run[0].0.config_resource()).or_insert_with_key(|address| {
                let node = graph.find_resource(address);
                resources.push_and_get_key(StoredResource { address: address.clone(), node, instances: Vec::new() })
            });
            resources[id].instances.extend(run);
        }
        let by_node = resources.iter_enumerated().filter_map(|(id, resource)| Some((resource.node?, id))).collect();
        Stored { state, moves, resources, by_node, by_address: instances.into_iter().collect() }
    }

    pub fn of_node(&self, node: NodeId) -> Option<StoredId> {
        self.by_node.get(&node).copied()
    }

    pub fn instance(&self, address: &ResourceInstance) -> Option<&'s Instance> {
        self.by_address.get(address).copied()
    }

    pub fn current(&self, address: &ResourceInstance) -> Option<&'s Arc<Object>> {
        self.instance(address)?.current.as_ref()
    }

    /// Where the last run left an instance that has moved.
    pub fn moved_from(&self, address: &ResourceInstance) -> Option<ResourceInstance> {
        self.moves.origin(address).cloned()
    }
}

impl StoredResource<'_> {
    pub fn is_managed(&self) -> bool {
        self.address.resource.mode == Mode::Managed
    }
}
