//! Reads artifacts from a registry of the OCI Distribution protocol. Errors are clauses, free of secrets.

mod credentials;
mod login;
mod mirror;
mod syntax;

use std::fs::File;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use serde::Deserialize;
use terrane_net::{Request, Response, Url};

use crate::Hosts;
use crate::digest::Checksum;
pub(crate) use syntax::{Reference, Repository};

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const INDEX: &str = "application/vnd.oci.image.index.v1+json";

/// What the protocol asks registries to accept.
const MAX_MANIFEST_BYTES: u64 = 4 << 20;

/// The requests to one repository, which share a login.
pub(crate) struct Session<'a> {
    hosts: &'a Hosts,
    repository: Repository,
    login: Mutex<Option<login::Login>>,
}

/// An image manifest or an index.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Manifest {
    media_type: String,
    artifact_type: String,
    layers: Vec<Descriptor>,
    manifests: Vec<Descriptor>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Descriptor {
    media_type: String,
    artifact_type: String,
    digest: String,
    size: u64,
    platform: Option<Platform>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Platform {
    os: String,
    architecture: String,
}

impl<'a> Session<'a> {
    pub fn new(hosts: &'a Hosts, repository: Repository) -> Session<'a> {
        Session { hosts, repository, login: Mutex::new(None) }
    }

    /// The one zip archive of an artifact.
    pub fn archive(&self, reference: &Reference, artifact_type: &str) -> Result<Descriptor, String> {
        let mut layers = self.manifest(reference, MANIFEST, artifact_type)?.layers;
        layers.retain(|layer| layer.media_type == "archive/zip");
        match <[Descriptor; 1]>::try_from(layers) {
            Ok([layer]) => Reference::digest(&layer.digest).map(|_| layer),
            Err(layers) => Err(format!("the artifact must have one archive/zip layer, and has {}", layers.len())),
        }
    }

    /// Checks the content against its digest. `name` is for the progress bar.
    pub fn download(&self, layer: &Descriptor, path: &Path, name: &str) -> Result<(), String> {
        let blob = Reference::digest(&layer.digest)?;
        let response = self.get(self.url(&format!("blobs/{}", blob.0))?, "*/*", "the artifact's archive")?;
        let mut file = File::create(path).map_err(|error| format!("{} cannot be written: {error}", path.display()))?;
        let limit = layer.size.min(terrane_net::MAX_DOWNLOAD_BYTES);
        response.save_at_most(limit, &mut file, name, &*self.hosts.progress).map_err(|error| error.to_string())?;
        Checksum::parse(&layer.digest)?.verify(path)
    }

    fn manifest(&self, Reference(name): &Reference, media_type: &str, artifact_type: &str) -> Result<Manifest, String> {
        let accepted = format!("{MANIFEST}, {INDEX}");
        let response = self.get(self.url(&format!("manifests/{name}"))?, &accepted, &format!("{name:?}"))?;
        let (served_as, announced) = (response.media_type(), response.header("docker-content-digest"));
        let digest =
            if name.contains(':') { Some(name.as_str()) } else { announced }.map(Checksum::parse).transpose()?;
        let bytes = response.bytes(MAX_MANIFEST_BYTES).map_err(|error| error.to_string())?;
        if digest.is_some_and(|digest| !digest.matches(&bytes)) {
            return Err("the manifest does not match its digest".into());
        }
        let manifest: Manifest =
            serde_json::from_slice(&bytes).map_err(|error| format!("the manifest is not valid: {error}"))?;
        let found = if manifest.media_type.is_empty() { &served_as } else { &manifest.media_type };
        if manifest.artifact_type != artifact_type {
            return Err(format!("the artifact's type is {:?}, and must be {artifact_type}", manifest.artifact_type));
        } else if found != media_type {
            return Err(format!("the manifest's type is {found:?}, and must be {media_type}"));
        }
        Ok(manifest)
    }

    fn url(&self, endpoint: &str) -> Result<Url, String> {
        let Repository { host, name } = &self.repository;
        let host = if host == "docker.io" { "registry-1.docker.io" } else { host };
        Url::parse(&format!("https://{host}/v2/{name}/{endpoint}")).map_err(|error| format!("{host}: {error}"))
    }

    fn get(&self, url: Url, accept: &str, what: &str) -> Result<Response, String> {
        let absent = || format!("the registry does not have {what} in {}", self.repository.name);
        self.get_if_present(&url, accept)?.ok_or_else(absent)
    }

    /// Logs in when the registry asks for it, and so again once a token has expired.
    fn get_if_present(&self, url: &Url, accept: &str) -> Result<Option<Response>, String> {
        let send = |login: Option<&login::Login>| {
            let request = Request::get(url.clone()).header("accept", accept);
            let request = if let Some(login) = login { login.add_to(request) } else { request };
            self.hosts.client.send(request).map_err(|error| error.to_string())
        };
        let known = || self.login.lock().unwrap_or_else(PoisonError::into_inner);
        let login = known().clone();
        let mut response = send(login.as_ref())?;
        // A host that the registry has redirected to gets no credentials by asking.
        if response.status == 401 && response.url.origin() == url.origin() {
            let challenge = response.header("www-authenticate").unwrap_or_default();
            let login = login::answer(self.hosts, &self.repository, challenge)?;
            response = send(Some(&login))?;
            *known() = Some(login);
        }
        match response.status {
            401 | 403 => Err(login::refused(&self.repository)),
            404 => Ok(None),
            _ => response.success().map(Some).map_err(|error| error.to_string()),
        }
    }
}
