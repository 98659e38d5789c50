//! Asking a host which services it offers, and where.

use std::sync::Arc;

use serde_json::{Map, Value as Json};
use terrane_diag::Diagnostic;
use terrane_net::{Request, Url, redacted};

use super::{HostName, Hosts, with_token};
use crate::cli_config::Secret;

const DOCUMENT: &str = "/.well-known/terraform.json";
const MAX_DOCUMENT_BYTES: u64 = 1 << 20;

pub(super) struct Services {
    host: HostName,
    /// What relative URLs start from: where the document was, after redirects.
    base: Url,
    pub entries: Map<String, Json>,
}

impl Hosts {
    /// The base URL of a service such as `providers.v1`. It ends in a slash.
    pub fn service(&self, host: &str, id: &str) -> Result<Url, Diagnostic> {
        self.services(&super::parse_host(host)?)?.url(id)
    }

    pub(super) fn services(&self, host: &HostName) -> Result<Arc<Services>, Diagnostic> {
        self.services.get(host.as_ascii(), || {
            let (base, entries) = match self.config.hosts.get(host) {
                Some(entries) => (host.url(DOCUMENT), entries.clone()),
                None => self.discover(host, self.token(host)?)?,
            };
            Ok(Arc::new(Services { host: host.clone(), base, entries }))
        })
    }

    /// A token that has expired must not stand in the way of getting a new one.
    pub(super) fn services_for_login(&self, host: &HostName) -> Result<Arc<Services>, Diagnostic> {
        self.services(host).or_else(|error| match self.token(host)?.map(|_| self.discover(host, None)) {
            Some(Ok((base, entries))) => Ok(Arc::new(Services { host: host.clone(), base, entries })),
            _ => Err(error),
        })
    }

    fn discover(&self, host: &HostName, token: Option<Secret>) -> Result<(Url, Map<String, Json>), Diagnostic> {
        let failure = |cause: String| {
            Diagnostic::error("Service discovery failed", format!("Cannot ask {host} what it offers: {cause}."))
        };
        let request = self.for_registry(Request::get(host.url(DOCUMENT)));
        let response = self.client.send(with_token(request, token)).map_err(|it| failure(it.to_string()))?;
        let base = response.url.clone();
        if base.scheme() != "https" {
            return Err(failure(format!("it redirects to {}, which is not https", redacted(&base))));
        }
        match (response.status, response.media_type().as_str()) {
            (200, "application/json") => {}
            (200, other) => return Err(failure(format!("{DOCUMENT} has the type {other:?}, not application/json"))),
            (404, _) => return Ok((base, Map::new())),
            (401 | 403, _) if HostName::of_url(&base).as_ref() == Some(host) => {
                return Err(failure(format!("{}. {}", response.status_error(), self.token_hint(host))));
            }
            _ => return Err(failure(response.status_error().to_string())),
        }
        let body = response.bytes(MAX_DOCUMENT_BYTES).map_err(|error| failure(error.to_string()))?;
        Ok((base, serde_json::from_slice(&body).map_err(|_| failure(format!("{DOCUMENT} is not a JSON object")))?))
    }
}

impl Services {
    pub fn url(&self, id: &str) -> Result<Url, Diagnostic> {
        let Some(entry) = self.entries.get(id) else { return Err(self.missing(id)) };
        let mut url = self.resolve(id, entry)?;
        if !url.path().ends_with('/') {
            url.set_path(&format!("{}/", url.path()));
        }
        Ok(url)
    }

    pub fn resolve(&self, id: &str, entry: &Json) -> Result<Url, Diagnostic> {
        let url = entry.as_str().and_then(|text| self.base.join(text).ok());
        let Some(mut url) = url.filter(|url| matches!(url.scheme(), "http" | "https")) else {
            return Err(self.invalid(id, "it needs an http or https URL"));
        };
        if !url.username().is_empty() || url.password().is_some() {
            return Err(self.invalid(id, "its URL must have no user or password"));
        }
        url.set_fragment(None);
        Ok(url)
    }

    /// Whether the host has put one of its services at this scheme, host and port.
    /// A document that a redirect fetched from elsewhere does not speak for the host.
    pub fn delegates_to(&self, url: &Url) -> bool {
        let is_there = |(id, entry): (&String, _)| self.resolve(id, entry).is_ok_and(|it| it.origin() == url.origin());
        self.redirected_to().is_none() && self.entries.iter().any(is_there)
    }

    pub fn redirected_to(&self) -> Option<HostName> {
        HostName::of_url(&self.base).filter(|other| *other != self.host)
    }

    pub fn invalid(&self, id: &str, cause: &str) -> Diagnostic {
        Diagnostic::error("Invalid service", format!("The service {id} of {} is unusable: {cause}.", self.host))
    }

    fn missing(&self, id: &str) -> Diagnostic {
        let family = id.split('.').next().unwrap_or(id);
        let what = match family {
            "providers" => "a provider registry",
            "modules" => "a module registry",
            _ => "that service",
        };
        let detail = match self.entries.keys().find(|other| other.split('.').next() == Some(family)) {
            Some(other) => format!("{} offers {other:?}, but terrane speaks only {id}.", self.host),
            None => format!("{} does not offer {what} ({id}). Check the host name.", self.host),
        };
        Diagnostic::error("Service not offered", detail)
    }
}
