//! State in memory.

use std::collections::BTreeMap;
use std::sync::Arc;

use terrane_addr::{ConfigResource, DeposedKey, Name, ProviderInstance, ResourceInstance};
use terrane_value::{Path, Value};

#[derive(Clone, Debug, Default)]
pub struct State {
    /// Empty until the state is first written.
    pub lineage: String,
    pub serial: u64,
    pub instances: BTreeMap<ResourceInstance, Instance>,
    /// Those of the root module.
    pub outputs: BTreeMap<Name, Output>,
    pub checks: Vec<CheckResult>,
}

/// Holds at least one object.
#[derive(Clone, Debug, PartialEq)]
pub struct Instance {
    pub provider: Arc<ProviderInstance>,
    pub current: Option<Arc<Object>>,
    pub deposed: BTreeMap<DeposedKey, Arc<Object>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Object {
    pub attributes: Attributes,
    pub schema_version: u64,
    pub sensitive_paths: Vec<Path>,
    pub private: Vec<u8>,
    pub tainted: bool,
    /// Transitive, and shared by the instances of a resource.
    pub dependencies: Arc<[ConfigResource]>,
    pub create_before_destroy: bool,
    /// Fields of the object that another engine wrote and we do not use, such as `identity`, as raw JSON.
    pub extra: BTreeMap<String, Arc<str>>,
}

/// Undecoded, since only the provider knows the schema that they were written under.
#[derive(Clone, Debug, PartialEq)]
pub enum Attributes {
    /// Compact JSON, so that equal values have equal text.
    Json(Arc<str>),
    /// The form of Terraform 0.11 and before.
    Flat(BTreeMap<String, String>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Output {
    /// Unmarked and wholly known.
    pub value: Value,
    pub sensitive: bool,
}

/// The outcome of the conditions of one declaration.
#[derive(Clone, Debug, PartialEq)]
pub struct CheckResult {
    pub kind: CheckKind,
    /// Such as `module.a.output.b` or `check.c`.
    pub address: String,
    pub status: CheckStatus,
    pub objects: Vec<CheckObject>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CheckObject {
    pub address: String,
    pub status: CheckStatus,
    pub failures: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum CheckKind {
    Resource,
    Output,
    Check,
    Variable,
}

/// In rising order of precedence when statuses are combined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CheckStatus {
    Pass,
    Unknown,
    Fail,
    Error,
}
