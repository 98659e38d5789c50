//! Borrowing the login of the `az` program.

use std::io::{self, Read};
use std::process::Stdio;
use std::sync::mpsc;
use std::time::{Duration, SystemTime};

use serde_json::Value as Json;

use super::identity::expiry;
use super::{Settings, text_at};
use crate::Error;
use crate::expiring::Grant;

const MAX_OUTPUT_BYTES: u64 = 1 << 20;
/// What `az` promises of every token. Before version 2.54 it gives the real end only in local time.
const LEAST_LIFETIME: Duration = Duration::from_secs(300);

pub(super) fn token(settings: &Settings, resource: &str) -> Result<Grant<String>, Error> {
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

pub(super) fn current_subscription(settings: &Settings) -> Result<String, Error> {
    let printed = account(settings, &["show"])?;
    text_at(&printed, "/id").map(Into::into).ok_or_else(|| Error::credentials("az printed no subscription"))
}

/// Runs `az account`.
fn account(settings: &Settings, arguments: &[&str]) -> Result<Json, Error> {
    let mut command = settings.context.command("az");
    command.arg("account").args(arguments).args(["--output", "json"]);
    let unusable = |error: io::Error| match error.kind() {
        io::ErrorKind::NotFound => Error::credentials("the program az is not on the PATH"),
        _ => Error::credentials(format!("cannot run az: {error}")),
    };
    let mut child =
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(unusable)?;
    let readers = drain(child.stdout.take()).and_then(|output| Ok((output, drain(child.stderr.take())?)));
    let (output, errors) = readers.inspect_err(|_| _ = child.kill().and_then(|()| child.wait())).map_err(unusable)?;
    let patience = settings.timeout.unwrap_or(Duration::MAX);
    let Ok(output) = output.recv_timeout(patience) else {
        let _ = child.kill().and_then(|()| child.wait());
        return Err(Error::credentials(format!("az gave no answer for {patience:?}")));
    };
    let status = child.wait().map_err(unusable)?;
    if !status.success() {
        let errors = errors.recv_timeout(patience).unwrap_or_default();
        let words = String::from_utf8_lossy(&errors).replace(char::is_control, " ");
        return Err(Error::credentials(format!("az ended with {status}: {}", words.trim().trim_end_matches('.'))));
    }
    serde_json::from_slice(&output).map_err(|_| Error::credentials("az printed no JSON"))
}

fn drain(pipe: Option<impl Read + Send + 'static>) -> io::Result<mpsc::Receiver<Vec<u8>>> {
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new().spawn(move || {
        let mut bytes = Vec::new();
        let _ = pipe.map(|pipe| pipe.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes));
        sender.send(bytes)
    })?;
    Ok(receiver)
}
