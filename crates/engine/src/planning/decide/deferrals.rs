//! Work that cannot be planned yet, and how that spreads along the edges.
//!
//! Everything downstream of a deferred instance is deferred too. Expressions see the value that the instance is
//! expected to have, so what is not edited shows no change.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use terrane_addr::Target;
use terrane_plan::{Change, DeferralReason, Deferred};

use super::changes::Changes;
use crate::graph::Graph;
use crate::ids::{IdVec, NodeId, defaults};
use crate::object::Deferral;
use crate::planning::decisions::{DeferredItem, Doubt};

pub struct Deferrals<'p> {
    graph: &'p Graph<'p>,
    nodes: IdVec<NodeId, Flags>,
    collected: Mutex<Collected>,
}

/// Only the node's own work raises them, and only its dependents read them afterwards.
#[derive(Default)]
struct Flags {
    /// Something of its own is deferred.
    defers: Flag,
    /// It waits for a deferred resource or module call.
    is_behind: Flag,
    /// Its value follows from that of something deferred. `depends_on` passes on no value.
    is_expected: Flag,
    /// A part of its value is unknown only because of a deferral, and so may be the old one.
    is_vague: Flag,
    /// The same holds for something that it takes values from.
    draws_on_vague: Flag,
}

#[derive(Default)]
pub struct Flag(AtomicBool);

impl Flag {
    pub fn raise(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_raised(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

#[derive(Default)]
struct Collected {
    items: Vec<DeferredItem>,
    causes: BTreeSet<NodeId>,
    /// The instances of one block all wait for the same, so it is looked for once.
    awaited: FxHashMap<Vec<NodeId>, Vec<String>>,
}

/// One instance or block that is put off.
pub struct DeferredWork<'a> {
    pub address: Target,
    /// What it cannot be planned without.
    pub needs: &'a [NodeId],
    pub expected: Option<Change>,
    pub deferral: Deferral,
    /// A deferral for something that the provider lacks is in doubt anyway.
    pub doubt: Option<Doubt>,
}

impl<'p> Deferrals<'p> {
    pub fn new(graph: &'p Graph<'p>) -> Deferrals<'p> {
        Deferrals { graph, nodes: defaults(graph.nodes.len()), collected: Mutex::default() }
    }

    /// When a node starts: takes over the flags of those that it has waited for.
    pub fn inherit(&self, node: NodeId) {
        let (graph, flags) = (self.graph, &self.nodes[node]);
        if !graph.dag.waits_of(node).iter().any(|&first| self.nodes[first].defers.is_raised() || self.is_behind(first))
        {
            return;
        }
        flags.is_behind.raise();
        // The call of its module decides which instances there are, and so counts as a value.
        let values = graph.sources(node).filter(|&first| !graph.nodes[first].is_provider());
        for first in values.chain(graph.call_of(graph.nodes[node].module)) {
            if self.is_expected(first) {
                flags.is_expected.raise();
            }
            if self.nodes[first].is_vague.is_raised() {
                flags.draws_on_vague.raise();
                flags.is_vague.raise();
            }
        }
    }

    pub fn set_deferred(&self, node: NodeId) {
        self.nodes[node].defers.raise();
        self.nodes[node].is_expected.raise();
    }

    pub fn set_vague(&self, node: NodeId) {
        self.nodes[node].is_vague.raise();
    }

    pub fn is_behind(&self, node: NodeId) -> bool {
        self.nodes[node].is_behind.is_raised()
    }

    pub fn is_expected(&self, node: NodeId) -> bool {
        self.nodes[node].is_expected.is_raised()
    }

    pub fn draws_on_vague(&self, node: NodeId) -> bool {
        self.nodes[node].draws_on_vague.is_raised()
    }

    /// Whether the instances of a resource or module call follow from what is only expected.
    pub fn has_expected_instances(&self, node: NodeId) -> bool {
        self.graph.deciding_instances(node).any(|first| self.is_expected(first))
    }

    pub fn add(&self, changes: &Changes, DeferredWork { address, needs, expected, deferral, doubt }: DeferredWork<'_>) {
        let doubt = if deferral.is_lacking() { Some(Doubt::Lacking) } else { doubt };
        let Deferral { reason, refusal } = deferral;
        let by_provider = matches!(reason, DeferralReason::ResourceConfigUnknown | DeferralReason::AbsentPrerequisite);
        let note = match refusal.first().filter(|_| by_provider) {
            Some(error) => {
                format!("{}. {}", error.summary, error.detail.lines().next().unwrap_or("")).trim().to_owned()
            }
            None => String::new(),
        };
        let mut collected = self.collected.lock();
        let waits_for = collected.awaited.entry(needs.to_vec()).or_insert_with(|| self.awaited(changes, needs)).clone();
        if reason != DeferralReason::DependencyDeferred {
            collected.causes.extend(needs);
        }
        let deferred = Deferred { address, reason, waits_for, note, change: expected };
        collected.items.push(DeferredItem { deferred, refusal, doubt });
    }

    /// For what an earlier pass has planned, and collected must wait.
    pub fn add_postponed(&self, deferred: Deferred) {
        self.collected.lock().items.push(DeferredItem { deferred, refusal: Default::default(), doubt: None });
    }

    /// The nearest resources and modules behind `needs` that are deferred or have a change planned.
    fn awaited(&self, changes: &Changes, needs: &[NodeId]) -> Vec<String> {
        let (mut names, mut seen, mut pending) = (BTreeSet::new(), BTreeSet::new(), needs.to_vec());
        while let Some(node) = pending.pop() {
            if !seen.insert(node) {
                continue;
            }
            let is_changing = changes.pending(node).map_or_else(|| changes.acts(node), |pending| pending.anywhere);
            if is_changing || self.nodes[node].defers.is_raised() {
                names.insert(self.graph.name(node));
            } else {
                pending.extend(self.graph.dag.waits_of(node));
            }
        }
        names.into_iter().collect()
    }

    /// In address order, and what those of them need that wait for no other.
    pub fn into_items(self) -> (Vec<DeferredItem>, BTreeSet<NodeId>) {
        let Collected { mut items, causes, .. } = self.collected.into_inner();
        items.sort_by_cached_key(|DeferredItem { deferred, .. }| {
            (deferred.address.to_string(), deferred.change.as_ref().and_then(|change| change.deposed.clone()))
        });
        (items, causes)
    }
}
