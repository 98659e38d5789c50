//! `terraform_remote_state`, which reads the outputs of another state.

use std::sync::Arc;

use terrane_addr::ResourceInstance;
use terrane_provider::Problem;
use terrane_schema::{Attribute, Block};
use terrane_value::{Name, Type, Value};

use crate::host::{Checks, Draft, Fields, Outcome, Source, Stop};

/// The backends, which the program supplies so that this crate needs no network. `config` is null, an object or a map.
pub trait StateReader: Send + Sync {
    /// Reaches no store.
    fn check(&self, backend: &str, config: &Value) -> Result<(), Problem>;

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

pub(super) struct RemoteState(pub Arc<dyn StateReader>);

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
            checks.problems.extend(self.0.check(config.text("backend"), config.field("config")).err());
        }
    }

    fn read(&self, config: &Value, stop: &Stop) -> Outcome {
        self.read_at(None, config, stop)
    }

    fn read_at(&self, address: Option<&ResourceInstance>, config: &Value, _: &Stop) -> Outcome {
        let workspace = config.field("workspace").as_str().filter(|name| !name.is_empty());
        let outputs = self.0.outputs(address, config.text("backend"), config.field("config"), workspace)?;
        let defaults = config.field("defaults").entries().unwrap_or_default().iter().cloned();
        let mut object = Draft::of(config).with("outputs", Value::object(defaults.chain(outputs)));
        if !config.is_set("defaults") {
            object.set("defaults", Value::null(Type::Dynamic));
        }
        Ok(object.finish())
    }
}
