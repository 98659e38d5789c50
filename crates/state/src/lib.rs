//! State version 4, the journal and the local backend. Knows nothing of providers or configuration.

mod backend;
pub mod edit;
mod error;
mod file;
mod journal;
mod local;
mod model;
#[cfg(test)]
mod samples;

pub use backend::{Backend, LockRequest, Notice, Session, Snapshot, StateVersion};
pub use error::StateError;
pub use file::{decode, encode};
pub use journal::{Journal, MemoryJournal, Operation, Record, Ticket, Unfinished};
pub use local::{Backup, DEFAULT_WORKSPACE, LocalBackend, LocalPaths, LockInfo, Workspaces};
pub use model::{
    Attributes, CheckKind, CheckObject, CheckResult, CheckStatus, Identity, Instance, Object, Output, State,
    TERRAFORM_REGISTRY,
};
