//! The rounds after the first, which plan only what was deferred.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_addr::{Name, ResourceInstance};
use terrane_config::Input;
use terrane_diag::Diagnostics;
use terrane_plan::{Action, Change, Plan, Reason};
use terrane_schema::without_computed_only;
use terrane_state::State;
use terrane_value::{Value, View};

use super::moves::Moves;
use super::plan_from;
use crate::graph::{Graph, Kind, NodeId};
use crate::{Engine, PlanOptions};

pub fn plan_next(
    engine: &Engine<'_>,
    stored: &State,
    inputs: &BTreeMap<Name, Input>,
    options: &PlanOptions,
    last: &Plan,
) -> Result<(Plan, Diagnostics), Diagnostics> {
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
    plan_from(engine, state, moves, inputs, &options, None, Some(last))
}

/// The addresses at which a later round has something else than `approved` expected, and may have it from a file that
/// has changed since.
pub fn departures(graph: &Graph<'_>, approved: &Plan, next: &Plan) -> Vec<String> {
    let expected =
        approved.expected().map(|(_, change)| change).filter(|it| it.deposed.is_none() && it.import.is_none());
    let expected: FxHashMap<_, _> = expected.map(|change| (&change.address, change)).collect();
    let departs = |change: &&Change| {
        let node =
            graph.find_resource(&change.address.config_resource()).filter(|&it| graph.nodes[it].volatility.value);
        node.zip(expected.get(&change.address)).is_some_and(|(node, expected)| {
            let arguments =
                |object: &Value| without_computed_only(&graph.resource(node).schema.block, &object.unmarked());
            contradicts(&arguments(&expected.after), &arguments(&change.after))
        })
    };
    let writes = next.changes.iter().filter(|it| it.action.creates() || it.action == Action::Update);
    let pins = approved.expected_pins.iter().filter(|&(name, expected)| {
        next.pinned.get(name).or(next.expected_pins.get(name)).is_some_and(|now| contradicts(expected, now))
    });
    writes.filter(departs).map(|it| it.address.to_string()).chain(pins.map(|(name, _)| name.to_string())).collect()
}

/// Only values that both sides set count, since a provider fills in defaults.
fn contradicts(expected: &Value, planned: &Value) -> bool {
    match (expected.view(), planned.view()) {
        _ if [expected, planned].iter().any(|value| value.is_null() || !value.is_known()) => false,
        (View::Object(entries), View::Object(others)) | (View::Map(entries), View::Map(others)) => {
            entries.len() != others.len()
                || entries.iter().any(|(key, item)| planned.get(key).is_none_or(|other| contradicts(item, other)))
        }
        (View::List(items) | View::Tuple(items), View::List(others) | View::Tuple(others)) => {
            let differs = |(item, other)| contradicts(item, other);
            !items.is_empty() && (items.len() != others.len() || items.iter().zip(others).any(differs))
        }
        (View::Set(items), View::Set(others)) => {
            items.iter().any(|item| others.iter().all(|other| contradicts(item, other)))
        }
        _ => expected.unmarked() != planned.unmarked(),
    }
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
    pub fn new(graph: &Graph<'_>, last: Option<&'p Plan>) -> Earlier<'p> {
        let Some(last) = last else { return Earlier::default() };
        // A resource that was expected to have no instances may have some after all.
        let behind = graph.behind_deferred(&last.deferred);
        let mut remaining: Vec<_> = graph.resources.iter().copied().filter(|&node| behind[node]).collect();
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
        let triggers = graph.resources.iter().flat_map(|&node| {
            let names = graph.names(graph.nodes[node].module);
            let triggers = &graph.resource(node).declaration.lifecycle.replace_triggered_by;
            triggers.iter().filter_map(|trigger| names.resources.get(&trigger.resource).copied())
        });
        let triggers: FxHashSet<NodeId> = triggers.collect();
        let applied = last.earlier_triggers.iter().chain(&last.changes).filter(|change| {
            let is_named =
                || graph.find_resource(&change.address.config_resource()).is_some_and(|it| triggers.contains(&it));
            !triggers.is_empty() && change.action != Action::NoOp && change.deposed.is_none() && is_named()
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

    /// For the round after this one.
    pub fn triggers(&self) -> Vec<Change> {
        let mut changes: Vec<_> = self.changes.values().map(|&change| change.clone()).collect();
        changes.sort_by(|a, b| a.address.cmp(&b.address));
        changes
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
