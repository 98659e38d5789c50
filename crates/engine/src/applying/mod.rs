//! Applying: carries out a plan, and journals each result.

mod chain;
mod ledger;
mod order;
#[cfg(test)]
mod order_tests;
mod remove;
mod write;

use std::collections::BTreeMap;
use std::sync::OnceLock;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use terrane_addr::{DeposedKey, Mode, Name, ResourceInstance};
use terrane_config::Input;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_plan::{Action, Change, Counts, Plan, PlanMode};
use terrane_state::{Journal, Operation, Record};
use terrane_value::{Value, json};

use self::ledger::{Entry, Ledger};
use self::order::{Order, Vertex};
use crate::graph::{Graph, NodeId, ROOT, Selection};
use crate::object::{Site, decode_stored};
use crate::planning::set_output;
use crate::schedule::{Jobs, Lane, Work};
use crate::walk::{LeftOut, Phase, Setting, Walk, cells};
use crate::{Applied, Engine};

struct Applier<'w> {
    walk: Walk<'w>,
    plan: &'w Plan,
    vertices: &'w [Vertex],
    ledger: &'w Ledger<'w>,
    selection: Selection<'w>,
    left_out: LeftOut<'w>,
    /// The changes to current objects.
    changes: FxHashMap<&'w ResourceInstance, &'w Change>,
    /// By change: where the old object of a `CreateThenDelete` went.
    deposed: Vec<OnceLock<DeposedKey>>,
    counts: Mutex<Counts>,
}

pub fn apply(engine: &Engine<'_>, plan: &Plan, given: &BTreeMap<Name, Input>, journal: &dyn Journal) -> Applied {
    let graph = &engine.graph;
    let inputs = match inputs(graph, plan, given) {
        Ok(inputs) => inputs,
        Err(diagnostics) => return Applied { counts: Counts::default(), slowest_chain: Vec::new(), diagnostics },
    };
    let order = order::order(graph, plan);
    let selection = Selection::new(graph, &plan.targets, &plan.excludes, &plan.previous_state);
    let (live, used_providers) = needed(graph, plan, &order, &selection);

    retire_outdated_providers(engine, &order);
    let ledger = Ledger::new(journal, &plan.prior_state, engine.setup.events);
    let timestamp = plan.timestamp.as_str().into();
    let setting = Setting {
        phase: Phase::Apply(plan.mode),
        timestamp,
        inputs: &inputs,
        events: &ledger,
        used_providers,
        creates_first: selection.creates_first(graph),
    };
    let current = plan.changes.iter().filter(|change| change.deposed.is_none());
    let import = plan.changes.iter().filter(|change| change.import.is_some()).count();
    let applier = Applier {
        walk: Walk::new(engine, setting).following(Some(&plan.pinned)),
        plan,
        vertices: &order.vertices,
        ledger: &ledger,
        left_out: LeftOut::new(graph, &selection, &plan.prior_state),
        selection,
        changes: current.map(|change| (&change.address, change)).collect(),
        deposed: cells(plan.changes.len()),
        counts: Mutex::new(Counts { import, ..Counts::default() }),
    };
    if order.contradicted {
        let detail = "The dependencies in the state form a cycle, so not every delete can wait for its dependents.";
        applier.walk.warn(Diagnostic::warning("Dependency cycle in the state", detail));
    }
    let timed = chain::Timed::new(&applier, &order, engine.setup.events);
    let errors = ledger.reporting(|| applier.walk.run(&order.dag, &live, &timed));
    let slowest_chain = timed.slowest_chain(plan);
    applier.close_books(errors.is_empty());
    Applied { diagnostics: applier.walk.diagnostics(errors), counts: applier.counts.into_inner(), slowest_chain }
}

fn inputs(graph: &Graph<'_>, plan: &Plan, given: &BTreeMap<Name, Input>) -> Result<BTreeMap<Name, Input>, Diagnostics> {
    if plan.errored {
        return Err(Diagnostic::error(
            "Cannot apply a failed plan",
            "Planning ended with errors, so the plan is incomplete.",
        )
        .into());
    }
    let saved = |value: &Value| Input { value: value.clone(), span: None, origin: "the plan".into() };
    let mut inputs: BTreeMap<_, _> = plan.variables.iter().map(|(name, value)| (name.clone(), saved(value))).collect();
    let mut errors = Diagnostics::new();
    for (name, variable) in graph.config.root().variables.iter().filter(|(_, variable)| variable.ephemeral) {
        match given.get(name) {
            Some(input) => drop(inputs.insert(name.clone(), input.clone())),
            None if plan.ephemeral_variables.contains(name) => {
                let detail = format!("var.{name} is ephemeral, so the plan does not hold its value. Set it again.");
                errors.push(Diagnostic::error("No value for required variable", detail).at(&variable.span));
            }
            None => {}
        }
    }
    errors.into_result(inputs)
}

/// A change may alter what a provider has read, such as a kubeconfig file, and leave its arguments as they are.
fn retire_outdated_providers(engine: &Engine<'_>, order: &Order) {
    let graph = &engine.graph;
    let mut changing = vec![false; graph.nodes.len()];
    for vertex in &order.vertices {
        if let Vertex::Write { node, .. } | Vertex::Remove { node: Some(node), .. } = *vertex {
            changing[node] = true;
        }
    }
    for (config, &provider) in &graph.providers {
        if graph.nodes_in(&graph.nodes[provider].upstream).any(|node| changing[node]) {
            engine.pool.retire(config);
        }
    }
}

/// The vertices that must run, and the providers that they call. A provider with nothing to do is not started.
fn needed(graph: &Graph<'_>, plan: &Plan, order: &Order, selection: &Selection<'_>) -> (Vec<bool>, Vec<bool>) {
    let operations = (0..order.vertices.len()).filter(|&at| order.vertices[at].is_operation());
    // What waits for deferred work has nothing to say yet.
    let waiting = graph.behind_deferred(&plan.deferred);
    let results = (0..graph.nodes.len()).filter(|&node| {
        plan.mode == PlanMode::Normal
            && selection.nodes[node]
            && !waiting[node]
            && (graph.nodes[node].is_root_output() || graph.nodes[node].has_conditions())
    });
    let live = order.dag.upstream(operations.chain(results.map(|node| order.ends[node])));

    let mut used = vec![false; graph.nodes.len()];
    for vertex in order.vertices.iter().zip(&live).filter(|(_, live)| **live).map(|(vertex, _)| *vertex) {
        let provider = match vertex {
            Vertex::Write { node, .. } => Some(graph.resource(node).provider),
            Vertex::Remove { change, .. } if plan.changes[change].action == Action::Forget => None,
            Vertex::Remove { change, .. } => graph.providers.get(&plan.changes[change].provider.config).copied(),
            Vertex::Node(node) => {
                graph.nodes[node].function_providers.iter().for_each(|&provider| used[provider] = true);
                graph.nodes[node].as_resource().filter(|it| it.mode() == Mode::Ephemeral).map(|it| it.provider)
            }
            Vertex::Publish(_) | Vertex::Join => None,
        };
        provider.into_iter().for_each(|provider| used[provider] = true);
    }
    (live, used)
}

impl Work for Applier<'_> {
    fn start(&self, vertex: usize) -> Result<Jobs, Diagnostics> {
        match self.vertices[vertex] {
            Vertex::Node(node) if self.is_stored(node) => self.walk.expand_resource(node).map(|_| Jobs::NONE),
            Vertex::Node(node) => self.walk.start(node),
            Vertex::Publish(node) => Ok(Jobs::compute(self.walk.batch(node).members.len())),
            Vertex::Write { .. } | Vertex::Remove { .. } | Vertex::Join => {
                Ok(self.lane_of(vertex).map_or(Jobs::NONE, |lane| Jobs { count: 1, lane }))
            }
        }
    }

    fn job(&self, vertex: usize, index: usize) -> Result<(), Diagnostics> {
        match self.vertices[vertex] {
            Vertex::Node(node) => self.walk.job(node, index),
            Vertex::Publish(node) => self.carry_over(node, index),
            Vertex::Write { node, change } => self.write(node, change),
            Vertex::Remove { node, change } => self.remove(node, change),
            Vertex::Join => Ok(()),
        }
    }

    fn finish(&self, vertex: usize) -> Result<(), Diagnostics> {
        match self.vertices[vertex] {
            Vertex::Node(node) if !self.is_stored(node) => self.walk.finish(node),
            Vertex::Publish(node) => {
                if self.plan.mode == PlanMode::Normal {
                    self.left_out.publish(&self.walk, node);
                }
                self.walk.finish(node)
            }
            _ => Ok(()),
        }
    }

    fn is_slow(&self, vertex: usize) -> bool {
        self.lane_of(vertex) == Some(Lane::Provider)
    }
}

impl Applier<'_> {
    fn is_stored(&self, node: NodeId) -> bool {
        self.walk.graph.nodes[node].as_resource().is_some_and(|resource| resource.mode() != Mode::Ephemeral)
    }

    /// The lane of an operation. Anything that waits, be it for a provider, a provisioner or the disk, stays off the cores.
    fn lane_of(&self, vertex: usize) -> Option<Lane> {
        let (node, change) = match self.vertices[vertex] {
            Vertex::Write { node, change } => (Some(node), &self.plan.changes[change]),
            Vertex::Remove { node, change } => (node, &self.plan.changes[change]),
            Vertex::Node(_) | Vertex::Publish(_) | Vertex::Join => return None,
        };
        let type_name = &change.address.resource.type_name;
        let provider = self.walk.engine.pool.any(&change.provider.config.provider);
        let quick = provider.is_ok_and(|it| {
            it.is_instant(type_name) && (change.action == Action::Read || !it.has_side_effects(type_name))
        });
        let provisioned = node.is_none_or(|node| !self.walk.graph.resource(node).declaration.provisioners.is_empty());
        Some(if quick && !provisioned { Lane::Compute } else { Lane::Provider })
    }

    /// Gives an instance that has no operation its value, and checks its conditions again.
    fn carry_over(&self, node: NodeId, index: usize) -> Result<(), Diagnostics> {
        let (walk, resource) = (&self.walk, self.walk.graph.resource(node));
        let member = &walk.batch(node).members[index];
        let (value, planned) = match self.changes.get(&member.address) {
            Some(change) if change.action == Action::NoOp => (change.after.clone(), true),
            Some(change) if matches!(change.action, Action::Delete | Action::Forget) => (change.before.clone(), false),
            Some(_) => return Ok(()),
            None => match self.plan.prior_state.instances.get(&member.address).and_then(|it| it.current.as_ref()) {
                Some(object) => {
                    (decode_stored(&resource.schema.block, object), self.selection.covers(node, &member.address))
                }
                None => return Ok(()),
            },
        };
        if !planned || !resource.has_conditions() || self.plan.mode != PlanMode::Normal {
            member.set(value);
            return Ok(());
        }
        let scope = walk.scope(walk.frame_of(node, member));
        let mut evaluator = walk.evaluator_for(node, member, &scope);
        walk.check_preconditions(node, member, &mut evaluator)?;
        walk.conclude(node, member, &mut evaluator, value)
    }

    /// Makes it durable that a provider is about to be called, along with every result so far.
    fn announce(&self, site: &Site<'_>, operation: Operation, planned: Option<&Value>) -> Result<(), Diagnostics> {
        self.ledger.may_start()?;
        if !site.connection.provider.has_side_effects(site.type_name()) {
            return Ok(());
        }
        let planned = planned.and_then(|value| {
            let mut text = String::new();
            json::encode_plain(&self.walk.engine.without_secrets(value).unknown_as_null(), &mut text)
                .ok()
                .map(|()| text.into())
        });
        self.ledger.append(Record::Intent {
            address: site.address.clone(),
            operation,
            deposed: site.deposed.clone(),
            planned,
        });
        self.ledger.sync()?;
        // This very sync may have found the disk full.
        self.ledger.may_start()
    }

    /// Waits until a result is durable. One without an effect outside waits for the next that has one.
    fn secure(&self, site: &Site<'_>) -> Result<(), Diagnostics> {
        if site.connection.provider.has_side_effects(site.type_name()) { self.ledger.sync() } else { Ok(()) }
    }

    /// Journals what belongs to the whole run: outputs, checks and, after a destroy, the end of the data sources.
    fn close_books(&self, complete: bool) {
        let (graph, prior) = (self.walk.graph, &self.plan.prior_state);
        let mut outputs = prior.outputs.clone();
        outputs.retain(|name, _| self.plan.outputs.get(name).is_none_or(|change| change.action != Action::Delete));
        for (name, declaration) in &graph.config.root().outputs {
            let value = self.walk.value(graph.names(ROOT).outputs[name], self.walk.root());
            if let Some(value) = value.filter(|value| value.is_wholly_known()) {
                set_output(&mut outputs, name, value, declaration.sensitive);
            }
        }
        if outputs != prior.outputs {
            self.ledger.append(Record::Outputs(outputs));
        }

        let checks = match self.plan.mode {
            PlanMode::Normal => self.walk.checks.results(graph),
            PlanMode::RefreshOnly => self.plan.checks.clone(),
            PlanMode::Destroy => Vec::new(),
        };
        if checks != prior.checks {
            self.ledger.append(Record::Checks(checks));
        }

        if complete && self.plan.mode == PlanMode::Destroy {
            let read = prior
                .instances
                .iter()
                .filter(|(address, _)| address.resource.mode != Mode::Managed && self.selection.names(address));
            for (address, instance) in read {
                self.ledger.put(Entry { address, deposed: None, provider: &instance.provider }, None, false);
            }
        }
    }
}

fn entry<'s>(site: &'s Site<'_>) -> Entry<'s> {
    Entry { address: site.address, deposed: site.deposed.as_ref(), provider: site.connection.address }
}
