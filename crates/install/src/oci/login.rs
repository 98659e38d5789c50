//! Answers a registry's demand to log in: with a password, or with a token from the service that it names.

use std::collections::BTreeMap;

use serde::Deserialize;
use terrane_net::{Request, Url};

use super::syntax::read_parameters;
use super::{Repository, credentials};
use crate::{Hosts, OciCredentials, Secret};

#[derive(Clone)]
pub(super) enum Login {
    Basic(String, String),
    Bearer(String),
}

#[derive(Deserialize)]
struct Grant {
    token: Option<String>,
    access_token: Option<String>,
}

impl Login {
    pub fn add_to(&self, request: Request) -> Request {
        match self {
            Login::Basic(user, password) => request.basic(user, password),
            Login::Bearer(token) => request.bearer(token),
        }
    }
}

pub(super) fn refused(Repository { host, name }: &Repository) -> String {
    format!("{host} refuses access to {name}. Log in with \"docker login\", or add an oci_credentials block")
}

/// `challenge` is the `WWW-Authenticate` header.
pub(super) fn answer(hosts: &Hosts, repository: &Repository, challenge: &str) -> Result<Login, String> {
    let (scheme, parameters) = challenge.split_once(' ').unwrap_or((challenge, ""));
    match (scheme.to_ascii_lowercase().as_str(), credentials::find(hosts, repository)?) {
        ("basic", Some(OciCredentials::Password { user, password: Secret(password) })) => {
            Ok(Login::Basic(user, password))
        }
        ("bearer", Some(OciCredentials::Tokens { access: Secret(access), .. })) if !access.is_empty() => {
            Ok(Login::Bearer(access))
        }
        ("bearer", secret) => fetch_token(hosts, repository, &read_parameters(parameters), secret).map(Login::Bearer),
        _ => Err(refused(repository)),
    }
}

fn fetch_token(
    hosts: &Hosts,
    repository: &Repository,
    parameters: &BTreeMap<String, &str>,
    secret: Option<OciCredentials>,
) -> Result<String, String> {
    let realm = parameters.get("realm").and_then(|realm| Url::parse(realm).ok()).filter(|url| url.scheme() == "https");
    let mut realm = realm.ok_or_else(|| format!("{} names no https address to log in at", repository.host))?;
    let scope = format!("repository:{}:pull", repository.name);
    let mut fields = vec![("scope", parameters.get("scope").copied().unwrap_or(&scope))];
    fields.extend(parameters.get("service").map(|service| ("service", *service)));
    let request = if let Some(OciCredentials::Tokens { refresh: Secret(refresh), .. }) = &secret {
        fields.extend([("grant_type", "refresh_token"), ("refresh_token", refresh), ("client_id", "terrane")]);
        Request::form(realm, &fields).without_redirects()
    } else {
        realm.query_pairs_mut().extend_pairs(fields);
        match secret {
            Some(OciCredentials::Password { user, password: Secret(password) }) => {
                Request::get(realm).basic(user, password)
            }
            _ => Request::get(realm),
        }
    };
    let response = hosts.client.send(request).map_err(|error| error.to_string())?;
    if matches!(response.status, 400 | 401 | 403) {
        return Err(refused(repository));
    }
    let grant: Grant = response.success().and_then(|it| it.json()).map_err(|error| error.to_string())?;
    let token = grant.access_token.into_iter().chain(grant.token).find(|token| !token.is_empty());
    token.ok_or_else(|| format!("the login service of {} gave no token", repository.host))
}
