//! Reading and changing the attributes of an object.

use std::sync::LazyLock;

use terrane_value::{Name, Type, Value};

pub(crate) fn string_list() -> Type {
    Type::list(Type::String)
}

pub(crate) fn string_map() -> Type {
    Type::map(Type::String)
}

/// Attributes by name. One that is missing, null or unknown reads as its type's zero, or as None.
pub(crate) trait Fields {
    fn field(&self, name: &str) -> &Value;

    fn is_set(&self, name: &str) -> bool {
        !self.field(name).is_null()
    }

    fn text(&self, name: &str) -> &str {
        self.field(name).as_str().unwrap_or_default()
    }

    fn flag(&self, name: &str) -> bool {
        self.field(name).as_bool().unwrap_or_default()
    }

    fn integer(&self, name: &str) -> Option<i64> {
        self.field(name).as_i64()
    }

    fn items(&self, name: &str) -> &[Value] {
        self.field(name).elements().unwrap_or_default()
    }
}

static MISSING: LazyLock<Value> = LazyLock::new(|| Value::null(Type::Dynamic));

impl Fields for Value {
    fn field(&self, name: &str) -> &Value {
        self.get(name).unwrap_or_else(|| &MISSING)
    }
}

/// An object that is being changed. It keeps the attributes that it began with: setting any other does nothing, so
/// that types which share most attributes can share code.
pub(crate) struct Draft(Vec<(Name, Value)>);

impl Draft {
    pub fn of(object: &Value) -> Draft {
        Draft(object.entries().unwrap_or_default().to_vec())
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.0.iter().position(|(other, _)| other == name)
    }

    pub fn set(&mut self, name: &str, value: Value) {
        if let Some(position) = self.position(name) {
            self.0[position].1 = value;
        }
    }

    pub fn with(mut self, name: &str, value: Value) -> Draft {
        self.set(name, value);
        self
    }

    pub fn with_text(self, name: &str, text: impl AsRef<str>) -> Draft {
        self.with(name, Value::string(text))
    }

    pub fn set_if_null(&mut self, name: &str, value: Value) {
        if !self.is_set(name) {
            self.set(name, value);
        }
    }

    pub fn set_if_unknown(&mut self, name: &str, value: Value) {
        if !self.field(name).is_known() {
            self.set(name, value);
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| name.as_str())
    }

    pub fn equals(&self, object: &Value) -> bool {
        object.entries() == Some(&self.0)
    }

    pub fn finish(self) -> Value {
        Value::mapping_of(Type::Dynamic, self.0)
    }
}

impl Fields for Draft {
    fn field(&self, name: &str) -> &Value {
        self.position(name).map_or_else(|| &*MISSING, |position| &self.0[position].1)
    }
}
