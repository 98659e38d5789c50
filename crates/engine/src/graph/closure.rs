//! What follows from the edges: transitive dependencies, and what a read must wait for.

use terrane_addr::Mode;

use super::model::Graph;
use super::node::{Kind, ReadWaits};
use super::resource_set::ResourceSet;
use crate::ids::{IdVec, NodeId, ResourceId, defaults};

/// Numbers the resources, and gives each node its `upstream` and each read its `read_waits`.
pub fn close_over_edges(graph: &mut Graph) {
    let mut resources = Vec::from_iter(graph.nodes.keys().filter(|&node| graph.nodes[node].mode().is_some()));
    resources.sort_by_cached_key(|&node| graph.resource(node).address.to_string());
    let mut ids: IdVec<NodeId, Option<ResourceId>> = defaults(graph.nodes.len());
    for &node in &resources {
        ids[node] = Some(graph.resource_nodes.push_and_get_key(node));
    }

    for &node in &graph.order {
        let mut upstream = ResourceSet::default();
        for &first in graph.dag.waits_of(node) {
            upstream.extend(&graph.nodes[first].upstream);
            if let Some(id) = ids[first] {
                upstream.insert(id);
            }
        }
        graph.nodes[node].upstream = upstream;
    }

    for node in resources {
        if graph.resource(node).mode() != Mode::Managed {
            let waits = read_waits(graph, node, &ids);
            if let Kind::Resource(resource) = &mut graph.nodes[node].kind {
                resource.read_waits = waits;
            }
        }
    }
}

/// As in OpenTofu, a reference through a local value does not count.
fn read_waits(graph: &Graph, node: NodeId, ids: &IdVec<NodeId, Option<ResourceId>>) -> ReadWaits {
    // Any upstream change may be what makes a condition hold.
    if graph.resource(node).has_conditions() {
        return ReadWaits { resources: graph.nodes[node].upstream.clone(), behind: vec![node] };
    }
    let mut waits = ReadWaits::default();
    let mut wait_for = |named: NodeId, with_upstream: bool| {
        if let Some(id) = ids[named] {
            waits.resources.insert(id);
        }
        if with_upstream {
            waits.resources.extend(&graph.nodes[named].upstream);
            waits.behind.push(named);
        }
    };
    // A resource stands for itself, and a module for all that it waits for.
    let own = &graph.nodes[node].references;
    for &named in own.depends_on.iter().chain(own.mentions.iter().map(|mention| &mention.resource)) {
        wait_for(named, ids[named].is_none());
    }
    // A module's `depends_on` counts for everything inside it, along with all that is upstream of what it names.
    for &named in graph.calls_around(node).flat_map(|call| &graph.nodes[call].references.depends_on) {
        wait_for(named, true);
    }
    waits
}
