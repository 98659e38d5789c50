//! Work that cannot be planned yet, and all that must wait with it.
//!
//! The objects of a deferred instance stay as the state has them, and everything downstream is deferred too.
//! Expressions see the value that the instance is expected to have, so what is not edited shows no change.

use std::collections::BTreeSet;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use terrane_addr::{InstanceKey, Mode, Target};
use terrane_diag::Diagnostics;
use terrane_plan::{Action, Change, DeferralReason, Deferred};
use terrane_value::Value;

use super::{Planner, kinds};
use crate::graph::{Kind, NodeId};
use crate::object::Site;
use crate::walk::{Member, Readiness, Unexpanded, cells, unknown_binding};

pub struct Deferrals {
    /// By node: a deferred resource or module call upstream of it.
    inherited: Vec<OnceLock<NodeId>>,
    /// By node: whether something of its own is deferred.
    own: Vec<AtomicBool>,
    /// By node: whether its value follows from that of something deferred. `depends_on` passes on no value.
    expected: Vec<AtomicBool>,
    /// By node: whether a part of its value is unknown only because of a deferral, and so may be the old one.
    vague: Vec<AtomicBool>,
    /// By node: the same for what it takes values from.
    draws_on_vague: Vec<AtomicBool>,
    /// Whether expressions see expected values. Otherwise a deferred instance is unknown to them.
    shares_expectations: bool,
    /// An expression failed that may have drawn on an expected value, which can be out of date.
    misled: AtomicBool,
    pub(super) items: Mutex<Vec<Item>>,
    /// What the items that wait for no other item need.
    pub(super) causes: Mutex<BTreeSet<NodeId>>,
    /// The instances of one block all wait for the same.
    awaited: Mutex<FxHashMap<Vec<NodeId>, Vec<String>>>,
}

pub struct Item {
    pub deferred: Deferred,
    /// The errors for a run that cannot come back to it.
    pub refusal: Diagnostics,
    pub doubt: Option<Doubt>,
}

/// Why the round that plans an item may fail, where OpenTofu would have failed before it changed anything.
#[derive(Clone, Copy, PartialEq)]
pub enum Doubt {
    /// No provider has accepted the change.
    Unchecked,
    /// The provider lacks something for it, such as its kind.
    Lacking,
}

/// Why an object cannot be planned now.
pub struct Obstacle {
    pub reason: DeferralReason,
    pub refusal: Diagnostics,
}

impl Deferrals {
    pub fn new(nodes: usize, shares_expectations: bool) -> Deferrals {
        let flags = || std::iter::repeat_with(AtomicBool::default).take(nodes).collect();
        let (misled, items, causes, awaited) = Default::default();
        let (inherited, own, expected, vague, draws_on_vague) = (cells(nodes), flags(), flags(), flags(), flags());
        Deferrals {
            inherited,
            own,
            expected,
            vague,
            draws_on_vague,
            shares_expectations,
            misled,
            items,
            causes,
            awaited,
        }
    }

    fn cause(&self, node: NodeId) -> Option<NodeId> {
        if self.own[node].load(Ordering::Relaxed) { Some(node) } else { self.inherited[node].get().copied() }
    }

    /// Whether it waits for deferred work.
    pub fn is_behind(&self, node: NodeId) -> bool {
        self.inherited.get(node).is_some_and(|cause| cause.get().is_some())
    }

    pub fn is_expected(&self, node: NodeId) -> bool {
        self.own[node].load(Ordering::Relaxed) || self.expected[node].load(Ordering::Relaxed)
    }

    pub fn draws_on_vague(&self, node: NodeId) -> bool {
        self.draws_on_vague[node].load(Ordering::Relaxed)
    }

    pub fn set_vague(&self, node: NodeId) {
        self.vague[node].store(true, Ordering::Relaxed);
    }

    pub fn note_failure(&self, vertex: usize) {
        if self.shares_expectations && self.is_behind(vertex) {
            self.misled.store(true, Ordering::Relaxed);
        }
    }

    pub fn was_misled(&self) -> bool {
        self.misled.load(Ordering::Relaxed)
    }

    /// Gives a deferred instance its value for expressions.
    pub fn share(&self, node: NodeId, member: &Member, expected: &Value) {
        self.own[node].store(true, Ordering::Relaxed);
        if self.shares_expectations {
            member.set(expected.clone());
        } else {
            member.set(Value::unknown(expected.ty()));
            self.set_vague(node);
        }
    }
}

impl Obstacle {
    pub fn upstream() -> Obstacle {
        Obstacle { reason: DeferralReason::DependencyDeferred, refusal: Diagnostics::new() }
    }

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

    pub fn doubt(&self) -> Option<Doubt> {
        (self.reason == DeferralReason::AbsentPrerequisite).then_some(Doubt::Lacking)
    }
}

impl Planner<'_> {
    pub(super) fn inherit_deferral(&self, node: NodeId) {
        let (deferrals, graph) = (&self.deferrals, self.walk.graph);
        let Some(cause) = graph.dag.waits_of(node).iter().find_map(|&first| deferrals.cause(first)) else { return };
        deferrals.inherited[node].get_or_init(|| cause);
        let gives_values = |&first: &NodeId| !matches!(graph.nodes[first].kind, Kind::Provider(_));
        let sources = || graph.sources(node).filter(gives_values).chain(graph.call_of(graph.nodes[node].module));
        deferrals.expected[node].store(sources().any(|first| deferrals.is_expected(first)), Ordering::Relaxed);
        if sources().any(|first| deferrals.vague[first].load(Ordering::Relaxed)) {
            deferrals.draws_on_vague[node].store(true, Ordering::Relaxed);
            deferrals.set_vague(node);
        }
    }

    pub(super) fn upstream_obstacle(&self, node: NodeId) -> Option<Obstacle> {
        self.deferrals.is_behind(node).then(Obstacle::upstream)
    }

    /// Whether the instances of a resource or module call follow from what is only expected.
    pub(super) fn has_expected_instances(&self, node: NodeId) -> bool {
        self.walk.graph.deciding_instances(node).any(|first| self.deferrals.is_expected(first))
    }

    /// Defers a resource or module call wherever its `count` or `for_each` came out unknown.
    pub(super) fn defer_unexpanded(&self, node: NodeId) {
        let graph = self.walk.graph;
        for Unexpanded { address, frame, refusal } in self.walk.take_unexpanded(node) {
            let change = match (&address, graph.nodes[node].as_resource()) {
                (_, Some(resource)) if resource.mode() == Mode::Ephemeral => None,
                (Target::Resource(whole), Some(resource)) => {
                    let scope = self.walk.scope(&self.walk.frames_of(node)[frame]);
                    let mut evaluator = scope.evaluator_with(&unknown_binding(&resource.declaration.repetition));
                    let config = self.walk.decode_resource(node, &mut evaluator).ok();
                    config.map(|config| self.preview(node, &whole.instance(InstanceKey::None), &config))
                }
                _ => None,
            };
            let has_kinds = graph.resources_in(&address).any(|it| kinds::needs_kind(&graph.resource(it).address));
            let doubt = has_kinds.then_some(Doubt::Unchecked);
            self.deferrals.own[node].store(true, Ordering::Relaxed);
            self.deferrals.set_vague(node);
            let obstacle = Obstacle { reason: DeferralReason::InstanceCountUnknown, refusal };
            self.defer(&graph.nodes[node].expansion_waits, address, change, obstacle, doubt);
        }
    }

    /// Whether the instance is one whose replacement an earlier pass found must wait. If so it is now deferred.
    pub(super) fn defer_if_postponed(&self, node: NodeId, member: &Member, slot: &OnceLock<Change>) -> bool {
        let Some(deferred) = self.postponed.get(&member.address).cloned() else { return false };
        let change = slot.get_or_init(|| deferred.change.clone().expect("what was postponed is a change"));
        self.deferrals.share(node, member, &change.after);
        self.deferrals.items.lock().push(Item { deferred, refusal: Diagnostics::new(), doubt: None });
        true
    }

    /// Defers the delete of an object. Nothing in the configuration waits for that.
    pub(super) fn defer_removal(&self, needs: &[NodeId], change: Change, obstacle: Obstacle) {
        let doubt = obstacle.doubt();
        self.defer(needs, Target::Instance(change.address.clone()), Some(change), obstacle, doubt);
    }

    pub(super) fn defer(
        &self,
        needs: &[NodeId],
        address: Target,
        change: Option<Change>,
        obstacle: Obstacle,
        doubt: Option<Doubt>,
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
        let deferred = Deferred { address, reason, waits_for, note, change };
        self.deferrals.items.lock().push(Item { deferred, refusal, doubt });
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
}
