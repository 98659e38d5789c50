//! What validate, plan and apply have in common: module instances, their values, and configured providers.
//!
//! Each phase handles managed resources and data sources itself, and hands every other node to [`Walk`].

mod batch;
mod checks;
mod conditions;
mod ephemeral;
mod existing;
mod expansion;
mod functions;
mod pins;
mod providers;
mod readiness;
mod scope;
mod values;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::OnceLock;

use parking_lot::Mutex;
use terrane_addr::{ModuleInstance, Name, Target};
use terrane_config::{Input, ModuleId};
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_eval::{Context, Memo};
use terrane_plan::{EventSink, PlanMode};
use terrane_value::Value;

pub use self::batch::{Batch, Member};
pub use self::checks::Checks;
pub use self::conditions::Rules;
pub use self::existing::LeftOut;
pub use self::expansion::{Expansion, Unexpanded, binding_of_key, each_object, evaluate_for_each, unknown_binding};
pub use self::providers::{Connection, missing_provider};
pub use self::readiness::{Readiness, lacks_kind};
pub use self::scope::Scope;
use crate::dag::Dag;
use crate::graph::{Graph, Kind, NodeId, ROOT};
use crate::schedule::{self, Jobs, Lane, Limits, Work};
use crate::{Engine, Interrupt};

/// Most nodes take microseconds to validate, so with fewer it tends to be over before a second core is of use.
const NODES_TO_VALIDATE_ALONE: usize = 400;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// Each module and resource has one instance, which stands for any.
    Validate,
    Plan(PlanMode),
    Apply(PlanMode),
    /// Values are only looked at, and no condition is checked.
    Inspect,
}

pub struct Walk<'w> {
    pub engine: &'w Engine<'w>,
    pub graph: &'w Graph<'w>,
    pub phase: Phase,
    pub events: &'w dyn EventSink,
    pub checks: Checks,
    /// By node: whether `create_before_destroy` holds. Empty in a phase that changes nothing.
    pub creates_first: Vec<bool>,
    context: Context,
    inputs: &'w BTreeMap<Name, Input>,
    /// By node: the providers that this walk will call.
    used_providers: Vec<bool>,
    /// By module.
    frames: Vec<OnceLock<Vec<Frame>>>,
    /// By node.
    batches: Vec<OnceLock<Batch>>,
    connections: Vec<OnceLock<providers::Connections>>,
    ephemerals: ephemeral::Leases,
    unexpanded: Mutex<BTreeMap<NodeId, Vec<Unexpanded>>>,
    census: expansion::Census,
    pins: pins::Pins<'w>,
    warnings: Mutex<Diagnostics>,
}

/// One instance of a module.
pub struct Frame {
    pub module: ModuleId,
    pub address: ModuleInstance,
    /// Its place among the frames of its module, and that of its parent.
    pub index: usize,
    parent: usize,
    /// `count` or `each`, for the arguments of its call.
    binding: Binding,
    values: Box<[OnceLock<Value>]>,
    calls: Box<[OnceLock<Called>]>,
}

pub type Binding = Option<(&'static str, Value)>;

/// The instances of one module call in one frame.
struct Called {
    expansion: Expansion,
    frames: Range<usize>,
    arguments: Memo,
    /// All outputs of all instances, built when first asked for.
    value: OnceLock<Value>,
}

pub struct Setting<'w> {
    pub phase: Phase,
    /// The time of the plan. Empty while validating.
    pub timestamp: Name,
    pub inputs: &'w BTreeMap<Name, Input>,
    pub events: &'w dyn EventSink,
    pub used_providers: Vec<bool>,
    pub creates_first: Vec<bool>,
}

impl<'w> Walk<'w> {
    pub fn new(engine: &'w Engine<'w>, setting: Setting<'w>) -> Walk<'w> {
        let Setting { phase, timestamp, inputs, events, used_providers, creates_first } = setting;
        let graph = &engine.graph;
        engine.note_inputs(inputs);
        let function_phase = match phase {
            Phase::Validate => terrane_functions::Phase::Validate,
            Phase::Plan(_) => terrane_functions::Phase::Plan { timestamp },
            Phase::Apply(_) | Phase::Inspect => terrane_functions::Phase::Apply { timestamp },
        };
        let mut context = Context::new(function_phase, engine.setup.context);
        // Providers and provisioners write files, but none does in a validation.
        context.environment.files_may_change = phase != Phase::Validate;
        let mut frames: Vec<_> = cells(graph.names.len());
        frames[0] = vec![Frame::new(graph, ROOT, ModuleInstance::root(), (0, 0), None)].into();
        Walk {
            engine,
            graph,
            phase,
            events,
            checks: Checks::default(),
            creates_first,
            context,
            inputs,
            used_providers,
            frames,
            batches: cells(graph.nodes.len()),
            connections: cells(graph.nodes.len()),
            ephemerals: Default::default(),
            unexpanded: Mutex::default(),
            census: Default::default(),
            pins: Default::default(),
            warnings: Mutex::default(),
        }
    }

    /// Runs a phase's work, keeping ephemeral resources open for as long as it lasts.
    pub fn run(&self, dag: &Dag, live: &[bool], work: &dyn Work) -> Diagnostics {
        let setup = &self.engine.setup;
        let is_brief = self.phase == Phase::Validate && dag.len() < NODES_TO_VALIDATE_ALONE;
        let limits = Limits { compute: if is_brief { 1 } else { schedule::cores() }, provider: setup.parallelism };
        let mut errors = self.with_leases(|| schedule::run(dag, live, work, limits, setup.interrupt));
        if setup.interrupt.is_raised() {
            errors.push(Interrupt::error());
        }
        errors
    }

    /// The walk's warnings and these errors, in a stable order.
    pub fn diagnostics(&self, errors: Diagnostics) -> Diagnostics {
        let mut diagnostics = std::mem::take(&mut *self.warnings.lock());
        diagnostics.extend(errors);
        diagnostics.sort();
        diagnostics
    }

    pub fn warn(&self, warning: Diagnostic) {
        self.warnings.lock().push(warning);
    }

    /// Keeps the warnings, and fails with the errors.
    pub fn sift(&self, diagnostics: impl IntoIterator<Item = Diagnostic>) -> Result<(), Diagnostics> {
        let mut errors = Diagnostics::new();
        for diagnostic in diagnostics {
            if diagnostic.is_error() { errors.push(diagnostic) } else { self.warn(diagnostic) }
        }
        errors.into_result(())
    }

    /// Empty until the module's call has been evaluated.
    pub fn frames(&self, module: ModuleId) -> &[Frame] {
        self.frames[module.0 as usize].get().map_or(&[], Vec::as_slice)
    }

    pub fn frames_of(&self, node: NodeId) -> &[Frame] {
        self.frames(self.graph.nodes[node].module)
    }

    pub fn root(&self) -> &Frame {
        &self.frames(ROOT)[0]
    }

    /// `Ok(None)` if the configuration has no such instance, and an error if that is not known.
    pub fn find_frame(&self, address: &ModuleInstance) -> Result<Option<&Frame>, NotExpanded> {
        let mut frame = self.root();
        for step in address.iter() {
            let Some(&call) = self.graph.names(frame.module).calls.get(&step.name) else { return Ok(None) };
            let called = frame.calls[self.graph.nodes[call].slot].get().ok_or(NotExpanded)?;
            if matches!(called.expansion, Expansion::Unknown) {
                return Err(NotExpanded);
            }
            let Some(at) = called.expansion.position(&step.key) else { return Ok(None) };
            frame = &self.frames(self.graph.call(call).child)[called.frames.start + at];
        }
        Ok(Some(frame))
    }

    fn parent(&self, frame: &Frame) -> Option<&Frame> {
        self.frames(self.graph.config.node(frame.module).parent?).get(frame.parent)
    }

    /// `None` until the node has finished.
    pub fn value<'f>(&self, node: NodeId, frame: &'f Frame) -> Option<&'f Value> {
        frame.values[self.graph.nodes[node].slot].get()
    }

    /// The first value stands.
    fn publish(&self, node: NodeId, frame: &Frame, value: Value) {
        frame.values[self.graph.nodes[node].slot].get_or_init(|| value);
    }

    fn expand_call(&self, node: NodeId) -> Result<(), Diagnostics> {
        let call = self.graph.call(node);
        let name = &call.declaration.name;
        let expansions = self.frames_of(node).iter().map(|frame| {
            let whole = || Target::Module(frame.address.child(name.clone(), Default::default()));
            self.expand(node, frame, &call.declaration.repetition, whole)
        });
        let expansions: Vec<_> = expansions.collect::<Result<_, _>>()?;
        let mut children = Vec::new();
        for (frame, expansion) in self.frames_of(node).iter().zip(expansions) {
            let first = children.len();
            for (key, binding) in self.members_of(&expansion, &call.declaration.repetition) {
                let address = frame.address.child(name.clone(), key);
                children.push(Frame::new(self.graph, call.child, address, (children.len(), frame.index), binding));
            }
            let (arguments, value) = Default::default();
            let called = Called { expansion, frames: first..children.len(), arguments, value };
            frame.calls[self.graph.nodes[node].slot].get_or_init(|| called);
        }
        self.frames[call.child.0 as usize].get_or_init(|| children);
        Ok(())
    }
}

/// The walk did not get as far as finding which instances exist.
pub struct NotExpanded;

/// Every node but a managed resource, a data source or an import.
impl Work for Walk<'_> {
    fn start(&self, node: NodeId) -> Result<Jobs, Diagnostics> {
        match &self.graph.nodes[node].kind {
            Kind::Variable(_) | Kind::Local(_) | Kind::Output(_) | Kind::Check(_) => {
                self.expect_checks(node, self.frames_of(node).iter().map(|frame| self.object_name(node, frame)));
                Ok(Jobs::compute(self.frames_of(node).len()))
            }
            Kind::Call(_) => self.expand_call(node).map(|()| Jobs::NONE),
            Kind::Provider(_) => self.start_provider(node),
            Kind::Resource(_) => Ok(self.resource_jobs(node, self.expand_resource(node)?.members.len())),
            Kind::CallEnd(_) | Kind::Import(_) => Ok(Jobs::NONE),
        }
    }

    fn job(&self, node: NodeId, index: usize) -> Result<(), Diagnostics> {
        let frame = || &self.frames_of(node)[index];
        match &self.graph.nodes[node].kind {
            Kind::Variable(variable) => {
                self.failing_on_use(node, frame(), self.evaluate_variable(node, variable, frame()))
            }
            Kind::Local(local) => self.failing_on_use(node, frame(), self.evaluate_local(node, local, frame())),
            Kind::Output(output) => self.evaluate_output(node, output, frame()),
            Kind::Check(check) => self.evaluate_check(node, check, frame()),
            Kind::Provider(_) => self.configure_provider(node, index, false),
            Kind::Resource(_) => self.open_ephemeral(node, &self.batch(node).members[index], false),
            Kind::Call(_) | Kind::CallEnd(_) | Kind::Import(_) => Ok(()),
        }
    }

    fn finish(&self, node: NodeId) -> Result<(), Diagnostics> {
        if self.graph.nodes[node].as_resource().is_some() {
            self.publish_resource(node);
        }
        Ok(())
    }

    fn is_slow(&self, node: NodeId) -> bool {
        self.graph.nodes[node].as_resource().is_some() && self.resource_jobs(node, 1).lane == Lane::Provider
    }
}

impl Frame {
    fn new(
        graph: &Graph<'_>,
        module: ModuleId,
        address: ModuleInstance,
        at: (usize, usize),
        binding: Binding,
    ) -> Frame {
        let names = graph.names(module);
        let (values, calls) = (cells(names.value_slots).into(), cells(names.call_slots).into());
        Frame { module, address, index: at.0, parent: at.1, binding, values, calls }
    }
}

pub fn cells<T>(count: usize) -> Vec<OnceLock<T>> {
    std::iter::repeat_with(OnceLock::new).take(count).collect()
}
