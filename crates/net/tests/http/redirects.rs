//! Where credentials and data go, and where they do not.

use terrane_loopback::{Reply, Server};
use terrane_net::{Client, ErrorKind, Method, Request};

use crate::{client, fetch, get, headers, trusting};

/// Redirects `/` with this status.
fn redirecting(status: u16, location: String) -> impl Fn(&terrane_loopback::Request) -> Reply {
    move |request| match request.path.as_str() {
        "/" => Reply::redirect(&location).with_status(status),
        _ => Reply::ok(format!("{} {}", request.method, String::from_utf8_lossy(&request.body))),
    }
}

#[test]
fn credentials_stay_with_their_own_host() {
    let server = Server::http(redirecting(302, "/next".into()));
    let url = format!("http://a%40b:c@{}/", server.host());
    assert_eq!(client().send(Request::get(url.parse().unwrap())).unwrap().url.as_str(), server.url() + "/next");
    assert_eq!(headers(&server, "authorization"), vec![Some("Basic YUBiOmM=".to_owned()); 2]);
}

#[test]
fn another_host_port_or_scheme_gets_no_credentials() {
    for other in [Server::https(|_| Reply::ok("there")), Server::http(|_| Reply::ok("there"))] {
        let server = Server::https(redirecting(307, other.url()));
        let request = get(&server, "/?signed").bearer("secret").header("X-Key", "secret").header("Accept", "a/b");
        assert_eq!(fetch(&Client::new(trusting(&server)), request).unwrap(), "there");
        let mut names: Vec<_> = other.requests().remove(0).headers.into_iter().map(|(name, _)| name).collect();
        names.sort();
        assert_eq!(names, ["accept", "host", "user-agent"]);
    }
    let server = Server::http(|request| match request.header("host").unwrap().strip_prefix("localhost") {
        Some(port) => Reply::redirect(format!("http://127.0.0.1{port}/")),
        None => Reply::ok(""),
    });
    fetch(&client(), get(&server, "/").bearer("secret")).unwrap();
    assert_eq!(headers(&server, "authorization"), [Some("Bearer secret".into()), None]);
}

#[test]
fn a_write_stays_a_write_and_stays_on_its_host() {
    let post = |status, location| {
        let server = Server::http(redirecting(status, location));
        fetch(&client(), Request { method: Method::POST, ..get(&server, "/") }.body("data"))
    };
    let seen = [301, 302, 303, 307].map(|status| post(status, "/next".into()).unwrap());
    assert_eq!(seen, ["POST data", "POST data", "GET ", "POST data"]);
    let other = Server::http(|_| Reply::ok(""));
    assert_eq!((post(307, other.url()).unwrap_err().kind, other.requests().len()), (ErrorKind::Redirect, 0));
}

#[test]
fn loops_and_other_schemes_are_refused() {
    for (location, expected) in [("/", "more than 10 redirects"), ("file:///a", "no HTTP URL")] {
        let server = Server::http(redirecting(302, location.into()));
        assert!(fetch(&client(), get(&server, "/")).unwrap_err().to_string().ends_with(expected));
        assert_eq!(client().send(get(&server, "/").without_redirects()).unwrap().status, 302);
    }
}
