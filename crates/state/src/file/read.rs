//! Reads a state that tofu, Terraform or terrane wrote.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustc_hash::FxHashMap;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value as Json;
use serde_json::value::RawValue;
use terrane_addr::{
    AbsResource, ConfigResource, DEFAULT_REGISTRY, DeposedKey, InstanceKey, Mode, ModuleInstance, Name, Provider,
    ProviderConfig, ProviderInstance, Resource, ResourceInstance,
};
use terrane_value::{Path, PathStep, json};

use super::compact;
use crate::{
    Attributes, CheckKind, CheckObject, CheckResult, CheckStatus, Instance, Object, Output, Result, State, StateError,
};

pub fn decode(bytes: &[u8]) -> Result<State> {
    if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") {
        return Err(StateError::Unsupported("The state is encoded as UTF-16. Save it as UTF-8.".into()));
    }
    let text = str::from_utf8(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes)).map_err(|error| {
        StateError::Invalid(match error.error_len() {
            Some(_) => format!("byte {} is not UTF-8", error.valid_up_to()),
            None => truncated(bytes.len()),
        })
    })?;
    let file = serde_json::from_str::<StateFile>(text);
    if !matches!(file, Ok(StateFile { version: 4, .. })) {
        check_version(text)?;
    }
    let file = file.map_err(|error| StateError::Invalid(error.to_string()))?;
    Reader::default().state(file).map_err(StateError::Invalid)
}

fn truncated(length: usize) -> String {
    format!("it is truncated, and ends after {length} bytes in the middle of its JSON")
}

/// Another version may have any shape, so its number is read on its own.
fn check_version(text: &str) -> Result<()> {
    #[derive(Deserialize)]
    #[serde(expecting = "a JSON object")]
    struct Heading {
        version: Option<u64>,
        encryption_version: Option<IgnoredAny>,
    }
    let heading: Heading = serde_json::from_str(text).map_err(|error| {
        // A cut within a number is reported as a bad number, at the last byte.
        let last_line = text.rsplit('\n').next().unwrap_or_default();
        let in_number = (error.line(), error.column()) == (text.lines().count(), last_line.len())
            && text.ends_with(['.', '-', '+', 'e', 'E']);
        StateError::Invalid(if error.is_eof() || in_number { truncated(text.len()) } else { error.to_string() })
    })?;
    let refusal = match heading.version {
        _ if heading.encryption_version.is_some() => return Err(StateError::Encrypted { what: "The state".into() }),
        None => return Err(StateError::Invalid("it has no \"version\"".into())),
        Some(4) => return Ok(()),
        Some(version @ ..4) => format!(
            "The state has format version {version}, and terrane reads only version 4. An apply with OpenTofu \
             upgrades it."
        ),
        Some(version) => format!(
            "The state has format version {version}, and terrane reads only version 4. Use the program that wrote it."
        ),
    };
    Err(StateError::Unsupported(refusal))
}

#[derive(Deserialize)]
struct StateFile<'a> {
    version: u64,
    #[serde(default)]
    serial: u64,
    lineage: Option<String>,
    #[serde(borrow)]
    outputs: Option<OutputsForm<'a>>,
    #[serde(borrow)]
    resources: Option<Vec<ResourceForm<'a>>>,
    check_results: Option<Vec<CheckForm>>,
}

pub(crate) type OutputsForm<'a> = BTreeMap<String, OutputForm<'a>>;

#[derive(Deserialize)]
pub(crate) struct OutputForm<'a> {
    #[serde(borrow)]
    value: &'a RawValue,
    #[serde(borrow, rename = "type")]
    ty: &'a RawValue,
    #[serde(default)]
    sensitive: bool,
}

/// Older files also have `each`, which says no more than the keys do. tofu drops it too.
#[derive(Deserialize)]
struct ResourceForm<'a> {
    module: Option<String>,
    #[serde(borrow)]
    mode: Cow<'a, str>,
    #[serde(borrow, rename = "type")]
    type_name: Cow<'a, str>,
    #[serde(borrow)]
    name: Cow<'a, str>,
    provider: Option<String>,
    /// Most have one, and a vector would keep room for four.
    #[serde(borrow)]
    instances: Option<Box<[ObjectForm<'a>]>>,
}

#[derive(Default)]
pub(crate) struct ObjectForm<'a> {
    index_key: Json,
    status: Option<String>,
    deposed: Option<String>,
    provider: Option<String>,
    schema_version: Option<u64>,
    attributes: Option<&'a RawValue>,
    attributes_flat: Option<BTreeMap<String, String>>,
    sensitive_attributes: Option<&'a RawValue>,
    private: Option<String>,
    dependencies: Option<&'a RawValue>,
    create_before_destroy: Option<bool>,
    skip_destroy: Option<bool>,
    identity: Option<&'a RawValue>,
    identity_schema_version: Option<u64>,
    extra: BTreeMap<String, Arc<str>>,
}

/// Borrowed from the file unless it has escapes.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

// Derived code cannot keep unknown fields as raw JSON.
impl<'de: 'a, 'a> Deserialize<'de> for ObjectForm<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(ObjectForm::default())
    }
}

impl<'de: 'a, 'a> Visitor<'de> for ObjectForm<'a> {
    type Value = ObjectForm<'a>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an instance object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(Text(key)) = map.next_key()? {
            match &*key {
                "index_key" => self.index_key = map.next_value()?,
                "status" => self.status = map.next_value()?,
                "deposed" => self.deposed = map.next_value()?,
                "provider" => self.provider = map.next_value()?,
                "schema_version" => self.schema_version = map.next_value()?,
                "attributes" => self.attributes = Some(map.next_value()?),
                "attributes_flat" => self.attributes_flat = map.next_value()?,
                "sensitive_attributes" => self.sensitive_attributes = map.next_value()?,
                "private" => self.private = map.next_value()?,
                "dependencies" => self.dependencies = map.next_value()?,
                "create_before_destroy" => self.create_before_destroy = map.next_value()?,
                "skip_destroy" => self.skip_destroy = map.next_value()?,
                "identity" => self.identity = map.next_value()?,
                "identity_schema_version" => self.identity_schema_version = map.next_value()?,
                _ => _ = self.extra.insert(key.into(), compact(map.next_value::<&RawValue>()?.get()).into()),
            }
        }
        Ok(self)
    }
}

#[derive(Deserialize)]
pub(crate) struct CheckForm {
    object_kind: String,
    config_addr: String,
    status: String,
    objects: Option<Vec<CheckObjectForm>>,
}

#[derive(Deserialize)]
struct CheckObjectForm {
    object_addr: String,
    status: String,
    failure_messages: Option<Vec<String>>,
}

/// Turns the file's forms into the model. It parses each distinct text once, and the results are shared.
/// Errors are clauses that complete "The state is not valid: ".
#[derive(Default)]
pub(crate) struct Reader<'a> {
    providers: FxHashMap<String, Arc<ProviderInstance>>,
    dependency_lists: FxHashMap<&'a str, Arc<[ConfigResource]>>,
    dependencies: FxHashMap<Cow<'a, str>, ConfigResource>,
    paths: FxHashMap<&'a str, Vec<Path>>,
}

impl<'a> Reader<'a> {
    fn state(&mut self, file: StateFile<'a>) -> Result<State, String> {
        let mut objects = Vec::new();
        for form in file.resources.unwrap_or_default() {
            let resource = resource_address(&form)?;
            let shared = form.provider.filter(|text| !text.is_empty()).map(|text| self.provider(&text)).transpose()?;
            for mut object in form.instances.unwrap_or_default() {
                let key = instance_key(object.index_key.take())
                    .ok_or_else(|| format!("{resource} has a key that is neither a whole number nor a string"))?;
                let address = resource.instance(key);
                let provider = match object.provider.as_deref() {
                    None | Some("") => shared.clone().ok_or_else(|| format!("{address} names no provider"))?,
                    Some(text) => self.provider(text)?,
                };
                let mut instance = Instance { provider, current: None, deposed: BTreeMap::new() };
                self.add_object(&mut instance, object).map_err(|cause| format!("{address} {cause}"))?;
                objects.push((address, instance));
            }
        }
        Ok(State {
            lineage: file.lineage.unwrap_or_default(),
            serial: file.serial,
            instances: gather(objects)?,
            outputs: outputs(file.outputs.unwrap_or_default())?,
            checks: checks(file.check_results.unwrap_or_default()),
        })
    }

    pub fn provider(&mut self, text: &str) -> Result<Arc<ProviderInstance>, String> {
        if let Some(provider) = self.providers.get(text) {
            return Ok(provider.clone());
        }
        let provider = text.parse::<ProviderInstance>().or_else(|error| {
            legacy_provider(text).ok_or_else(|| format!("{text} is not the address of a provider ({error})"))
        })?;
        Ok(self.providers.entry(text.into()).or_insert(Arc::new(provider)).clone())
    }

    /// Errors are predicates, for the caller to put the address before.
    pub fn add_object(&mut self, instance: &mut Instance, form: ObjectForm<'a>) -> Result<(), String> {
        let object = Arc::new(Object {
            attributes: match (form.attributes, form.attributes_flat) {
                (Some(json), _) => Attributes::Json(compact(json.get()).into()),
                (None, Some(flat)) => Attributes::Flat(flat),
                (None, None) => Attributes::Json("{}".into()),
            },
            schema_version: form.schema_version.unwrap_or(0),
            sensitive_paths: form.sensitive_attributes.map_or(Ok(Vec::new()), |json| self.paths(json.get()))?,
            private: BASE64_STANDARD
                .decode(form.private.unwrap_or_default())
                .map_err(|_| "has private data that is not base64")?,
            tainted: match form.status.as_deref() {
                None | Some("") => false,
                Some("tainted") => true,
                Some(other) => return Err(format!("has the unknown status {other:?}")),
            },
            dependencies: form.dependencies.map_or(Ok(Arc::default()), |json| self.dependencies(json.get()))?,
            create_before_destroy: form.create_before_destroy.unwrap_or(false),
            skip_destroy: form.skip_destroy.unwrap_or(false),
            identity: form.identity.map(|json| crate::Identity {
                json: compact(json.get()).into(),
                schema_version: form.identity_schema_version.unwrap_or(0),
            }),
            extra: form.extra,
        });
        match form.deposed.as_deref() {
            None | Some("") => instance.current = Some(object),
            Some(key) if key.len() == 8 => _ = instance.deposed.insert(DeposedKey(key.into()), object),
            Some(key) => return Err(format!("has the deposed key {key:?}, which is not eight characters long")),
        }
        Ok(())
    }

    fn dependencies(&mut self, json: &'a str) -> Result<Arc<[ConfigResource]>, String> {
        if let Some(list) = self.dependency_lists.get(json) {
            return Ok(list.clone());
        }
        let names: Vec<Text<'a>> =
            serde_json::from_str(json).map_err(|_| "has dependencies that are not a list of strings")?;
        let mut list = Vec::with_capacity(names.len());
        for Text(name) in names {
            list.push(match self.dependencies.get(&name) {
                Some(known) => known.clone(),
                None => {
                    let address: AbsResource =
                        name.parse().map_err(|_| format!("depends on {name:?}, which is not a resource address"))?;
                    self.dependencies.entry(name).or_insert(address.config_resource()).clone()
                }
            });
        }
        list.sort();
        Ok(self.dependency_lists.entry(json).or_insert(list.into()).clone())
    }

    fn paths(&mut self, json: &'a str) -> Result<Vec<Path>, String> {
        if let Some(paths) = self.paths.get(json) {
            return Ok(paths.clone());
        }
        let paths = serde_json::from_str::<Vec<Vec<Json>>>(json)
            .ok()
            .and_then(|paths| paths.iter().map(|steps| path(steps)).collect::<Option<Vec<Path>>>())
            .ok_or("has sensitive attributes that are not a list of paths")?;
        Ok(self.paths.entry(json).or_insert(paths).clone())
    }
}

fn path(steps: &[Json]) -> Option<Path> {
    let mut path = Vec::with_capacity(steps.len());
    for step in steps {
        path.push(match (step["type"].as_str()?, &step["value"]) {
            ("get_attr", Json::String(name)) => PathStep::Attribute(name.as_str().into()),
            ("index", key) => match key.get("value")? {
                Json::String(key) => PathStep::Key(key.as_str().into()),
                Json::Number(index) if index.is_i64() => PathStep::Index(index.as_i64()?),
                // The key is an element of a set, and a set holds the marks of its elements.
                _ => break,
            },
            _ => return None,
        });
    }
    Some(Path(path))
}

/// Joins the objects of each instance. A file is nearly in order already, so this beats inserting one by one.
fn gather(mut objects: Vec<(ResourceInstance, Instance)>) -> Result<BTreeMap<ResourceInstance, Instance>, String> {
    objects.sort_by(|(a, _), (b, _)| a.cmp(b));
    let mut repeated = None;
    objects.dedup_by(|(address, next), (kept_address, kept)| {
        if address != kept_address {
            return false;
        }
        let expected = kept.objects().count() + 1;
        kept.deposed.append(&mut next.deposed);
        if next.current.is_some() {
            (kept.current, kept.provider) = (next.current.take(), next.provider.clone());
        }
        if kept.objects().count() != expected {
            repeated = Some(format!("it lists {address} twice"));
        }
        true
    });
    repeated.map_or_else(|| Ok(objects.into_iter().collect()), Err)
}

fn resource_address(form: &ResourceForm<'_>) -> Result<AbsResource, String> {
    let mode = match &*form.mode {
        "managed" => Mode::Managed,
        "data" => Mode::Data,
        other => return Err(format!("{}.{} has the unknown mode {other:?}", form.type_name, form.name)),
    };
    let module = match form.module.as_deref() {
        None | Some("") => ModuleInstance::root(),
        Some(text) => text.parse().map_err(|error| format!("{text} is not the address of a module ({error})"))?,
    };
    Ok(AbsResource {
        module,
        resource: Resource { mode, type_name: (*form.type_name).into(), name: (*form.name).into() },
    })
}

fn instance_key(json: Json) -> Option<InstanceKey> {
    match json {
        Json::Null => Some(InstanceKey::None),
        Json::String(key) => Some(InstanceKey::String(key.into())),
        Json::Number(index) => {
            let whole = || index.as_f64().filter(|float| float.fract() == 0.0).map(|float| float as i64);
            index.as_i64().or_else(whole).map(InstanceKey::Int)
        }
        _ => None,
    }
}

/// Terraform 0.12 wrote `module.a.provider.aws.alias`. The namespace is unknown, which tofu spells `-`.
fn legacy_provider(text: &str) -> Option<ProviderInstance> {
    let is_word = |word: &&str| !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
    let words: Vec<&str> = text.split('.').collect();
    let (mut rest, mut module) = (&words[..], terrane_addr::ModulePath::root());
    while let ["module", name, after @ ..] = rest {
        (rest, module) = (after, module.child((*name).into()));
    }
    let ["provider", name, alias @ ..] = rest else { return None };
    let provider = match *name {
        "terraform" => Provider::terraform(),
        name => Provider { host: DEFAULT_REGISTRY.into(), namespace: "-".into(), name: name.into() },
    };
    let config = ProviderConfig { module, provider, alias: alias.first().map(|&alias| alias.into()) };
    (alias.len() <= 1 && words.iter().all(is_word)).then_some(ProviderInstance { config, key: InstanceKey::None })
}

pub(crate) fn outputs(forms: OutputsForm<'_>) -> Result<BTreeMap<Name, Output>, String> {
    let output = |(name, form): (String, OutputForm<'_>)| {
        let ty = json::decode_type(form.ty.get())
            .map_err(|error| format!("the type of the output {name:?} is not valid ({error})"))?;
        let value = json::decode(form.value.get(), &ty)
            .map_err(|_| format!("the value of the output {name:?} does not have its type, {ty}"))?;
        Ok((name.into(), Output { value, sensitive: form.sensitive }))
    };
    forms.into_iter().map(output).collect()
}

/// Results are a report that each run makes anew. So a kind that a later engine adds is dropped and a status that it
/// adds is unknown, rather than making the state unreadable.
pub(crate) fn checks(forms: Vec<CheckForm>) -> Vec<CheckResult> {
    let status = |name: &str| CheckStatus::ALL.into_iter().find(|s| s.name() == name).unwrap_or(CheckStatus::Unknown);
    let object = |form: CheckObjectForm| CheckObject {
        address: form.object_addr,
        status: status(&form.status),
        failures: form.failure_messages.unwrap_or_default(),
    };
    let check = |form: CheckForm| {
        Some(CheckResult {
            kind: CheckKind::ALL.into_iter().find(|kind| kind.name() == form.object_kind)?,
            address: form.config_addr,
            status: status(&form.status),
            objects: form.objects.unwrap_or_default().into_iter().map(object).collect(),
        })
    };
    forms.into_iter().filter_map(check).collect()
}
