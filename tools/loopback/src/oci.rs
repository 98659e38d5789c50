//! A registry of the OCI Distribution protocol, with modules and providers as OpenTofu wants them.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use crate::{Reply, Request, Server};

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const INDEX: &str = "application/vnd.oci.image.index.v1+json";
const TARGET: &str = "application/vnd.opentofu.provider-target";

/// The `Authorization` header of the one user: `user` with the password `hunter2`.
pub const LOGIN: &str = "Basic dXNlcjpodW50ZXIy";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Open,
    Password,
    /// `/token` gives one for the password, or for the refresh token `refresh`.
    Token,
}

#[derive(Clone, Default)]
pub struct Registry {
    /// A media type and a body, by path.
    pub content: BTreeMap<String, (String, Vec<u8>)>,
}

pub fn digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().fold("sha256:".to_owned(), |text, byte| format!("{text}{byte:02x}"))
}

impl Registry {
    /// Gives the manifest's digest.
    pub fn add_module(&mut self, repository: &str, tag: &str, zip: &[u8]) -> String {
        let manifest = self.artifact(repository, "application/vnd.opentofu.modulepkg", zip);
        self.add_tagged(repository, tag, MANIFEST, &manifest)
    }

    /// With a zip archive for each platform, such as `linux_amd64`.
    pub fn add_provider(&mut self, repository: &str, tag: &str, packages: &[(&str, &[u8])]) {
        let mut targets = Vec::new();
        for (platform, zip) in packages {
            let (os, architecture) = platform.split_once('_').unwrap();
            let manifest = self.artifact(repository, TARGET, zip);
            let mut target = self.add(repository, "manifests", MANIFEST, &manifest);
            target["artifactType"] = TARGET.into();
            target["platform"] = json!({"os": os, "architecture": architecture});
            targets.push(target);
        }
        let artifact_type = "application/vnd.opentofu.provider";
        let index =
            json!({"schemaVersion": 2, "mediaType": INDEX, "artifactType": artifact_type, "manifests": targets});
        self.add_tagged(repository, tag, INDEX, index.to_string().as_bytes());
    }

    pub fn serve(self, access: Access) -> Server {
        Server::https(move |request| self.answer(request, access))
    }

    pub fn answer(&self, request: &Request, access: Access) -> Reply {
        let login = request.header("authorization");
        if request.path == "/token" {
            let is_known = login == Some(LOGIN) || request.field("refresh_token").as_deref() == Some("refresh");
            return if is_known { Reply::json(json!({"access_token": "pass"})) } else { Reply::status(401) };
        }
        let demand = |challenge: String| Reply::status(401).header("www-authenticate", challenge);
        if access == Access::Password && login != Some(LOGIN) {
            return demand("Basic realm=\"registry\"".into());
        } else if access == Access::Token && login != Some("Bearer pass") {
            return demand(format!(
                "Bearer realm=\"https://{}/token\",service=\"a,b\"",
                request.header("host").unwrap()
            ));
        }
        match (self.content.get(&request.path), request.path.strip_suffix("tags/list")) {
            (Some((media_type, body)), _) => {
                Reply::ok(&**body).header("content-type", media_type).header("docker-content-digest", digest(body))
            }
            (_, Some(repository)) => self.tags(repository, request),
            _ if request.path == "/v2/" => Reply::json(json!({})),
            _ => Reply::status(404),
        }
    }

    /// One to a page.
    fn tags(&self, repository: &str, request: &Request) -> Reply {
        let (prefix, last) = (format!("{repository}manifests/"), request.parameter("last").unwrap_or_default());
        let names = self.content.keys().filter_map(|path| path.strip_prefix(&prefix));
        let mut tags = names.filter(|name| !name.contains(':') && **name > *last);
        let Some(tag) = tags.next() else { return Reply::status(404) };
        let page = Reply::json(json!({"tags": [tag]}));
        match tags.next() {
            Some(_) => page.header("link", format!("<{}?last={tag}>; rel=\"next\"", request.path)),
            None => page,
        }
    }

    fn artifact(&mut self, repository: &str, artifact_type: &str, zip: &[u8]) -> Vec<u8> {
        let config = self.add(repository, "blobs", "application/vnd.oci.empty.v1+json", b"{}");
        let layers = [self.add(repository, "blobs", "archive/zip", zip)];
        let manifest = json!({
            "schemaVersion": 2, "mediaType": MANIFEST, "artifactType": artifact_type,
            "config": config, "layers": layers,
        });
        manifest.to_string().into_bytes()
    }

    fn add_tagged(&mut self, repository: &str, tag: &str, media_type: &str, body: &[u8]) -> String {
        self.add(repository, "manifests", media_type, body);
        self.content.insert(format!("/v2/{repository}/manifests/{tag}"), (media_type.into(), body.into()));
        digest(body)
    }

    /// Gives the descriptor.
    fn add(&mut self, repository: &str, kind: &str, media_type: &str, body: &[u8]) -> Json {
        self.content.insert(format!("/v2/{repository}/{kind}/{}", digest(body)), (media_type.into(), body.into()));
        json!({"mediaType": media_type, "digest": digest(body), "size": body.len()})
    }
}
