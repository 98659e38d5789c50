//! `import` blocks: which instance takes which object.

use std::collections::BTreeMap;
use std::fmt::Display;

use parking_lot::Mutex;
use terrane_addr::{InstanceKey, ModuleInstance, Name, ResourceInstance, Target};
use terrane_config::{Import, Input};
use terrane_diag::{Diagnostic, Diagnostics, Span, did_you_mean};
use terrane_eval::Evaluator;
use terrane_plan::{Action, Change, ImportKey, PlanMode};
use terrane_schema::Block;
use terrane_state::State;
use terrane_syntax::Expr;
use terrane_value::{Type, Value, View, convert};

use super::managed::instance_key;
use super::moves::{Moves, in_the_way};
use super::{Planner, generate, plan_from};
use crate::graph::Graph;
use crate::object::Site;
use crate::walk::{Binding, Expansion, each_object, evaluate_for_each};
use crate::{Engine, PlanOptions};

/// The key and the block for each instance that is to be imported.
pub struct Imports(Mutex<BTreeMap<ResourceInstance, (ImportKey, Option<Span>)>>);

impl Imports {
    /// `given` comes from the command line.
    pub fn new(given: Option<(&ResourceInstance, &str)>) -> Imports {
        Imports(Mutex::new(
            given.map(|(address, id)| (address.clone(), (ImportKey::Id(id.to_owned()), None))).into_iter().collect(),
        ))
    }

    pub fn key(&self, address: &ResourceInstance) -> Option<ImportKey> {
        self.0.lock().get(address).map(|(key, _)| key.clone())
    }
}

/// The `import` command: a plan that refreshes and changes nothing, and looks only at one instance and what it needs.
pub fn import(
    engine: &Engine<'_>,
    state: &State,
    inputs: &BTreeMap<Name, Input>,
    address: &ResourceInstance,
    id: &str,
) -> Result<State, Diagnostics> {
    let refuse = |detail: String| Err(Diagnostic::error("Cannot import", detail).into());
    if address.resource.mode != terrane_addr::Mode::Managed {
        return refuse(format!("{address} is not a managed resource."));
    }
    if state.instances.get(address).is_some_and(|instance| instance.current.is_some()) {
        return refuse(format!("The state has an object at {address} already. Remove it with `state rm` first."));
    }
    // What the instance refers to may be about to move.
    let mut moved = state.clone();
    let moves = Moves::apply(engine.setup.config, &mut moved)?;
    if let Some(from) = moves.origin(address) {
        return Err(in_the_way(from, address));
    }
    let targets = vec![Target::Instance(address.clone())];
    let options = PlanOptions { mode: PlanMode::RefreshOnly, skip_refresh: true, targets, ..PlanOptions::default() };
    let (plan, diagnostics) = plan_from(engine, moved, moves.on_trial(), inputs, &options, Some((address, id)), None)?;
    let mut imported = diagnostics.into_result(plan.prior_state)?;
    if imported.instances.get(address).is_none_or(|instance| instance.current.is_none()) {
        return refuse(format!("{address} cannot be planned yet. Apply what it depends on first."));
    }
    moves.undo(&mut imported, state);
    Ok(imported)
}

/// An error for each `import` block whose resource has no block and will get none.
///
/// It says that the object is wanted, so a plan must not take the missing block as a wish to delete it.
pub fn check_targets(graph: &Graph<'_>, state: &State, options: &PlanOptions) -> Result<(), Diagnostics> {
    if options.mode == PlanMode::RefreshOnly || (options.mode == PlanMode::Destroy && state.instances.is_empty()) {
        return Ok(());
    }
    let undeclared = graph.config.root().imports.iter().filter(|import| graph.find_resource(&import.to).is_none());
    let errors = undeclared.filter_map(|import| {
        let is_single =
            import.to.module.is_root() && import.for_each.is_none() && import.keys.iter().all(Option::is_none);
        let resource = import.to.resource.clone();
        let address = ResourceInstance { module: ModuleInstance::root(), resource, key: InstanceKey::None };
        let can_generate = is_single && !state.instances.contains_key(&address);
        let error = match (options.generate_config && options.mode == PlanMode::Normal, can_generate) {
            (true, true) => return None,
            (true, false) => {
                let detail =
                    "A block can be generated only for a single instance in the root module that the state lacks.";
                Diagnostic::error("Cannot generate configuration", detail)
            }
            (false, true) => no_target(&import.to, "Add a resource block for it, or plan with -generate-config-out."),
            (false, false) => no_target(&import.to, DECLARE_OR_REMOVE),
        };
        Some(error.at(&import.span))
    });
    errors.collect::<Diagnostics>().into_result(())
}

const DECLARE_OR_REMOVE: &str = "Declare it, or remove the import block if the object is no longer wanted there.";

fn no_target(address: &impl Display, advice: &str) -> Diagnostic {
    let detail = format!("The configuration has no {address} to import into. {advice}");
    Diagnostic::error("Import target does not exist", detail)
}

impl Planner<'_> {
    pub(super) fn evaluate_import(&self, import: &Import) -> Result<(), Diagnostics> {
        if self.mode() != PlanMode::Normal {
            return Ok(());
        }
        let scope = self.walk.scope(self.walk.root());
        let turns = match &import.for_each {
            Some(expr) => turns(&mut scope.evaluator(), expr)?,
            None => vec![None],
        };
        for binding in turns {
            let mut evaluator = scope.evaluator_with(&binding);
            let address = address(&mut evaluator, import)?;
            let key = match import.by_identity {
                true => ImportKey::Identity(self.identity(&mut evaluator, import)?),
                false => ImportKey::Id(id(&mut evaluator, &import.id)?),
            };
            if self.options.generate_config && self.walk.graph.find_resource(&import.to).is_none() {
                self.import_undeclared(import, &address, key)?;
            } else if let Some((_, Some(other))) =
                self.imports.0.lock().insert(address.clone(), (key, Some(import.span.clone())))
            {
                let [first, second] = if other.start < import.span.start {
                    [other, import.span.clone()]
                } else {
                    [import.span.clone(), other]
                };
                let detail = format!("{address} is imported at {first} already.");
                return Err(Diagnostic::error("Duplicate import", detail).at(&second).into());
            }
        }
        Ok(())
    }

    fn identity(&self, evaluator: &mut Evaluator<'_>, import: &Import) -> Result<Value, Diagnostics> {
        let (graph, type_name) = (self.walk.graph, &import.to.resource.type_name);
        let node = match graph.find_resource(&import.to) {
            Some(node) => graph.resource(node).provider,
            None => graph.import_provider(import)?,
        };
        let provider = &graph.provider(node).address.provider;
        let invalid = |detail: String| Diagnostic::error("Invalid import identity", detail).at(&import.id.span);
        let schema = self.walk.engine.pool.any(provider)?.identity_schema(type_name);
        let schema = schema.map_err(|problem| Diagnostic::from(problem).at(&import.id.span))?.ok_or_else(|| {
            invalid(format!("This version of {provider} has no identity for {type_name}. Import it by \"id\"."))
        })?;
        Ok(fit_identity(&evaluator.evaluate(&import.id)?, &schema.block, type_name).map_err(invalid)?)
    }

    fn import_undeclared(
        &self,
        import: &Import,
        address: &ResourceInstance,
        key: ImportKey,
    ) -> Result<(), Diagnostics> {
        let connection = self.walk.connection(self.walk.graph.import_provider(import)?, &InstanceKey::None, address)?;
        let site = Site::stored(&self.walk, None, address, None, connection)?;
        let found = site.import(&key)?;
        self.record(&site, None, Some(&found), None, true)?;
        let (generated, verdict) = generate::resource_block(&site, import.provider.as_ref(), &key, &found);
        let change = site.change(Action::NoOp, found.value.clone(), found.value);
        self.found.lock().undeclared.push(Change { import: Some(key), generated_config: Some(generated), ..change });
        verdict
    }

    /// An error for each import into an instance that the configuration does not have, whatever the state holds.
    pub(super) fn unused_imports(&self) -> Diagnostics {
        let imports = self.imports.0.lock();
        let unused = imports.iter().filter(|(address, (_, block))| {
            match self.walk.graph.find_resource(&address.config_resource()) {
                Some(node) => matches!(self.walk.find_member(node, address), Ok(None)),
                // `check_targets` has judged the blocks.
                None => block.is_none(),
            }
        });
        let errors = unused.map(|(address, (_, block))| {
            no_target(address, if block.is_some() { DECLARE_OR_REMOVE } else { "Declare it first." }).at(block.as_ref())
        });
        errors.collect()
    }
}

/// Unlike a resource's, an import's `for_each` may be a list.
fn turns(evaluator: &mut Evaluator<'_>, expr: &Expr) -> Result<Vec<Binding>, Diagnostics> {
    let value = evaluator.evaluate(expr)?;
    if let (View::List(items) | View::Tuple(items), true) = (value.view(), value.marks().is_empty()) {
        return Ok((0..).zip(items).map(|(at, item)| each_object(Value::int(at), item.clone())).collect());
    }
    match evaluate_for_each(evaluator, expr)? {
        Expansion::Unknown => {
            let detail = "An import's for_each must be known while planning.";
            Err(Diagnostic::error("Invalid for_each argument", detail).at(&expr.span).into())
        }
        expansion => Ok(expansion.members().into_iter().map(|(_, binding)| binding).collect()),
    }
}

fn address(evaluator: &mut Evaluator<'_>, import: &Import) -> Result<ResourceInstance, Diagnostics> {
    let mut keys = Vec::new();
    for key in &import.keys {
        keys.push(match key {
            None => InstanceKey::None,
            Some(expr) => {
                let value = evaluator.evaluate(expr)?;
                instance_key(&value).filter(|_| value.marks().is_empty()).ok_or_else(|| {
                    let detail = "A key must be a string or a whole number that is known now and is not sensitive.";
                    Diagnostic::error("Invalid import address", detail).at(&expr.span)
                })?
            }
        });
    }
    let key = keys.pop().unwrap_or_default();
    let steps = import.to.module.iter().zip(keys);
    let module = steps.fold(ModuleInstance::root(), |module, (name, key)| module.child(name.clone(), key));
    Ok(ResourceInstance { module, resource: import.to.resource.clone(), key })
}

fn id(evaluator: &mut Evaluator<'_>, expr: &Expr) -> Result<String, Diagnostics> {
    let id = convert(&evaluator.evaluate(expr)?, &Type::String).ok().filter(|id| id.marks().is_empty());
    match id.as_ref().and_then(Value::as_str) {
        Some(id) if !id.is_empty() => Ok(id.to_owned()),
        _ => {
            let detail =
                "It must be a string that is not empty, is known while planning, and is not sensitive or ephemeral.";
            Err(Diagnostic::error("Invalid import id", detail).at(&expr.span).into())
        }
    }
}

/// Converts to the type of the identity's schema. What is optional and left out becomes null.
fn fit_identity(given: &Value, block: &Block, type_name: &str) -> Result<Value, String> {
    if !given.is_wholly_known() || !given.deep_marks().is_empty() {
        return Err("It must be known while planning, and hold nothing sensitive or ephemeral.".into());
    }
    let names = || block.attributes.keys().map(|name| format!("{name:?}")).collect::<Vec<_>>().join(", ");
    let entries =
        given.entries().ok_or_else(|| format!("It must be an object. That of {type_name} has {}.", names()))?;
    if let Some((name, _)) = entries.iter().find(|(name, _)| !block.attributes.contains_key(name)) {
        let hint = did_you_mean(name, block.attributes.keys());
        return Err(format!("The identity of {type_name} has no {name:?}, only {}.{hint}", names()));
    }
    let mut fitted = Vec::with_capacity(block.attributes.len());
    for (name, attribute) in &block.attributes {
        let value = match given.get(name).filter(|value| !value.is_null()) {
            Some(value) => {
                convert(value, &attribute.ty).map_err(|error| format!("Its {name:?} is unsuitable: {error}."))?
            }
            None if attribute.required => return Err(format!("To import a {type_name}, it must give {name:?}.")),
            None => Value::null(attribute.ty.clone()),
        };
        fitted.push((name.clone(), value));
    }
    Ok(Value::object(fitted))
}
