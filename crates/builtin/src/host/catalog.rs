//! What a built-in provider consists of.

use std::collections::BTreeMap;
use std::sync::Arc;

use terrane_addr::{Mode, ResourceInstance};
use terrane_provider::{FunctionError, FunctionSignature, MoveObject, Parameter, Problem};
use terrane_schema::{Block, Schema};
use terrane_value::{Name, Type, Value};

use super::{Checks, Draft, Outcome, Plan, Stop};

/// A managed resource type. By default an object exists only in the state.
pub(crate) trait Resource: Send + Sync {
    fn block(&self) -> Block;

    fn schema_version(&self) -> u64 {
        0
    }

    /// Whether the plugin is built on the legacy SDK, whose results may stray from its plans.
    fn is_legacy(&self) -> bool {
        false
    }

    fn is_instant(&self) -> bool {
        true
    }

    fn has_side_effects(&self) -> bool {
        false
    }

    /// Adds to the checks that the schema implies.
    fn validate(&self, _checks: &mut Checks<'_>) {}

    /// Completes an object of an older schema version, already read with today's attributes. None refuses it.
    fn upgrade(&self, _version: u64, _stored: &Value) -> Option<Outcome> {
        None
    }

    /// None if the object is gone.
    fn refresh(&self, prior: &Value) -> Outcome<Option<Value>> {
        Ok(Some(prior.clone()))
    }

    fn plan(&self, plan: &mut Plan<'_>) -> Outcome<()>;

    fn create(&self, planned: &Value, stop: &Stop) -> Outcome;

    fn update(&self, planned: &Value) -> Outcome {
        Ok(planned.clone())
    }

    fn delete(&self, _prior: &Value, _stop: &Stop) -> Outcome<()> {
        Ok(())
    }

    /// Fills in an empty object. None if the type cannot be imported.
    fn import(&self, _id: &str, _empty: Draft) -> Option<Outcome> {
        None
    }

    /// Fills in an empty object from one of another type. None if that move is not possible.
    fn adopt(&self, _request: &MoveObject<'_>, _empty: Draft) -> Option<Outcome> {
        None
    }
}

/// A data source or an ephemeral resource type.
pub(crate) trait Source: Send + Sync {
    fn block(&self) -> Block;

    fn is_instant(&self) -> bool {
        true
    }

    /// Adds to the checks that the schema implies.
    fn validate(&self, _checks: &mut Checks<'_>) {}

    fn read(&self, config: &Value, stop: &Stop) -> Outcome;

    /// For a data source whose result depends on its own address.
    fn read_at(&self, _address: Option<&ResourceInstance>, config: &Value, stop: &Stop) -> Outcome {
        self.read(config, stop)
    }

    fn unmarked_secrets(&self, _address: &ResourceInstance, _result: &Value) -> Vec<Value> {
        Vec::new()
    }
}

/// Every function of a built-in takes one argument, which is known and not null.
type Function = Box<dyn Fn(&Value) -> Result<Value, String> + Send + Sync>;

pub(super) struct Entry<T: ?Sized> {
    pub name: &'static str,
    pub schema: Arc<Schema>,
    pub behaviour: Box<T>,
}

#[derive(Default)]
pub(crate) struct Catalog {
    pub(super) resources: Vec<Entry<dyn Resource>>,
    pub(super) sources: Vec<(Mode, Entry<dyn Source>)>,
    pub(super) signatures: Arc<BTreeMap<Name, FunctionSignature>>,
    functions: Vec<(&'static str, Function)>,
}

impl Catalog {
    pub fn resource(mut self, name: &'static str, resource: impl Resource + 'static) -> Catalog {
        let schema = Arc::new(Schema { version: resource.schema_version(), block: resource.block() });
        self.resources.push(Entry { name, schema, behaviour: Box::new(resource) });
        self
    }

    pub fn data(self, name: &'static str, source: impl Source + 'static) -> Catalog {
        self.source(Mode::Data, name, Box::new(source))
    }

    pub fn ephemeral(self, name: &'static str, source: impl Source + 'static) -> Catalog {
        self.source(Mode::Ephemeral, name, Box::new(source))
    }

    fn source(mut self, mode: Mode, name: &'static str, behaviour: Box<dyn Source>) -> Catalog {
        self.sources
            .push((mode, Entry { name, schema: Arc::new(Schema { version: 0, block: behaviour.block() }), behaviour }));
        self
    }

    pub fn function(
        mut self,
        name: &'static str,
        parameter: (&str, Type),
        returns: Type,
        run: impl Fn(&Value) -> Result<Value, String> + Send + Sync + 'static,
    ) -> Catalog {
        let (parameter, ty) = (parameter.0.into(), parameter.1);
        let parameter =
            Parameter { name: parameter, ty, allow_null: false, allow_unknown: false, description: String::new() };
        let signature = FunctionSignature {
            parameters: vec![parameter],
            variadic: None,
            returns,
            summary: String::new(),
            description: String::new(),
            deprecation: None,
        };
        Arc::make_mut(&mut self.signatures).insert(name.into(), signature);
        self.functions.push((name, Box::new(run)));
        self
    }

    pub(super) fn find_resource(&self, name: &str) -> Outcome<&Entry<dyn Resource>> {
        let found = self.resources.iter().find(|entry| entry.name == name);
        found.ok_or_else(|| Problem::unsupported(format!("the resource type {name}")))
    }

    pub(super) fn find_source(&self, mode: Mode, name: &str) -> Outcome<&Entry<dyn Source>> {
        let found = self.sources.iter().find(|(kind, entry)| *kind == mode && entry.name == name);
        let kind = if mode == Mode::Data { "data source" } else { "ephemeral resource type" };
        found.map(|(_, entry)| entry).ok_or_else(|| Problem::unsupported(format!("the {kind} {name}")))
    }

    pub(super) fn call(&self, name: &str, arguments: &[Value]) -> Result<Value, FunctionError> {
        let fail = |message, argument| Err(FunctionError { message, argument });
        match (self.functions.iter().find(|(other, _)| *other == name), arguments) {
            (None, _) => fail(format!("the provider has no function {name}"), None),
            (_, [argument]) if argument.is_null() => fail("the argument must not be null".into(), Some(0)),
            (Some((_, run)), [argument]) => run(argument).or_else(|message| fail(message, Some(0))),
            _ => fail(format!("{name} takes one argument"), None),
        }
    }
}
