//! The work of a plan that could make a cluster serve a kind that some deferred object lacks.

use rustc_hash::FxHashMap;
use terrane_addr::Mode;
use terrane_plan::Action;
use terrane_provider::facts::{Installs, Kind, Need};
use terrane_value::Value;

use crate::ids::NodeId;
use crate::planning::decisions::{Decisions, DeferredItem};
use crate::planning::extent::Extent;

#[derive(Default)]
pub struct Installers {
    of_anything: Vec<NodeId>,
    by_kind: FxHashMap<Kind, NodeId>,
}

impl Installers {
    /// Deferred work counts whatever it is expected to do, since its objects may turn out to be gone. What itself
    /// waits for a lacking kind does not.
    pub fn find(extent: &Extent, Decisions { changes, deferred, .. }: &Decisions) -> Installers {
        let (graph, mut installers) = (extent.graph(), Installers::default());
        if !deferred.iter().any(DeferredItem::is_lacking) {
            return installers;
        }
        let (lacking, others): (Vec<_>, Vec<_>) =
            deferred.iter().filter(|item| !item.deferred.is_removal()).partition(|item| item.is_lacking());
        let blocked = graph.dag.dependents(lacking.iter().filter_map(|item| graph.find_target(&item.deferred.address)));

        let mut consider = |node: NodeId, object: &Value, may_create: bool| {
            let resource = graph.resource(node);
            if resource.mode() != Mode::Managed || blocked.contains(node) {
                return;
            }
            let runs_commands = may_create && resource.declaration.provisioners.iter().any(|it| !it.on_destroy);
            match (extent.engine.setup.facts.installs)(&graph.provider_of(node).provider, resource.type_name(), object)
            {
                Installs::Only(kind) if !runs_commands => drop(installers.by_kind.insert(kind, node)),
                Installs::Nothing if !runs_commands => {}
                _ => installers.of_anything.push(node),
            }
        };
        for change in changes.iter().filter(|change| change.action.creates() || change.action == Action::Update) {
            if let Some(node) = graph.block_of(&change.address) {
                consider(node, &change.after, change.action.creates());
            }
        }
        for DeferredItem { deferred, .. } in others {
            let object = deferred.change.as_ref().map_or_else(Value::dynamic, |change| change.after.clone());
            for node in graph.resources_in(&deferred.address) {
                consider(node, &object, true);
            }
        }
        installers
    }

    pub fn nodes(&self) -> impl Iterator<Item = NodeId> {
        self.of_anything.iter().chain(self.by_kind.values()).copied()
    }

    pub fn could_serve(&self, need: &Need) -> bool {
        match need {
            Need::Unknown => self.nodes().next().is_some(),
            Need::Kind(kind) => !self.of_anything.is_empty() || self.by_kind.contains_key(kind),
            Need::Unattainable(_) => false,
        }
    }
}

pub fn need_of(extent: &Extent, DeferredItem { deferred, .. }: &DeferredItem) -> Need {
    let Some(change) = &deferred.change else { return Need::Unknown };
    let object = if change.after.is_null() { &change.before } else { &change.after };
    (extent.engine.setup.facts.needs)(&deferred.address, object)
}
