//! Gathers what the walk found into a plan.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use rustc_hash::FxHashSet;
use terrane_addr::{AbsResource, Name};
use terrane_config::Input;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_plan::{Action, OutputChange, Plan, PlanMode, RelevantAttribute};
use terrane_state::{Instance, Output, State};
use terrane_value::{Type, Value};

use super::holding::Postponed;
use super::{Found, Planner, Write, moves};
use crate::graph::{Kind, NodeId, ROOT, Remainder};
use crate::object::{as_planned, set_object};
use crate::walk::Checks;

impl Planner<'_> {
    /// The caller adds the timestamp and the previous state.
    pub(super) fn into_plan(
        mut self,
        mut errors: Diagnostics,
        inputs: &BTreeMap<Name, Input>,
    ) -> (Plan, Postponed, Diagnostics) {
        let graph = self.walk.graph;
        let Found { writes, mut drift, undeclared, mut opened } = std::mem::take(self.found.get_mut());
        // As in OpenTofu, a destroy shows no verdicts.
        let checks = if self.mode() == PlanMode::Destroy { &Checks::default() } else { &self.walk.checks };
        let mut plan = Plan {
            mode: self.mode(),
            targets: self.options.targets.clone(),
            excludes: self.options.excludes.clone(),
            prior_state: prior_state(self.state, writes),
            checks: checks.results(graph),
            ..Plan::default()
        };
        for (name, variable) in &graph.config.root().variables {
            let given = inputs.get(name).map(|input| &input.value);
            match given.or(variable.default.as_ref()) {
                _ if variable.ephemeral => plan.ephemeral_variables.extend(given.map(|_| name.clone())),
                value => plan.variables.extend(value.map(|value| (name.clone(), value.clone()))),
            }
        }
        for (node, name, value) in self.walk.take_pins() {
            let is_expected = match graph.nodes[node].kind {
                Kind::Output(_) => self.deferrals.is_expected(node),
                _ => self.has_expected_instances(node),
            };
            if !is_expected {
                plan.pinned.insert(name, value);
            } else if !graph.nodes[node].is_root_output() {
                plan.expected_pins.insert(name, value);
            }
        }
        plan.earlier_triggers = self.earlier.triggers();
        let mut changed = self.plan_outputs(&mut plan);

        for (node, changes) in std::mem::take(&mut self.changes).into_iter().enumerate() {
            let first = plan.changes.len();
            plan.changes.extend(changes.into_inner().into_iter().flatten().filter_map(OnceLock::into_inner));
            changed.extend(plan.changes[first..].iter().any(|change| change.action != Action::NoOp).then_some(node));
        }
        plan.changes.extend(undeclared);
        for changes in [&mut plan.changes, &mut drift] {
            changes.sort_by(|a, b| (&a.address, &a.deposed).cmp(&(&b.address, &b.deposed)));
        }
        opened.sort_by(|a, b| a.address.cmp(&b.address));
        (plan.drift, plan.opened) = (drift, opened);
        plan.relevant = self.relevant_attributes(changed);

        let deferred = self.take_deferred(&mut plan);
        let (complete, mut postponed) = (errors.is_empty(), Postponed::new());
        if complete {
            let found;
            (postponed, found) = self.settle_deferrals(&mut plan, deferred);
            errors.extend(found);
            errors.extend(self.unused_imports());
            errors.extend(self.unmatched_addresses(&plan));
            errors.extend(moves::check_sources(&self.walk));
            let changes = plan.changes_with_deferred();
            errors.extend(changes.filter_map(|change| self.check_prevent_destroy(change).err()).flatten());
        }
        errors.extend(forgetting_warning(&plan));
        if complete && self.selection.remainder.is_none() {
            errors.extend(self.option_warnings(&plan));
            errors.extend(self.moves.warnings.clone());
        }
        let diagnostics = self.walk.diagnostics(errors);
        plan.errored = diagnostics.has_errors();
        (plan, postponed, diagnostics)
    }

    /// Returns the nodes of the outputs that change.
    fn plan_outputs(&self, plan: &mut Plan) -> Vec<NodeId> {
        let graph = self.walk.graph;
        let nothing = Output { value: Value::null(Type::Dynamic), sensitive: false };
        let mut changed = Vec::new();
        let declared = if self.mode() == PlanMode::Destroy { &BTreeMap::new() } else { &graph.config.root().outputs };
        for (name, declaration) in declared {
            let node = graph.names(ROOT).outputs[name];
            let Some(after) = self.walk.value(node, self.walk.root()).map(Value::unmarked).map(as_planned) else {
                continue;
            };
            // What a plan shows of an output must come true, and deferred objects have not been refreshed.
            let after = if self.deferrals.is_expected(node) { Value::dynamic() } else { after };
            let stored = self.state.outputs.get(name);
            let before = stored.unwrap_or(&nothing);
            let action = match stored {
                _ if after.is_null() && before.value.is_null() => Action::NoOp,
                None => Action::Create,
                Some(_) if after == before.value && declaration.sensitive == before.sensitive => Action::NoOp,
                Some(_) => Action::Update,
            };
            changed.extend((action != Action::NoOp).then_some(node));
            if after.is_wholly_known() {
                set_output(&mut plan.prior_state.outputs, name, &after, declaration.sensitive);
            }
            let hidden = before.sensitive || declaration.sensitive;
            let change = OutputChange {
                action,
                before: before.value.clone(),
                after,
                before_sensitive: hidden,
                after_sensitive: hidden,
            };
            plan.outputs.insert(name.clone(), change);
        }

        let gone = self.state.outputs.iter().filter(|(name, _)| !declared.contains_key(*name));
        for (name, Output { value, sensitive }) in gone.filter(|_| !self.selection.is_partial()) {
            let (before, after) = (value.clone(), nothing.value.clone());
            let change = OutputChange {
                action: Action::Delete,
                before,
                after,
                before_sensitive: *sensitive,
                after_sensitive: *sensitive,
            };
            plan.outputs.insert(name.clone(), change);
        }
        changed
    }

    /// The resource attributes that the changing declarations draw on, however indirectly.
    fn relevant_attributes(&self, changed: Vec<NodeId>) -> Vec<RelevantAttribute> {
        let graph = self.walk.graph;
        let drawn_on = graph.dag.upstream(changed);
        let mentions = graph.nodes.iter().zip(drawn_on).filter(|(_, used)| *used).flat_map(|(node, _)| &node.mentions);
        let mut seen = FxHashSet::default();
        let mut relevant = Vec::new();
        for mention in mentions.filter(|mention| seen.insert((mention.resource, &mention.key, &mention.path))) {
            relevant.extend(self.walk.frames_of(mention.resource).iter().map(|frame| {
                let resource = graph.resource(mention.resource).address.resource.clone();
                let resource = AbsResource { module: frame.address.clone(), resource };
                RelevantAttribute { resource, key: mention.key.clone(), path: mention.path.clone() }
            }));
        }
        relevant.sort_by(|a, b| (&a.resource, &a.key, &a.path).cmp(&(&b.resource, &b.key, &b.path)));
        relevant
    }

    fn option_warnings(&self, plan: &Plan) -> Vec<Diagnostic> {
        let deferred = Remainder::new(&plan.deferred);
        let unmatched =
            self.options.replace.iter().filter(|address| {
                !deferred.has(address) && !plan.changes.iter().any(|change| change.address == **address)
            });
        let mut warnings: Vec<_> = unmatched
            .map(|address| {
                let detail = format!("The plan has no instance {address}. -replace takes one instance, with its key.");
                Diagnostic::warning("Nothing to replace", detail)
            })
            .collect();
        if self.selection.is_partial() {
            let detail = "With -target or -exclude, the plan may lack changes that the configuration asks for.";
            warnings.push(Diagnostic::warning("Partial plan", detail));
        }
        warnings
    }
}

/// One for the whole plan, which lists each object anyway.
fn forgetting_warning(plan: &Plan) -> Option<Diagnostic> {
    let expected = plan.expected().map(|(_, change)| change);
    let mut forgotten = plan.changes.iter().chain(expected).filter(|change| change.action.forgets());
    let first = &forgotten.next()?.address;
    let others = match forgotten.count() {
        0 => String::new(),
        count => format!(" and {count} more"),
    };
    let detail = format!(
        "The object of {first}{others} will leave the state and go on existing. Only an import \
         brings a forgotten object back under management."
    );
    Some(Diagnostic::warning("Objects will be forgotten", detail))
}

/// A state holds no null outputs.
pub fn set_output(outputs: &mut BTreeMap<Name, Output>, name: &Name, value: &Value, sensitive: bool) {
    match value.is_null() {
        true => outputs.remove(name),
        false => outputs.insert(name.clone(), Output { value: value.unmarked(), sensitive }),
    };
}

fn prior_state(previous: &State, writes: Vec<Write>) -> State {
    let mut state = previous.clone();
    for Write { address, deposed, object } in writes {
        let Some((object, provider)) = object else {
            if let Some(instance) = state.instances.get_mut(&address) {
                set_object(instance, deposed, None);
                if instance.current.is_none() && instance.deposed.is_empty() {
                    state.instances.remove(&address);
                }
            }
            continue;
        };
        let empty = || Instance { provider: provider.clone(), current: None, deposed: BTreeMap::new() };
        let instance = state.instances.entry(address).or_insert_with(empty);
        if deposed.is_none() {
            instance.provider = provider;
        }
        set_object(instance, deposed, Some(object));
    }
    state
}
