//! Chooses the credentials for a repository from the CLI configuration and from Docker's and Podman's files.

use std::collections::BTreeMap;
use std::io::ErrorKind;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use terrane_os::{Capture, Errors, RunPath};

use super::Repository;
use crate::{Environment, Hosts, OciCredentials, Secret};

/// Under this name `docker login` keeps the credentials of Docker Hub.
const DOCKER_HUB: &str = "https://index.docker.io/v1/";

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct DockerFile {
    auths: Option<BTreeMap<String, DockerLogin>>,
    cred_helpers: Option<BTreeMap<String, String>>,
    creds_store: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DockerLogin {
    auth: String,
    identitytoken: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct HelperAnswer {
    username: String,
    secret: String,
}

/// The longest prefix of the repository wins, and among equals the first. An empty prefix covers every host.
/// A helper is asked, and its answer is the result.
pub(super) fn find(hosts: &Hosts, repository: &Repository) -> Result<Option<OciCredentials>, String> {
    let (environment, config) = (&hosts.environment, &hosts.config);
    let mut candidates: Vec<_> = config.oci_credentials.iter().map(|(label, it)| (prefix(label), it.clone())).collect();
    let defaults = config.oci_defaults.clone().unwrap_or_default();
    candidates.extend(defaults.helper.map(|helper| (String::new(), OciCredentials::Helper(helper))));
    let is_named = defaults.files.is_some();
    let locate = |files: Vec<_>| files.into_iter().map(|path| environment.context.locate(path)).collect();
    for path in defaults.files.map_or_else(|| usual_files(environment), locate) {
        match std::fs::read(&path) {
            Ok(bytes) => {
                candidates.extend(read_file(&bytes).ok_or_else(|| format!("{} is not valid", path.display()))?)
            }
            Err(error) if error.kind() == ErrorKind::NotFound && !is_named => {}
            Err(error) => return Err(format!("{} cannot be read: {error}", path.display())),
        }
    }
    let address = format!("{}/{}/", repository.host, repository.name);
    candidates.retain(|(prefix, _)| prefix.is_empty() || address.starts_with(&format!("{prefix}/")));
    match candidates.into_iter().min_by_key(|(prefix, _)| std::cmp::Reverse(prefix.len())) {
        Some((_, OciCredentials::Helper(name))) => ask_helper(environment, &name, &repository.host),
        other => Ok(other.map(|(_, credentials)| credentials)),
    }
}

fn usual_files(environment: &Environment) -> Vec<RunPath> {
    let in_home = |name: &str| environment.in_home(name);
    let first = match cfg!(target_os = "linux") {
        true => environment.path("XDG_RUNTIME_DIR"),
        false => in_home(".config"),
    };
    let second = environment.path("XDG_CONFIG_HOME").or_else(|| in_home(".config"));
    let podman = [first, second].into_iter().flatten().map(|dir| dir.join("containers/auth.json"));
    podman.chain(in_home(".docker/config.json")).chain(in_home(".dockercfg")).collect()
}

/// No reason is given for a fault, since it would quote the file.
fn read_file(bytes: &[u8]) -> Option<Vec<(String, OciCredentials)>> {
    let file: DockerFile = serde_json::from_slice(bytes).ok()?;
    let mut found = Vec::new();
    for (key, login) in file.auths.into_iter().flatten() {
        let pair = STANDARD.decode(&login.auth).ok().and_then(|pair| String::from_utf8(pair).ok());
        let secret = match pair.as_ref().and_then(|pair| pair.split_once(':')) {
            _ if !login.identitytoken.is_empty() => identity(login.identitytoken),
            Some((user, password)) => OciCredentials::Password { user: user.into(), password: Secret(password.into()) },
            // Docker leaves an empty entry for what a helper keeps.
            None => continue,
        };
        found.push((prefix(&key), secret));
    }
    found.extend(
        file.cred_helpers.into_iter().flatten().map(|(key, name)| (prefix(&key), OciCredentials::Helper(name))),
    );
    found.retain(|(prefix, _)| !prefix.is_empty());
    found.extend((!file.creds_store.is_empty()).then(|| (String::new(), OciCredentials::Helper(file.creds_store))));
    Some(found)
}

fn identity(token: String) -> OciCredentials {
    OciCredentials::Tokens { access: Secret(String::new()), refresh: Secret(token) }
}

/// A key that is a URL stands for its whole host.
fn prefix(key: &str) -> String {
    match key.split_once("://") {
        _ if key == DOCKER_HUB => "docker.io".into(),
        Some((_, rest)) => rest.split('/').next().unwrap_or_default().to_lowercase(),
        None => key.trim_end_matches('/').to_lowercase(),
    }
}

fn ask_helper(environment: &Environment, name: &str, host: &str) -> Result<Option<OciCredentials>, String> {
    let program = format!("docker-credential-{name}");
    let failed = |error| format!("the credential helper {program} cannot be run: {error}");
    let mut command = environment.context.command(&program);
    command.arg("get");
    let server = if host == "docker.io" { DOCKER_HUB.to_owned() } else { format!("https://{host}") };
    let capture = Capture { input: Some(server.as_bytes()), errors: Errors::Shown, ..Capture::default() };
    let output = capture.run(command).map_err(failed)?;
    if !output.status.success() {
        let has_none = String::from_utf8_lossy(&output.stdout).contains("credentials not found");
        return if has_none { Ok(None) } else { Err(format!("{program} failed ({})", output.status)) };
    }
    let HelperAnswer { username, secret } =
        serde_json::from_slice(&output.stdout).map_err(|_| format!("the answer of {program} is not valid"))?;
    Ok(Some(match username.as_str() {
        "<token>" => identity(secret),
        _ => OciCredentials::Password { user: username, password: Secret(secret) },
    }))
}
