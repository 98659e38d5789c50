//! Credential plugins: programs that print an `ExecCredential`.

use std::io::{ErrorKind, IsTerminal};
use std::path::PathBuf;
use std::process::Stdio;

use jiff::Timestamp;
use serde_json::{Value as Json, json};
use terrane_net::Identity;
use terrane_os::{Capture, Context, Errors};

const API_VERSIONS: [&str; 2] = ["client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"];

#[derive(Default)]
pub struct Plugin {
    pub api_version: String,
    pub command: PathBuf,
    pub arguments: Vec<String>,
    pub variables: Vec<(String, String)>,
    pub install_hint: Option<String>,
    /// What it is told of the cluster, if it asks.
    pub cluster: Option<Json>,
    pub interaction: Interaction,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Interaction {
    Never,
    #[default]
    IfAvailable,
    Always,
}

pub struct Issued {
    pub token: Option<String>,
    pub identity: Option<Identity>,
    pub expiry: Option<Timestamp>,
}

impl Plugin {
    /// The error is whole sentences.
    pub fn check(&self) -> Result<(), String> {
        if API_VERSIONS.contains(&self.api_version.as_str()) {
            return Ok(());
        }
        Err(format!("An exec plugin's API version must be {}, not {}.", API_VERSIONS.join(" or "), self.api_version))
    }

    /// The error is a phrase, and quotes none of the output.
    pub fn run(&self, context: &Context) -> Result<Issued, String> {
        let failed = |cause: &str| format!("the credential plugin {} {cause}", self.command.display());
        let interactive = self.interaction != Interaction::Never && std::io::stdin().is_terminal();
        if self.interaction == Interaction::Always && !interactive {
            return Err(failed("needs a terminal, and there is none"));
        }
        let mut spec = json!({ "interactive": interactive });
        if let Some(Json::Object(cluster)) = &self.cluster {
            spec["cluster"] = cluster.clone().into_iter().filter(|(_, value)| !value.is_null()).collect();
        }
        let request = json!({ "apiVersion": self.api_version, "kind": "ExecCredential", "spec": spec });
        let mut command = context.command(&self.command);
        command.args(&self.arguments).envs(self.variables.iter().cloned());
        command.env("KUBERNETES_EXEC_INFO", request.to_string());
        command.stdin(if interactive { Stdio::inherit() } else { Stdio::null() });
        let output = Capture { errors: Errors::Shown, ..Capture::default() }.run(command);
        let output = output.map_err(|error| match (&self.install_hint, error.kind()) {
            (Some(hint), ErrorKind::NotFound) => failed(&format!("is not installed ({})", hint.trim())),
            _ => failed(&format!("cannot be run: {error}")),
        })?;
        if !output.status.success() {
            return Err(failed(&format!("failed ({})", output.status)));
        }
        let answer: Json = serde_json::from_slice(&output.stdout).map_err(|_| failed("printed no JSON"))?;
        if answer["kind"] != "ExecCredential" || answer["apiVersion"] != *self.api_version {
            return Err(failed(&format!("printed no ExecCredential of {}", self.api_version)));
        }
        let field = |name| answer["status"][name].as_str().filter(|text| !text.is_empty());
        let identity = match (field("clientCertificateData"), field("clientKeyData")) {
            (Some(certificate), Some(key)) => Some(Identity { certificate: certificate.into(), key: key.into() }),
            (None, None) if field("token").is_some() => None,
            _ => return Err(failed("gave neither a token nor a certificate with its key")),
        };
        let expiry = field("expirationTimestamp").map(str::parse).transpose();
        let expiry = expiry.map_err(|_| failed("gave an expirationTimestamp that is no time"))?;
        Ok(Issued { token: field("token").map(Into::into), identity, expiry })
    }
}
