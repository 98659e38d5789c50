//! `login` and `logout`.

use std::fs;
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value as Json, json};
use terrane_loopback::login::{TOKEN, host, oauth};
use terrane_loopback::{Reply, Server};
use terrane_net::{Client, Options, Request, Url};
use terrane_os::Context;

use crate::credentials::{helper, script};
use crate::harness::{Ran, Running, Stack};

const FILE: &str = ".terraform.d/credentials.tfrc.json";

fn login(server: &Server) -> String {
    format!("SSL_CERT_FILE={} login {}", server.ca_file().display(), server.host())
}

fn token_page() -> Server {
    host(json!({"tfe.v2": "/api/v2"}))
}

fn paste(stack: &Stack, settings: &str, server: &Server) -> Ran {
    stack.run_with_input(&format!("{settings} {}", login(server)), &format!("yes\n {TOKEN} \n")).never_says(TOKEN)
}

fn stored(stack: &Stack) -> Json {
    serde_json::from_str(&stack.read(FILE)).unwrap()
}

/// A login that has opened this URL in the browser.
fn begin(stack: &Stack, server: &Server) -> (Running, Url) {
    script(stack, "browser", r#"echo "$1" >url.new; mv url.new url"#);
    let mut running = stack.start(&format!("BROWSER=./browser {}", login(server)));
    running.type_in("yes\n");
    running.wait_for_line("/authorize?");
    stack.wait_for("url");
    (running, stack.read("url").trim().parse().unwrap())
}

fn visit(server: &Server, url: &str) -> u16 {
    let options = Options::new(&Context::new("/", [("SSL_CERT_FILE", server.ca_file())]));
    Client::new(options).send(Request::get(url.parse().unwrap())).unwrap().status
}

fn parameter(url: &Url, name: &str) -> String {
    url.query_pairs().find(|(other, _)| other == name).unwrap().1.into()
}

#[test]
fn oauth_stores_a_token_and_keeps_the_rest_of_the_file() {
    let (stack, server) = (Stack::empty(), host(oauth()));
    let mut content = json!({"credentials": {"other.test": {"token": "x", "more": [1]}}, "disable_checkpoint": true});
    let before = content.clone();
    stack.write(FILE, &content.to_string());
    let (running, url) = begin(&stack, &server);
    assert_eq!([parameter(&url, "client_id"), parameter(&url, "scope")], ["cli", "read write"]);

    let back = parameter(&url, "redirect_uri");
    let _idle = TcpStream::connect(("127.0.0.1", back.parse::<Url>().unwrap().port().unwrap())).unwrap();
    assert_eq!(visit(&server, &format!("{back}?code=other&state=wrong")), 400);
    assert_eq!(visit(&server, url.as_str()), 200);
    running.finish().exits(0).says("Logged in").never_says(TOKEN);
    content["credentials"][server.host()] = json!({"token": TOKEN});
    assert_eq!(stored(&stack), content);
    assert_eq!(fs::metadata(stack.path(FILE)).unwrap().permissions().mode() & 0o777, 0o600);

    stack.ok(&format!("logout {}", server.host().to_uppercase())).says("Removed the token");
    assert_eq!(stored(&stack), before);
    stack.ok(&format!("logout {}", server.host())).says("No token");
}

#[test]
fn a_refusal_by_the_host_stores_nothing() {
    for (answer, expected) in [("error=access_denied", "access_denied"), ("code=stale", "invalid_grant")] {
        let (stack, server) = (Stack::empty(), host(oauth()));
        let (running, url) = begin(&stack, &server);
        visit(&server, &format!("{}?{answer}&state={}", parameter(&url, "redirect_uri"), parameter(&url, "state")));
        running.finish().exits(1).says(expected);
        assert!(!stack.exists(FILE));
    }
}

#[test]
fn a_pasted_token_is_checked_first() {
    let (stack, server) = (Stack::empty(), token_page());
    stack.run_with_input(&login(&server), "no\n").exits(1).says("Login cancelled");
    stack.run_with_input(&login(&server), "yes\n").exits(1).says("Login cancelled");
    stack.run_with_input(&login(&server), "yes\nwrong\n").exits(1).says("does not accept this token");
    assert!(!stack.exists(FILE));
    paste(&stack, "", &server).exits(0).says("/app/settings/tokens").says("belongs to ada");
    assert_eq!(stored(&stack), json!({"credentials": {server.host(): {"token": TOKEN}}}));
}

#[test]
fn the_store_follows_the_cli_configuration() {
    let (stack, server) = (Stack::empty(), token_page());
    paste(&stack, &format!("XDG_CONFIG_HOME={}", stack.path("xdg").display()), &server).exits(0);
    assert!(stack.read("xdg/opentofu/credentials.tfrc.json").contains(TOKEN));

    helper(&stack, r#"echo "$@" $(cat) >>calls; [ "$2" != get ] || echo {}"#);
    paste(&stack, "", &server).exits(0);
    let name = server.host();
    stack.ok(&format!("logout {name}"));
    let calls = format!("-a get {name}\n-a store {name} {{\"token\":\"{TOKEN}\"}}\n-a forget {name}\n");
    assert_eq!((stack.read("calls"), stack.exists(FILE)), (calls, false));

    stack.write(".tofurc", &format!("credentials {name:?} {{ token = \"mine\" }}"));
    paste(&stack, "", &server).exits(1).says("set by hand").says(".tofurc");
    stack.fails(&format!("logout {name}")).says("set by hand");

    paste(stack.write("named", ""), "TF_CLI_CONFIG_FILE=named", &server).exits(0).says("is not read");
}

#[test]
fn a_damaged_file_is_left_as_it_is() {
    for text in ["{\"credentials\": ", "other = 1"] {
        let stack = Stack::empty();
        paste(stack.write(FILE, text), "", &token_page()).exits(1).says("credentials.tfrc.json");
        assert_eq!(stack.read(FILE), text);
    }
}

#[test]
fn an_expired_token_does_not_block_the_login() {
    let api = token_page();
    let services = json!({"tfe.v2": api.url() + "/api/v2/"});
    let server = Server::https(move |request| match request.header("authorization") {
        Some(_) => Reply::status(401),
        None => Reply::json(services.clone()),
    });
    let stack = Stack::empty();
    stack.write(FILE, &json!({"credentials": {server.host(): {"token": "old"}}}).to_string());
    paste(&stack, "", &server).exits(0);
    assert_eq!(stored(&stack)["credentials"][server.host()]["token"], TOKEN);
}

#[test]
fn what_cannot_work_is_named() {
    let stack = Stack::empty();
    stack.fails("login -input=false a.test").says("input is off");
    stack.fails("login https://a.test/").says("not a host name");
    stack.fails("logout me:secret@a.test").says("has no user").never_says("secret");
    let with = |name: &str, value: Json| {
        let mut services = oauth();
        services["login.v1"][name] = value;
        services
    };
    for (services, expected) in [
        (json!({}), "neither login.v1 nor tfe.v2"),
        (with("grant_types", json!(["password"])), "authz_code"),
        (with("ports", json!([80, 90])), "1024"),
        (with("authz", json!("file:///a")), "needs an http or https URL"),
        (with("token", json!("http://a.test/")), "only by https"),
    ] {
        stack.fails(&login(&host(services))).says(expected);
    }
}
