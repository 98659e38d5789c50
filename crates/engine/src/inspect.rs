//! Evaluates expressions in the root module against a state or a plan, without calling any resource's provider.

use std::collections::BTreeMap;

use terrane_addr::{Mode, Name};
use terrane_config::Input;
use terrane_diag::Diagnostics;
use terrane_eval::Evaluator;
use terrane_plan::{Action, Change, Plan};
use terrane_state::State;
use terrane_value::{Marks, Value};

use crate::Engine;
use crate::graph::{NodeId, ROOT, Selection};
use crate::object::decode_stored;
use crate::schedule::{Jobs, Work};
use crate::walk::{Phase, Setting, Walk};

/// Where the values of resources come from.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    State(&'a State),
    /// Its planned values, unknowns included.
    Plan(&'a Plan),
}

/// The root module with its values in place. What could not be evaluated is unknown.
pub struct Inspection<'a> {
    /// Further names can be bound in it.
    pub evaluator: Evaluator<'a>,
    /// The root module's outputs, as an object.
    pub outputs: Value,
    pub diagnostics: Diagnostics,
}

struct Inspector<'w> {
    walk: Walk<'w>,
    state: &'w State,
    changes: &'w [Change],
}

pub fn inspect<T>(
    engine: &Engine<'_>,
    subject: Subject<'_>,
    inputs: &BTreeMap<Name, Input>,
    look: impl FnOnce(Inspection<'_>) -> T,
) -> T {
    let graph = &engine.graph;
    let (state, changes, timestamp) = match subject {
        Subject::State(state) => (state, &[][..], crate::planning::now().into()),
        Subject::Plan(plan) => (&plan.prior_state, &plan.changes[..], plan.timestamp.as_str().into()),
    };
    let used_providers = vec![false; graph.nodes.len()];
    let setting = Setting {
        phase: Phase::Inspect,
        timestamp,
        inputs,
        events: engine.setup.events,
        used_providers,
        creates_first: Vec::new(),
    };
    let inspector = Inspector { walk: Walk::new(engine, setting), state, changes };
    let walk = &inspector.walk;
    let errors = walk.run(&graph.dag, &Selection::whole(graph).nodes, &inspector);

    let output = |node| walk.value(node, walk.root()).cloned().unwrap_or_else(Value::dynamic);
    let outputs = Value::object(graph.names(ROOT).outputs.iter().map(|(name, &node)| (name.clone(), output(node))));
    let scope = walk.scope(walk.root());
    look(Inspection { evaluator: scope.evaluator(), outputs, diagnostics: walk.diagnostics(errors) })
}

impl Work for Inspector<'_> {
    fn start(&self, node: NodeId) -> Result<Jobs, Diagnostics> {
        self.walk.start(node).map(|jobs| Jobs::compute(jobs.count))
    }

    fn job(&self, node: NodeId, index: usize) -> Result<(), Diagnostics> {
        let Some(resource) = self.walk.graph.nodes[node].as_resource() else { return self.walk.job(node, index) };
        let (member, block) = (&self.walk.batch(node).members[index], &resource.schema.block);
        let found = self.changes.binary_search_by(|it| (&it.address, &it.deposed).cmp(&(&member.address, &None)));
        let change = found.ok().map(|at| &self.changes[at]);
        let stored = self.state.instances.get(&member.address).and_then(|instance| instance.current.as_ref());
        match (change, stored) {
            _ if resource.mode() == Mode::Ephemeral => {
                member.set(Value::unknown(block.ty()).with_marks(Marks::EPHEMERAL))
            }
            (Some(change), _) if !matches!(change.action, Action::Delete | Action::Forget) => {
                member.set(change.after.clone())
            }
            (_, Some(object)) => member.set(decode_stored(block, object)),
            (_, None) => {}
        }
        Ok(())
    }

    fn finish(&self, node: NodeId) -> Result<(), Diagnostics> {
        self.walk.finish(node)
    }

    fn is_slow(&self, _: NodeId) -> bool {
        false
    }
}
