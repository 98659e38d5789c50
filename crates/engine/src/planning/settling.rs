//! Moves the deferred work into the plan, and refuses what no round could ever plan.

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_addr::{AbsResource, InstanceKey, Mode, ModuleInstance, ModuleStep, ResourceInstance, Target};
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_plan::{Action, Change, DeferralReason, Deferred, Plan, PlanMode, Reason};
use terrane_value::Value;

use super::Planner;
use super::deferral::{Doubt, Item};
use super::holding::Postponed;
use super::kinds::{Installs, Kind};
use crate::graph::{NodeId, Remainder};
use crate::object::decode_stored;

/// The work of a plan that could make a cluster serve more kinds.
#[derive(Default)]
struct Installers {
    of_anything: Vec<NodeId>,
    by_kind: FxHashMap<Kind, NodeId>,
}

impl Planner<'_> {
    pub(super) fn is_in_rounds(&self) -> bool {
        self.mode() == PlanMode::Normal && self.walk.engine.defers
    }

    /// The walk kept the expected changes among the real ones.
    pub(super) fn take_deferred(&self, plan: &mut Plan) -> Vec<Item> {
        let mut items = std::mem::take(&mut *self.deferrals.items.lock());
        if !items.is_empty() {
            let remainder = Remainder::new(items.iter().map(|item| &item.deferred));
            let is_declared = |change: &Change| !matches!(change.action, Action::Delete | Action::Forget);
            plan.changes.retain(|change| !(is_declared(change) && remainder.has(&change.address)));
            items.sort_by_cached_key(|item| {
                (item.deferred.address.to_string(), item.deferred.change.as_ref().and_then(|it| it.deposed.clone()))
            });
        }
        items
    }

    pub(super) fn settle_deferrals(&self, plan: &mut Plan, items: Vec<Item>) -> (Postponed, Diagnostics) {
        if items.is_empty() {
            return Default::default();
        }
        let graph = self.walk.graph;
        let lacking: Vec<_> = items.iter().filter(|item| item.doubt == Some(Doubt::Lacking)).collect();
        let installers = if lacking.is_empty() { Installers::default() } else { self.installers(plan, &items) };
        // One custom resource may in turn install the kind of another.
        let may_be_served = lacking.iter().any(|item| installers.could_serve(lacked_kind(item).as_ref()));

        let causes = self.deferrals.causes.lock().clone();
        let essential = graph.dag.upstream(causes.into_iter().chain(installers.nodes()));
        let remainder = Remainder::new(items.iter().map(|item| &item.deferred));
        let (postponed, mut diagnostics) = self.hold_deletes(plan, &remainder, &essential, &items);
        self.undo_moves(plan, &remainder);
        plan.drift.retain(|change| !remainder.has(&change.address));

        let advances = plan.changes.iter().any(|change| {
            let left = self.selection.remainder.as_ref().is_none_or(|left| left.touches(&change.address));
            left && change.action != Action::NoOp && change.reason != Some(Reason::ReadBecauseCheckNested)
        });
        for item in &items {
            let Deferred { address, waits_for, note, .. } = &item.deferred;
            let is_lacking = item.doubt == Some(Doubt::Lacking);
            let verdict = if !self.is_in_rounds() {
                String::new()
            } else if is_lacking && lacked_kind(item).is_some_and(|kind| kind.is_own()) {
                format!("The API group of {address} is one of Kubernetes' own, so no CRD can supply its kind.")
            } else if is_lacking && !may_be_served {
                format!("Nothing in the plan could install what {address} needs.")
            } else if !advances || (waits_for.is_empty() && note.is_empty()) {
                // What a provider lacks may come from any change. An unknown value comes from one that it depends on.
                format!("No change is left that would let {address} be planned.")
            } else {
                continue;
            };
            diagnostics.extend(item.refusal.iter().map(|error| stuck(error.clone(), &verdict, &items)));
        }

        let mut at_risk = self.at_risk(&items);
        let deferred = items.into_iter().flat_map(|item| {
            let instances = at_risk.remove(&item.deferred.address).unwrap_or_default();
            std::iter::once(item.deferred).chain(instances)
        });
        plan.deferred.splice(..0, deferred);
        (postponed, diagnostics)
    }

    /// Deferred work counts whatever it is expected to do, since its objects may turn out to be gone. What itself
    /// waits for a lacking kind does not.
    fn installers(&self, plan: &Plan, items: &[Item]) -> Installers {
        let graph = self.walk.graph;
        let lacking = items.iter().filter(|item| item.doubt == Some(Doubt::Lacking) && !item.deferred.is_removal());
        let lacking = lacking.filter_map(|item| graph.find_target(&item.deferred.address));
        let dependents = graph.dag.reversed();
        let blocked = dependents.upstream(lacking.flat_map(|node| dependents.waits_of(node)).copied());

        let mut installers = Installers::default();
        let mut consider = |node: NodeId, object: &Value, may_create: bool| {
            let resource = graph.resource(node);
            if resource.mode() != Mode::Managed || blocked[node] {
                return;
            }
            let provider = &graph.provider(resource.provider).address.provider;
            let runs_commands = may_create && resource.declaration.provisioners.iter().any(|it| !it.on_destroy);
            match Installs::by(provider, &resource.address.resource.type_name, object) {
                Installs::Only(kind) if !runs_commands => drop(installers.by_kind.insert(kind, node)),
                Installs::Nothing if !runs_commands => {}
                _ => installers.of_anything.push(node),
            }
        };
        for change in plan.changes.iter().filter(|change| change.action.creates() || change.action == Action::Update) {
            if let Some(node) = graph.find_resource(&change.address.config_resource()) {
                consider(node, &change.after, change.action.creates());
            }
        }
        for Item { deferred, .. } in
            items.iter().filter(|it| it.doubt != Some(Doubt::Lacking) && !it.deferred.is_removal())
        {
            let object = deferred.change.as_ref().map_or_else(Value::dynamic, |change| change.after.clone());
            graph.resources_in(&deferred.address).for_each(|node| consider(node, &object, true));
        }
        installers
    }

    /// The existing instances under each block whose instances are not known. Their change approves nothing.
    fn at_risk(&self, items: &[Item]) -> FxHashMap<Target, Vec<Deferred>> {
        let graph = self.walk.graph;
        let unexpanded = items.iter().map(|item| &item.deferred);
        let unexpanded = unexpanded.filter(|item| item.reason == DeferralReason::InstanceCountUnknown);
        let unexpanded: FxHashMap<_, _> = unexpanded.map(|item| (&item.address, item)).collect();
        let mut found: FxHashMap<Target, Vec<Deferred>> = FxHashMap::default();
        if unexpanded.is_empty() {
            return found;
        }
        let requested: FxHashSet<_> = self.options.replace.iter().collect();
        for (address, instance) in self.state.instances.iter().filter(|(it, _)| it.resource.mode == Mode::Managed) {
            let Some(&block) = blocks_around(address).find_map(|block| unexpanded.get(&block)) else { continue };
            let (Some(object), Some(node)) = (&instance.current, graph.find_resource(&address.config_resource()))
            else {
                continue;
            };
            if !self.selection.covers_leftover(Some(node), address) {
                continue;
            }
            let value = decode_stored(&graph.resource(node).schema.block, object);
            let change = Change::new(address.clone(), instance.provider.clone(), Action::NoOp, value.clone(), value);
            // The round that plans it may run without the flag.
            let reason = requested.contains(address).then_some(Reason::ReplaceByRequest);
            found.entry(block.address.clone()).or_default().push(Deferred {
                address: Target::Instance(address.clone()),
                reason: block.reason,
                waits_for: block.waits_for.clone(),
                note: String::new(),
                change: Some(Change { reason, ..change }),
            });
        }
        found
    }
}

impl Installers {
    fn nodes(&self) -> impl Iterator<Item = NodeId> {
        self.of_anything.iter().chain(self.by_kind.values()).copied()
    }

    fn could_serve(&self, kind: Option<&Kind>) -> bool {
        match kind {
            Some(kind) => !kind.is_own() && (!self.of_anything.is_empty() || self.by_kind.contains_key(kind)),
            None => self.nodes().next().is_some(),
        }
    }
}

fn lacked_kind(item: &Item) -> Option<Kind> {
    let change = item.deferred.change.as_ref()?;
    Kind::of(if change.after.is_null() { &change.before } else { &change.after })
}

/// The instance's resource and each module call around it, as a deferral names them.
fn blocks_around(address: &ResourceInstance) -> impl Iterator<Item = Target> {
    let module = &address.module;
    let call = |depth: usize| {
        let step = ModuleStep { name: module[depth].name.clone(), key: InstanceKey::None };
        Target::Module(ModuleInstance(module[..depth].iter().cloned().chain([step]).collect()))
    };
    let whole = AbsResource { module: module.clone(), resource: address.resource.clone() };
    (0..module.len()).map(call).chain([Target::Resource(whole)])
}

fn stuck(mut error: Diagnostic, verdict: &str, all: &[Item]) -> Diagnostic {
    const SHOWN: usize = 10;
    if verdict.is_empty() {
        return error;
    }
    error.detail += &format!("\n\n{verdict}");
    let waiting = all.iter().map(|item| &item.deferred).filter(|it| it.reason == DeferralReason::DependencyDeferred);
    for other in waiting.take(SHOWN) {
        error.detail += &format!("\n  {} waits for {}", other.address, other.waits_for.join(", "));
    }
    error.detail = error.detail.trim_start().to_owned();
    error
}
