//! Borrowing the login of the `az` program.

use std::io::ErrorKind;
use std::process::{Output, Stdio};
use std::time::{Duration, SystemTime};

use serde_json::Value as Json;
use terrane_os::{Capture, Errors};

use super::identity::expiry;
use super::{Settings, text_at};
use crate::expiring::Grant;
use crate::{Error, Result};

const MAX_OUTPUT_BYTES: u64 = 1 << 20;
/// What `az` promises of every token. Before version 2.54 it gives the real end only in local time.
const LEAST_LIFETIME: Duration = Duration::from_secs(300);

pub(super) fn token(settings: &Settings, resource: &str) -> Result<Grant<String>> {
    let mut arguments = vec!["get-access-token", "--resource", resource];
    // It refuses to be told both, and a subscription is in one tenant.
    match (&settings.subscription, &settings.tenant) {
        (Some(subscription), _) => arguments.extend(["--subscription", subscription]),
        (None, Some(tenant)) => arguments.extend(["--tenant", tenant]),
        (None, None) => {}
    }
    let printed = account(settings, &arguments)?;
    let token = text_at(&printed, "/accessToken").ok_or_else(|| Error::credentials("az printed no token"))?;
    Ok((token.into(), Some(expiry(&printed).unwrap_or_else(|| SystemTime::now() + LEAST_LIFETIME))))
}

pub(super) fn current_subscription(settings: &Settings) -> Result<String> {
    let printed = account(settings, &["show"])?;
    text_at(&printed, "/id").map(Into::into).ok_or_else(|| Error::credentials("az printed no subscription"))
}

/// Runs `az account`.
fn account(settings: &Settings, arguments: &[&str]) -> Result<Json> {
    let mut command = settings.context.command("az");
    command.arg("account").args(arguments).args(["--output", "json"]).stdin(Stdio::null());
    let patience = settings.timeout.unwrap_or(Duration::MAX);
    let capture =
        Capture { errors: Errors::KeptOnFailure, max_bytes: MAX_OUTPUT_BYTES, patience, ..Capture::default() };
    let Output { status, stdout, stderr } = capture.run(command).map_err(|error| match error.kind() {
        ErrorKind::NotFound => Error::credentials("the program az is not on the PATH"),
        ErrorKind::TimedOut => Error::credentials(format!("az gave no answer for {patience:?}")),
        _ => Error::credentials(format!("cannot run az: {error}")),
    })?;
    if !status.success() {
        let words = String::from_utf8_lossy(&stderr).replace(char::is_control, " ");
        return Err(Error::credentials(format!("az ended with {status}: {}", words.trim().trim_end_matches('.'))));
    }
    serde_json::from_slice(&stdout).map_err(|_| Error::credentials("az printed no JSON"))
}
