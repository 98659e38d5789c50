//! Which instances a destroy takes, and `prevent_destroy`.

use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use terrane_addr::{ConfigResource, Mode, ModuleInstance, ResourceInstance};
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_eval::constant;
use terrane_plan::Change;
use terrane_state::Object;
use terrane_value::{Type, Value, convert};

use super::Planner;
use super::leftovers::{Stock, Stocks};
use crate::graph::{Graph, Kind, NodeId, ResourceNode, Selection};

#[derive(Default)]
pub struct Doomed<'w> {
    instances: FxHashSet<&'w ResourceInstance>,
    /// Instances that stay, of which only a deposed object depends on a target.
    deposed: FxHashSet<&'w ResourceInstance>,
    /// What a provider's configuration sees of them. `None` for an object that is gone already.
    refreshed: Mutex<FxHashMap<ResourceInstance, Option<Value>>>,
}

impl Doomed<'_> {
    pub fn contains(&self, address: &ResourceInstance) -> bool {
        self.takes_current(address) || self.deposed.contains(address)
    }

    pub fn takes_current(&self, address: &ResourceInstance) -> bool {
        self.instances.contains(address)
    }

    pub fn refreshed(&self, address: &ResourceInstance) -> Option<Option<Value>> {
        self.refreshed.lock().get(address).cloned()
    }

    pub fn set_refreshed(&self, address: &ResourceInstance, value: Option<Value>) {
        self.refreshed.lock().insert(address.clone(), value);
    }
}

/// A resource, in one instance of its module or in all.
type Place<'w> = (&'w ConfigResource, Option<&'w ModuleInstance>);

/// A target takes along what the state says depends on it. An exclusion keeps all that it needs, or is about to need.
pub fn doomed<'w>(graph: &Graph<'_>, selection: &Selection<'_>, stocks: &Stocks<'w>) -> Doomed<'w> {
    let all =
        || stocks.all.iter().flat_map(|stock| stock.instances.iter().map(move |&(at, instance)| (stock, at, instance)));
    let mut instances: FxHashSet<_> = all().map(|(_, at, _)| at).filter(|at| selection.names(at)).collect();

    // Dependencies are transitive, so this mostly ends with the second round.
    let mut deposed = FxHashSet::default();
    let mut growing = selection.is_partial();
    while growing {
        let size = instances.len();
        let mut reached: FxHashSet<Place<'_>> = FxHashSet::default();
        let own = |stock, at| -> [Place<'_>; 2] { places_of(stock, at) };
        if selection.excludes.is_empty() {
            reached.extend(all().filter(|(_, at, _)| instances.contains(at)).flat_map(|(stock, at, _)| own(stock, at)));
            for (stock, at, instance) in all() {
                let is_reversed = |needed: &ConfigResource| {
                    let node = graph.find_resource(needed).filter(|&node| selection.nodes[node]);
                    node.is_some_and(|node| graph.dependencies(node).contains(&stock.address))
                };
                let depends = |object: &Arc<Object>| {
                    // What a target needs now is no dependent of it, whatever it once was.
                    let declared =
                        stock.node.filter(|&node| selection.nodes[node] && object.dependencies.iter().any(is_reversed));
                    let dependencies = declared.map_or(&object.dependencies, |node| graph.dependencies(node));
                    needs(stock, at, dependencies).any(|it| reached.contains(&it))
                };
                instances.extend(instance.current.iter().any(depends).then_some(at));
                deposed.extend(instance.deposed.values().any(depends).then_some(at));
            }
        } else {
            let kept = all().filter(|(_, at, _)| !instances.contains(at));
            reached.extend(kept.flat_map(|(stock, at, instance)| {
                let stored = instance.objects().map(|(_, object)| &object.dependencies);
                stored
                    .chain(stock.node.map(|node| graph.dependencies(node)))
                    .flat_map(move |list| needs(stock, at, list))
            }));
            for (_, at, _) in all().filter(|&(stock, at, _)| own(stock, at).iter().any(|place| reached.contains(place)))
            {
                instances.remove(at);
            }
            // What waits for a whole module needs its orphans too, which the state may know by an older address.
            let kept = all().filter(|(_, at, _)| !instances.contains(at));
            let needed = graph.dag.upstream(kept.filter_map(|(stock, ..)| stock.node));
            for (stock, at, _) in all().filter(|(stock, ..)| stock.node.is_none()) {
                let call = graph.call_at(&stock.address.module);
                if call.is_some_and(|call| needed[graph.call(call).end]) {
                    instances.remove(at);
                }
            }
        }
        growing = instances.len() != size;
    }
    Doomed { instances, deposed, refreshed: Mutex::default() }
}

fn places_of<'p>(stock: &'p Stock<'_>, address: &'p ResourceInstance) -> [Place<'p>; 2] {
    [(&stock.address, None), (&stock.address, Some(&address.module))]
}

fn needs<'p>(
    stock: &'p Stock<'_>,
    address: &'p ResourceInstance,
    dependencies: &'p [ConfigResource],
) -> impl Iterator<Item = Place<'p>> {
    dependencies.iter().map(|needed| (needed, (needed.module == stock.address.module).then_some(&address.module)))
}

/// A variable's validation may be what keeps a module from being destroyed in the wrong account or workspace.
///
/// One that draws on a managed resource does not count: it is written for the planned object, not the stored one.
pub fn guards_destroy(graph: &Graph<'_>, node: NodeId) -> bool {
    matches!(graph.nodes[node].kind, Kind::Variable(variable) if !variable.validations.is_empty())
        && graph.nodes_in(&graph.nodes[node].upstream).all(|it| graph.resource(it).mode() != Mode::Managed)
}

pub fn needs_values_to_be_destroyed(resource: &ResourceNode<'_>) -> bool {
    resource.declaration.lifecycle.prevent_destroy.as_ref().is_some_and(|expr| constant(expr).is_err())
}

impl Planner<'_> {
    pub(super) fn check_prevent_destroy(&self, change: &Change) -> Result<(), Diagnostics> {
        if !change.action.deletes() || change.deposed.is_some() {
            return Ok(());
        }
        let graph = self.walk.graph;
        let Some(node) = graph.find_resource(&change.address.config_resource()) else { return Ok(()) };
        let declaration = graph.resource(node).declaration;
        let Some(expr) = &declaration.lifecycle.prevent_destroy else { return Ok(()) };

        // Without its module instance the expression may have no value. That refuses too, which is the safe side.
        let scope = match self.walk.find_frame(&change.address.module) {
            Ok(Some(frame)) => self.walk.scope(frame),
            _ => self.walk.bare_scope(graph.nodes[node].module),
        };
        let value = scope.evaluator().evaluate(expr)?;
        let error = match convert(&value, &Type::Bool)
            .ok()
            .filter(|flag| flag.marks().is_empty())
            .and_then(|flag| flag.as_bool())
        {
            Some(false) => return Ok(()),
            Some(true) => {
                let detail = format!(
                    "The plan would destroy {}, which has lifecycle.prevent_destroy set. \
                     Unset that, or leave the instance out of the plan with -exclude.",
                    change.address
                );
                Diagnostic::error("Instance cannot be destroyed", detail).at(&declaration.span)
            }
            None => {
                let detail = "It must be true or false, known while planning, and neither sensitive nor ephemeral.";
                Diagnostic::error("Invalid prevent_destroy argument", detail).at(&expr.span)
            }
        };
        Err(error.about(&change.address).into())
    }
}
