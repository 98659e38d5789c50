//! What lets a request into a storage account: its key, a shared access signature or a token.

use std::sync::OnceLock;
use std::time::SystemTime;

use terrane_net::{Method, Options, Request, form_urlencoded};

use super::clouds::{Endpoints, below};
use super::identity::Identity;
use super::shared_key::SharedKey;
use super::{Caller, Settings, text_at};
use crate::expiring::Expiring;
use crate::http::encode;
use crate::{Error, Result};

/// The same in every cloud.
const STORAGE_RESOURCE: &str = "https://storage.azure.com";

pub(super) struct Access {
    pub account: String,
    pub caller: Caller,
    settings: Settings,
    pass: Pass,
    endpoints: OnceLock<Endpoints>,
    identity: OnceLock<Identity>,
}

enum Pass {
    Key(SharedKey),
    /// A query.
    Signature(String),
    Token(Expiring<String>),
    FetchedKey(Expiring<SharedKey>),
}

impl Access {
    pub fn new(settings: Settings, account: &str) -> Result<Access> {
        let pass = match (&settings.access_key, &settings.sas_token) {
            (Some(key), _) => Pass::Key(SharedKey::parse(key)?),
            (None, Some(token)) => {
                let query = token.trim().trim_start_matches('?');
                if parameter(query, "sig").is_none() || query.contains("://") {
                    return Err(Error::invalid("the SAS token is not a query with a parameter \"sig\""));
                }
                Pass::Signature(query.into())
            }
            (None, None) if settings.use_tokens => Pass::Token(Expiring::empty()),
            (None, None) => Pass::FetchedKey(Expiring::empty()),
        };
        let caller = Caller::new(Options::new(&settings.context), settings.timeout);
        Ok(Access {
            account: account.into(),
            caller,
            settings,
            pass,
            endpoints: OnceLock::new(),
            identity: OnceLock::new(),
        })
    }

    pub fn endpoints(&self) -> Result<&Endpoints> {
        once(&self.endpoints, || self.settings.cloud.endpoints(&self.caller))
    }

    pub fn authorize(&self, mut request: Request) -> Result<Request> {
        let now = SystemTime::now();
        Ok(match &self.pass {
            Pass::Key(key) => key.sign(&self.account, request),
            Pass::Signature(signature) => {
                let query = request.url.query().map_or(signature.clone(), |own| format!("{own}&{signature}"));
                request.url.set_query(Some(&query));
                request
            }
            Pass::Token(token) => request.bearer(&token.get(now, || self.token(STORAGE_RESOURCE))?),
            Pass::FetchedKey(key) => key.get(now, || Ok((self.fetch_key()?, None)))?.sign(&self.account, request),
        })
    }

    /// For when a token was revoked or the key rotated. False if there is no other to be had.
    pub fn renew(&self) -> bool {
        match &self.pass {
            Pass::Key(_) | Pass::Signature(_) => return false,
            Pass::Token(token) => token.forget(),
            Pass::FetchedKey(key) => key.forget(),
        }
        true
    }

    /// A signature for one blob does not so much as verify for any other, or for a listing.
    pub fn is_for_one_blob(&self) -> bool {
        matches!(&self.pass, Pass::Signature(query) if parameter(query, "sr").is_some_and(|scope| scope == "b"))
    }

    /// How requests are signed, for a message about one that was refused.
    pub fn description(&self) -> String {
        match (&self.pass, self.identity.get()) {
            (Pass::Signature(_), _) => "with the SAS token".into(),
            (Pass::Token(_), Some(identity)) => identity.description(),
            _ => "with the access key".into(),
        }
    }

    fn identity(&self) -> Result<&Identity> {
        once(&self.identity, || Identity::choose(&self.settings, &self.caller))
    }

    fn token(&self, resource: &str) -> Result<(String, Option<SystemTime>)> {
        self.identity()?.token(&self.settings, &self.caller, &self.endpoints()?.login, resource)
    }

    fn fetch_key(&self) -> Result<SharedKey> {
        let (identity, endpoints) = (self.identity()?, self.endpoints()?);
        let lacking = |name| {
            Error::invalid(format!(
                "fetching the storage account's key needs {name}; with use_azuread_auth no key is needed"
            ))
        };
        let subscription = identity.subscription(&self.settings)?.ok_or_else(|| lacking("subscription_id"))?;
        let group = self.settings.resource_group.as_ref().ok_or_else(|| lacking("resource_group_name"))?;
        let path = format!(
            "subscriptions/{}/resourceGroups/{}/providers/Microsoft.Storage/storageAccounts/{}/listKeys",
            encode(&subscription),
            encode(group),
            self.account
        );
        let url = below(&endpoints.resource_manager, &path, Some("api-version=2024-01-01"));
        let request = Request::new(Method::POST, url).bearer(&self.token(&endpoints.audience)?.0);
        let key = self.caller.json(&request, "a list of keys").and_then(|body| {
            SharedKey::parse(
                text_at(&body, "/keys/0/value").ok_or_else(|| Error::credentials("the answer has no key"))?,
            )
        });
        key.map_err(|error| error.signing_in(&format!("fetching the storage account's key {}", identity.description())))
    }
}

/// A failure is not kept.
fn once<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(made) => Ok(made),
        None => make().map(|made| cell.get_or_init(|| made)),
    }
}

fn parameter(query: &str, name: &str) -> Option<String> {
    form_urlencoded::parse(query.as_bytes()).find(|(other, _)| other == name).map(|(_, value)| value.into())
}
