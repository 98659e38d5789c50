//! Notes the secrets that pass through a run, for whoever prints its plans, events and diagnostics.
//!
//! Marks do not cross the wire, so a provider quotes a secret like any other value. Nothing here changes a plan.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use terrane_addr::{Mode, Name, Provider, ResourceInstance};
use terrane_config::Input;
use terrane_plan::{Confidant, Confided, Plan};
use terrane_schema::{Block, sensitive_paths, without_write_only};
use terrane_state::{Object, State};
use terrane_value::{Marks, Value};

use crate::Engine;
use crate::object::decode_stored;

#[derive(Default)]
pub struct Notes<'a> {
    confidant: Option<&'a dyn Confidant>,
    marked: Mutex<FxHashSet<Value>>,
    unmarked: Mutex<FxHashSet<Value>>,
    /// The stored results of reading other states. To tell their secrets, those states must be read again, so that
    /// waits for the read that most of them get anyway.
    unasked: Mutex<BTreeMap<ResourceInstance, Arc<Object>>>,
}

impl<'a> Engine<'a> {
    /// Without one, events and diagnostics may quote secrets that nobody knows to be such.
    pub fn confiding_in(mut self, confidant: &'a dyn Confidant) -> Engine<'a> {
        self.notes.confidant = Some(confidant);
        self
    }

    /// Takes these for secrets wherever they turn up, though they have no mark.
    pub fn note_unmarked(&self, secrets: impl IntoIterator<Item = Value>) {
        for secret in secrets {
            if self.notes.unmarked.lock().insert(secret.unmarked())
                && let Some(confidant) = self.notes.confidant
            {
                confidant.confide_unmarked(&secret);
            }
        }
    }

    /// Of all that this engine has planned and applied.
    pub fn secrets(&self) -> Confided {
        let all = |values: &Mutex<FxHashSet<Value>>| values.lock().iter().cloned().collect();
        Confided { marked: all(&self.notes.marked), unmarked: all(&self.notes.unmarked) }
    }

    pub(crate) fn confide(&self, owner: Option<&ResourceInstance>, value: &Value) {
        if let Some(confidant) = self.notes.confidant {
            confidant.confide(owner, value);
        }
    }

    pub(crate) fn note_inputs(&self, inputs: &BTreeMap<Name, Input>) {
        for (name, variable) in self.setup.config.root().variables.iter().filter(|(_, it)| it.sensitive || it.ephemeral)
        {
            let value = inputs.get(name).map(|input| &input.value).or(variable.default.as_ref());
            value.into_iter().for_each(|value| self.confide(None, &value.clone().with_marks(Marks::SENSITIVE)));
        }
    }

    /// The configuration of a resource whose object is stored.
    pub(crate) fn note_arguments(&self, block: &Block, config: &Value) {
        if config.deep_marks().is_empty() {
            return;
        }
        let config = without_write_only(block, config);
        for argument in sensitive_paths(block, &config).iter().filter_map(|path| config.at(path)) {
            let paths = argument.marked_paths(Marks::SENSITIVE);
            let parts = paths.iter().filter_map(|path| argument.at(path)).filter(|part| part.is_wholly_known());
            self.notes.marked.lock().extend(parts.map(Value::unmarked));
        }
    }

    /// With null for each secret and each copy of one.
    pub(crate) fn without_secrets(&self, value: &Value) -> Value {
        let is_in = |value: &Value| self.notes.confidant.is_some_and(|confidant| confidant.is_in(value));
        let is_secret_key = |(key, _): &(Name, Value)| is_in(&Value::from_name(key.clone()));
        match (value.entries(), value.elements()) {
            _ if value.deep_marks().is_empty() && !is_in(value) => value.clone(),
            (Some(entries), _) if value.marks().is_empty() && !entries.iter().any(is_secret_key) => value
                .with_entries(entries.iter().map(|(key, item)| (key.clone(), self.without_secrets(item))).collect()),
            (_, Some(items)) if value.marks().is_empty() => {
                value.with_elements(items.iter().map(|item| self.without_secrets(item)).collect())
            }
            _ => Value::null(value.ty()),
        }
    }

    pub(crate) fn note_marks_of(&self, state: &State) {
        if let Some(confidant) = self.notes.confidant {
            confidant.confide_state(state);
        }
    }

    /// Before a plan.
    pub(crate) fn note_state(&self, state: &State) {
        self.note_marks_of(state);
        let built_in = Provider::terraform();
        let results = state.instances.iter().filter(|(address, instance)| {
            address.resource.mode == Mode::Data
                && instance.provider.config.provider == built_in
                && !self.overrides.providers.contains_key(&instance.provider.config)
                && !self.overrides.resources.contains_key(&address.config_resource())
        });
        let results = results.filter_map(|(address, instance)| Some((address.clone(), instance.current.clone()?)));
        self.notes.unasked.lock().extend(results);
    }

    /// After a data source has been read.
    pub(crate) fn note_result(&self, address: &ResourceInstance, secrets: Vec<Value>) {
        self.note_unmarked(secrets);
        if let Some(object) = self.notes.unasked.lock().remove(address) {
            self.ask(address, &object);
        }
    }

    /// Before work on an object that may have drawn on a data source which will not be read first.
    pub(crate) fn note_stored_results(&self) {
        let mut unasked = self.notes.unasked.lock();
        while let Some((address, object)) = unasked.pop_first() {
            self.ask(&address, &object);
        }
    }

    fn ask(&self, address: &ResourceInstance, object: &Object) {
        if let Some(provider) = self.setup.providers.get(&Provider::terraform())
            && let Ok(Some(schema)) = provider.resource_schema(Mode::Data, &address.resource.type_name)
        {
            self.note_unmarked(provider.unmarked_secrets(address, &decode_stored(&schema.block, object).unmarked()));
        }
    }

    /// Gives a new plan what is needed to show it, here or in another job.
    pub(crate) fn note_in(&self, mut plan: Plan) -> Plan {
        self.note_stored_results();
        plan.secrets = self.secrets();
        if let Some(confidant) = self.notes.confidant {
            for item in plan.deferred.iter_mut().filter(|item| !item.note.is_empty()) {
                item.note = confidant.scrub_about(&item.address.to_string(), &item.note);
            }
        }
        plan
    }

    /// Before an apply, which may be the first that this engine hears of the plan.
    pub(crate) fn note_plan(&self, plan: &Plan) {
        self.notes.marked.lock().extend(plan.secrets.marked.iter().cloned());
        self.note_unmarked(plan.secrets.unmarked.iter().cloned());
        if let Some(confidant) = self.notes.confidant {
            confidant.confide_plan(plan);
        }
    }
}
