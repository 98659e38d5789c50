//! The role of an EC2 instance, from its metadata service.
//!
//! The Rust SDK speaks only version 2 of that service. In a container on EC2 the answer with the token often never
//! arrives, since it may take only one hop, and the Go SDK then goes on with version 1.

use std::time::Duration;

use aws_credential_types::Credentials;
use terrane_net::{Client, Method, Request, Url};

use super::Aws;
use super::credentials::Document;
use crate::http::{metadata_client, parse_endpoint, send};
use crate::retry::retrying;
use crate::{Error, Result};

const ROLES: &str = "/latest/meta-data/iam/security-credentials/";
/// How long to wait for a token before trying without one.
const TOKEN_PATIENCE: Duration = Duration::from_secs(1);
const RETRIES: u32 = 2;

struct Service {
    client: Client,
    base: Url,
}

impl Aws {
    /// An error is a clause about the service.
    pub(super) fn of_instance(&self) -> Result<Credentials, String> {
        let is_off = self.context().text("AWS_EC2_METADATA_DISABLED").is_some_and(|it| it.eq_ignore_ascii_case("true"));
        if self.0.settings.metadata.disabled || is_off {
            return Err("the instance metadata service is switched off".into());
        }
        let fetch = || {
            let service = Service { client: metadata_client(self.context()), base: self.metadata_endpoint()? };
            service.document(self.0.profile.parsed("ec2_metadata_v1_disabled")? != Some(true))
        };
        let document = fetch().map_err(|error| error.to_string()).and_then(|bytes| Document::parse(&bytes));
        let credentials = document.and_then(|document| document.credentials("Token"));
        credentials.map_err(|cause| format!("the instance metadata service gave none: {cause}"))
    }

    fn metadata_endpoint(&self) -> Result<Url> {
        let (given, profile) = (&self.0.settings.metadata, &self.0.profile);
        let mode = given.endpoint_mode.clone().or(profile.setting("ec2_metadata_service_endpoint_mode"));
        let usual = match mode.as_deref().map(str::to_lowercase).as_deref() {
            None | Some("ipv4") => "169.254.169.254",
            Some("ipv6") => "[fd00:ec2::254]",
            Some(mode) => return Err(Error::invalid(format!("the endpoint's mode is {mode:?}, not IPv4 or IPv6"))),
        };
        let endpoint = (given.endpoint.as_deref().or(self.context().text("AWS_EC2_METADATA_SERVICE_ENDPOINT")))
            .or(self.context().text("AWS_METADATA_URL"));
        parse_endpoint(endpoint.or(profile.get("ec2_metadata_service_endpoint")).unwrap_or(usual), "http")
    }
}

impl Service {
    fn document(&self, allows_version_1: bool) -> Result<Vec<u8>> {
        if allows_version_1 {
            match self.token(Some(TOKEN_PATIENCE)) {
                Ok(token) => return retrying(RETRIES, || self.of_role(Some(&token))),
                // With no service at all, this is the only other wait.
                Err(_) => match self.of_role(None) {
                    Err(error) if error.status.is_some() => {}
                    result => return result,
                },
            }
        }
        // It may have been merely slow or busy.
        retrying(RETRIES, || match self.token(None) {
            Err(error) if !allows_version_1 => Err(error),
            token => self.of_role(token.ok().as_deref()),
        })
    }

    fn token(&self, timeout: Option<Duration>) -> Result<String> {
        let request =
            self.request(Method::PUT, "/latest/api/token").header("x-aws-ec2-metadata-token-ttl-seconds", "300");
        self.text(Request { timeout, ..request })
    }

    fn of_role(&self, token: Option<&str>) -> Result<Vec<u8>> {
        let get = |path: &str| {
            let request = self.request(Method::GET, path);
            self.text(
                token.into_iter().fold(request, |request, token| request.header("x-aws-ec2-metadata-token", token)),
            )
        };
        let roles = get(ROLES)?;
        let role = roles.lines().next().ok_or_else(|| Error::credentials("the instance has no role"))?;
        Ok(get(&format!("{ROLES}{role}"))?.into_bytes())
    }

    fn request(&self, method: Method, path: &str) -> Request {
        let mut url = self.base.clone();
        url.set_path(path);
        Request::new(method, url)
    }

    fn text(&self, request: Request) -> Result<String> {
        let mut answer = send(&self.client, request)?;
        if answer.is_success() { Ok(answer.text()?.trim().to_owned()) } else { Err(answer.refusal("", "")) }
    }
}
