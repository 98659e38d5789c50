//! The credentials that ECS and EKS hand to a container.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use aws_credential_types::Credentials;
use terrane_net::{Request, Url};
use terrane_os::Context;

use super::credentials::Document;
use crate::Result;
use crate::http::{metadata_client, parse_endpoint, send};
use crate::retry::retrying;

const ECS: Ipv4Addr = Ipv4Addr::new(169, 254, 170, 2);
const AGENTS: [IpAddr; 3] = [
    IpAddr::V4(ECS),
    IpAddr::V4(Ipv4Addr::new(169, 254, 170, 23)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x23)),
];

/// None outside such a container.
pub(super) fn endpoint(context: &Context) -> Option<String> {
    let relative = context.text("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI").map(|path| format!("http://{ECS}{path}"));
    relative.or_else(|| context.text("AWS_CONTAINER_CREDENTIALS_FULL_URI").map(Into::into))
}

pub(super) fn fetch(context: &Context, endpoint: &str, retries: u32) -> Result<Credentials, String> {
    let url = parse_endpoint(endpoint, "http").map_err(|error| error.to_string())?;
    if url.scheme() == "http" && !is_on_this_machine(&url) {
        return Err("with plain HTTP it must be on the loopback interface, or be the agent of ECS or EKS".into());
    }
    let token = match context.text("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE") {
        Some(path) => Some(
            std::fs::read_to_string(context.path(path)).map_err(|error| format!("{path} cannot be read: {error}"))?,
        ),
        None => context.text("AWS_CONTAINER_AUTHORIZATION_TOKEN").map(Into::into),
    };
    let request = token.iter().fold(Request::get(url), |request, token| request.header("authorization", token.trim()));
    let client = metadata_client(context);
    let body = retrying(retries, || -> Result<_> {
        let mut answer = send(&client, request.clone())?;
        if answer.is_success() { answer.bytes() } else { Err(answer.refusal("", "")) }
    });
    Document::parse(&body.map_err(|error| error.to_string())?)?.credentials("Token")
}

fn is_on_this_machine(url: &Url) -> bool {
    let addresses = url.socket_addrs(|| None).unwrap_or_default();
    !addresses.is_empty()
        && addresses.iter().all(|address| address.ip().is_loopback() || AGENTS.contains(&address.ip()))
}
