//! Work that cannot be planned yet, and all that must wait with it.
//!
//! A deferred instance is unknown to expressions, and its objects stay as the state has them. Everything downstream is
//! deferred too.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use terrane_addr::{InstanceKey, Mode, ProviderInstance, ResourceInstance, Target};
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_eval::Evaluator;
use terrane_plan::{Action, Change, DeferralReason, Deferred, Plan, PlanMode, Reason};
use terrane_schema::{planned_data, without_write_only};
use terrane_value::{Marks, Value};

use super::Planner;
use super::holding::Postponed;
use crate::graph::{NodeId, Remainder};
use crate::object::{Site, decode_stored, marked, replacement};
use crate::walk::{Member, Readiness, Unexpanded, cells, unknown_binding};

pub struct Deferrals {
    /// By node: a deferred resource or module call upstream of it.
    inherited: Vec<OnceLock<NodeId>>,
    /// By node: whether something of its own is deferred.
    own: Vec<AtomicBool>,
    items: Mutex<Vec<(Deferred, Diagnostics)>>,
    /// What the items that wait for no other item need.
    causes: Mutex<BTreeSet<NodeId>>,
    /// The instances of one block all wait for the same.
    awaited: Mutex<FxHashMap<Vec<NodeId>, Vec<String>>>,
}

/// Why an object cannot be planned now.
pub struct Obstacle {
    pub reason: DeferralReason,
    /// The errors for a run that cannot come back to it.
    pub refusal: Diagnostics,
}

impl Deferrals {
    pub fn new(nodes: usize) -> Deferrals {
        let own = std::iter::repeat_with(AtomicBool::default).take(nodes).collect();
        Deferrals {
            inherited: cells(nodes),
            own,
            items: Mutex::default(),
            causes: Mutex::default(),
            awaited: Mutex::default(),
        }
    }

    fn cause(&self, node: NodeId) -> Option<NodeId> {
        if self.own[node].load(Ordering::Relaxed) { Some(node) } else { self.inherited[node].get().copied() }
    }
}

impl Obstacle {
    /// What keeps the provider from being asked at all. `reads` says that the question is about what exists.
    pub fn before_asking(site: &Site<'_>, reads: bool) -> Option<Obstacle> {
        let refusal = match site.connection.readiness {
            Readiness::Unusable(errors) => errors.clone(),
            Readiness::Blind(types) if reads || types.contains(&site.type_name()) => {
                let detail = format!(
                    "The cluster of {} is not known yet, and planning {} could ask the wrong one. \
                     If that cluster is gone for good, take its objects out with `terrane state rm`.",
                    site.connection.address, site.address
                );
                site.error("Provider configuration not known", detail)
            }
            _ => return None,
        };
        Some(Obstacle { reason: DeferralReason::ProviderConfigUnknown, refusal })
    }

    /// The errors of a provider call, unless they only mean that it cannot answer yet.
    pub fn behind(site: &Site<'_>, errors: Diagnostics) -> Result<Obstacle, Diagnostics> {
        match site.deferral.get() {
            Some(&reason) => Ok(Obstacle { reason, refusal: errors }),
            None => Err(errors),
        }
    }
}

impl Planner<'_> {
    pub(super) fn inherit_deferral(&self, node: NodeId) {
        let waits = self.walk.graph.dag.waits_of(node);
        if let Some(cause) = waits.iter().find_map(|&first| self.deferrals.cause(first)) {
            self.deferrals.inherited[node].get_or_init(|| cause);
        }
    }

    pub(super) fn upstream_obstacle(&self, node: NodeId) -> Option<Obstacle> {
        self.deferrals.inherited[node].get()?;
        Some(Obstacle { reason: DeferralReason::DependencyDeferred, refusal: Diagnostics::new() })
    }

    /// Defers a resource or module call wherever its `count` or `for_each` came out unknown.
    pub(super) fn defer_unexpanded(&self, node: NodeId) {
        for Unexpanded { address, frame, refusal } in self.walk.take_unexpanded(node) {
            let change = match (&address, self.walk.graph.nodes[node].as_resource()) {
                (_, Some(resource)) if resource.mode() == Mode::Ephemeral => None,
                (Target::Resource(whole), Some(resource)) => {
                    let scope = self.walk.scope(&self.walk.frames_of(node)[frame]);
                    let mut evaluator = scope.evaluator_with(&unknown_binding(&resource.declaration.repetition));
                    self.preview(node, &whole.instance(InstanceKey::None), &mut evaluator).ok()
                }
                _ => None,
            };
            let obstacle = Obstacle { reason: DeferralReason::InstanceCountUnknown, refusal };
            self.defer(Some(node), &self.walk.graph.nodes[node].expansion_waits, address, change, obstacle);
        }
    }

    pub(super) fn defer_member(&self, node: NodeId, member: &Member, obstacle: Obstacle) -> Result<(), Diagnostics> {
        let (walk, resource) = (&self.walk, self.walk.graph.resource(node));
        let scope = walk.scope(walk.frame_of(node, member));
        let mut evaluator = walk.evaluator_for(node, member, &scope);
        member.set(Value::unknown(resource.schema.block.ty()));
        let mut change = self.preview(node, &member.address, &mut evaluator)?;
        if let Some(object) = self.current(&member.address).filter(|_| resource.mode() == Mode::Managed) {
            // A trigger that is itself deferred is looked at again in the next round.
            change.reason = self.forced_replacement(node, member, &mut evaluator).ok().flatten();
            change.action = if change.reason.is_some() { replacement(walk, node) } else { Action::Update };
            change.before = decode_stored(&resource.schema.block, object);
        }
        if self.current(&member.address).is_none() {
            change.import = self.imports.key(&member.address);
        }
        let needs = match obstacle.reason {
            DeferralReason::ProviderConfigUnknown => std::slice::from_ref(&resource.provider),
            _ => walk.graph.dag.waits_of(node),
        };
        self.defer(Some(node), needs, Target::Instance(member.address.clone()), Some(change), obstacle);
        Ok(())
    }

    /// Whether the instance is one whose replacement an earlier pass found must wait. If so it is now deferred.
    pub(super) fn defer_if_postponed(&self, node: NodeId, member: &Member) -> bool {
        let Some(item) = self.postponed.get(&member.address) else { return false };
        member.set(Value::unknown(self.walk.graph.resource(node).schema.block.ty()));
        self.deferrals.own[node].store(true, Ordering::Relaxed);
        self.deferrals.items.lock().push((item.clone(), Diagnostics::new()));
        true
    }

    /// Defers the delete of an object. Nothing in the configuration waits for that.
    pub(super) fn defer_removal(&self, provider: NodeId, change: Change, obstacle: Obstacle) {
        self.defer(None, &[provider], Target::Instance(change.address.clone()), Some(change), obstacle);
    }

    fn defer(
        &self,
        node: Option<NodeId>,
        needs: &[NodeId],
        address: Target,
        change: Option<Change>,
        obstacle: Obstacle,
    ) {
        let Obstacle { reason, refusal } = obstacle;
        let waits_for =
            self.deferrals.awaited.lock().entry(needs.to_vec()).or_insert_with(|| self.awaited(needs)).clone();
        if reason != DeferralReason::DependencyDeferred {
            self.deferrals.causes.lock().extend(needs);
        }
        let by_provider = matches!(reason, DeferralReason::ResourceConfigUnknown | DeferralReason::AbsentPrerequisite);
        let note = refusal
            .first()
            .filter(|_| by_provider)
            .map(|error| format!("{}. {}", error.summary, error.detail.lines().next().unwrap_or("")).trim().to_owned())
            .unwrap_or_default();
        node.into_iter().for_each(|node| self.deferrals.own[node].store(true, Ordering::Relaxed));
        self.deferrals.items.lock().push((Deferred { address, reason, waits_for, note, change }, refusal));
    }

    /// The nearest resources and modules behind `needs` that are deferred or have a change planned.
    fn awaited(&self, needs: &[NodeId]) -> Vec<String> {
        let graph = self.walk.graph;
        let (mut names, mut seen, mut pending) = (BTreeSet::new(), BTreeSet::new(), needs.to_vec());
        while let Some(node) = pending.pop() {
            if !seen.insert(node) {
                continue;
            }
            let changes = || self.changes_of(node).iter().filter_map(OnceLock::get).any(|it| it.action != Action::NoOp);
            let changing = self.outlooks[node].get().map_or_else(changes, |outlook| outlook.pending);
            if changing || self.deferrals.own[node].load(Ordering::Relaxed) {
                names.insert(graph.name(node));
            } else {
                pending.extend(graph.dag.waits_of(node));
            }
        }
        names.into_iter().collect()
    }

    /// A new object or a read, as far as the configuration alone tells it.
    fn preview(
        &self,
        node: NodeId,
        address: &ResourceInstance,
        evaluator: &mut Evaluator<'_>,
    ) -> Result<Change, Diagnostics> {
        let (graph, resource) = (self.walk.graph, self.walk.graph.resource(node));
        let (block, config) = (&resource.schema.block, self.walk.decode_resource(node, evaluator)?);
        let known = without_write_only(block, &planned_data(block, &config.unmarked()));
        let provider =
            ProviderInstance { config: graph.provider(resource.provider).address.clone(), key: InstanceKey::None };
        let action = if resource.mode() == Mode::Managed { Action::Create } else { Action::Read };
        let after = marked(block, &known, &config.marked_paths(Marks::SENSITIVE));
        Ok(Change::new(address.clone(), Arc::new(provider), action, Value::null(block.ty()), after))
    }

    /// Moves the deferred work into the plan. If the plan gets no nearer to it, that is an error.
    pub(super) fn settle_deferrals(&self, plan: &mut Plan) -> (Postponed, Diagnostics) {
        let mut items = std::mem::take(&mut *self.deferrals.items.lock());
        if items.is_empty() {
            return Default::default();
        }
        items.sort_by_cached_key(|(item, _)| item.address.to_string());
        let (deferred, refusals): (Vec<_>, Vec<_>) = items.into_iter().unzip();
        let remainder = Remainder::new(&deferred);
        let essential = self.walk.graph.dag.upstream(self.deferrals.causes.lock().iter().copied());
        let (postponed, mut diagnostics) = self.hold_deletes(plan, &remainder, &essential);
        self.undo_moves(plan, &remainder);
        plan.drift.retain(|change| !remainder.has(&change.address));

        let in_rounds = self.mode() == PlanMode::Normal && self.walk.engine.defers;
        let advances = plan.changes.iter().any(|change| {
            let left = self.selection.remainder.as_ref().is_none_or(|left| left.touches(&change.address));
            left && change.action != Action::NoOp && change.reason != Some(Reason::ReadBecauseCheckNested)
        });
        for (item, refusal) in deferred.iter().zip(refusals) {
            // What a provider lacks may come from any change. An unknown value comes from one that it depends on.
            let hopeful = advances && !(item.waits_for.is_empty() && item.note.is_empty());
            if !in_rounds {
                diagnostics.extend(refusal);
            } else if !hopeful {
                diagnostics.extend(refusal.into_iter().map(|error| stuck(error, item, &deferred)));
            }
        }
        plan.deferred.splice(..0, deferred);
        (postponed, diagnostics)
    }
}

fn stuck(mut error: Diagnostic, item: &Deferred, all: &[Deferred]) -> Diagnostic {
    const SHOWN: usize = 10;
    error.detail += &format!("\n\nNo change is left that would let {} be planned.", item.address);
    let waiting = all.iter().filter(|other| other.reason == DeferralReason::DependencyDeferred);
    for other in waiting.take(SHOWN) {
        error.detail += &format!("\n  {} waits for {}", other.address, other.waits_for.join(", "));
    }
    error.detail = error.detail.trim_start().to_owned();
    error
}
