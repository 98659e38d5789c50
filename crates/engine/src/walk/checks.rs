//! Collects the status of every condition, for the plan and the state.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use terrane_diag::{Diagnostic, Diagnostics, Severity};
use terrane_state::{CheckKind, CheckObject, CheckResult, CheckStatus};

use super::{Member, Walk};
use crate::graph::{Graph, Kind, NodeId};

#[derive(Default)]
pub struct Checks {
    tallies: Mutex<BTreeMap<NodeId, BTreeMap<String, Tally>>>,
    /// By the node of a check's data source and the index of its frame.
    failed_reads: Mutex<BTreeMap<(NodeId, usize), Vec<String>>>,
}

struct Tally {
    /// The groups of conditions, such as preconditions and postconditions, that have yet to report.
    awaited: usize,
    status: CheckStatus,
    failures: Vec<String>,
}

impl Checks {
    pub(super) fn expect(&self, node: NodeId, objects: impl Iterator<Item = String>, awaited: usize) {
        let tallies =
            objects.map(|object| (object, Tally { awaited, status: CheckStatus::Pass, failures: Vec::new() }));
        self.tallies.lock().insert(node, tallies.collect());
    }

    pub(super) fn report(&self, node: NodeId, object: String, status: CheckStatus, failures: Vec<String>) {
        if let Some(tally) = self.tallies.lock().get_mut(&node).and_then(|objects| objects.get_mut(&object)) {
            tally.awaited = tally.awaited.saturating_sub(1);
            tally.status = tally.status.max(status);
            tally.failures.extend(failures);
        }
    }

    pub(super) fn fail(&self, node: NodeId, object: String, failures: Vec<String>) {
        self.report(node, object, CheckStatus::Fail, failures);
    }

    pub(super) fn failed_read(&self, data: NodeId, frame: usize) -> Option<Vec<String>> {
        self.failed_reads.lock().get(&(data, frame)).cloned()
    }

    pub fn results(&self, graph: &Graph<'_>) -> Vec<CheckResult> {
        let tallies = self.tallies.lock();
        let checked = (0..graph.nodes.len()).filter(|&node| graph.nodes[node].has_conditions());
        let mut results: Vec<CheckResult> = checked
            .map(|node| {
                let kind = match graph.nodes[node].kind {
                    Kind::Variable(_) => CheckKind::Variable,
                    Kind::Output(_) => CheckKind::Output,
                    Kind::Check(_) => CheckKind::Check,
                    _ => CheckKind::Resource,
                };
                let objects: Vec<CheckObject> = tallies.get(&node).into_iter().flatten().map(object_result).collect();
                let least = if tallies.contains_key(&node) { CheckStatus::Pass } else { CheckStatus::Unknown };
                let status = objects.iter().map(|object| object.status).fold(least, Ord::max);
                CheckResult { kind, address: graph.name(node), status, objects }
            })
            .collect();
        results.sort_by(|a, b| a.address.cmp(&b.address));
        results
    }
}

fn object_result((address, tally): (&String, &Tally)) -> CheckObject {
    let least = if tally.awaited > 0 { CheckStatus::Unknown } else { CheckStatus::Pass };
    CheckObject { address: address.clone(), status: tally.status.max(least), failures: tally.failures.clone() }
}

impl Walk<'_> {
    /// A data source inside a `check` block fails that check, never the run.
    pub fn fail_scoped_read(&self, node: NodeId, member: &Member, errors: Diagnostics) {
        let failures = errors.iter().map(|error| error.summary.clone()).collect();
        self.checks.failed_reads.lock().insert((node, member.frame), failures);
        for error in errors {
            self.warn(Diagnostic { severity: Severity::Warning, ..error });
        }
    }
}
