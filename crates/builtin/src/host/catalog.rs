//! What a built-in provider consists of. `S` is what its types share, such as the folder of the run.

use std::collections::BTreeMap;
use std::sync::Arc;

use terrane_addr::{Mode, ResourceInstance};
use terrane_provider::{FunctionError, FunctionSignature, MoveObject, Parameter, Problem};
use terrane_schema::{Block, Schema};
use terrane_value::{Name, Type, Value};

use super::{Checks, Draft, Outcome, Plan, Stop};

/// A managed resource type, a data source or an ephemeral resource type. Each is written as what it changes of
/// [`ResourceType::PLAIN`]. The last two are only validated and then read with `create`.
pub(crate) struct ResourceType<S = ()> {
    pub block: fn() -> Block,
    pub schema_version: u64,
    /// Whether the plugin is built on the legacy SDK, whose results may stray from its plans.
    pub is_legacy: bool,
    pub is_instant: bool,
    pub has_side_effects: bool,
    /// Adds to the checks that the schema implies.
    pub validate: fn(&mut Checks<'_>, &S),
    /// Completes an object of an older schema version, already read with today's attributes. None refuses it.
    pub upgrade: fn(u64, &Value) -> Option<Outcome>,
    /// None if the object is gone.
    pub refresh: fn(&Value, &Call<'_, S>) -> Outcome<Option<Value>>,
    pub plan: fn(&mut Plan<'_>) -> Outcome<()>,
    /// Makes the object from its plan or, where there is none, from its configuration.
    pub create: fn(&Value, &Call<'_, S>) -> Outcome,
    pub update: fn(&Value) -> Outcome,
    pub delete: fn(&Value, &Call<'_, S>) -> Outcome<()>,
    /// Fills in an empty object from an ID.
    pub import: Option<fn(&str, Draft) -> Outcome>,
    /// Fills in an empty object from one of another type. None if that move is not possible.
    pub adopt: fn(&MoveObject<'_>, Draft) -> Option<Outcome>,
    /// Of the result of a data source.
    pub unmarked_secrets: fn(&Value, &Call<'_, S>) -> Vec<Value>,
}

impl<S> ResourceType<S> {
    /// Its objects exist only in the state, and are what was configured.
    pub const PLAIN: Self = ResourceType {
        block: Block::default,
        schema_version: 0,
        is_legacy: false,
        is_instant: true,
        has_side_effects: false,
        validate: |_, _| {},
        upgrade: |_, _| None,
        refresh: |prior, _| Ok(Some(prior.clone())),
        plan: |_| Ok(()),
        create: |planned, _| Ok(planned.clone()),
        update: |planned| Ok(planned.clone()),
        delete: |_, _| Ok(()),
        import: None,
        adopt: |_, _| None,
        unmarked_secrets: |_, _| Vec::new(),
    };
}

/// What a type has at hand besides its object.
pub(crate) struct Call<'a, S = ()> {
    pub shared: &'a S,
    pub stop: &'a Stop,
    /// Given only to a data source, whose result may depend on it.
    pub address: Option<&'a ResourceInstance>,
}

/// Every function of a built-in takes one argument, which is known and not null.
type Function = Box<dyn Fn(&Value) -> Result<Value, String> + Send + Sync>;

pub(super) struct Entry<S> {
    pub mode: Mode,
    pub name: &'static str,
    pub schema: Arc<Schema>,
    pub behaviour: ResourceType<S>,
}

pub(crate) struct Catalog<S = ()> {
    pub(super) shared: S,
    pub(super) entries: Vec<Entry<S>>,
    pub(super) signatures: Arc<BTreeMap<Name, FunctionSignature>>,
    functions: Vec<(&'static str, Function)>,
}

impl<S> Catalog<S> {
    pub fn new(shared: S) -> Self {
        Catalog { shared, entries: Vec::new(), signatures: Arc::default(), functions: Vec::new() }
    }

    pub fn with(mut self, mode: Mode, name: &'static str, behaviour: ResourceType<S>) -> Self {
        let schema = Arc::new(Schema { version: behaviour.schema_version, block: (behaviour.block)() });
        self.entries.push(Entry { mode, name, schema, behaviour });
        self
    }

    pub fn function(
        mut self,
        name: &'static str,
        parameter: (&str, Type),
        returns: Type,
        run: impl Fn(&Value) -> Result<Value, String> + Send + Sync + 'static,
    ) -> Self {
        let parameter = Parameter { name: parameter.0.into(), ty: parameter.1, ..Parameter::default() };
        let signature = FunctionSignature { parameters: vec![parameter], returns, ..FunctionSignature::default() };
        Arc::make_mut(&mut self.signatures).insert(name.into(), signature);
        self.functions.push((name, Box::new(run)));
        self
    }

    pub(super) fn find(&self, mode: Mode, name: &str) -> Outcome<&Entry<S>> {
        let kind = match mode {
            Mode::Managed => "resource type",
            Mode::Data => "data source",
            Mode::Ephemeral => "ephemeral resource type",
        };
        let found = self.entries.iter().find(|entry| entry.mode == mode && entry.name == name);
        found.ok_or_else(|| Problem::unsupported(format!("the {kind} {name}")))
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
