//! How to reach AWS, as plain data. None of it is `Debug`, since it holds secrets.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

/// What is left out comes from the run's `AWS_*` variables, and then from the profile, as in the Go SDK.
#[derive(Clone, Default)]
pub struct Settings {
    pub region: Option<String>,
    pub keys: Option<Keys>,
    /// Wins over keys in the environment, which `AWS_PROFILE` does not.
    pub profile: Option<String>,
    /// In place of `~/.aws/config`.
    pub config_files: Vec<PathBuf>,
    /// In place of `~/.aws/credentials`.
    pub credentials_files: Vec<PathBuf>,
    /// Wins over every other source of credentials.
    pub web_identity: Option<WebIdentity>,
    /// Assumed in turn, starting with the credentials that were found.
    pub assume_roles: Vec<AssumeRole>,
    pub sts_region: Option<String>,
    /// By [`Service::name`](super::Service::name).
    pub endpoints: BTreeMap<String, String>,
    pub fips: Option<bool>,
    pub dual_stack: Option<bool>,
    pub metadata: Metadata,
    /// Certificates to trust, in PEM.
    pub ca_bundle: Option<PathBuf>,
    pub http_proxy: Option<String>,
    pub https_proxy: Option<String>,
    pub no_proxy: Option<String>,
    /// Accept any certificate.
    pub insecure: bool,
    /// After the first attempt. Five unless `AWS_MAX_ATTEMPTS` or the profile says otherwise.
    pub max_retries: Option<u32>,
    /// Whether throttling slows all requests. Otherwise `AWS_RETRY_MODE` or the profile decides.
    pub adaptive_retries: Option<bool>,
}

#[derive(Clone, Default)]
pub struct Keys {
    pub access_key: String,
    pub secret_key: String,
    pub session_token: Option<String>,
}

/// The metadata service of an EC2 instance.
#[derive(Clone, Default)]
pub struct Metadata {
    /// `AWS_EC2_METADATA_DISABLED=true` switches it off whatever this says.
    pub disabled: bool,
    pub endpoint: Option<String>,
    /// `IPv4` or `IPv6`.
    pub endpoint_mode: Option<String>,
    /// Take the instance's role even if there are other credentials.
    pub only: bool,
}

/// What both ways of assuming a role have in common.
#[derive(Clone, Default)]
pub struct Session {
    pub role_arn: String,
    pub name: Option<String>,
    pub duration: Option<Duration>,
    pub policy: Option<String>,
    pub policy_arns: Vec<String>,
}

#[derive(Clone, Default)]
pub struct AssumeRole {
    pub session: Session,
    pub external_id: Option<String>,
    pub tags: BTreeMap<String, String>,
    pub transitive_tag_keys: Vec<String>,
}

#[derive(Clone)]
pub struct WebIdentity {
    pub session: Session,
    pub token: WebToken,
}

#[derive(Clone)]
pub enum WebToken {
    Text(String),
    /// Read anew for each refresh.
    File(PathBuf),
}
