//! The requests and responses of a provider's calls.

use std::collections::BTreeMap;

pub const SEVERITY_ERROR: i32 = 1;
pub const SEVERITY_WARNING: i32 = 2;

pub const DEFERRED_RESOURCE_CONFIG_UNKNOWN: i32 = 1;
pub const DEFERRED_PROVIDER_CONFIG_UNKNOWN: i32 = 2;

pub const CHANNEL_STDERR: i32 = 2;

messages! {
    /// A value in one of two encodings. With neither, it is null.
    DynamicValue {
        msgpack: Vec<u8> = 1 (bytes),
        json: Vec<u8> = 2 (bytes),
    }

    Diagnostic {
        severity: i32 = 1 (int32),
        /// Text. Read as bytes so that invalid UTF-8 cannot cost us the rest of the response.
        summary: Vec<u8> = 2 (bytes),
        detail: Vec<u8> = 3 (bytes),
        path: Option<AttributePath> = 4 (message, optional),
    }

    AttributePath {
        steps: Vec<Step> = 1 (message, repeated),
    }

    /// Holds one of its fields.
    Step {
        attribute: Option<String> = 1 (string, optional),
        key: Option<String> = 2 (string, optional),
        index: Option<i64> = 3 (int64, optional),
    }

    RawState {
        json: Vec<u8> = 1 (bytes),
        flatmap: BTreeMap<String, String> = 2 (btree_map = "string, string"),
    }

    ClientCapabilities {
        deferral_allowed: bool = 1 (bool),
        write_only_attributes_allowed: bool = 2 (bool),
    }

    Deferred {
        reason: i32 = 1 (int32),
    }

    Timestamp {
        seconds: i64 = 1 (int64),
        nanos: i32 = 2 (int32),
    }

    /// The response of each call that returns nothing else.
    DiagnosticsResponse {
        diagnostics: Vec<Diagnostic> = 1 (message, repeated),
    }

    ValidateProviderRequest {
        config: Option<DynamicValue> = 1 (message, optional),
    }

    /// Protocol 5 also returns a configuration with defaults filled in, which OpenTofu does not use either.
    ValidateProviderResponse {
        diagnostics: Vec<Diagnostic> = 2 (message, repeated),
    }

    /// For all three modes. Only that of managed resources has `capabilities`.
    ValidateRequest {
        type_name: String = 1 (string),
        config: Option<DynamicValue> = 2 (message, optional),
        capabilities: Option<ClientCapabilities> = 3 (message, optional),
    }

    ConfigureRequest {
        terraform_version: String = 1 (string),
        config: Option<DynamicValue> = 2 (message, optional),
        capabilities: Option<ClientCapabilities> = 3 (message, optional),
    }

    /// For an object's attributes, and for its identity.
    UpgradeRequest {
        type_name: String = 1 (string),
        version: i64 = 2 (int64),
        state: Option<RawState> = 3 (message, optional),
    }

    UpgradeResponse {
        state: Option<DynamicValue> = 1 (message, optional),
        diagnostics: Vec<Diagnostic> = 2 (message, repeated),
    }

    IdentityData {
        value: Option<DynamicValue> = 1 (message, optional),
    }

    UpgradeIdentityResponse {
        identity: Option<IdentityData> = 1 (message, optional),
        diagnostics: Vec<Diagnostic> = 2 (message, repeated),
    }

    ReadRequest {
        type_name: String = 1 (string),
        state: Option<DynamicValue> = 2 (message, optional),
        private: Vec<u8> = 3 (bytes),
        meta: Option<DynamicValue> = 4 (message, optional),
        capabilities: Option<ClientCapabilities> = 5 (message, optional),
        identity: Option<IdentityData> = 6 (message, optional),
    }

    ReadResponse {
        state: Option<DynamicValue> = 1 (message, optional),
        diagnostics: Vec<Diagnostic> = 2 (message, repeated),
        private: Vec<u8> = 3 (bytes),
        deferred: Option<Deferred> = 4 (message, optional),
        identity: Option<IdentityData> = 5 (message, optional),
    }

    PlanRequest {
        type_name: String = 1 (string),
        prior: Option<DynamicValue> = 2 (message, optional),
        proposed: Option<DynamicValue> = 3 (message, optional),
        config: Option<DynamicValue> = 4 (message, optional),
        private: Vec<u8> = 5 (bytes),
        meta: Option<DynamicValue> = 6 (message, optional),
        capabilities: Option<ClientCapabilities> = 7 (message, optional),
        identity: Option<IdentityData> = 8 (message, optional),
    }

    PlanResponse {
        planned: Option<DynamicValue> = 1 (message, optional),
        requires_replace: Vec<AttributePath> = 2 (message, repeated),
        private: Vec<u8> = 3 (bytes),
        diagnostics: Vec<Diagnostic> = 4 (message, repeated),
        legacy_type_system: bool = 5 (bool),
        deferred: Option<Deferred> = 6 (message, optional),
        identity: Option<IdentityData> = 7 (message, optional),
    }

    ApplyRequest {
        type_name: String = 1 (string),
        prior: Option<DynamicValue> = 2 (message, optional),
        planned: Option<DynamicValue> = 3 (message, optional),
        config: Option<DynamicValue> = 4 (message, optional),
        private: Vec<u8> = 5 (bytes),
        meta: Option<DynamicValue> = 6 (message, optional),
        identity: Option<IdentityData> = 7 (message, optional),
    }

    ApplyResponse {
        state: Option<DynamicValue> = 1 (message, optional),
        private: Vec<u8> = 2 (bytes),
        diagnostics: Vec<Diagnostic> = 3 (message, repeated),
        legacy_type_system: bool = 4 (bool),
        identity: Option<IdentityData> = 5 (message, optional),
    }

    ImportRequest {
        type_name: String = 1 (string),
        id: String = 2 (string),
        capabilities: Option<ClientCapabilities> = 3 (message, optional),
        identity: Option<IdentityData> = 4 (message, optional),
    }

    ImportResponse {
        objects: Vec<ImportedObject> = 1 (message, repeated),
        diagnostics: Vec<Diagnostic> = 2 (message, repeated),
        deferred: Option<Deferred> = 3 (message, optional),
    }

    ImportedObject {
        type_name: String = 1 (string),
        state: Option<DynamicValue> = 2 (message, optional),
        private: Vec<u8> = 3 (bytes),
        identity: Option<IdentityData> = 4 (message, optional),
    }

    MoveRequest {
        source_provider: String = 1 (string),
        source_type: String = 2 (string),
        source_version: i64 = 3 (int64),
        source_state: Option<RawState> = 4 (message, optional),
        target_type: String = 5 (string),
        source_private: Vec<u8> = 6 (bytes),
        source_identity: Option<RawState> = 7 (message, optional),
        source_identity_version: i64 = 8 (int64),
    }

    MoveResponse {
        state: Option<DynamicValue> = 1 (message, optional),
        diagnostics: Vec<Diagnostic> = 2 (message, repeated),
        private: Vec<u8> = 3 (bytes),
        identity: Option<IdentityData> = 4 (message, optional),
    }

    ReadDataRequest {
        type_name: String = 1 (string),
        config: Option<DynamicValue> = 2 (message, optional),
        meta: Option<DynamicValue> = 3 (message, optional),
        capabilities: Option<ClientCapabilities> = 4 (message, optional),
    }

    ReadDataResponse {
        state: Option<DynamicValue> = 1 (message, optional),
        diagnostics: Vec<Diagnostic> = 2 (message, repeated),
        deferred: Option<Deferred> = 3 (message, optional),
    }

    OpenRequest {
        type_name: String = 1 (string),
        config: Option<DynamicValue> = 2 (message, optional),
        capabilities: Option<ClientCapabilities> = 3 (message, optional),
    }

    OpenResponse {
        diagnostics: Vec<Diagnostic> = 1 (message, repeated),
        renew_at: Option<Timestamp> = 2 (message, optional),
        result: Option<DynamicValue> = 3 (message, optional),
        private: Vec<u8> = 4 (bytes),
        deferred: Option<Deferred> = 5 (message, optional),
    }

    /// Renews or closes an ephemeral resource.
    EphemeralRequest {
        type_name: String = 1 (string),
        private: Vec<u8> = 2 (bytes),
    }

    RenewResponse {
        diagnostics: Vec<Diagnostic> = 1 (message, repeated),
        renew_at: Option<Timestamp> = 2 (message, optional),
        private: Vec<u8> = 3 (bytes),
    }

    CallFunctionRequest {
        name: String = 1 (string),
        arguments: Vec<DynamicValue> = 2 (message, repeated),
    }

    CallFunctionResponse {
        result: Option<DynamicValue> = 1 (message, optional),
        error: Option<FunctionError> = 2 (message, optional),
    }

    FunctionError {
        text: String = 1 (string),
        argument: Option<i64> = 2 (int64, optional),
    }

    StdioData {
        channel: i32 = 1 (int32),
        data: Vec<u8> = 2 (bytes),
    }
}
