//! `credential_process`: a program that prints credentials.

use std::time::Duration;

use aws_credential_types::Credentials;
use terrane_os::{Capture, Context, Errors};

use super::credentials::Document;

const PATIENCE: Duration = Duration::from_secs(60);

/// The program keeps our input and error output, on which it may ask for a code. Errors leave out the line, which may
/// hold a secret.
pub(super) fn run(context: &Context, line: &str) -> Result<Credentials, String> {
    let fault = |what: String| format!("credential_process failed: {what}");
    let mut command = context.command("sh");
    command.args(["-c", line]);
    let capture = Capture { errors: Errors::Shown, patience: PATIENCE, ..Capture::default() };
    let output = capture.run(command).map_err(|error| match error.kind() {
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
