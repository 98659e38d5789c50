//! `credential_process`: a program that prints credentials.

use std::process::Stdio;
use std::time::Duration;

use aws_credential_types::Credentials;
use terrane_os::Context;
use tokio::process::Command;

use super::credentials::Document;
use crate::runtime::block_on;

const PATIENCE: Duration = Duration::from_secs(60);

/// The program keeps our input and error output, on which it may ask for a code. Errors leave out the line, which may
/// hold a secret.
pub(super) fn run(context: &Context, line: &str) -> Result<Credentials, String> {
    let fault = |what: String| format!("credential_process failed: {what}");
    let finished = block_on(async {
        let child = Command::from(context.command("sh"))
            .args(["-c", line])
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()?;
        tokio::time::timeout(PATIENCE, child.wait_with_output()).await?
    });
    let output = finished.map_err(|error| error.to_string())?.map_err(|error: std::io::Error| match error.kind() {
        std::io::ErrorKind::TimedOut => fault(format!("it gave no answer for {PATIENCE:?}")),
        _ => fault(format!("it cannot be run: {error}")),
    })?;
    if !output.status.success() {
        return Err(fault(format!("it ended with {}", output.status)));
    }
    let document = Document::parse(&output.stdout).map_err(fault)?;
    if document.get("Version").is_none_or(|version| version != 1) {
        return Err(fault("the Version of its answer is not 1".into()));
    }
    document.credentials("SessionToken").map_err(fault)
}
