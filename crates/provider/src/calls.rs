//! The requests and results of a provider's calls.

use std::collections::BTreeMap;
use std::time::SystemTime;

use terrane_addr::Name;
use terrane_value::{Path, Type, Value};

/// An object as its provider sees it.
#[derive(Clone, Debug)]
pub struct Object {
    /// Null if the object does not exist.
    pub value: Value,
    /// Opaque to us, and carried through every call.
    pub private: Vec<u8>,
    /// What names the object for good, under the type's current identity schema. Providers must do without it, since
    /// older engines never send one. Only a planned identity may have unknown parts.
    pub identity: Option<Value>,
}

impl Object {
    /// With neither private data nor an identity.
    pub fn bare(value: Value) -> Object {
        Object { value, private: Vec::new(), identity: None }
    }
}

pub struct Configure<'a> {
    pub config: &'a Value,
    /// Also announced with every later call on this handle.
    pub deferral_allowed: bool,
}

/// An object's attributes as a state file holds them.
#[derive(Clone, Copy)]
pub enum Stored<'a> {
    Json(&'a str),
    /// The form of Terraform 0.11 and before.
    Flat(&'a BTreeMap<String, String>),
}

pub struct Upgrade<'a> {
    pub type_name: &'a str,
    pub version: u64,
    pub attributes: Stored<'a>,
}

/// An object's identity as a state file holds it.
#[derive(Clone, Copy)]
pub struct StoredIdentity<'a> {
    pub version: u64,
    pub json: &'a str,
}

pub struct Read<'a> {
    pub type_name: &'a str,
    pub prior: &'a Object,
    pub meta: Option<&'a Value>,
}

pub struct PlanChange<'a> {
    pub type_name: &'a str,
    pub prior: &'a Object,
    pub proposed: &'a Value,
    pub config: &'a Value,
    pub meta: Option<&'a Value>,
}

#[derive(Clone, Debug)]
pub struct Planned {
    pub object: Object,
    pub requires_replace: Vec<Path>,
    pub legacy_type_system: bool,
}

pub struct ApplyChange<'a> {
    pub type_name: &'a str,
    pub prior: &'a Value,
    pub planned: &'a Object,
    pub config: &'a Value,
    pub meta: Option<&'a Value>,
}

#[derive(Clone, Debug)]
pub struct Applied {
    pub object: Object,
    pub legacy_type_system: bool,
}

pub struct ReadData<'a> {
    /// Only for built-ins: it chooses the keys of a remote state.
    pub address: Option<&'a terrane_addr::ResourceInstance>,
    pub type_name: &'a str,
    pub config: &'a Value,
    pub meta: Option<&'a Value>,
}

pub struct MoveObject<'a> {
    pub source_provider: &'a terrane_addr::Provider,
    pub source: Upgrade<'a>,
    pub source_private: &'a [u8],
    pub source_identity: Option<StoredIdentity<'a>>,
    pub target_type: &'a str,
}

#[derive(Clone, Debug)]
pub struct Opened {
    pub object: Object,
    pub renew_at: Option<SystemTime>,
}

#[derive(Clone, Debug, Default)]
pub struct FunctionSignature {
    pub parameters: Vec<Parameter>,
    pub variadic: Option<Parameter>,
    pub returns: Type,
    pub summary: String,
    pub description: String,
    pub deprecation: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Parameter {
    pub name: Name,
    pub ty: Type,
    pub allow_null: bool,
    pub allow_unknown: bool,
    pub description: String,
}

#[derive(Clone, Debug)]
pub struct FunctionError {
    pub message: String,
    pub argument: Option<usize>,
}
