//! `terraform_remote_state`, which reads the outputs of another state.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use terrane_addr::ResourceInstance;
use terrane_provider::Problem;
use terrane_schema::{Attribute, Block};
use terrane_value::{Marks, Name, Type, Value};

use crate::host::{Checks, Draft, Fields, Outcome, Source, Stop};

/// The backends, which the program supplies so that this crate needs no network. `config` is null, an object or a map.
pub trait StateReader: Send + Sync {
    /// Reaches no store.
    fn check(&self, backend: &str, config: &Value) -> Result<(), Problem>;

    /// The sensitive ones are marked.
    fn outputs(
        &self,
        address: Option<&ResourceInstance>,
        backend: &str,
        config: &Value,
        workspace: Option<&str>,
    ) -> Result<Vec<(Name, Value)>, Problem>;
}

pub(crate) struct NoBackends;

impl StateReader for NoBackends {
    fn check(&self, backend: &str, _: &Value) -> Result<(), Problem> {
        Err(Problem::unsupported(format!("the backend {backend:?}")))
    }

    fn outputs(
        &self,
        _: Option<&ResourceInstance>,
        backend: &str,
        config: &Value,
        _: Option<&str>,
    ) -> Result<Vec<(Name, Value)>, Problem> {
        self.check(backend, config).map(|()| Vec::new())
    }
}

pub(super) struct RemoteState {
    states: Arc<dyn StateReader>,
    /// By the arguments that name a state: whether each of its outputs is sensitive, as of the last read.
    seen: Mutex<HashMap<[Value; 3], BTreeMap<Name, bool>>>,
}

fn place(config: &Value) -> [Value; 3] {
    let argument = |name| config.get(name).filter(|it| !it.is_null()).cloned().unwrap_or(Value::null(Type::Dynamic));
    ["backend", "config", "workspace"].map(argument)
}

impl RemoteState {
    pub fn new(states: Arc<dyn StateReader>) -> RemoteState {
        RemoteState { states, seen: Mutex::default() }
    }

    fn outputs(&self, address: Option<&ResourceInstance>, config: &Value) -> Outcome<Vec<(Name, Value)>> {
        let place @ [backend, settings, workspace] = &place(config);
        let workspace = workspace.as_str().filter(|name| !name.is_empty());
        let outputs = self.states.outputs(address, backend.as_str().unwrap_or(""), settings, workspace);
        let flags = outputs.iter().flatten().map(|(name, it)| (name.clone(), it.marks().contains(Marks::SENSITIVE)));
        self.seen.lock().unwrap_or_else(PoisonError::into_inner).insert(place.clone(), flags.collect());
        outputs
    }
}

impl Source for RemoteState {
    fn block(&self) -> Block {
        Block::of_attributes([
            ("backend", Attribute::required(Type::String)),
            ("config", Attribute::optional(Type::Dynamic)),
            ("defaults", Attribute::optional(Type::Dynamic)),
            ("outputs", Attribute::computed(Type::Dynamic)),
            ("workspace", Attribute::optional(Type::String)),
        ])
    }

    fn is_instant(&self) -> bool {
        false
    }

    fn validate(&self, checks: &mut Checks<'_>) {
        let config = checks.config;
        for name in ["config", "defaults"] {
            let is_object = matches!(config.field(name).ty(), Type::Dynamic | Type::Map(_) | Type::Object(_));
            checks.require(is_object, name, "be an object or a map");
        }
        if checks.problems.is_empty() && config.field("backend").is_known() && config.field("config").is_wholly_known()
        {
            checks.problems.extend(self.states.check(config.text("backend"), config.field("config")).err());
        }
    }

    fn read(&self, config: &Value, stop: &Stop) -> Outcome {
        self.read_at(None, config, stop)
    }

    fn read_at(&self, address: Option<&ResourceInstance>, config: &Value, _: &Stop) -> Outcome {
        // As in OpenTofu, a sensitive output arrives without its mark.
        let outputs = self.outputs(address, config)?.into_iter().map(|(name, value)| (name, value.unmarked()));
        let defaults = config.field("defaults").entries().unwrap_or_default().iter().cloned();
        let mut object = Draft::of(config).with("outputs", Value::object(defaults.chain(outputs)));
        if !config.is_set("defaults") {
            object.set("defaults", Value::null(Type::Dynamic));
        }
        Ok(object.finish())
    }

    /// An output counts unless the other state has it in the open now. So do all, if that cannot be read.
    fn unmarked_secrets(&self, address: &ResourceInstance, result: &Value) -> Vec<Value> {
        let outputs = result.get("outputs").and_then(Value::entries).unwrap_or_default();
        let seen = || self.seen.lock().unwrap_or_else(PoisonError::into_inner).get(&place(result)).cloned();
        if !outputs.is_empty() && seen().is_none() {
            drop(self.outputs(Some(address), result));
        }
        let flags = seen().unwrap_or_default();
        let is_default = |name: &str, value| result.get("defaults").and_then(|it| it.get(name)) == Some(value);
        let secrets = outputs.iter().filter(|(name, it)| flags.get(name).copied().unwrap_or(!is_default(name, it)));
        secrets.map(|(_, value)| value.clone()).collect()
    }
}
