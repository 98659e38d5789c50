//! An Azure cloud without its storage: the metadata host, Entra ID and Resource Manager.
//!
//! A storage account's host is a name under the cloud's own, so a proxy leads it to a port of the test's choice.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::{Value as Json, json};

use crate::message::Delivery;
use crate::{Reply, Request, Server};

pub const ACCOUNT: &str = "team";
pub const STORAGE_HOST: &str = "team.blob.example.test";
pub const KEY: &str = "dGhlIGtleSBvZiBhIHRlc3QgYWNjb3VudA==";
pub const MANAGER_AUDIENCE: &str = "https://manager.example.test";
pub const STORAGE_AUDIENCE: &str = "https://storage.azure.com";

pub struct Cloud {
    pub server: Server,
    pub proxy: Server,
}

impl Cloud {
    /// It grants every token that is asked for, and gives the key for a token that is meant for Resource Manager.
    pub fn start(storage_port: u16) -> Cloud {
        Cloud::with(storage_port, |_| None)
    }

    /// `first` may answer in the cloud's place.
    pub fn with(storage_port: u16, first: impl Fn(&Request) -> Option<Reply> + Send + Sync + 'static) -> Cloud {
        let server = Server::https(move |request| first(request).unwrap_or_else(|| answer(request)));
        let proxy = Server::http(move |request| match request.path.strip_suffix(":443") {
            Some(STORAGE_HOST) => Reply { delivery: Delivery::Tunnel(storage_port), ..Reply::status(200) },
            _ => Reply::status(403),
        });
        Cloud { server, proxy }
    }

    /// The variables that make it the cloud of a program.
    pub fn variables(&self) -> [(&'static str, String); 3] {
        [
            ("ARM_METADATA_HOST", self.server.host()),
            ("HTTPS_PROXY", self.proxy.url()),
            ("SSL_CERT_FILE", self.server.ca_file().display().to_string()),
        ]
    }

    /// The same, as the start of a command line.
    pub fn environment(&self) -> String {
        self.variables().map(|(name, value)| format!("{name}={value}")).join(" ")
    }

    pub fn token_requests(&self) -> Vec<Request> {
        self.server.requests().into_iter().filter(|request| request.path.ends_with("/token")).collect()
    }
}

fn answer(request: &Request) -> Reply {
    let own = format!("https://{}", request.header("host").unwrap());
    match (request.method.as_str(), request.path.as_str()) {
        ("GET", "/metadata/endpoints") => Reply::json(json!({
            "authentication": { "loginEndpoint": format!("{own}/login"), "audiences": [MANAGER_AUDIENCE] },
            "resourceManager": format!("{own}/manager/"),
            "suffixes": { "storage": "example.test" },
        })),
        ("POST", path) if path.starts_with("/login/") && path.ends_with("/token") => {
            let token = token(request.field("scope").unwrap().strip_suffix("/.default").unwrap());
            Reply::json(json!({ "token_type": "Bearer", "access_token": token, "expires_in": 3599 }))
        }
        ("POST", path) if path.ends_with("/listKeys") && audience(request).as_deref() == Some(MANAGER_AUDIENCE) => {
            Reply::json(json!({ "keys": [{ "keyName": "key1", "value": KEY, "permissions": "FULL" }] }))
        }
        _ => Reply::status(400),
    }
}

/// A new one each time. It has the claims that Azurite checks, and no real signature.
pub fn token(audience: &str) -> String {
    static ISSUED: AtomicU64 = AtomicU64::new(0);
    let (now, id) = (SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs(), ISSUED.fetch_add(1, Ordering::SeqCst));
    let issuer = "https://sts.windows.net/test/";
    let claims =
        json!({ "aud": audience, "iss": issuer, "iat": now - 9, "nbf": now - 9, "exp": now + 3600, "uti": id });
    [json!({ "alg": "RS256" }), claims, json!("none")].map(|it| BASE64_URL_SAFE_NO_PAD.encode(it.to_string())).join(".")
}

/// What the request's bearer token is meant for.
pub fn audience(request: &Request) -> Option<String> {
    let claims = request.header("authorization")?.strip_prefix("Bearer ")?.split('.').nth(1)?;
    let claims: Json = serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(claims).ok()?).ok()?;
    claims["aud"].as_str().map(Into::into)
}
