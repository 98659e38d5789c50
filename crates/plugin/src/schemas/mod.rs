//! A provider's schemas, each decoded when it is first used: a run touches few of the thousands that there may be.

pub mod cache;
mod decode;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use terrane_addr::{Mode, Name};
use terrane_provider::{FunctionSignature, Problem};
use terrane_schema::Schema;

use crate::convert;
use crate::wire::{self, Bytes, Protocol};

pub type Functions = Arc<BTreeMap<Name, FunctionSignature>>;

pub struct Schemas {
    address: terrane_addr::Provider,
    protocol: Protocol,
    pub capabilities: wire::ServerCapabilities,
    provider: Lazy,
    meta: Option<Lazy>,
    managed: BTreeMap<Name, Lazy>,
    data: BTreeMap<Name, Lazy>,
    ephemeral: BTreeMap<Name, Lazy>,
    /// A plugin that cannot describe its identities is still good for all else.
    identities: Result<BTreeMap<Name, Lazy>, Problem>,
    function_messages: BTreeMap<String, wire::Function>,
    functions: OnceLock<Result<Functions, Problem>>,
}

struct Lazy {
    bytes: Bytes,
    decoded: OnceLock<Result<Arc<Schema>, String>>,
}

impl Lazy {
    fn new(bytes: Bytes) -> Lazy {
        Lazy { bytes, decoded: OnceLock::new() }
    }
}

impl Schemas {
    pub fn new(
        address: terrane_addr::Provider,
        protocol: Protocol,
        response: wire::SchemasResponse,
        identities: Result<wire::IdentitySchemasResponse, Problem>,
    ) -> Schemas {
        let index = |entries: Vec<wire::NamedSchema>| {
            entries.into_iter().map(|entry| (entry.name.into(), Lazy::new(entry.schema))).collect()
        };
        Schemas {
            address,
            protocol,
            capabilities: response.capabilities.unwrap_or_default(),
            provider: Lazy::new(response.provider),
            meta: response.provider_meta.map(Lazy::new),
            managed: index(response.resources),
            data: index(response.data_sources),
            ephemeral: index(response.ephemeral_resources),
            identities: identities.and_then(|it| convert::first_error(it.diagnostics).map(|()| index(it.schemas))),
            function_messages: response.functions,
            functions: OnceLock::new(),
        }
    }

    pub fn provider(&self) -> Result<&Arc<Schema>, Problem> {
        self.force(&self.provider, "its configuration")
    }

    pub fn meta(&self) -> Result<Option<&Arc<Schema>>, Problem> {
        self.meta.as_ref().map(|lazy| self.force(lazy, "provider_meta")).transpose()
    }

    pub fn resource(&self, mode: Mode, type_name: &str) -> Result<Option<&Arc<Schema>>, Problem> {
        self.of_mode(mode).get(type_name).map(|lazy| self.force(lazy, type_name)).transpose()
    }

    pub fn identity(&self, type_name: &str) -> Result<Option<&Arc<Schema>>, Problem> {
        let Some(lazy) = self.identities.as_ref().map_err(Problem::clone)?.get(type_name) else { return Ok(None) };
        let decoded = lazy.decoded.get_or_init(|| decode::identity_schema(&lazy.bytes).map(Arc::new));
        decoded.as_ref().map(Some).map_err(|cause| self.invalid(&format!("the identity of {type_name}"), cause))
    }

    pub fn type_names(&self, mode: Mode) -> Vec<Name> {
        self.of_mode(mode).keys().cloned().collect()
    }

    pub fn functions(&self) -> Result<Functions, Problem> {
        self.functions.get_or_init(|| self.decode_functions(&self.function_messages).map(Arc::new)).clone()
    }

    pub fn decode_functions(
        &self,
        messages: &BTreeMap<String, wire::Function>,
    ) -> Result<BTreeMap<Name, FunctionSignature>, Problem> {
        decode::functions(messages).map_err(|cause| self.invalid("its functions", &cause))
    }

    fn of_mode(&self, mode: Mode) -> &BTreeMap<Name, Lazy> {
        match mode {
            Mode::Managed => &self.managed,
            Mode::Data => &self.data,
            Mode::Ephemeral => &self.ephemeral,
        }
    }

    fn force<'a>(&self, lazy: &'a Lazy, subject: &str) -> Result<&'a Arc<Schema>, Problem> {
        let decoded = lazy.decoded.get_or_init(|| decode::schema(&lazy.bytes, self.protocol).map(Arc::new));
        decoded.as_ref().map_err(|cause| self.invalid(subject, cause))
    }

    fn invalid(&self, subject: &str, cause: &str) -> Problem {
        let detail = format!("The schema that {} gives for {subject} is invalid: {cause}.", self.address);
        Problem::error("Invalid provider schema", detail)
    }
}
