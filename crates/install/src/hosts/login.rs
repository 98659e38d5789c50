//! Getting a token from a host: by OAuth with a browser, or by having the user paste one.

use std::net::{Ipv4Addr, TcpListener};
use std::ops::RangeInclusive;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::Deserialize;
use serde_json::Value as Json;
use sha2::{Digest, Sha256};
use terrane_diag::Diagnostic;
use terrane_net::{Request, Url, form_urlencoded};

use super::discovery::Services;
use super::{HostName, Hosts, callback, check_encrypted};
use crate::cli_config::Secret;

const OAUTH: &str = "login.v1";
const TOKEN_PAGE: &str = "tfe.v2";
const MAX_ANSWER_BYTES: u64 = 1 << 20;

pub enum LoginMethod {
    OAuth(OAuthClient),
    TokenPage(TokenPage),
}

pub struct OAuthClient {
    id: String,
    authorization: Url,
    token: Url,
    scopes: Vec<String>,
    /// Port 0 lets the system choose.
    ports: RangeInclusive<u16>,
}

/// An OAuth login that waits for the user's browser.
pub struct Authorization<'a> {
    /// For the user to open.
    pub url: Url,
    client: &'a OAuthClient,
    listener: TcpListener,
    redirect: String,
    state: String,
    verifier: String,
}

pub struct TokenPage {
    /// Where the user makes a token.
    pub url: Url,
    account: Url,
}

/// The entry for `login.v1`.
#[derive(Deserialize)]
struct Offer {
    client: String,
    grant_types: Option<Vec<String>>,
    #[serde(default)]
    authz: Json,
    #[serde(default)]
    token: Json,
    ports: Option<(u16, u16)>,
    scopes: Option<Vec<String>>,
}

fn failure(detail: impl Into<String>) -> Diagnostic {
    Diagnostic::error("Login failed", detail)
}

impl Hosts {
    pub fn login_method(&self, host: &HostName) -> Result<LoginMethod, Diagnostic> {
        let services = self.services_for_login(host)?;
        let oauth = services.entries.get(OAUTH).map(|entry| OAuthClient::read(&services, entry)).transpose()?;
        let cause = match oauth {
            Some(Some(client)) => {
                check_encrypted(host, &client.authorization)?;
                check_encrypted(host, &client.token)?;
                return Ok(LoginMethod::OAuth(client));
            }
            _ if services.entries.contains_key(TOKEN_PAGE) => {
                let api = services.url(TOKEN_PAGE)?;
                check_encrypted(host, &api)?;
                let at = |path| api.join(path).expect("a plain path joins any http URL");
                let url = at("/app/settings/tokens?source=terraform-login");
                return Ok(LoginMethod::TokenPage(TokenPage { url, account: at("account/details") }));
            }
            Some(None) => "does not offer the OAuth grant authz_code, the only one that terrane uses",
            None => "offers neither login.v1 nor tfe.v2",
        };
        let detail = format!("{host} {cause}. Put a token in a credentials block or a TF_TOKEN_ variable instead.");
        Err(Diagnostic::error("Host does not support login", detail))
    }
}

impl OAuthClient {
    /// None if the host has only other grants.
    fn read(services: &Services, entry: &Json) -> Result<Option<OAuthClient>, Diagnostic> {
        // A `host` block may hold the object in a list.
        let entry = entry.get(0).unwrap_or(entry);
        let offer = Offer::deserialize(entry).map_err(|error| services.invalid(OAUTH, &error.to_string()))?;
        if offer.grant_types.is_some_and(|types| !types.iter().any(|grant| grant == "authz_code")) {
            return Ok(None);
        }
        let ports = match offer.ports {
            None => 0..=0,
            Some((first @ 1024.., last)) if first <= last => first..=last,
            Some(_) => return Err(services.invalid(OAUTH, "its ports must be a range that starts at 1024 or above")),
        };
        Ok(Some(OAuthClient {
            id: offer.client,
            authorization: services.resolve("login.v1 (authz)", &offer.authz)?,
            token: services.resolve("login.v1 (token)", &offer.token)?,
            scopes: offer.scopes.unwrap_or_default(),
            ports,
        }))
    }

    /// Starts to listen for the browser on the loopback interface.
    pub fn begin(&self) -> Result<Authorization<'_>, Diagnostic> {
        let bind = |port| {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).ok()?;
            Some((listener.local_addr().ok()?.port(), listener))
        };
        let (port, listener) = self.ports.clone().find_map(bind).ok_or_else(|| {
            let (first, last) = self.ports.clone().into_inner();
            let range = if first == 0 { String::new() } else { format!(" from {first} to {last}") };
            failure(format!("The browser's answer needs a port on localhost, and none{range} is free."))
        })?;
        let (redirect, state, verifier) = (format!("http://localhost:{port}/login"), random()?, random()?);
        let mut url = self.authorization.clone();
        url.query_pairs_mut()
            .extend_pairs([("response_type", "code"), ("client_id", &self.id), ("redirect_uri", &redirect)])
            .extend_pairs([("state", state.as_str()), ("code_challenge_method", "S256")])
            .append_pair("code_challenge", &BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&verifier)))
            .extend_pairs((!self.scopes.is_empty()).then(|| ("scope", self.scopes.join(" "))));
        Ok(Authorization { url, client: self, listener, redirect, state, verifier })
    }
}

fn random() -> Result<String, Diagnostic> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|error| failure(format!("The system gives no random numbers: {error}.")))?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(bytes))
}

impl Authorization<'_> {
    /// Waits for the browser to bring a code, and trades that for a token.
    pub fn finish(self, hosts: &Hosts) -> Result<Secret, Diagnostic> {
        let code = callback::wait(self.listener, &self.state).map_err(failure)?;
        let request = Request::form(
            self.client.token.clone(),
            &[
                ("grant_type", "authorization_code"),
                ("code", &code),
                ("client_id", &self.client.id),
                ("redirect_uri", &self.redirect),
                ("code_verifier", &self.verifier),
            ],
        );
        let request = request.header("accept", "application/json");
        let unanswered = |error| failure(format!("The host gave no token: {error}."));
        let mut response = hosts.client.send(request.clone()).map_err(unanswered)?;
        if response.status == 401 {
            // Some servers want even a client without a secret to name itself in the header.
            let id: String = form_urlencoded::byte_serialize(self.client.id.as_bytes()).collect();
            response = hosts.client.send(request.basic(id, "")).map_err(unanswered)?;
        }
        let refusal = (!response.is_success()).then(|| response.status_error());
        let body = response.bytes(MAX_ANSWER_BYTES).map_err(unanswered)?;
        // Older servers answer with a form.
        let answer: Json = serde_json::from_slice(&body).unwrap_or_else(|_| form_urlencoded::parse(&body).collect());
        let field = |name: &str| answer[name].as_str().filter(|text| !text.is_empty());
        match (field("access_token"), field("error"), refusal) {
            (_, Some(error), _) => Err(failure(callback::refusal(error, field("error_description")))),
            (_, _, Some(refusal)) => Err(unanswered(refusal)),
            (Some(token), ..) => Ok(Secret(token.to_owned())),
            (None, ..) => Err(failure("The host's answer has no access_token.")),
        }
    }
}

impl TokenPage {
    /// Asks the host whether the token is good. Returns its user's name, if the host tells it.
    pub fn check(&self, hosts: &Hosts, token: &Secret) -> Result<Option<String>, Diagnostic> {
        let request = Request::get(self.account.clone()).header("accept", "application/vnd.api+json").bearer(&token.0);
        let unchecked = |error| failure(format!("The token cannot be checked: {error}."));
        let response = hosts.client.send(request).map_err(unchecked)?;
        if response.status == 401 {
            return Err(failure("The host does not accept this token."));
        }
        let account: Json = response.success().and_then(|response| response.json()).map_err(unchecked)?;
        Ok(account["data"]["attributes"]["username"].as_str().map(Into::into))
    }
}
