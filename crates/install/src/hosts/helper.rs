//! Finding and running a credentials helper.

use terrane_addr::Version;
use terrane_diag::Diagnostic;
use terrane_os::{Capture, RunPath};

use super::HostName;
use crate::cli_config::{CredentialsHelper, Secret};
use crate::files::names_in;
use crate::{Environment, platform};

impl CredentialsHelper {
    pub(super) fn get(&self, host: &HostName, environment: &Environment) -> Result<Option<Secret>, Diagnostic> {
        let answer = self.run("get", host, b"", environment)?;
        let answer: serde_json::Map<_, _> =
            serde_json::from_slice(&answer).map_err(|_| self.failure("get", host, "its answer is no JSON object"))?;
        match answer.get("token") {
            None | Some(serde_json::Value::Null) => Ok(None),
            Some(serde_json::Value::String(token)) => Ok(Some(Secret(token.clone()))),
            Some(_) => Err(self.failure("get", host, "its token is no string")),
        }
    }

    pub(super) fn run(
        &self,
        verb: &str,
        host: &HostName,
        input: &[u8],
        environment: &Environment,
    ) -> Result<Vec<u8>, Diagnostic> {
        let mut command = environment.context.command(self.program(environment)?.as_os_str());
        command.args(&self.args).args([verb, host.as_ascii()]);
        let output = Capture { input: Some(input), ..Capture::default() }.run(command);
        let output = output.map_err(|error| self.failure(verb, host, &format!("it cannot be run: {error}")))?;
        match String::from_utf8_lossy(&output.stderr).trim() {
            _ if output.status.success() => Ok(output.stdout),
            "" => Err(self.failure(verb, host, &output.status.to_string())),
            complaint => Err(self.failure(verb, host, complaint.trim_end_matches('.'))),
        }
    }

    fn failure(&self, verb: &str, host: &HostName, cause: &str) -> Diagnostic {
        let detail = format!("The helper {:?} could not {verb} the credentials for {host}: {cause}.", self.name);
        Diagnostic::error("Credentials helper failed", detail)
    }

    /// The newest of `terraform-credentials-NAME` and `terraform-credentials-NAME_vVERSION` in the plugin folders.
    pub(super) fn program(&self, environment: &Environment) -> Result<RunPath, Diagnostic> {
        let wanted = format!("terraform-credentials-{}", self.name);
        let homes = [
            environment.in_home(".terraform.d/plugins"),
            environment.path("XDG_DATA_HOME").map(|dir| dir.join("opentofu/plugins")),
        ];
        let mut found = Vec::new();
        for dir in homes.iter().flatten().flat_map(|dir| [dir.clone(), dir.join(platform())]) {
            for name in names_in(&dir)? {
                let (stem, version) = name.split_once("_v").unwrap_or((&name, ""));
                if (name == wanted || stem == wanted) && dir.join(&name).is_file() {
                    let version = version.split("_x").next().and_then(|text| text.parse::<Version>().ok());
                    found.push((version, dir.join(&name)));
                }
            }
        }
        found.into_iter().rev().max_by(|a, b| a.0.cmp(&b.0)).map(|(_, path)| path).ok_or_else(|| {
            let detail = format!(
                "The CLI configuration names the helper {:?}, but there is no program {wanted} in \
                 ~/.terraform.d/plugins or $XDG_DATA_HOME/opentofu/plugins.",
                self.name
            );
            Diagnostic::error("Credentials helper not found", detail)
        })
    }
}
