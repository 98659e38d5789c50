//! One object and its provider: the calls that plan and apply both make, and the checks on their answers.

mod decide;
mod estimate;
mod identity;
mod ignore;
mod stored;

use std::fmt::Display;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use parking_lot::Mutex;
use terrane_addr::{DeposedKey, Mode, ResourceInstance};
use terrane_config::Resource;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_eval::span_of_path;
use terrane_plan::{Action, Activity, Change, DeferralReason, Event, EventKind};
use terrane_provider::{Deferral, Problem, ReadData, Reply};
use terrane_schema::{Block, Schema, msgpack, sensitive_paths};
use terrane_value::{Marks, Path, PathError, Type, Value, View};

pub use self::decide::{Decided, Wish, reach, replacement};
pub use self::estimate::estimate;
pub use self::identity::excuse_changed_identity;
pub use self::ignore::revert_at;
pub use self::stored::{Loaded, decode_stored, set_object, stored_object};
use crate::graph::NodeId;
use crate::walk::{Connection, Readiness, Walk, lacks_kind};

/// Everything needed to talk to a provider about one object.
pub struct Site<'w> {
    pub walk: &'w Walk<'w>,
    pub address: &'w ResourceInstance,
    pub deposed: Option<DeposedKey>,
    pub connection: Connection<'w>,
    pub schema: Arc<Schema>,
    /// `None` if the resource's block is gone.
    pub node: Option<NodeId>,
    pub meta: Option<&'w Value>,
    /// Set when the errors of a call mean only that the provider cannot answer yet.
    pub deferral: OnceLock<DeferralReason>,
    /// The configurations and objects that the provider has seen, with their marks.
    confided: Mutex<Vec<Value>>,
}

impl<'w> Site<'w> {
    pub fn declared(
        walk: &'w Walk<'w>,
        node: NodeId,
        address: &'w ResourceInstance,
        connection: Connection<'w>,
    ) -> Result<Site<'w>, Diagnostics> {
        let resource = walk.graph.resource(node);
        let provider = walk.engine.overrides.resources.get(&resource.address).unwrap_or(connection.provider);
        let connection = Connection { provider, ..connection };
        let meta = resource.provider_meta.get_or_init(|| provider_meta(walk, node, connection));
        let (meta, schema) = (meta.as_ref().map_err(Clone::clone)?.as_ref(), resource.schema.clone());
        Ok(Site {
            walk,
            address,
            deposed: None,
            connection,
            schema,
            node: Some(node),
            meta,
            deferral: OnceLock::new(),
            confided: Mutex::default(),
        })
    }

    /// For an object from the state, whose resource may or may not be declared.
    pub fn stored(
        walk: &'w Walk<'w>,
        node: Option<NodeId>,
        address: &'w ResourceInstance,
        deposed: Option<DeposedKey>,
        connection: Connection<'w>,
    ) -> Result<Site<'w>, Diagnostics> {
        walk.engine.note_stored_results();
        if let Some(node) = node {
            return Ok(Site { deposed, ..Site::declared(walk, node, address, connection)? });
        }
        let name = &address.resource.type_name;
        let schema = connection.provider.resource_schema(address.resource.mode, name).map_err(Diagnostic::from)?;
        let schema = schema.ok_or_else(|| {
            let provider = &connection.address.config.provider;
            let detail = format!("The state holds {address}, but this version of {provider} has no type {name:?}.");
            Diagnostic::error("Unknown resource type", detail)
        })?;
        Ok(Site {
            walk,
            address,
            deposed,
            connection,
            schema,
            node: None,
            meta: None,
            deferral: OnceLock::new(),
            confided: Mutex::default(),
        })
    }

    pub fn declaration(&self) -> Option<&'w Resource> {
        self.node.map(|node| self.walk.graph.resource(node).declaration)
    }

    pub fn block(&self) -> &Block {
        &self.schema.block
    }

    pub fn type_name(&self) -> &str {
        &self.address.resource.type_name
    }

    pub fn null(&self) -> Value {
        Value::null(self.block().ty())
    }

    pub fn change(&self, action: Action, before: Value, after: Value) -> Change {
        let change = Change::new(self.address.clone(), self.connection.address.clone(), action, before, after);
        Change { deposed: self.deposed.clone(), ..change }
    }

    pub fn error(&self, summary: &str, detail: impl Into<String>) -> Diagnostics {
        let span = self.declaration().map(|declaration| declaration.span.clone());
        Diagnostic::error(summary, detail).at(span.as_ref()).about(self.address).into()
    }

    /// An error for each way in which the provider broke its contract.
    pub fn blame(&self, summary: &str, faults: impl IntoIterator<Item = PathError>) -> Result<(), Diagnostics> {
        let provider = &self.connection.address.config.provider;
        let errors = faults.into_iter().flat_map(|fault| {
            let place = format!("{}{}", self.address, fault.path);
            self.error(summary, format!("{place}: {}.\n\nThis is a fault of the provider {provider}.", fault.message))
        });
        errors.collect::<Diagnostics>().into_result(())
    }

    pub fn check_type(&self, summary: &str, value: &Value) -> Result<(), Diagnostics> {
        self.blame(summary, value.conforms_to(&self.block().ty()).err())
    }

    /// Keeps the secrets in a configuration or an object out of whatever the provider says from now on.
    pub fn confide(&self, value: &Value) {
        self.walk.engine.confide(Some(self.address), value);
        self.confided.lock().push(value.clone());
    }

    /// What is sensitive only by the schema is looked for only once the provider has something to say.
    fn confide_all(&self, problems: &[Problem]) {
        for value in self.confided.lock().iter().filter(|_| !problems.is_empty()) {
            self.walk.engine.confide(Some(self.address), &marked(self.block(), value, &[]));
        }
    }

    pub fn accept_problems(&self, problems: Vec<Problem>) -> Result<(), Diagnostics> {
        self.confide_all(&problems);
        accept_problems(self.walk, self.declaration(), self.address, problems)
    }

    /// The value of a reply that has no errors. Its warnings are kept.
    pub fn accept<T>(&self, reply: Reply<T>) -> Result<T, Diagnostics> {
        let kind_is_absent = lacks_kind(&self.connection.address.config.provider, &reply.problems);
        if let Some(deferral) = reply.deferred {
            self.deferral.get_or_init(|| match deferral {
                // The kubernetes provider gives another reason for this.
                _ if kind_is_absent => DeferralReason::AbsentPrerequisite,
                Deferral::ResourceConfigUnknown => DeferralReason::ResourceConfigUnknown,
                Deferral::ProviderConfigUnknown => DeferralReason::ProviderConfigUnknown,
                Deferral::AbsentPrerequisite => DeferralReason::AbsentPrerequisite,
            });
            self.confide_all(&reply.problems);
            let said = reply.problems.into_iter().next();
            let said = said.unwrap_or_else(|| Problem::error("Deferred by the provider", "It gave no reason."));
            return Err(self.error(&said.summary, said.detail));
        }
        self.accept_problems(reply.problems).inspect_err(|_| {
            if !matches!(self.connection.readiness, Readiness::Ready) {
                self.deferral.get_or_init(|| DeferralReason::ProviderConfigUnknown);
            } else if kind_is_absent {
                self.deferral.get_or_init(|| DeferralReason::AbsentPrerequisite);
            }
        })?;
        reply.value.ok_or_else(|| self.error("No answer from the provider", "It gave neither a result nor an error."))
    }

    /// `config` has its marks.
    pub fn validate(&self, config: &Value) -> Result<(), Diagnostics> {
        self.confide(config);
        let config = &config.unmarked();
        let reply = self.connection.provider.validate_resource(self.address.resource.mode, self.type_name(), config);
        self.accept_problems(reply.problems)
    }

    /// Restores the marks that were taken off `original` for the wire.
    pub fn marked_like(&self, plain: &Value, original: &Value) -> Value {
        marked(self.block(), plain, &original.marked_paths(Marks::SENSITIVE))
    }

    pub fn emit(&self, kind: EventKind) {
        if let EventKind::Finished { object, .. } = &kind {
            self.walk.engine.confide(Some(self.address), object);
        }
        self.walk.events.emit(Event { address: self.address.clone(), deposed: self.deposed.clone(), kind });
    }

    /// Runs a call between the events for its start and its end.
    pub fn reported<T>(
        &self,
        activity: Activity,
        before: &Value,
        call: impl FnOnce() -> Result<T, Diagnostics>,
        after: impl FnOnce(&T) -> Value,
    ) -> Result<T, Diagnostics> {
        self.emit(EventKind::Started { activity, object: before.clone() });
        let started = Instant::now();
        let result = call();
        let elapsed = started.elapsed();
        self.emit(match &result {
            Ok(value) => EventKind::Finished { activity, object: after(value), elapsed },
            Err(_) => EventKind::Failed { activity, elapsed },
        });
        result
    }

    /// Reads a data source whose configuration is known.
    pub fn read_data(&self, config: &Value) -> Result<Value, Diagnostics> {
        debug_assert_eq!(self.address.resource.mode, Mode::Data);
        let plain = config.unmarked();
        self.validate(config)?;
        let read = || {
            let request =
                ReadData { address: Some(self.address), type_name: self.type_name(), config: &plain, meta: self.meta };
            let value = self.accept(self.connection.provider.read_data(request))?;
            let summary = "Provider returned an invalid object";
            self.check_type(summary, &value)?;
            if value.is_null() || !value.is_wholly_known() {
                let message = "the result of a read must be known and not null".to_owned();
                self.blame(summary, [PathError { path: Path::default(), message }])?;
            }
            self.walk.engine.note_result(self.address, self.connection.provider.unmarked_secrets(self.address, &value));
            Ok(self.marked_like(&value, config))
        };
        self.reported(Activity::Read, &Value::null(Type::Dynamic), read, Value::clone)
    }
}

/// OpenTofu's plans hold numbers as the wire gives them back, which shows in how some print: `-0` becomes `0`.
pub fn as_planned(value: Value) -> Value {
    fn is_altered(value: &Value) -> bool {
        match value.view() {
            View::Number(number) => number
                .to_i64()
                .is_none_or(|whole| whole.unsigned_abs() > 1 << 53 || (whole == 0 && number.has_minus_sign())),
            View::List(items) | View::Set(items) | View::Tuple(items) => items.iter().any(is_altered),
            View::Map(entries) | View::Object(entries) => entries.iter().any(|entry| is_altered(&entry.1)),
            _ => false,
        }
    }
    if !is_altered(&value) {
        return value;
    }
    let ty = value.ty();
    msgpack::encode(&value, &ty).and_then(|bytes| msgpack::decode(&bytes, &ty)).unwrap_or(value)
}

/// Marks what the schema calls sensitive, and `paths`.
pub fn marked(block: &Block, plain: &Value, paths: &[Path]) -> Value {
    plain.with_marks_at(paths, Marks::SENSITIVE).with_marks_at(&sensitive_paths(block, plain), Marks::SENSITIVE)
}

/// Places a provider's problems in the source, keeps the warnings and fails with the errors.
pub fn accept_problems(
    walk: &Walk<'_>,
    declaration: Option<&Resource>,
    address: &dyn Display,
    problems: Vec<Problem>,
) -> Result<(), Diagnostics> {
    walk.sift(problems.into_iter().map(|problem| {
        let span = declaration
            .map(|declaration| span_of_path(&declaration.body, &problem.path).unwrap_or(declaration.span.clone()));
        Diagnostic::from(problem).at(span.as_ref()).about(address)
    }))
}

/// The `provider_meta` block that the resource's module has for its provider.
fn provider_meta(walk: &Walk<'_>, node: NodeId, connection: Connection<'_>) -> Result<Option<Value>, Diagnostics> {
    let id = walk.graph.nodes[node].module;
    let module = &walk.graph.config.node(id).module;
    let provider = &connection.address.config.provider;
    let Some((_, body)) = module.provider_metas.iter().find(|(name, _)| module.provider_for(name) == *provider) else {
        return Ok(None);
    };
    let Some(schema) = connection.provider.meta_schema().map_err(Diagnostic::from)? else {
        let detail = format!("The provider {provider} takes no provider_meta block.");
        return Err(Diagnostic::error("Unsupported provider_meta block", detail).at(&body.span).into());
    };
    Ok(Some(walk.bare_scope(id).evaluator().decode(body, &schema.block)?.unmarked()))
}
