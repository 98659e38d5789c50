//! Places within a value, and errors that point at one.

use std::fmt;

use crate::{Name, go_quote};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Path(pub Vec<PathStep>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum PathStep {
    Attribute(Name),
    Index(i64),
    Key(Name),
}

impl Path {
    /// The path of one top-level attribute.
    pub fn attribute(name: impl Into<Name>) -> Path {
        Path(vec![PathStep::Attribute(name.into())])
    }

    pub fn child(&self, step: PathStep) -> Path {
        Path(self.0.iter().cloned().chain([step]).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn starts_with(&self, prefix: &Path) -> bool {
        self.0.starts_with(&prefix.0)
    }
}

impl PathStep {
    /// The name of an attribute or the key of a map element.
    pub fn name(&self) -> Option<&Name> {
        match self {
            PathStep::Attribute(name) | PathStep::Key(name) => Some(name),
            PathStep::Index(_) => None,
        }
    }
}

impl fmt::Display for PathStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            PathStep::Attribute(name) => write!(f, ".{name}"),
            PathStep::Index(index) => write!(f, "[{index}]"),
            PathStep::Key(key) => {
                let mut quoted = String::new();
                go_quote(key, &mut quoted);
                write!(f, "[{quoted}]")
            }
        }
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|step| step.fmt(f))
    }
}

/// What is wrong with a part of a value. The message is a lower-case phrase that never shows a value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{message}", if path.is_empty() { String::new() } else { format!("at {path}: ") })]
pub struct PathError {
    pub path: Path,
    pub message: String,
}

impl PathError {
    pub fn new(message: impl Into<String>) -> PathError {
        PathError { path: Path::default(), message: message.into() }
    }

    /// The same error, seen from the container that `step` leads out of.
    pub fn within(mut self, step: PathStep) -> PathError {
        self.path.0.insert(0, step);
        self
    }

    pub fn in_attribute(self, name: &Name) -> PathError {
        self.within(PathStep::Attribute(name.clone()))
    }

    pub fn in_key(self, key: &Name) -> PathError {
        self.within(PathStep::Key(key.clone()))
    }

    pub fn in_element(self, index: usize) -> PathError {
        self.within(PathStep::Index(index as i64))
    }
}
