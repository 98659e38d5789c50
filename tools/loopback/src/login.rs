//! A host that one can log in to, by OAuth or with a token from its page.

use std::sync::Mutex;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use crate::{Reply, Request, Server};

/// The only token that the host gives out and accepts.
pub const TOKEN: &str = "good-token";
const CODE: &str = "a code";

/// The services of a host that has only OAuth.
pub fn oauth() -> Json {
    json!({"login.v1": {"client": "cli", "authz": "/authorize", "token": "/token", "scopes": ["read", "write"]}})
}

/// Its authorization page approves at once. Its token endpoint checks the code, the redirect URI and PKCE.
pub fn host(services: Json) -> Server {
    let approved = Mutex::new(Request::default());
    Server::https(move |request| match request.path.as_str() {
        "/.well-known/terraform.json" => Reply::json(services.clone()),
        "/authorize" => {
            *approved.lock().unwrap() = request.clone();
            let mut back: url::Url = request.parameter("redirect_uri").unwrap().parse().unwrap();
            back.query_pairs_mut().append_pair("code", CODE).append_pair("state", &request.parameter("state").unwrap());
            Reply::redirect(back)
        }
        "/token" if is_proven(&approved.lock().unwrap(), request) => {
            Reply::json(json!({"access_token": TOKEN, "token_type": "bearer"}))
        }
        "/token" => Reply::json(json!({"error": "invalid_grant"})).with_status(400),
        "/api/v2/ping" => Reply::status(204),
        "/api/v2/account/details" if request.header("authorization") == Some(&format!("Bearer {TOKEN}")) => {
            Reply::json(json!({"data": {"id": "user-1", "type": "users", "attributes": {"username": "ada"}}}))
        }
        "/api/v2/account/details" => Reply::status(401),
        _ => Reply::status(404),
    })
}

fn is_proven(approved: &Request, exchange: &Request) -> bool {
    let challenge = exchange.field("code_verifier").map(|it| BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(it)));
    exchange.field("grant_type").as_deref() == Some("authorization_code")
        && exchange.field("code").as_deref() == Some(CODE)
        && exchange.field("redirect_uri") == approved.parameter("redirect_uri")
        && approved.parameter("code_challenge_method").as_deref() == Some("S256")
        && challenge == approved.parameter("code_challenge")
}
