//! The backends other than `local`. Each is a schema and a [`Store`] per workspace. Knows nothing of syntax or commands.
//!
//! The journal, recovery and waiting for a lock are the same for all, and are in `terrane_state::RemoteBackend`.

mod azurerm;
mod buckets;
mod gcs;
mod http;
mod kubernetes;
mod pg;
mod s3;
mod settings;

use std::sync::Arc;

use terrane_schema::Block;
use terrane_state::{Store, StoreError};

pub use settings::{SettingError, Settings};

/// In order of name.
pub static KINDS: &[Kind] = &[
    Kind { name: "azurerm", schema: azurerm::schema, connect: azurerm::connect },
    Kind { name: "gcs", schema: gcs::schema, connect: gcs::connect },
    Kind { name: "http", schema: http::schema, connect: http::connect },
    Kind { name: "kubernetes", schema: kubernetes::schema, connect: kubernetes::connect },
    Kind { name: "pg", schema: pg::schema, connect: pg::connect },
    Kind { name: "s3", schema: s3::schema, connect: s3::connect },
];

pub struct Kind {
    pub name: &'static str,
    /// Exactly OpenTofu's, since the record of the backend that both engines keep derives from it.
    pub schema: fn() -> Block,
    pub connect: Connect,
}

impl Kind {
    /// Whether tofu makes an empty state where it finds none, so that `terraform_remote_state` gives its defaults.
    pub fn takes_missing_for_empty(&self, workspace: &str) -> bool {
        workspace != terrane_state::DEFAULT_WORKSPACE || matches!(self.name, "azurerm" | "gcs" | "kubernetes")
    }
}

/// Checks the settings. It need not open a connection.
pub type Connect = fn(&Settings) -> Result<Box<dyn Service>, SettingError>;

/// A backend with its settings.
pub trait Service: Send + Sync {
    /// False if there can be only the default one.
    fn has_workspaces(&self) -> bool {
        true
    }

    /// Those other than `default`, in any order. A workspace exists once a state is stored for it.
    fn workspaces(&self) -> Result<Vec<String>, StoreError>;

    /// Creates nothing.
    fn store(&self, workspace: &str) -> Result<Arc<dyn Store>, StoreError>;
}

/// The error is whole sentences.
pub fn find(name: &str) -> Result<&'static Kind, String> {
    KINDS.iter().find(|kind| kind.name == name).ok_or_else(|| {
        let names = || KINDS.iter().map(|kind| kind.name).chain(["local"]);
        let (hint, list) = (terrane_diag::did_you_mean(name, names()), names().collect::<Vec<_>>().join(", "));
        format!("terrane does not support the backend {name:?}.{hint} It supports these: {list}.")
    })
}
