//! Reads objects before the walk gets to them, since a refresh needs only its provider.
//!
//! These vertices hold nothing up and have the lowest rank, so they take only the slots that the walk leaves free. What
//! they find counts once the walk asks for it. So an object behind a failure or a deferral stays as the state has it.

use std::cmp::Reverse;

use super::deferrals::Flag;
use super::pass::Pass;
use super::vertices::{PlanGraph, Vertex};
use crate::ids::StoredId;
use crate::object::{Readiness, Unready};
use crate::planning::extent::Extent;
use crate::schedule::Lane;
use crate::walk::{client, lane_of};

/// One for each selected resource whose reads are slow. Those at the head of the longest chains come first.
pub fn add_reads_ahead(plan_graph: &mut PlanGraph, extent: &Extent) {
    let (graph, is_slow) = (extent.graph(), |node| lane_of(extent.engine, node) == Lane::Provider);
    let managed = extent.stored.resources.iter_enumerated().filter(|(_, it)| extent.refreshes() && it.is_managed());
    let declared = managed.filter_map(|(id, resource)| Some((id, resource.node?)));
    let mut slow = Vec::from_iter(declared.filter(|&(_, node)| extent.selection.nodes.contains(node) && is_slow(node)));
    if slow.len() > 1 {
        let chains = graph.dag.longest_chains_from(|node| graph.nodes[node].mode().is_some());
        slow.sort_by_key(|&(_, node)| Reverse(chains[node]));
        for (id, node) in slow {
            let vertex = plan_graph.add(Vertex::ReadsAhead(id));
            plan_graph.dag.order(graph.resource(node).provider.into(), vertex);
        }
    }
}

/// Reads the current object of one stored instance. Nothing more is read ahead once the plan `is_failing`.
pub fn read_ahead(pass: &Pass, id: StoredId, index: usize, is_failing: &Flag) -> Option<()> {
    let resource = &pass.extent.stored.resources[id];
    let (node, (address, instance)) = (resource.node?, resource.instances[index]);
    let provider = pass.walk.graph().resource(node).provider;
    let connection = pass.walk.connections.find(provider, &instance.provider.key)?;
    // The state must name this very provider. Which instance of it a block gives to an object is not known yet.
    let is_sure = matches!(connection.readiness, Readiness::Ready) && connection.address == instance.provider;
    let is_wanted = pass.extent.selection.covers(node, address) && !pass.deferrals.is_behind(provider);
    if is_sure && is_wanted && !is_failing.is_raised() {
        let client = client(pass.walk, connection, Some(node), address).ok()?;
        if let Err(Unready::Failed(_)) = pass.reads.read_ahead(pass.extent, &client, instance.current.as_ref()?) {
            is_failing.raise();
        }
    }
    Some(())
}
