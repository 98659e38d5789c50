//! A plan and its changes.

use std::collections::BTreeMap;
use std::sync::Arc;

use terrane_addr::{AbsResource, DeposedKey, Name, ProviderInstance, ResourceInstance, Target};
use terrane_state::{CheckResult, State};
use terrane_value::{Path, Value};

#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub mode: PlanMode,
    /// RFC 3339, in UTC.
    pub timestamp: String,
    /// Every root variable that is not ephemeral, as given or defaulted, before conversion to its type.
    pub variables: BTreeMap<Name, Value>,
    /// The ephemeral variables that were set. Apply needs them again.
    pub ephemeral_variables: Vec<Name>,
    pub targets: Vec<Target>,
    pub excludes: Vec<Target>,
    /// As the last run left it, after moves.
    pub previous_state: State,
    /// After refreshing and reading data sources. Apply starts from this.
    pub prior_state: State,
    /// What changed outside since the last run, in address order.
    pub drift: Vec<Change>,
    /// In address order. Has every managed instance, changed or not, and the data sources that wait for apply.
    pub changes: Vec<Change>,
    pub outputs: BTreeMap<Name, OutputChange>,
    pub deferred: Vec<Deferred>,
    pub checks: Vec<CheckResult>,
    /// The attributes that the changes refer to. Drift in others is not worth showing.
    pub relevant: Vec<RelevantAttribute>,
    /// Planning failed, so the plan is partial and cannot be applied.
    pub errored: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PlanMode {
    #[default]
    Normal,
    Destroy,
    RefreshOnly,
}

#[derive(Clone, Debug)]
pub struct Change {
    pub address: ResourceInstance,
    pub moved_from: Option<ResourceInstance>,
    pub deposed: Option<DeposedKey>,
    pub provider: Arc<ProviderInstance>,
    pub action: Action,
    pub reason: Option<Reason>,
    /// Both carry their sensitive marks, the schema's included. Null where there is no object.
    pub before: Value,
    pub after: Value,
    pub replace_paths: Vec<Path>,
    pub private: Vec<u8>,
    pub import_id: Option<String>,
    pub generated_config: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    NoOp,
    Create,
    Read,
    Update,
    DeleteThenCreate,
    CreateThenDelete,
    Delete,
    /// Leaves the object alone and drops it from the state.
    Forget,
    /// A replacement under `destroy = false`.
    ForgetThenCreate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    ReplaceBecauseTainted,
    ReplaceBecauseCannotUpdate,
    ReplaceByRequest,
    ReplaceByTriggers,
    DeleteBecauseNoResourceConfig,
    DeleteBecauseWrongRepetition,
    DeleteBecauseCountIndex,
    DeleteBecauseEachKey,
    DeleteBecauseEnabledFalse,
    DeleteBecauseNoModule,
    DeleteBecauseNoMoveTarget,
    ReadBecauseConfigUnknown,
    ReadBecauseDependencyPending,
    ReadBecauseCheckNested,
}

#[derive(Clone, Debug)]
pub struct OutputChange {
    /// `NoOp`, `Create`, `Update` or `Delete`.
    pub action: Action,
    /// Both are unmarked.
    pub before: Value,
    pub after: Value,
    pub before_sensitive: bool,
    pub after_sensitive: bool,
}

/// Something that cannot be planned until other changes have been applied.
#[derive(Clone, Debug)]
pub struct Deferred {
    pub address: Target,
    pub reason: DeferralReason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeferralReason {
    InstanceCountUnknown,
    ResourceConfigUnknown,
    ProviderConfigUnknown,
    AbsentPrerequisite,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RelevantAttribute {
    pub resource: AbsResource,
    /// `None` if the reference covers every instance.
    pub key: Option<terrane_addr::InstanceKey>,
    pub path: Path,
}
