//! What `-target` and `-exclude` leave of a configuration.

use rustc_hash::FxHashSet;
use terrane_addr::{ConfigResource, InstanceKey, ModuleInstance, ResourceInstance, Target};
use terrane_state::State;

use super::{Graph, Kind, NodeId, Remainder};

pub struct Selection<'a> {
    pub targets: &'a [Target],
    pub excludes: &'a [Target],
    /// By node. A provider is left out unless a selected resource uses it.
    pub nodes: Vec<bool>,
    /// By node: the resources that a target names. All instances of any other selected resource take part.
    named: Vec<bool>,
    /// Resources whose blocks are gone, and whose module or provider waits for something that is excluded.
    spared: FxHashSet<ConfigResource>,
    /// Resources whose blocks are gone from a module that a target refers to as a whole.
    swept: FxHashSet<ConfigResource>,
    /// In a round after the first.
    pub remainder: Option<Remainder<'a>>,
}

impl<'a> Selection<'a> {
    pub fn whole(graph: &Graph<'_>) -> Selection<'a> {
        Selection::new(graph, &[], &[], &State::default())
    }

    pub fn new(graph: &Graph<'_>, targets: &'a [Target], excludes: &'a [Target], state: &State) -> Selection<'a> {
        let all = 0..graph.nodes.len();
        let [strays_in, strays_out] = calls_with_strays(graph, targets, excludes, state);
        let matching = |list: &[Target], node: NodeId| {
            graph.nodes[node].as_resource().is_some_and(|found| list.iter().any(|t| touches(t, &found.address)))
        };
        let named: Vec<bool> = all.clone().map(|node| matching(targets, node)).collect();

        let mut spared = FxHashSet::default();
        let chosen: Vec<NodeId> = if !targets.is_empty() {
            all.clone().filter(|&node| named[node]).chain(strays_in.iter().copied()).collect()
        } else if !excludes.is_empty() {
            let excluded: Vec<NodeId> = all.clone().filter(|&node| matching(excludes, node)).collect();
            let dependents = graph.dag.reversed();
            let holders = strays_out.iter().map(|&call| graph.call(call).end);
            let waited_for = excluded.iter().copied().chain(holders);
            let mut dropped = dependents.upstream(waited_for.flat_map(|node| dependents.waits_of(node)).copied());
            // A resource stays, for its other instances, if only some are excluded.
            for node in excluded {
                let address = &graph.resource(node).address;
                dropped[node] |= excludes.iter().any(|exclude| touches(exclude, address) && !has_key(exclude));
            }
            spared = undeclared_behind(graph, state, &dropped);
            graph.resources.iter().copied().filter(|&node| !dropped[node]).collect()
        } else {
            all.clone().filter(|&node| !matches!(graph.nodes[node].kind, Kind::Provider(_))).collect()
        };
        // An output or a validation comes along if it depends on selected objects and on no others.
        let needed = graph.dag.upstream(chosen);
        let end = |call: NodeId| graph.call(call).end;
        let behind = |ends: Vec<NodeId>| {
            if ends.is_empty() { vec![false; graph.nodes.len()] } else { graph.dag.reversed().upstream(ends) }
        };
        // The orphans of a module that is used whole are selected with it.
        let (used, unused): (Vec<_>, Vec<_>) = strays_out.into_iter().map(end).partition(|&end| needed[end]);
        let behind_selected = behind(strays_in.into_iter().map(end).chain(used).collect());
        let behind_others = behind(unused);
        let is_validated = |node: NodeId| matches!(graph.nodes[node].kind, Kind::Variable(variable) if !variable.validations.is_empty());
        let follows = |node: NodeId| {
            let upstream = &graph.nodes[node].upstream;
            (graph.nodes[node].is_root_output() || is_validated(node))
                && (!upstream.is_empty() || behind_selected[node])
                && !behind_others[node]
                && graph.nodes_in(upstream).all(|it| needed[it])
        };
        let nodes = graph.dag.upstream(all.filter(|&node| needed[node] || follows(node)));
        let swept = if targets.is_empty() { FxHashSet::default() } else { undeclared_within(graph, state, &needed) };
        Selection { targets, excludes, nodes, named, spared, swept, remainder: None }
    }

    /// By node: `create_before_destroy`, as declared or because a selected resource that depends on it declares it.
    pub fn creates_first(&self, graph: &Graph<'_>) -> Vec<bool> {
        let declares =
            |&node: &NodeId| self.nodes[node] && graph.resource(node).declaration.lifecycle.create_before_destroy;
        graph.dag.upstream(graph.resources.iter().copied().filter(declares))
    }

    pub fn is_partial(&self) -> bool {
        !self.targets.is_empty() || !self.excludes.is_empty()
    }

    /// Whether an instance that the configuration asks for is planned.
    pub fn covers(&self, node: NodeId, address: &ResourceInstance) -> bool {
        self.admits(Some(node), address) && self.remainder.as_ref().is_none_or(|it| it.has(address))
    }

    /// Whether an orphan or a deposed object is planned. `node` is its resource, if that is still declared.
    pub fn covers_leftover(&self, node: Option<NodeId>, address: &ResourceInstance) -> bool {
        self.admits(node, address) && self.remainder.as_ref().is_none_or(|it| it.touches(address))
    }

    /// The same, whatever the round.
    pub fn admits(&self, node: Option<NodeId>, address: &ResourceInstance) -> bool {
        match node {
            Some(node) if !self.nodes[node] => false,
            Some(node) if !self.targets.is_empty() && !self.named[node] => true,
            None if !self.spared.is_empty() && self.spared.contains(&address.config_resource()) => false,
            None if !self.swept.is_empty() && self.swept.contains(&address.config_resource()) => true,
            _ => self.names(address),
        }
    }

    /// Whether the options themselves choose an instance, dependencies aside.
    pub fn names(&self, address: &ResourceInstance) -> bool {
        chooses(self.targets, self.excludes, address)
    }
}

fn chooses(targets: &[Target], excludes: &[Target], address: &ResourceInstance) -> bool {
    (targets.is_empty() || targets.iter().any(|target| target.contains(address)))
        && !excludes.iter().any(|exclude| exclude.contains(address))
}

/// The calls of modules that hold objects with no node of their own, because they are deposed or their block is gone:
/// first for the objects that a partial plan chooses, then for the others.
fn calls_with_strays(graph: &Graph<'_>, targets: &[Target], excludes: &[Target], state: &State) -> [Vec<NodeId>; 2] {
    let mut calls = [Vec::new(), Vec::new()];
    if targets.is_empty() && excludes.is_empty() {
        return calls;
    }
    for (address, instance) in state.instances.iter().filter(|(address, _)| !address.module.is_empty()) {
        let resource = address.config_resource();
        if !instance.deposed.is_empty() || graph.find_resource(&resource).is_none() {
            let call = graph.call_at(&resource.module);
            calls[usize::from(!chooses(targets, excludes, address))].extend(call);
        }
    }
    calls
}

fn undeclared_behind(graph: &Graph<'_>, state: &State, dropped: &[bool]) -> FxHashSet<ConfigResource> {
    let behind = state.instances.iter().filter_map(|(address, instance)| {
        let resource = address.config_resource();
        let call = graph.call_at(&resource.module);
        let provider = graph.providers.get(&instance.provider.config).copied();
        let waits = call.into_iter().chain(provider).any(|node| dropped[node]);
        (waits && graph.find_resource(&resource).is_none()).then_some(resource)
    });
    behind.collect()
}

fn undeclared_within(graph: &Graph<'_>, state: &State, needed: &[bool]) -> FxHashSet<ConfigResource> {
    let in_modules = state.instances.keys().filter(|address| !address.module.is_empty());
    let within = in_modules.map(ResourceInstance::config_resource).filter(|resource| {
        let call = graph.call_at(&resource.module);
        call.is_some_and(|call| needed[graph.call(call).end]) && graph.find_resource(resource).is_none()
    });
    within.collect()
}

/// Whether some instance of the resource could be within the target.
pub fn touches(target: &Target, address: &ConfigResource) -> bool {
    let starts = |module: &ModuleInstance| {
        module.len() <= address.module.len() && module.iter().zip(address.module.iter()).all(|(a, b)| a.name == *b)
    };
    let (module, resource) = match target {
        Target::Module(module) => return starts(module),
        Target::Resource(whole) => (&whole.module, &whole.resource),
        Target::Instance(instance) => (&instance.module, &instance.resource),
    };
    *resource == address.resource && module.len() == address.module.len() && starts(module)
}

pub fn has_key(target: &Target) -> bool {
    let keyed = |module: &ModuleInstance| module.iter().any(|step| step.key != InstanceKey::None);
    match target {
        Target::Module(module) => keyed(module),
        Target::Resource(whole) => keyed(&whole.module),
        Target::Instance(instance) => keyed(&instance.module) || instance.key != InstanceKey::None,
    }
}
