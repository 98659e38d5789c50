//! Chooses among the AWS SDK's credential providers.
//!
//! The order is that of the AWS CLI and the Go SDK. The first source that is set up is the only one asked: if it
//! fails, going on to the next would sign in as somebody else.

use aws_config::BehaviorVersion;
use aws_config::ecs::EcsCredentialsProvider;
use aws_config::environment::EnvironmentVariableCredentialsProvider;
use aws_config::imds::credentials::ImdsCredentialsProvider;
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::retry::RetryConfig;
use aws_credential_types::Credentials;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use aws_runtime::env_config::file::EnvConfigFileKind;
use aws_types::region::Region;

use super::sdk::{describe, http_client};
use super::{Aws, Keys, Service, Session, WebIdentity, WebToken};
use crate::Error;
use crate::http::metadata_client;
use crate::runtime::block_on;
use crate::variables::variable;

/// A profile with one of these means to give credentials.
const PROFILE_SOURCES: [&str; 7] = [
    "aws_access_key_id",
    "credential_process",
    "role_arn",
    "sso_account_id",
    "sso_session",
    "sso_start_url",
    "web_identity_token_file",
];

pub(super) enum Source {
    /// With the beginning of a message for when it fails.
    Sdk(SharedCredentialsProvider, String),
    /// The SDK's provider takes no duration, no token as text and no endpoint.
    WebIdentity(WebIdentity),
}

impl Aws {
    pub(super) fn fetch_credentials(&self) -> Result<Credentials, Error> {
        let mut credentials = match self.0.source.get_or_init(|| self.choose()).as_ref().map_err(Error::clone)? {
            Source::WebIdentity(identity) => self.assume_with_web_identity(identity)?,
            Source::Sdk(provider, failure) => block_on(provider.provide_credentials())?
                .map_err(|error| Error::credentials(format!("{failure}: {}", describe(&error))))?,
        };
        for role in &self.0.settings.assume_roles {
            credentials = self.assume_role(role, &credentials)?;
        }
        Ok(credentials)
    }

    fn choose(&self) -> Result<Source, Error> {
        let (settings, profile) = (&self.0.settings, &self.0.profile);
        if let Some(identity) = &settings.web_identity {
            return Ok(Source::WebIdentity(identity.clone()));
        }
        if let Some(keys) = &settings.keys {
            return fixed(keys);
        }
        if settings.metadata.only {
            return Ok(sdk(self.instance()?, "the instance metadata service gave no AWS credentials"));
        }
        if settings.profile.is_none() {
            if variable("AWS_ACCESS_KEY_ID").is_some() {
                let failure = "AWS_ACCESS_KEY_ID is set, but AWS_SECRET_ACCESS_KEY cannot be used";
                return Ok(sdk(EnvironmentVariableCredentialsProvider::new(), failure));
            }
            if let Some(file) = variable("AWS_WEB_IDENTITY_TOKEN_FILE") {
                let missing = || Error::credentials("AWS_WEB_IDENTITY_TOKEN_FILE is set, but AWS_ROLE_ARN is not");
                let role_arn = variable("AWS_ROLE_ARN").ok_or_else(missing)?;
                let session = Session { role_arn, name: variable("AWS_ROLE_SESSION_NAME"), ..Session::default() };
                return Ok(Source::WebIdentity(WebIdentity { session, token: WebToken::File(file.into()) }));
            }
        }
        if profile.get("login_session").is_some() || profile.get("mfa_serial").and(profile.get("role_arn")).is_some() {
            return Err(Error::credentials(format!(
                "the AWS profile {:?} signs in with login_session or mfa_serial, which are not supported; \
                 \"aws configure export-credentials\" gives keys for it",
                profile.name()
            )));
        }
        if PROFILE_SOURCES.iter().any(|key| profile.get(key).is_some()) {
            return Ok(sdk(self.of_profile()?, &format!("the AWS profile {:?} gave no credentials", profile.name())));
        }
        if ["FULL", "RELATIVE"].iter().any(|form| variable(&format!("AWS_CONTAINER_CREDENTIALS_{form}_URI")).is_some())
        {
            return Ok(sdk(self.container(), "the container's endpoint gave no AWS credentials"));
        }
        let none = "no AWS credentials are in the environment or the shared files";
        if self.metadata_is_disabled() {
            return Err(Error::credentials(format!("{none}, and the instance metadata service is switched off")));
        }
        Ok(sdk(self.instance()?, &format!("{none}, and the instance metadata service gave none")))
    }

    fn metadata_is_disabled(&self) -> bool {
        let by_variable = variable("AWS_EC2_METADATA_DISABLED").is_some_and(|it| it.eq_ignore_ascii_case("true"));
        self.0.settings.metadata.disabled || by_variable
    }

    fn sdk_config(&self, client: terrane_net::Client) -> ProviderConfig {
        ProviderConfig::without_region()
            .with_behavior_version(Some(BehaviorVersion::latest()))
            .with_region(Some(Region::new(self.sts_region().to_owned())))
            .with_use_fips(Some(self.0.variant.fips))
            .with_use_dual_stack(Some(self.0.variant.dual_stack))
            .with_retry_config(RetryConfig::standard().with_max_attempts(self.0.retries.saturating_add(1)))
            .with_http_client(http_client(client))
    }

    fn of_profile(&self) -> Result<ProfileFileCredentialsProvider, Error> {
        let profile = &self.0.profile;
        let mut files = profile.files.clone();
        // The files are the only way to give the provider an endpoint for the roles that it assumes.
        if self.0.settings.endpoints.contains_key(Service::STS.name) {
            let (name, url) = (profile.name(), self.endpoint(Service::STS, self.sts_region())?);
            let text = format!("[profile {name}]\nservices = given\n[services given]\nsts =\n  endpoint_url = {url}\n");
            files = files.with_contents(EnvConfigFileKind::Config, text);
        }
        let builder = ProfileFileCredentialsProvider::builder()
            .configure(&self.sdk_config(self.0.client.clone()))
            .profile_files(files.build())
            .profile_name(profile.name())
            .with_custom_provider("EcsContainer", self.container());
        Ok(match self.metadata_is_disabled() {
            true => builder.with_custom_provider("Ec2InstanceMetadata", switched_off()).build(),
            false => builder.with_custom_provider("Ec2InstanceMetadata", self.instance()?).build(),
        })
    }

    fn container(&self) -> EcsCredentialsProvider {
        EcsCredentialsProvider::builder().configure(&self.sdk_config(metadata_client())).build()
    }

    fn instance(&self) -> Result<ImdsCredentialsProvider, Error> {
        let (given, profile) = (&self.0.settings.metadata, &self.0.profile);
        let config = self.sdk_config(metadata_client());
        let mut client = aws_config::imds::Client::builder().configure(&config);
        if let Some(mode) = given.endpoint_mode.clone().or(profile.setting("ec2_metadata_service_endpoint_mode")) {
            let invalid = |_| Error::invalid(format!("the metadata endpoint's mode is {mode:?}, not IPv4 or IPv6"));
            client = client.endpoint_mode(mode.parse().map_err(invalid)?);
        }
        if let Some(endpoint) = given.endpoint.clone().or(profile.setting("ec2_metadata_service_endpoint")) {
            let url = crate::http::parse_endpoint(&endpoint, "http")?;
            let invalid = |error| Error::invalid(format!("the metadata endpoint is no URL: {error}"));
            client = client.endpoint(url.origin().ascii_serialization()).map_err(invalid)?;
        }
        Ok(ImdsCredentialsProvider::builder().configure(&config).imds_client(client.build()).build())
    }
}

fn sdk(provider: impl ProvideCredentials + 'static, failure: &str) -> Source {
    Source::Sdk(SharedCredentialsProvider::new(provider), failure.to_owned())
}

fn fixed(keys: &Keys) -> Result<Source, Error> {
    if keys.access_key.is_empty() || keys.secret_key.is_empty() {
        return Err(Error::invalid("an AWS access key and its secret key must be given together"));
    }
    let token = keys.session_token.clone().filter(|token| !token.is_empty());
    Ok(sdk(Credentials::new(&keys.access_key, &keys.secret_key, token, None, "settings"), "the keys cannot be used"))
}

fn switched_off() -> impl ProvideCredentials {
    use aws_credential_types::{credential_fn::provide_credentials_fn, provider::error::CredentialsError};
    provide_credentials_fn(|| async { Err(CredentialsError::not_loaded("the metadata service is switched off")) })
}
