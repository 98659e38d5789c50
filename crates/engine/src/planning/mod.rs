//! Planning: refreshes what exists, and decides a change for every instance.
//!
//! The walk has the graph's nodes, which plan the instances that the configuration asks for, and one more vertex
//! for each resource in the state, which plans what is left over.

mod data;
mod destroy;
mod generate;
mod imports;
mod leftovers;
mod managed;
mod moves;
mod summary;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use terrane_addr::{DeposedKey, Mode, Name, ProviderInstance, ResourceInstance};
use terrane_config::Input;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_plan::{Action, Change, Plan, PlanMode};
use terrane_state::{Object, State};

use self::destroy::Doomed;
use self::imports::Imports;
pub use self::imports::import;
use self::leftovers::Stocks;
use self::moves::Moves;
pub use self::summary::set_output;
use crate::graph::{Kind, NodeId, Selection};
use crate::schedule::{Halt, Jobs, Work};
use crate::walk::{Member, Phase, Setting, Walk, cells};
use crate::{Engine, PlanOptions};

struct Planner<'w> {
    walk: Walk<'w>,
    options: &'w PlanOptions,
    selection: Selection<'w>,
    /// After moves.
    state: &'w State,
    moves: &'w Moves,
    stocks: Stocks<'w>,
    /// When destroying: what goes.
    doomed: Doomed<'w>,
    imports: Imports,
    /// By node, then by member.
    changes: Vec<OnceLock<Vec<OnceLock<Change>>>>,
    /// By node, once it has finished.
    outlooks: Vec<OnceLock<Outlook>>,
    found: Mutex<Found>,
}

/// What the changes to one resource mean for those who depend on it.
struct Outlook {
    /// Whether anything of it changes, in any instance of its module.
    pending: bool,
    /// By frame.
    pending_in: Vec<bool>,
    /// By frame: whether an instance is updated or replaced.
    altered_in: Vec<bool>,
}

#[derive(Default)]
struct Found {
    writes: Vec<Write>,
    drift: Vec<Change>,
    /// The changes to objects that no resource block asks for.
    undeclared: Vec<Change>,
}

/// An object as planning found it. These turn the previous state into the prior state.
struct Write {
    address: ResourceInstance,
    deposed: Option<DeposedKey>,
    /// `None` if it is gone.
    object: Option<(Object, Arc<ProviderInstance>)>,
}

pub fn plan(
    engine: &Engine<'_>,
    stored: &State,
    inputs: &BTreeMap<Name, Input>,
    options: &PlanOptions,
) -> Result<(Plan, Diagnostics), Diagnostics> {
    check_options(options)?;
    let mut state = stored.clone();
    let moves = Moves::apply(&engine.graph, &mut state)?;
    plan_from(engine, state, moves, inputs, options, Imports::default())
}

fn plan_from(
    engine: &Engine<'_>,
    state: State,
    moves: Moves,
    inputs: &BTreeMap<Name, Input>,
    options: &PlanOptions,
    imports: Imports,
) -> Result<(Plan, Diagnostics), Diagnostics> {
    let graph = &engine.graph;
    let selection = Selection::new(graph, &options.targets, &options.excludes);
    moves.check_selected(&selection)?;

    let stocks = Stocks::new(graph, &state);
    let doomed =
        if options.mode == PlanMode::Destroy { destroy::doomed(graph, &selection, &stocks) } else { Doomed::default() };
    let (dag, live) = stocks.schedule(graph, options.mode, &selection, &doomed)?;
    let timestamp = now();
    let setting = Setting {
        phase: Phase::Plan(options.mode),
        timestamp: timestamp.as_str().into(),
        inputs,
        events: engine.setup.events,
        used_providers: live.clone(),
    };
    let planner = Planner {
        walk: Walk::new(engine, setting),
        options,
        selection,
        state: &state,
        moves: &moves,
        stocks,
        doomed,
        imports,
        changes: cells(graph.nodes.len()),
        outlooks: cells(graph.nodes.len()),
        found: Mutex::default(),
    };
    let halts = planner.walk.run(&dag, &live, &planner);
    let (plan, diagnostics) = planner.into_plan(halts, inputs);
    Ok((Plan { timestamp, previous_state: state, ..plan }, diagnostics))
}

pub fn now() -> String {
    jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}

fn check_options(options: &PlanOptions) -> Result<(), Diagnostics> {
    let detail = if !options.targets.is_empty() && !options.excludes.is_empty() {
        "Use either -target or -exclude."
    } else if !options.replace.is_empty() && options.mode != PlanMode::Normal {
        "-replace cannot be used with -destroy or -refresh-only."
    } else if options.skip_refresh && options.mode == PlanMode::RefreshOnly {
        "-refresh-only with -refresh=false would do nothing."
    } else {
        return Ok(());
    };
    Err(Diagnostic::error("Incompatible plan options", detail).into())
}

impl Work for Planner<'_> {
    fn start(&self, vertex: usize) -> Result<Jobs, Halt> {
        let Some(node) = self.walk.graph.nodes.get(vertex) else { return Ok(self.start_leftovers(vertex)) };
        match node.kind {
            Kind::Import(import) => Ok(self.evaluate_import(import).map(|()| Jobs::NONE)?),
            Kind::Resource(_) => {
                let jobs = self.walk.start(vertex)?;
                self.changes[vertex].get_or_init(|| cells(jobs.count));
                Ok(jobs)
            }
            _ => self.walk.start(vertex),
        }
    }

    fn job(&self, vertex: usize, index: usize) -> Result<(), Halt> {
        let Some(node) = self.walk.graph.nodes.get(vertex) else { return Ok(self.plan_leftover(vertex, index)?) };
        let Some(resource) = node.as_resource() else { return self.walk.job(vertex, index) };
        let member = &self.walk.batch(vertex).members[index];
        Ok(match resource.mode() {
            Mode::Managed => self.plan_managed(vertex, member, &self.changes_of(vertex)[index]),
            Mode::Data => self.plan_data(vertex, member, &self.changes_of(vertex)[index]),
            Mode::Ephemeral => self.walk.open_ephemeral(vertex, member, self.must_wait(vertex, member)),
        }?)
    }

    fn finish(&self, vertex: usize) -> Result<(), Halt> {
        let Some(node) = self.walk.graph.nodes.get(vertex) else { return Ok(()) };
        if node.as_resource().is_some_and(|resource| resource.mode() == Mode::Managed) {
            self.outlooks[vertex].get_or_init(|| self.outlook(vertex));
        }
        self.walk.finish(vertex)
    }
}

impl Planner<'_> {
    fn mode(&self) -> PlanMode {
        self.options.mode
    }

    fn changes_of(&self, node: NodeId) -> &[OnceLock<Change>] {
        self.changes[node].get().map_or(&[], Vec::as_slice)
    }

    fn current(&self, address: &ResourceInstance) -> Option<&Arc<Object>> {
        self.state.instances.get(address)?.current.as_ref()
    }

    fn write(
        &self,
        address: &ResourceInstance,
        deposed: Option<DeposedKey>,
        object: Option<(Object, Arc<ProviderInstance>)>,
    ) {
        self.found.lock().writes.push(Write { address: address.clone(), deposed, object });
    }

    fn outlook(&self, node: NodeId) -> Outlook {
        let frames = self.walk.frames_of(node).len();
        let (mut pending_in, mut altered_in) = (vec![false; frames], vec![false; frames]);
        for (member, change) in self.walk.batch(node).members.iter().zip(self.changes_of(node)) {
            let action = change.get().map_or(Action::NoOp, |change| change.action);
            pending_in[member.frame] |= action != Action::NoOp;
            altered_in[member.frame] |= !matches!(action, Action::NoOp | Action::Create);
        }
        let leftovers = if self.mode() == PlanMode::Normal { self.leftovers_of(node) } else { &[] };
        for leftover in leftovers {
            if let Ok(Some(frame)) = self.walk.find_frame(&leftover.address.module) {
                pending_in[frame.index] = true;
            }
        }
        Outlook { pending: !leftovers.is_empty() || pending_in.contains(&true), pending_in, altered_in }
    }

    /// Whether a read must wait for a change to something that it depends on.
    fn must_wait(&self, node: NodeId, member: &Member) -> bool {
        let graph = self.walk.graph;
        graph.nodes_in(&graph.resource(node).waits_for).any(|other| {
            // Within one module, a reference never reaches another instance of that module.
            let same_module = graph.nodes[other].module == graph.nodes[node].module;
            self.outlooks[other]
                .get()
                .is_some_and(|it| if same_module { it.pending_in[member.frame] } else { it.pending })
        })
    }
}
