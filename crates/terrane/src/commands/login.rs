//! `terrane login` and `terrane logout`

use std::ffi::OsString;
use std::process::{self, Stdio};
use std::sync::Arc;

use terrane_diag::{Diagnostic, Diagnostics};
use terrane_install::{CliConfig, HostName, Hosts, LoginMethod, Secret, TokenPage, TokenStore, parse_host};
use terrane_net::{Silent, Url};

use super::{Command, Context, Exit, Outcome};
use crate::args::flags;
use crate::run::edit;
use crate::signals;
use crate::ui::{Echo, Output};

pub const LOGIN: Command = Command {
    name: "login",
    summary: "Get a token for a registry or another host, and store it.",
    description: "The token goes to the credentials helper if there is one, and otherwise in the clear to\n\
                  credentials.tfrc.json, which only you can read. OpenTofu uses the same places.",
    operands: "HOST",
    max_operands: 1,
    flags: &[&[flags::INPUT]],
    lacks: &[],
    output: Output::Log,
    run: login,
};

pub const LOGOUT: Command = Command {
    name: "logout",
    summary: "Remove the stored token for a host.",
    description: "The token itself stays valid until you revoke it at the host.",
    operands: "HOST",
    max_operands: 1,
    flags: &[],
    lacks: &[],
    output: Output::Log,
    run: logout,
};

fn login(context: &'static Context) -> Outcome {
    let ui = &context.ui;
    if !ui.may_ask {
        let detail = "login asks questions, but input is off. Set a TF_TOKEN_ variable or a credentials block instead.";
        return Err(Diagnostic::error("Cannot log in without input", detail).into());
    }
    let (host, hosts, store) = prepare(context)?;
    let method = hosts.login_method(&host)?;
    let manner = if matches!(store, TokenStore::File(_)) { "in the clear in" } else { "with" };
    let detail = format!("The token will be stored {manner} {store}.\nOnly \"yes\" goes on.");
    let answer = ui.ask(&format!("Log in to {host}?"), &detail, Echo::Shown, &context.interrupt);
    if !answer.is_some_and(|answer| answer.trim().eq_ignore_ascii_case("yes")) {
        return Err(cancelled().into());
    }
    let token = match method {
        LoginMethod::OAuth(client) => {
            let authorization = client.begin()?;
            browse(context, "Log in on this page, with a browser on this machine:", &authorization.url);
            authorization.finish(&hosts)?
        }
        LoginMethod::TokenPage(page) => paste_token(context, &hosts, &page)?,
    };
    hosts.store_token(&store, &host, &token)?;
    ui.say(&format!("Logged in to {host}."));
    Ok(Exit::Success)
}

fn logout(context: &'static Context) -> Outcome {
    let (host, hosts, store) = prepare(context)?;
    context.ui.say(&match hosts.forget_token(&store, &host)? {
        true => format!("Removed the token for {host} from {store}."),
        false => format!("No token for {host} is stored."),
    });
    Ok(Exit::Success)
}

fn prepare(context: &Context) -> Result<(HostName, Hosts, TokenStore), Diagnostics> {
    let [host] = edit::operands(context, ["HOST"])?;
    let host = parse_host(host)?;
    let (config, diagnostics) = CliConfig::load(&context.environment);
    context.ui.check(diagnostics)?;
    let hosts = Hosts::new(&context.environment, &config, Arc::new(Silent));
    let store = hosts.token_store(&host)?;
    context.ui.report(hosts.why_store_is_unused(&store, &host));
    Ok((host, hosts, store))
}

fn cancelled() -> Diagnostic {
    Diagnostic::error("Login cancelled", "No token was stored.")
}

fn paste_token(context: &'static Context, hosts: &Hosts, page: &TokenPage) -> Result<Secret, Diagnostic> {
    browse(context, "Create a token on this page:", &page.url);
    // So that Ctrl-C does not leave the terminal without its echo. If it fails, the signal just ends the process.
    let _ = signals::on_first(|| context.interrupt.raise(), || (), String::new);
    let answer = context.ui.ask("Paste the token", "It is not shown.", Echo::Hidden, &context.interrupt);
    let token = answer.map(|text| Secret(text.trim().to_owned())).filter(|token| !token.0.is_empty());
    let token = token.ok_or_else(cancelled)?;
    if let Some(user) = page.check(hosts, &token)? {
        context.ui.say(&format!("The token belongs to {user}."));
    }
    if context.interrupt.is_raised() { Err(cancelled()) } else { Ok(token) }
}

/// Prints the URL, and opens it if there is a desktop or `BROWSER` names a program.
fn browse(context: &Context, request: &str, url: &Url) {
    context.ui.print(&format!("{request}\n\n  {url}\n\n"));
    context.ui.printer.flush();
    let set = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let desktop = || match cfg!(target_os = "macos") {
        true => Some(OsString::from("open")),
        false => set("DISPLAY").or_else(|| set("WAYLAND_DISPLAY")).map(|_| "xdg-open".into()),
    };
    if let Some(program) = set("BROWSER").or_else(desktop) {
        let mut command = process::Command::new(program);
        command.arg(url.as_str()).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        // The browser may outlive us. If it fails, the user still has the URL.
        let _ = std::thread::Builder::new().spawn(move || command.status());
    }
}
