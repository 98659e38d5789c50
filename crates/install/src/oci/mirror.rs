//! A provider in an OCI repository: a tag for each version, and under it an artifact for each platform.

use serde::Deserialize;
use terrane_addr::Version;

use super::{Descriptor, INDEX, Reference, Session};

const RELEASE: &str = "application/vnd.opentofu.provider";
const TARGET: &str = "application/vnd.opentofu.provider-target";

const MAX_TAG_PAGES: usize = 1000;

#[derive(Deserialize)]
struct TagPage {
    tags: Option<Vec<String>>,
}

impl Session<'_> {
    /// Empty if there is no such repository.
    pub fn provider_versions(&self) -> Result<Vec<Version>, String> {
        let (mut url, mut versions) = (self.url("tags/list")?, Vec::new());
        for _ in 0..MAX_TAG_PAGES {
            let Some(response) = self.get_if_present(&url, "application/json")? else { return Ok(versions) };
            let link = response.header("link").and_then(|link| link.strip_prefix('<')?.split_once('>'));
            let next = link.map(|(next, _)| url.join(next).ok().filter(|next| next.origin() == url.origin()));
            let page: TagPage = response.json().map_err(|error| error.to_string())?;
            let read = |tag: &String| tag.replace('_', "+").parse().ok().filter(|version| tag_of(version) == *tag);
            versions.extend(page.tags.iter().flatten().filter_map(read));
            let Some(next) = next else { return Ok(versions) };
            url = next.ok_or("the registry's list of tags goes on at another host")?;
        }
        Err(format!("the registry's list of tags has more than {MAX_TAG_PAGES} pages"))
    }

    /// None if the version was not built for the platform, such as `linux_amd64`.
    pub fn provider_archive(&self, version: &Version, platform: &str) -> Result<Option<Descriptor>, String> {
        let mut targets = self.manifest(&Reference::tag(&tag_of(version))?, INDEX, RELEASE)?.manifests;
        targets.retain(|target| {
            let built_for = target.platform.as_ref().map(|it| format!("{}_{}", it.os, it.architecture));
            target.artifact_type == TARGET && built_for.as_deref() == Some(platform)
        });
        match &targets[..] {
            [] => Ok(None),
            [target] => self.archive(&Reference::digest(&target.digest)?, TARGET).map(Some),
            _ => Err(format!("version {version} has several artifacts for {platform}")),
        }
    }
}

impl Descriptor {
    /// In hexadecimal. Of a provider's archive, this is the `zh:` hash.
    pub fn sha256(&self) -> Option<&str> {
        self.digest.strip_prefix("sha256:")
    }
}

/// A tag cannot have a plus sign.
fn tag_of(version: &Version) -> String {
    version.to_string().replace('+', "_")
}
