//! Validate, plan and apply. Knows nothing of terminals, gRPC or where state is kept.
//!
//! All three walk one [`graph`] on one [`schedule`]r. [`walk`] has what they share, and [`object`] the provider
//! calls for a single object. [`planning`] decides the changes, and [`applying`] orders and makes them.

mod applying;
mod dag;
mod graph;
mod inspect;
mod interrupt;
mod object;
mod planning;
mod pool;
mod provision;
mod schedule;
mod secrets;
mod stale;
mod validate;
mod walk;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use terrane_addr::{ConfigResource, ModulePath, Name, ProviderConfig, ResourceInstance, Target};
use terrane_config::{Config, Input};
use terrane_diag::Diagnostics;
use terrane_plan::{Counts, EventSink, Link, Plan, PlanMode};
use terrane_provider::remote::Transport;
use terrane_provider::{Provider, Providers};
use terrane_state::{Journal, State};
use terrane_value::Value;

use crate::graph::Graph;
pub use crate::graph::{OutlineKind, OutlineNode};
pub use crate::inspect::{Inspection, Subject};
pub use crate::interrupt::Interrupt;
pub use crate::planning::keep_moves;
use crate::pool::ProviderPool;

pub struct Setup<'a> {
    pub config: &'a Config,
    /// The folder and the variables that functions and provisioners see.
    pub context: &'a terrane_os::Context,
    /// Every provider that the configuration or the state names.
    pub providers: &'a Providers,
    pub events: &'a dyn EventSink,
    pub interrupt: &'a Interrupt,
    pub workspace: &'a str,
    /// How many provider calls may be in progress at once.
    pub parallelism: usize,
    /// The value of `path.cwd`.
    pub original_dir: &'a Path,
}

#[derive(Default)]
pub struct PlanOptions {
    pub mode: PlanMode,
    pub skip_refresh: bool,
    pub targets: Vec<Target>,
    pub excludes: Vec<Target>,
    pub replace: Vec<ResourceInstance>,
    /// An import without a resource block gets one, in its change's `generated_config`.
    pub generate_config: bool,
}

/// What a test puts in place of parts of a configuration.
#[derive(Default)]
pub struct Overrides {
    /// These serve as they are. Their blocks are not evaluated.
    pub providers: BTreeMap<ProviderConfig, Arc<dyn Provider>>,
    /// These take the calls for one resource from its provider.
    pub resources: BTreeMap<ConfigResource, Arc<dyn Provider>>,
    /// The outputs of a module. Any other output of that module is null.
    pub outputs: BTreeMap<ModulePath, BTreeMap<Name, Value>>,
}

pub struct Applied {
    pub counts: Counts,
    /// The operations that waited for one another and decided how long it took, in order.
    pub slowest_chain: Vec<Link>,
    pub diagnostics: Diagnostics,
}

/// One configuration, ready to run. Providers that a plan has configured serve the apply that follows.
pub struct Engine<'a> {
    setup: Setup<'a>,
    graph: Graph<'a>,
    pool: ProviderPool<'a>,
    overrides: Overrides,
    transport: Option<&'a dyn Transport>,
    defers: bool,
    notes: secrets::Notes<'a>,
}

impl<'a> Engine<'a> {
    pub fn new(setup: Setup<'a>) -> Result<Engine<'a>, Diagnostics> {
        let pool = ProviderPool::new(setup.providers, setup.interrupt);
        let mut graph = Graph::build(setup.config, setup.providers, &pool)?;
        if stale::refresh_doubtful_schemas(&graph, setup.providers) {
            graph = Graph::build(setup.config, setup.providers, &pool)?;
        }
        Ok(Engine {
            setup,
            graph,
            pool,
            overrides: Overrides::default(),
            transport: None,
            defers: false,
            notes: Default::default(),
        })
    }

    /// Lets a plan defer what it would otherwise refuse. The caller must then go on with [`Engine::plan_next`].
    pub fn deferring(self, defers: bool) -> Engine<'a> {
        Engine { defers, ..self }
    }

    pub fn with_overrides(self, overrides: Overrides) -> Engine<'a> {
        Engine { overrides, ..self }
    }

    /// Without one, the `file` and `remote-exec` provisioners fail.
    pub fn with_transport(self, transport: &'a dyn Transport) -> Engine<'a> {
        Engine { transport: Some(transport), ..self }
    }

    pub fn outline(&self) -> Vec<OutlineNode> {
        self.graph.outline()
    }

    /// A required variable that `inputs` lacks is unknown.
    pub fn inspect<T>(
        &self,
        subject: Subject<'_>,
        inputs: &BTreeMap<Name, Input>,
        look: impl FnOnce(Inspection<'_>) -> T,
    ) -> T {
        match subject {
            Subject::State(state) => self.note_marks_of(state),
            Subject::Plan(plan) => self.note_plan(plan),
        }
        inspect::inspect(self, subject, inputs, look)
    }

    /// The state with one more object, as the `import` command makes it. See [`keep_moves`].
    pub fn import(
        &self,
        state: &State,
        inputs: &BTreeMap<Name, Input>,
        address: &ResourceInstance,
        id: &str,
    ) -> (Option<State>, Diagnostics) {
        let mut diagnostics = self.validate();
        if diagnostics.has_errors() {
            return (None, diagnostics);
        }
        self.note_state(state);
        let imported = diagnostics.keep(planning::import(self, state, inputs, address, id));
        (imported, diagnostics)
    }

    pub fn validate(&self) -> Diagnostics {
        validate::validate(self)
    }

    /// Validates first. A plan that comes with errors is partial, and says so.
    pub fn plan(
        &self,
        state: &State,
        inputs: &BTreeMap<Name, Input>,
        options: &PlanOptions,
    ) -> (Option<Plan>, Diagnostics) {
        let mut validated = self.validate();
        validated.extend(self.setup.config.check_for_plan());
        if validated.has_errors() {
            return (None, validated);
        }
        self.note_state(state);
        let (plan, mut diagnostics) = match planning::plan(self, state, inputs, options) {
            Ok((plan, diagnostics)) => (Some(self.note_in(plan)), diagnostics),
            Err(errors) => (None, errors),
        };
        // Planning repeats most of validation's warnings, for each instance.
        let repeated: BTreeSet<_> = diagnostics.iter().map(warning_key).collect();
        let others: Vec<_> = validated.into_iter().filter(|it| !repeated.contains(&warning_key(it))).collect();
        diagnostics.extend(others);
        diagnostics.sort();
        (plan, diagnostics)
    }

    /// Plans what the round that was applied `last` deferred, and nothing else.
    pub fn plan_next(
        &self,
        state: &State,
        inputs: &BTreeMap<Name, Input>,
        options: &PlanOptions,
        last: &Plan,
    ) -> (Option<Plan>, Diagnostics) {
        self.pool.start_afresh();
        match planning::plan_next(self, state, inputs, options, last) {
            Ok((plan, diagnostics)) => (Some(self.note_in(plan)), diagnostics),
            Err(errors) => (None, errors),
        }
    }

    /// The addresses at which a later round does what the `approved` plan does not cover.
    pub fn unapproved(&self, approved: &Plan, next: &Plan) -> BTreeSet<String> {
        let beyond = next.beyond(approved).into_iter().map(|change| change.address.to_string());
        beyond.chain(planning::departures(&self.graph, approved, next)).collect()
    }

    /// The journal must already hold `plan.prior_state`. Only ephemeral variables are taken from `inputs`.
    pub fn apply(&self, plan: &Plan, inputs: &BTreeMap<Name, Input>, journal: &dyn Journal) -> Applied {
        self.note_plan(plan);
        applying::apply(self, plan, inputs, journal)
    }
}

fn warning_key(warning: &terrane_diag::Diagnostic) -> (Option<(&str, u32)>, &str) {
    (warning.subject.as_ref().map(|span| (span.source.name(), span.start)), &warning.summary)
}
