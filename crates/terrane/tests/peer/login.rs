//! Each engine uses the token that the other's `login` stored.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use serde_json::json;
use terrane_loopback::login::{TOKEN, host, oauth};
use terrane_loopback::{Server, isolated};
use terrane_net::{Client, Options, Request};
use terrane_os::Context;

use crate::harness::Stack;
use crate::tofu::tofu;

/// The token with which the last discovery came.
fn last_token(server: &Server) -> Option<String> {
    let request = server.requests().into_iter().rfind(|request| request.path.ends_with("terraform.json")).unwrap();
    request.header("authorization").map(|value| value.replace("Bearer ", ""))
}

fn login_line(server: &Server) -> String {
    format!("SSL_CERT_FILE={} login {}", server.ca_file().display(), server.host())
}

#[test]
fn tofu_uses_and_removes_our_token() {
    isolated(|| {
        let (stack, server) = (Stack::empty(), host(json!({"tfe.v2": "/api/v2/"})));
        stack.run_with_input(&login_line(&server), &format!("yes\n{TOKEN}\n")).exits(0);
        // Without an answer, a login gets as far as discovery.
        tofu(&stack, &login_line(&server)).exits(1);
        assert_eq!(last_token(&server).as_deref(), Some(TOKEN));
        tofu(&stack, &format!("logout {}", server.host())).exits(0);
        stack.fails(&login_line(&server));
        assert_eq!(last_token(&server), None);
    });
}

#[test]
fn we_use_and_remove_the_token_of_tofu() {
    isolated(|| {
        let (stack, server) = (Stack::empty(), host(oauth()));
        std::fs::create_dir(stack.path(".terraform.d")).unwrap();
        // With a PATH, tofu would start any browser that this machine has, and wait for it.
        let path = std::env::var_os("PATH").unwrap();
        let program = std::env::split_paths(&path).map(|dir| dir.join("tofu")).find(|file| file.is_file());
        let mut login = Command::new(program.expect("these tests need tofu on the PATH"))
            .args(["login", "-no-color", &server.host()])
            .current_dir(stack.path(""))
            .env_clear()
            .envs([("HOME", &*stack.path("")), ("SSL_CERT_FILE", server.ca_file())])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        login.stdin.as_mut().unwrap().write_all(b"yes\n").unwrap();
        let mut lines = BufReader::new(login.stdout.take().unwrap()).lines().map(Result::unwrap);
        let url = lines.find(|line| line.contains("/authorize?")).unwrap();
        let browser = Options::new(&Context::new("/", [("SSL_CERT_FILE", server.ca_file())]));
        // tofu may close its listener before its page is out.
        let _ = Client::new(browser).send(Request::get(url.trim().parse().unwrap()).retries(0));
        lines.for_each(drop);
        assert!(login.wait().unwrap().success());

        stack.fails(&login_line(&server)).says("Login cancelled");
        assert_eq!(last_token(&server).as_deref(), Some(TOKEN));
        stack.ok(&format!("logout {}", server.host())).says("Removed");
        tofu(&stack, &login_line(&server)).exits(1);
        assert_eq!(last_token(&server), None);
    });
}
