//! Objects in the state that the configuration does not ask for: orphans, deposed objects and, when destroying, all.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use terrane_addr::{ConfigResource, DeposedKey, InstanceKey, Mode, ResourceInstance};
use terrane_config::Repetition;
use terrane_diag::Diagnostics;
use terrane_plan::{Action, Change, PlanMode, Reason};
use terrane_state::{Instance, Object, State};

use super::Planner;
use super::deferral::Obstacle;
use super::destroy::{Doomed, guards_destroy, needs_values_to_be_destroyed};
use crate::dag::Dag;
use crate::graph::{Graph, Kind, NodeId, ROOT, Selection};
use crate::object::{Site, decode_stored};
use crate::schedule::{Jobs, Lane};
use crate::walk::missing_provider;

/// The state's instances, by resource. The vertex of stock `n` is `n` places after the graph's last node.
pub struct Stocks<'w> {
    pub all: Vec<Stock<'w>>,
    by_node: FxHashMap<NodeId, usize>,
}

pub struct Stock<'w> {
    pub address: ConfigResource,
    /// `None` if the resource's block is gone.
    pub node: Option<NodeId>,
    pub instances: Vec<(&'w ResourceInstance, &'w Instance)>,
    leftovers: OnceLock<Vec<Leftover<'w>>>,
}

pub struct Leftover<'w> {
    pub address: &'w ResourceInstance,
    instance: &'w Instance,
    pub deposed: Option<&'w DeposedKey>,
    object: &'w Object,
}

/// Whether a leftover is deleted or forgotten, and why.
#[derive(Clone, Copy)]
struct Removal {
    action: Action,
    reason: Option<Reason>,
}

impl<'w> Stocks<'w> {
    pub fn new(graph: &Graph<'_>, state: &'w State) -> Stocks<'w> {
        let mut stocks = Stocks { all: Vec::new(), by_node: FxHashMap::default() };
        let mut by_address = FxHashMap::default();
        let instances: Vec<_> = state.instances.iter().collect();
        for run in instances.chunk_by(|(a, _), (b, _)| a.resource == b.resource && a.module == b.module) {
            let at = *by_address.entry(run[0].0.config_resource()).or_insert_with_key(|address| {
                let node = graph.find_resource(address);
                stocks.by_node.extend(node.map(|node| (node, stocks.all.len())));
                stocks.all.push(Stock {
                    address: address.clone(),
                    node,
                    instances: Vec::new(),
                    leftovers: OnceLock::new(),
                });
                stocks.all.len() - 1
            });
            stocks.all[at].instances.extend(run);
        }
        stocks
    }

    /// By node: whether it waits for a module from which a resource was removed that still has objects.
    pub fn behind_orphans(&self, graph: &Graph<'_>, selection: &Selection<'_>) -> Vec<bool> {
        let undeclared = self.all.iter().filter(|it| it.node.is_none() && it.address.resource.mode == Mode::Managed);
        let planned =
            undeclared.filter(|it| it.instances.iter().any(|(address, _)| selection.covers_leftover(None, address)));
        let ends: Vec<NodeId> = planned.filter_map(|stock| graph.end_of_holder(&stock.address)).collect();
        if ends.is_empty() { vec![false; graph.nodes.len()] } else { graph.dag.reversed().upstream(ends) }
    }

    /// The graph with a vertex for each stock, and which vertices must run.
    pub fn schedule(
        &self,
        graph: &Graph<'_>,
        mode: PlanMode,
        selection: &Selection<'_>,
        doomed: &Doomed<'_>,
    ) -> Result<(Dag, Vec<bool>), Diagnostics> {
        let destroying = mode == PlanMode::Destroy;
        let mut dag = graph.dag.clone();
        // Destroying evaluates only providers and validations, so no other broken data source stands in its way.
        let is_root = |&node: &NodeId| match graph.nodes[node].kind {
            Kind::Variable(_) if graph.nodes[node].module == ROOT => true,
            _ => selection.nodes[node] && (!destroying || guards_destroy(graph, node)),
        };
        let mut roots: Vec<usize> = (0..dag.len()).filter(is_root).collect();
        let mut errors = Diagnostics::new();

        for stock in &self.all {
            let vertex = dag.add_vertex();
            let wanted = |address| {
                if destroying { doomed.contains(address) } else { selection.covers_leftover(stock.node, address) }
            };
            let instances: Vec<_> = stock.instances.iter().filter(|(address, _)| wanted(address)).collect();
            let managed = stock.address.resource.mode == Mode::Managed;
            if instances.is_empty() || (destroying && !managed) {
                continue;
            }
            roots.push(vertex);
            match stock.node {
                Some(node) if destroying => {
                    dag.order(graph.resource(node).provider, vertex);
                    dag.order(vertex, node);
                    roots.extend(needs_values_to_be_destroyed(graph.resource(node)).then_some(node));
                }
                Some(node) => dag.order(node, vertex),
                None if !managed => {}
                None => {
                    for run in instances.chunk_by(|(_, a), (_, b)| a.provider.config == b.provider.config) {
                        let (address, instance) = run[0];
                        match graph.providers.get(&instance.provider.config) {
                            Some(&provider) => dag.order(provider, vertex),
                            None => errors.push(missing_provider(&instance.provider, address)),
                        }
                    }
                }
            }
        }
        dag.drop_repeated_edges();
        let live = dag.upstream(roots);
        errors.into_result((dag, live))
    }
}

impl<'w> Planner<'w> {
    /// Call it only once the resource has been expanded.
    pub(super) fn leftovers_of(&self, node: NodeId) -> &[Leftover<'w>] {
        self.stocks.by_node.get(&node).map_or(&[], |&at| self.leftovers(&self.stocks.all[at]))
    }

    fn leftovers<'s>(&self, stock: &'s Stock<'w>) -> &'s [Leftover<'w>] {
        stock.leftovers.get_or_init(|| {
            let mut leftovers = Vec::new();
            for &(address, instance) in &stock.instances {
                let orphan = match (self.mode(), stock.node) {
                    (PlanMode::Destroy, _) if self.doomed.contains(address) => self.doomed.takes_current(address),
                    (PlanMode::Destroy, _) => continue,
                    _ if !self.selection.covers_leftover(stock.node, address) => continue,
                    (_, Some(node)) => matches!(self.walk.find_member(node, address), Ok(None)),
                    (_, None) => true,
                };
                let current = instance.current.iter().filter(|_| orphan).map(|object| (None, object));
                // Nothing depends on a deposed object, so no target brings one along.
                let with_deposed = self.mode() == PlanMode::Destroy || self.selection.names(address);
                let deposed = instance.deposed.iter().filter(|_| with_deposed);
                let objects = current.chain(deposed.map(|(key, object)| (Some(key), object)));
                leftovers.extend(objects.map(|(deposed, object)| Leftover { address, instance, deposed, object }));
            }
            leftovers
        })
    }

    fn stock(&self, vertex: usize) -> &Stock<'w> {
        &self.stocks.all[vertex - self.walk.graph.nodes.len()]
    }

    pub(super) fn start_leftovers(&self, vertex: usize) -> Jobs {
        let stock = self.stock(vertex);
        let count = self.leftovers(stock).len();
        stock.node.map_or(Jobs { count, lane: Lane::Provider }, |node| self.walk.resource_jobs(node, count))
    }

    pub(super) fn plan_leftover(&self, vertex: usize, index: usize) -> Result<(), Diagnostics> {
        let (walk, graph, stock) = (&self.walk, self.walk.graph, self.stock(vertex));
        let Leftover { address, instance, deposed, object } = self.leftovers(stock)[index];
        if address.resource.mode != Mode::Managed {
            self.write(address, deposed.cloned(), None);
            return Ok(());
        }

        let provider =
            stock.node.map_or_else(|| graph.providers[&instance.provider.config], |node| graph.resource(node).provider);
        let connection = walk.connection(provider, &instance.provider.key, address)?;
        let site = Site::stored(walk, stock.node, address, deposed.cloned(), connection)?;
        let removal = self.removal(&site, stock, object);
        // It is an orphan only if what is expected of the deferred work comes true.
        let undecided =
            stock.node.filter(|&node| deposed.is_none() && self.is_in_rounds() && self.has_expected_instances(node));
        let needs: Vec<_> =
            undecided.iter().flat_map(|&node| graph.deciding_instances(node)).chain([provider]).collect();
        let obstacle = match undecided
            .map(|_| Obstacle::upstream())
            .or_else(|| self.upstream_obstacle(provider))
            .or_else(|| Obstacle::before_asking(&site, !self.options.skip_refresh))
        {
            Some(obstacle) => obstacle,
            None => match self.plan_removal(&site, stock, object, removal) {
                Ok(()) => return Ok(()),
                Err(errors) => Obstacle::behind(&site, errors)?,
            },
        };
        let change = site.change(removal.action, decode_stored(site.block(), object), site.null());
        let moved_from = self.moves.origin(address).cloned();
        self.defer_removal(&needs, Change { reason: removal.reason, moved_from, ..change }, obstacle);
        Ok(())
    }

    /// A `removed` block has the last word. Otherwise `destroy = false` holds if the block or the state has it.
    fn removal(&self, site: &Site<'_>, stock: &Stock<'_>, object: &Object) -> Removal {
        let graph = self.walk.graph;
        let removed = stock.node.is_none().then(|| graph.removed_block(&stock.address)).flatten();
        // As in OpenTofu, a destroy goes by the block for the objects that it still declares.
        let block_decides = self.mode() == PlanMode::Destroy && site.deposed.is_none() && stock.node.is_some();
        let is_orphan = self.mode() == PlanMode::Normal && site.deposed.is_none();
        let orphaned = is_orphan.then(|| self.why_orphaned(stock.node, site.address));
        let (action, reason) = match removed {
            Some((_, removed)) if removed.destroy => (Action::Delete, orphaned),
            _ if site.declaration().is_some_and(|it| it.lifecycle.forget) => {
                (Action::Forget, Some(Reason::ForgetBecauseDeclared))
            }
            _ if object.skip_destroy && !block_decides => (Action::Forget, Some(Reason::ForgetBecauseStored)),
            Some(_) => (Action::Forget, orphaned),
            None => (Action::Delete, orphaned),
        };
        Removal { action, reason }
    }

    fn plan_removal(
        &self,
        site: &Site<'_>,
        stock: &Stock<'_>,
        object: &Object,
        Removal { action, reason }: Removal,
    ) -> Result<(), Diagnostics> {
        let (address, deposed) = (site.address, &site.deposed);
        let prior = self.bring_up_to_date(site, object)?;
        // A `depends_on` that was added since the last apply orders a destroy too.
        let declared = stock.node.filter(|_| self.mode() == PlanMode::Destroy && deposed.is_none());
        self.record(site, declared, prior.as_ref(), Some(object), false)?;
        if declared.is_some() {
            self.doomed.set_refreshed(address, prior.as_ref().map(|prior| prior.value.clone()));
        }

        let Some(prior) = prior.filter(|_| self.mode() != PlanMode::RefreshOnly) else { return Ok(()) };
        let change = match action {
            Action::Forget => site.change(action, prior.value, site.null()),
            _ => site.plan_delete(&prior)?,
        };
        let moved_from = self.moves.origin(address).filter(|_| self.mode() != PlanMode::Destroy).cloned();
        self.found.lock().undeclared.push(Change { reason, moved_from, ..change });
        Ok(())
    }

    fn why_orphaned(&self, node: Option<NodeId>, address: &ResourceInstance) -> Reason {
        let Some(node) = node else {
            let moved = self.moves.origin(address).is_some();
            return if moved { Reason::DeleteBecauseNoMoveTarget } else { Reason::DeleteBecauseNoResourceConfig };
        };
        if matches!(self.walk.find_frame(&address.module), Ok(None)) {
            return Reason::DeleteBecauseNoModule;
        }
        match (&self.walk.graph.resource(node).declaration.repetition, &address.key) {
            (Repetition::Count(_), InstanceKey::Int(_)) => Reason::DeleteBecauseCountIndex,
            (Repetition::ForEach(_), InstanceKey::String(_)) => Reason::DeleteBecauseEachKey,
            (Repetition::Enabled(_), InstanceKey::None) => Reason::DeleteBecauseEnabledFalse,
            _ => Reason::DeleteBecauseWrongRepetition,
        }
    }
}
