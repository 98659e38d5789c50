//! Planning: refreshes what exists, and decides a change for every instance.
//!
//! The walk has the graph's nodes, which plan the instances that the configuration asks for, and one more vertex
//! for each resource in the state, which plans what is left over.

mod data;
mod deferral;
mod destroy;
mod expectation;
mod generate;
mod holding;
mod imports;
mod kinds;
mod leftovers;
mod managed;
mod moves;
mod namesakes;
mod refresh;
mod rounds;
mod settling;
mod summary;
mod unmatched;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use terrane_addr::{DeposedKey, Mode, Name, ProviderInstance, ResourceInstance};
use terrane_config::Input;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_plan::{Action, Change, Opening, Plan, PlanMode};
use terrane_state::{Instance, Object, State};
use terrane_value::{Marks, Value};

use self::deferral::Deferrals;
use self::destroy::Doomed;
use self::holding::Postponed;
use self::imports::Imports;
pub use self::imports::import;
use self::leftovers::Stocks;
use self::moves::Moves;
pub use self::moves::keep_moves;
pub use self::namesakes::OutsideName;
use self::refresh::Refresh;
use self::rounds::Earlier;
pub use self::rounds::{departures, plan_next};
pub use self::summary::set_output;
use crate::graph::{Kind, NodeId, Remainder, Selection};
use crate::schedule::{Jobs, Work};
use crate::walk::{LeftOut, Member, Phase, Setting, Walk, cells};
use crate::{Engine, PlanOptions};

struct Planner<'w> {
    walk: Walk<'w>,
    options: &'w PlanOptions,
    selection: Selection<'w>,
    /// After moves.
    state: &'w State,
    /// The same, for looking up: comparing addresses is slow.
    stored: FxHashMap<&'w ResourceInstance, &'w Instance>,
    moves: &'w Moves,
    stocks: Stocks<'w>,
    behind_orphans: Vec<bool>,
    left_out: LeftOut<'w>,
    /// When destroying: what goes.
    doomed: Doomed<'w>,
    imports: Imports,
    refresh: Refresh,
    deferrals: Deferrals,
    postponed: &'w Postponed,
    earlier: Earlier<'w>,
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
    opened: Vec<Opening>,
}

/// An object as planning found it. These turn the previous state into the prior state.
struct Write {
    address: ResourceInstance,
    deposed: Option<DeposedKey>,
    /// `None` if it is gone.
    object: Option<(Arc<Object>, Arc<ProviderInstance>)>,
}

pub fn plan(
    engine: &Engine<'_>,
    stored: &State,
    inputs: &BTreeMap<Name, Input>,
    options: &PlanOptions,
) -> Result<(Plan, Diagnostics), Diagnostics> {
    check_options(options)?;
    let mut state = stored.clone();
    let moves = Moves::apply(engine.setup.config, &mut state)?;
    imports::check_targets(&engine.graph, &state, options)?;
    plan_from(engine, state, moves, inputs, options, None, None)
}

/// `import` is the instance and the id of the `import` command, and `last` is the round before this one.
fn plan_from(
    engine: &Engine<'_>,
    state: State,
    moves: Moves,
    inputs: &BTreeMap<Name, Input>,
    options: &PlanOptions,
    import: Option<(&ResourceInstance, &str)>,
    last: Option<&Plan>,
) -> Result<(Plan, Diagnostics), Diagnostics> {
    let graph = &engine.graph;
    let timestamp = last.map_or_else(now, |last| last.timestamp.clone());
    let (mut postponed, mut shares_expectations) = (Postponed::new(), true);
    let mut foresees = import.is_some();
    loop {
        let mut selection = Selection::new(graph, &options.targets, &options.excludes, &state);
        selection.remainder = last.map(|last| Remainder::for_round(graph, &last.deferred));
        moves.check_selected(&selection)?;

        let stocks = Stocks::new(graph, &state);
        let doomed = if options.mode == PlanMode::Destroy {
            destroy::doomed(graph, &selection, &stocks)
        } else {
            Doomed::default()
        };
        let (dag, live) = stocks.schedule(graph, options.mode, &selection, &doomed)?;
        let earlier = Earlier::new(graph, last);
        let setting = Setting {
            phase: Phase::Plan(options.mode),
            timestamp: timestamp.as_str().into(),
            inputs,
            events: engine.setup.events,
            used_providers: earlier.used_providers(&live),
            creates_first: selection.creates_first(graph),
        };
        let planner = Planner {
            walk: Walk::new(engine, setting).following(last.map(|last| &last.pinned)),
            options,
            behind_orphans: stocks.behind_orphans(graph, &selection),
            left_out: LeftOut::new(graph, &selection, &state),
            selection,
            state: &state,
            stored: state.instances.iter().collect(),
            moves: &moves,
            stocks,
            doomed,
            imports: Imports::new(import),
            refresh: Refresh::new(foresees),
            deferrals: Deferrals::new(graph.nodes.len(), shares_expectations),
            postponed: &postponed,
            earlier,
            changes: cells(graph.nodes.len()),
            outlooks: cells(graph.nodes.len()),
            found: Mutex::default(),
        };
        let errors = planner.walk.run(&dag, &live, &planner);
        // With unknown values in place of the expected ones, only a real fault is left.
        if planner.deferrals.was_misled() && !engine.setup.interrupt.is_raised() {
            shares_expectations = false;
            continue;
        }
        if errors.has_errors() && planner.refresh.differs() && !engine.setup.interrupt.is_raised() {
            foresees = true;
            continue;
        }
        let (plan, more, diagnostics) = planner.into_plan(errors, inputs);
        if more.is_empty() || plan.errored {
            return Ok((Plan { timestamp, previous_state: state, ..plan }, diagnostics));
        }
        postponed.extend(more);
    }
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
    fn start(&self, vertex: usize) -> Result<Jobs, Diagnostics> {
        let Some(node) = self.walk.graph.nodes.get(vertex) else { return Ok(self.start_leftovers(vertex)) };
        self.inherit_deferral(vertex);
        self.start_node(vertex, &node.kind).inspect_err(|_| self.deferrals.note_failure(vertex))
    }

    fn job(&self, vertex: usize, index: usize) -> Result<(), Diagnostics> {
        let Some(node) = self.walk.graph.nodes.get(vertex) else { return self.plan_leftover(vertex, index) };
        self.plan_job(vertex, &node.kind, index).inspect_err(|_| self.deferrals.note_failure(vertex))
    }

    fn finish(&self, vertex: usize) -> Result<(), Diagnostics> {
        let Some(node) = self.walk.graph.nodes.get(vertex) else { return Ok(()) };
        if node.as_resource().is_some_and(|resource| resource.mode() == Mode::Managed) {
            self.outlooks[vertex].get_or_init(|| self.outlook(vertex));
            if self.shows_what_exists() {
                self.publish_existing(vertex);
            } else if self.mode() == PlanMode::Normal {
                self.left_out.publish(&self.walk, vertex);
            }
        }
        self.walk.finish(vertex)
    }

    fn is_slow(&self, vertex: usize) -> bool {
        vertex < self.walk.graph.nodes.len() && self.walk.is_slow(vertex)
    }
}

impl Planner<'_> {
    fn mode(&self) -> PlanMode {
        self.options.mode
    }

    fn start_node(&self, node: NodeId, kind: &Kind<'_>) -> Result<Jobs, Diagnostics> {
        let jobs = self.walk.start(node)?;
        match kind {
            Kind::Import(import) => self.evaluate_import(import)?,
            Kind::Call(_) => self.defer_unexpanded(node),
            Kind::Resource(_) => {
                self.changes[node].get_or_init(|| cells(jobs.count));
                self.defer_unexpanded(node);
            }
            _ => {}
        }
        Ok(jobs)
    }

    fn plan_job(&self, node: NodeId, kind: &Kind<'_>, index: usize) -> Result<(), Diagnostics> {
        let member = || &self.walk.batch(node).members[index];
        let serves_functions = || self.walk.graph.nodes.iter().any(|it| it.function_providers.contains(&node));
        match kind {
            Kind::Resource(resource) => match resource.mode() {
                Mode::Managed => self.plan_managed(node, member(), &self.changes_of(node)[index]),
                Mode::Data => self.plan_data(node, member(), &self.changes_of(node)[index]),
                Mode::Ephemeral => self.plan_ephemeral(node, member()),
            },
            Kind::Provider(_) => {
                self.walk.configure_provider(node, index, self.deferrals.is_expected(node) && !serves_functions())
            }
            _ => self.walk.job(node, index),
        }
    }

    fn changes_of(&self, node: NodeId) -> &[OnceLock<Change>] {
        self.changes[node].get().map_or(&[], Vec::as_slice)
    }

    fn current(&self, address: &ResourceInstance) -> Option<&Arc<Object>> {
        self.stored.get(address)?.current.as_ref()
    }

    fn write(
        &self,
        address: &ResourceInstance,
        deposed: Option<DeposedKey>,
        object: Option<(Object, Arc<ProviderInstance>)>,
    ) {
        // Most objects are found as they were stored. Shared, they take no room and are quick to compare.
        let stored = self.current(address).filter(|_| deposed.is_none());
        let object = object.map(|(object, provider)| {
            (stored.filter(|stored| stored.is_identical(&object)).cloned().unwrap_or_else(|| object.into()), provider)
        });
        self.found.lock().writes.push(Write { address: address.clone(), deposed, object });
    }

    fn plan_ephemeral(&self, node: NodeId, member: &Member) -> Result<(), Diagnostics> {
        if !self.earlier.needs(node) {
            member.set(Value::unknown(self.walk.graph.resource(node).schema.block.ty()).with_marks(Marks::EPHEMERAL));
            return Ok(());
        }
        let pending = self.must_wait(node, member) || self.upstream_obstacle(node).is_some();
        self.walk.open_ephemeral(node, member, pending)?;
        if self.mode() == PlanMode::Normal {
            let provider = self.walk.connection_for(node, member)?.address.clone();
            self.found.lock().opened.push(Opening { address: member.address.clone(), provider });
        }
        Ok(())
    }

    fn outlook(&self, node: NodeId) -> Outlook {
        let frames = self.walk.frames_of(node).len();
        let (mut pending_in, mut altered_in) = (vec![false; frames], vec![false; frames]);
        for (member, change) in self.walk.batch(node).members.iter().zip(self.changes_of(node)) {
            let action = change.get().map_or(Action::NoOp, |change| change.action);
            pending_in[member.frame] |= action != Action::NoOp;
            let action = self.earlier.change(&member.address).map_or(action, |change| change.action);
            altered_in[member.frame] |= !matches!(action, Action::NoOp | Action::Create);
        }
        let leftovers = if self.mode() == PlanMode::Normal { self.leftovers_of(node) } else { &[] };
        // Nothing refers to a deposed object, so its delete holds up no read.
        let mut orphans = leftovers.iter().filter(|leftover| leftover.deposed.is_none());
        for orphan in orphans.clone() {
            if let Ok(Some(frame)) = self.walk.find_frame(&orphan.address.module) {
                pending_in[frame.index] = true;
            }
        }
        Outlook { pending: orphans.next().is_some() || pending_in.contains(&true), pending_in, altered_in }
    }

    /// Whether a read must wait for a change to something that it depends on.
    fn must_wait(&self, node: NodeId, member: &Member) -> bool {
        let graph = self.walk.graph;
        if self.mode() == PlanMode::Normal
            && graph.resource(node).waits_behind.iter().any(|&it| self.behind_orphans[it])
        {
            return true;
        }
        graph.nodes_in(&graph.resource(node).waits_for).any(|other| {
            // Within one module, a reference never reaches another instance of that module.
            let same_module = graph.nodes[other].module == graph.nodes[node].module;
            self.outlooks[other]
                .get()
                .is_some_and(|it| if same_module { it.pending_in[member.frame] } else { it.pending })
        })
    }
}
