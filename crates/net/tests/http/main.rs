//! The client against servers on the loopback interface.

mod bodies;
mod proxies;
mod redirects;
mod retries;
mod tls;
mod uploads;

use std::time::Duration;

use terrane_loopback::Server;
use terrane_net::{Client, Error, Options, Request, Response};
use terrane_os::Context;

/// Only these variables are set, and a retry comes at once.
fn options(variables: &[(&str, &str)]) -> Options {
    let mut options = Options::new(&Context::new(env!("CARGO_MANIFEST_DIR"), variables.iter().copied()));
    options.retry.first_wait = Duration::ZERO;
    options
}

fn client() -> Client {
    Client::new(options(&[]))
}

fn trusting(server: &Server) -> Options {
    options(&[("SSL_CERT_FILE", server.ca_file().to_str().unwrap()), ("SSL_CERT_DIR", "/nonexistent")])
}

fn get(server: &Server, path: &str) -> Request {
    Request::get(format!("{}{path}", server.url()).parse().unwrap())
}

/// The body of a successful response.
fn fetch(client: &Client, request: Request) -> Result<String, Error> {
    let body = client.send(request).and_then(Response::success)?.bytes(1 << 20)?;
    Ok(String::from_utf8(body).unwrap())
}

fn headers(server: &Server, name: &str) -> Vec<Option<String>> {
    server.requests().iter().map(|request| request.header(name).map(Into::into)).collect()
}
