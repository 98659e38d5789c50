//! State in memory.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use terrane_addr::{ConfigResource, DEFAULT_REGISTRY, DeposedKey, Name, Provider, ProviderInstance, ResourceInstance};
use terrane_value::{Path, PathError, Type, Value, json};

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

#[derive(Clone, Debug, Eq)]
pub struct Object {
    pub attributes: Attributes,
    pub schema_version: u64,
    pub sensitive_paths: Vec<Path>,
    pub private: Vec<u8>,
    pub tainted: bool,
    /// Transitive, and shared by the instances of a resource.
    pub dependencies: Arc<[ConfigResource]>,
    pub create_before_destroy: bool,
    /// `destroy = false`, which must outlast the resource's block.
    pub skip_destroy: bool,
    pub identity: Option<Identity>,
    /// Fields of the object that another engine wrote and we do not use, as raw JSON.
    pub extra: BTreeMap<String, Arc<str>>,
}

/// What names an object for good, in its provider's terms. Its schema has versions of its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    /// Compact, and not `null`.
    pub json: Arc<str>,
    pub schema_version: u64,
}

/// Undecoded, since only the provider knows the schema that they were written under.
#[derive(Clone, Debug, PartialEq, Eq)]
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

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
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

impl State {
    /// Whether it has neither objects nor outputs.
    pub fn is_empty(&self) -> bool {
        self.instances.is_empty() && self.outputs.is_empty()
    }

    /// Equality apart from lineage and serial.
    pub fn same_content(&self, other: &State) -> bool {
        self.instances == other.instances && self.outputs == other.outputs && same_checks(&self.checks, &other.checks)
    }

    /// Every provider that manages an instance.
    pub fn providers(&self) -> BTreeSet<Provider> {
        let mut providers = BTreeSet::new();
        for instance in self.instances.values() {
            if !providers.contains(&instance.provider.config.provider) {
                providers.insert(instance.provider.config.provider.clone());
            }
        }
        providers
    }

    /// Moves providers from Terraform's registry to OpenTofu's, as tofu does, unless the configuration asks for them
    /// by Terraform's address.
    pub fn adopt_default_registry(&mut self, is_required: impl Fn(&Provider) -> bool) {
        for instance in self.instances.values_mut() {
            let provider = &instance.provider.config.provider;
            if provider.host == TERRAFORM_REGISTRY && !is_required(provider) {
                Arc::make_mut(&mut instance.provider).config.provider.host = DEFAULT_REGISTRY.into();
            }
        }
    }

    pub(crate) fn set_instance(&mut self, address: &ResourceInstance, instance: Option<Instance>) -> Option<Instance> {
        match instance.filter(|instance| instance.objects().next().is_some()) {
            Some(instance) => self.instances.insert(address.clone(), instance),
            None => self.instances.remove(address),
        }
    }
}

pub const TERRAFORM_REGISTRY: &str = "registry.terraform.io";

impl Instance {
    /// The current object, then the deposed ones with their keys.
    pub fn objects(&self) -> impl Iterator<Item = (Option<&DeposedKey>, &Arc<Object>)> {
        let current = self.current.iter().map(|object| (None, object));
        current.chain(self.deposed.iter().map(|(key, object)| (Some(key), object)))
    }
}

impl Object {
    /// An object that has only attributes.
    pub fn new(attributes: Attributes, schema_version: u64) -> Object {
        Object {
            attributes,
            schema_version,
            sensitive_paths: Vec::new(),
            private: Vec::new(),
            tainted: false,
            dependencies: Arc::default(),
            create_before_destroy: false,
            skip_destroy: false,
            identity: None,
            extra: BTreeMap::new(),
        }
    }

    /// Equal, and with its lists in the same order.
    pub fn is_identical(&self, other: &Object) -> bool {
        self.sensitive_paths == other.sensitive_paths && self.dependencies == other.dependencies && self == other
    }
}

/// Engines list paths and dependencies in different orders, and that is not a change.
impl PartialEq for Object {
    fn eq(&self, other: &Object) -> bool {
        // A new field belongs here too, or a plan would keep the stored object in place of one that differs in it.
        self.attributes == other.attributes
            && self.schema_version == other.schema_version
            && self.private == other.private
            && self.tainted == other.tainted
            && self.create_before_destroy == other.create_before_destroy
            && self.identity == other.identity
            && self.skip_destroy == other.skip_destroy
            && self.extra == other.extra
            && same_set(&self.sensitive_paths, &other.sensitive_paths)
            && same_set(&self.dependencies, &other.dependencies)
    }
}

impl Attributes {
    /// Fails if the value has unknown parts or does not have the type. Marks are dropped.
    pub fn from_value(value: &Value, ty: &Type) -> Result<Attributes, PathError> {
        let mut text = String::with_capacity(256);
        json::encode(&value.unmarked(), ty, &mut text)?;
        Ok(Attributes::Json(text.into()))
    }
}

impl Output {
    /// Fails for a value that a state cannot hold, such as an infinite number. Marks are dropped.
    pub fn new(value: &Value, sensitive: bool) -> Result<Output, PathError> {
        let value = value.unmarked();
        json::encode(&value, &value.ty(), &mut String::new())?;
        Ok(Output { value, sensitive })
    }
}

fn same_set<T: Ord>(a: &[T], b: &[T]) -> bool {
    std::ptr::eq(a, b) || a == b || a.iter().collect::<BTreeSet<_>>() == b.iter().collect::<BTreeSet<_>>()
}

/// tofu writes checks in no fixed order.
pub(crate) fn same_checks(a: &[CheckResult], b: &[CheckResult]) -> bool {
    fn unordered(checks: &[CheckResult]) -> BTreeSet<(&str, CheckStatus, BTreeSet<&CheckObject>)> {
        checks.iter().map(|check| (&*check.address, check.status, check.objects.iter().collect())).collect()
    }
    a == b || unordered(a) == unordered(b)
}

impl CheckKind {
    pub const ALL: [CheckKind; 4] = [CheckKind::Resource, CheckKind::Output, CheckKind::Check, CheckKind::Variable];

    /// As the state file spells it.
    pub fn name(self) -> &'static str {
        match self {
            CheckKind::Resource => "resource",
            CheckKind::Output => "output",
            CheckKind::Check => "check",
            CheckKind::Variable => "var",
        }
    }
}

impl CheckStatus {
    pub const ALL: [CheckStatus; 4] = [CheckStatus::Pass, CheckStatus::Unknown, CheckStatus::Fail, CheckStatus::Error];

    /// As the state file spells it.
    pub fn name(self) -> &'static str {
        match self {
            CheckStatus::Pass => "pass",
            CheckStatus::Unknown => "unknown",
            CheckStatus::Fail => "fail",
            CheckStatus::Error => "error",
        }
    }
}
