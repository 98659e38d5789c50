//! The rounds after the first, which plan only what was deferred.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use terrane_addr::{Mode, Name, ResourceInstance};
use terrane_config::Input;
use terrane_diag::Diagnostics;
use terrane_plan::{Action, Change, Plan, Reason};
use terrane_state::State;

use super::moves::Moves;
use super::plan_from;
use crate::graph::{Graph, Kind, NodeId};
use crate::{Engine, PlanOptions};

pub fn plan_next(
    engine: &Engine<'_>,
    stored: &State,
    inputs: &BTreeMap<Name, Input>,
    options: &PlanOptions,
    rounds: &[&Plan],
) -> Result<(Plan, Diagnostics), Diagnostics> {
    let last = rounds.last().expect("a later round follows an earlier one");
    // A saved plan is applied without the flags that it was made with.
    let previews = last.deferred.iter().filter_map(|item| item.change.as_ref());
    let requested = previews.filter(|change| change.reason == Some(Reason::ReplaceByRequest));
    let options = PlanOptions {
        skip_refresh: options.skip_refresh,
        targets: last.targets.clone(),
        excludes: last.excludes.clone(),
        replace: requested.map(|change| &change.address).chain(&options.replace).cloned().collect(),
        ..PlanOptions::default()
    };
    let mut state = stored.clone();
    let moves = Moves::apply(engine.setup.config, &mut state)?;
    plan_from(engine, state, moves, inputs, &options, None, rounds)
}

/// What a round takes from those before it. In the first, nothing.
#[derive(Default)]
pub struct Earlier<'p> {
    /// They still fire the `replace_triggered_by` of deferred instances.
    changes: FxHashMap<&'p ResourceInstance, &'p Change>,
    /// By node: what the remaining work depends on.
    needed: Option<Vec<bool>>,
    /// By node: what configures a provider of the remaining work.
    configuring: Vec<bool>,
}

impl<'p> Earlier<'p> {
    pub fn new(graph: &Graph<'_>, rounds: &[&'p Plan]) -> Earlier<'p> {
        let Some(last) = rounds.last() else { return Earlier::default() };
        let mut remaining = Vec::new();
        for item in &last.deferred {
            let node = graph.find_target(&item.address).map(|node| match &graph.nodes[node].kind {
                Kind::Call(call) => call.end,
                _ => node,
            });
            let provider = item.change.as_ref().and_then(|change| graph.providers.get(&change.provider.config));
            remaining.extend(node.iter().chain(provider));
        }
        // Every value is evaluated again, so any function may be called.
        remaining.extend(graph.nodes.iter().flat_map(|node| &node.function_providers));
        let needed = graph.dag.upstream(remaining);
        let providers =
            (0..needed.len()).filter(|&node| needed[node] && matches!(graph.nodes[node].kind, Kind::Provider(_)));
        let applied = rounds.iter().flat_map(|plan| &plan.changes);
        let applied = applied.filter(|change| {
            change.action != Action::NoOp && change.address.resource.mode == Mode::Managed && change.deposed.is_none()
        });
        Earlier {
            changes: applied.map(|change| (&change.address, change)).collect(),
            configuring: graph.dag.upstream(providers),
            needed: Some(needed),
        }
    }

    pub fn change(&self, address: &ResourceInstance) -> Option<&'p Change> {
        if self.changes.is_empty() { None } else { self.changes.get(address).copied() }
    }

    pub fn needs(&self, node: NodeId) -> bool {
        self.needed.as_ref().is_none_or(|needed| needed[node])
    }

    /// A data source that configures a provider is read in every round, since tokens expire.
    pub fn rereads(&self, node: NodeId) -> bool {
        self.configuring.get(node) == Some(&true)
    }

    pub fn used_providers(&self, live: &[bool]) -> Vec<bool> {
        self.needed
            .as_ref()
            .map_or_else(|| live.to_vec(), |needed| needed.iter().zip(live).map(|(a, b)| *a && *b).collect())
    }
}
