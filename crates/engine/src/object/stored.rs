//! Objects that exist: loading them from the state, refreshing and importing them, and storing them again.

use std::sync::Arc;

use terrane_addr::{DeposedKey, Name, Provider};
use terrane_diag::Diagnostics;
use terrane_plan::{Activity, Change, ImportKey};
use terrane_provider::{self as provider, MoveObject, Reply, Stored, Upgrade};
use terrane_schema::{Block, normalize_legacy, without_write_only};
use terrane_state::{Attributes, Instance, Object, State};
use terrane_value::{Marks, Value, json};

use super::identity::stored_identity;
use super::{Site, marked};

/// An object decoded under its provider's current schema.
#[derive(Clone)]
pub struct Loaded {
    /// With its marks.
    pub value: Value,
    pub private: Vec<u8>,
    pub identity: Option<Value>,
}

impl Loaded {
    /// The result of a data source.
    pub fn bare(value: Value) -> Loaded {
        Loaded { value, private: Vec::new(), identity: None }
    }

    pub fn for_provider(&self) -> provider::Object {
        provider::Object {
            value: self.value.unmarked(),
            private: self.private.clone(),
            identity: self.identity.clone(),
        }
    }
}

impl Site<'_> {
    /// `origin` is the provider and type that the object was stored under, if a `moved` block changed its type.
    pub fn load(&self, object: &Object, origin: Option<(&Provider, &Name)>) -> Result<Loaded, Diagnostics> {
        let attributes = match &object.attributes {
            Attributes::Json(text) => Stored::Json(text),
            Attributes::Flat(map) => Stored::Flat(map),
        };
        let (provider, version) = (self.connection.provider, object.schema_version);
        let found = if let Some((source_provider, type_name)) = origin {
            let source = Upgrade { type_name, version, attributes };
            let target_type = self.type_name();
            self.accept_loaded(
                object,
                provider.move_object(MoveObject {
                    source_provider,
                    source,
                    source_private: &object.private,
                    source_identity: stored_identity(object),
                    target_type,
                }),
            )?
        } else if version > self.schema.version {
            let detail = format!(
                "It was stored under version {version} of its schema, and this provider knows only version {}. \
                 Use the newer provider that wrote it.",
                self.schema.version
            );
            return Err(self.error("Object from a newer provider", detail));
        } else {
            let value = self.accept_loaded(
                object,
                provider.upgrade(Upgrade { type_name: self.type_name(), version, attributes }),
            )?;
            provider::Object { value, private: object.private.clone(), identity: self.load_identity(object)? }
        };
        // Taking this for a deleted object would create it a second time.
        if found.value.is_null() {
            return Err(
                self.error("Provider lost a stored object", "It returned nothing when asked to decode the object.")
            );
        }
        let value = self.tidy("Provider upgraded an object wrongly", &found.value)?;
        Ok(Loaded {
            value: marked(self.block(), &value, &object.sensitive_paths),
            private: found.private,
            identity: found.identity,
        })
    }

    /// The stored object is decoded here only if the provider may have quoted it.
    pub(super) fn accept_loaded<T>(&self, object: &Object, reply: Reply<T>) -> Result<T, Diagnostics> {
        if !reply.problems.is_empty() {
            self.confide(&decode_stored(self.block(), object));
        }
        self.accept(reply)
    }

    /// `None` if the object no longer exists.
    pub fn refresh(&self, prior: &Loaded) -> Result<Option<Loaded>, Diagnostics> {
        self.confide(&prior.value);
        let read = || {
            let found = self.accept(self.read_object(prior.for_provider()))?;
            let value = self.tidy("Provider returned an invalid object", &found.value)?;
            Ok(Loaded {
                value: self.marked_like(&value, &prior.value),
                private: found.private,
                identity: found.identity,
            })
        };
        let found = self.reported(Activity::Refresh, &prior.value, read, |found| found.value.clone())?;
        Ok((!found.value.is_null()).then_some(found))
    }

    pub fn import(&self, key: &ImportKey) -> Result<Loaded, Diagnostics> {
        let (kind, shown) = match key {
            ImportKey::Id(id) => ("id", Value::string(id)),
            ImportKey::Identity(identity) => ("identity", identity.clone()),
        };
        let import = || {
            let mut found = self.accept(match key {
                ImportKey::Id(id) => self.connection.provider.import(self.type_name(), id),
                ImportKey::Identity(identity) => {
                    self.connection.provider.import_by_identity(self.type_name(), identity)
                }
            })?;
            found.retain(|(type_name, object)| type_name == self.type_name() && !object.value.is_null());
            let Ok([(_, object)]) = <[_; 1]>::try_from(found) else {
                return Err(self.error("Cannot import", format!("The {kind} {key} does not name exactly one object.")));
            };
            let value = self.tidy("Provider returned an invalid object", &object.value)?;
            Ok(Loaded { value: marked(self.block(), &value, &[]), private: object.private, identity: object.identity })
        };
        let imported = self.reported(Activity::Import, &shown, import, |found| found.value.clone())?;
        self.refresh(&imported)?.ok_or_else(|| self.error("Cannot import", format!("No object has the {kind} {key}.")))
    }

    fn tidy(&self, summary: &str, value: &Value) -> Result<Value, Diagnostics> {
        self.check_type(summary, value)?;
        let value = if value.is_null() { value.clone() } else { normalize_legacy(self.block(), value) };
        Ok(without_write_only(self.block(), &value).unknown_as_null())
    }

    /// The form for the state. What the provider does not decide is taken from `like`.
    pub fn store(&self, loaded: &Loaded, like: Option<&Object>) -> Result<Object, Diagnostics> {
        let attributes = Attributes::from_value(&loaded.value.unmarked(), &self.block().ty())
            .map_err(|error| self.error("Cannot store an object", format!("{error}.")))?;
        Ok(Object {
            attributes,
            schema_version: self.schema.version,
            sensitive_paths: loaded.value.marked_paths(Marks::SENSITIVE),
            private: loaded.private.clone(),
            tainted: like.is_some_and(|like| like.tainted),
            dependencies: like.map_or_else(Arc::default, |like| like.dependencies.clone()),
            create_before_destroy: like.is_some_and(|like| like.create_before_destroy),
            skip_destroy: like.is_some_and(|like| like.skip_destroy),
            identity: self.store_identity(loaded.identity.as_ref()),
            extra: like.map(|like| like.extra.clone()).unwrap_or_default(),
        })
    }
}

/// An object's value as far as the state alone tells it, for where no provider is asked.
pub fn decode_stored(block: &Block, object: &Object) -> Value {
    let Attributes::Json(text) = &object.attributes else { return Value::unknown(block.ty()) };
    // An object from an older schema may not fit. Only its provider could say what it means now.
    let value = json::decode_lenient(text, &block.ty()).unwrap_or_else(|_| Value::unknown(block.ty()));
    marked(block, &value, &object.sensitive_paths)
}

/// The object that a change is about.
pub fn stored_object<'s>(state: &'s State, change: &Change) -> Option<&'s Object> {
    let instance = state.instances.get(&change.address)?;
    Some(change.deposed.as_ref().map_or(instance.current.as_ref(), |key| instance.deposed.get(key))?)
}

/// Sets or removes the current object of an instance, or a deposed one.
pub fn set_object(instance: &mut Instance, deposed: Option<DeposedKey>, object: Option<Arc<Object>>) {
    match (deposed, object) {
        (None, object) => instance.current = object,
        (Some(key), Some(object)) => drop(instance.deposed.insert(key, object)),
        (Some(key), None) => drop(instance.deposed.remove(&key)),
    }
}
