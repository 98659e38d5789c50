//! A folder of packages, each as `VERSION/PLATFORM/` or `terraform-provider-NAME_VERSION_PLATFORM.zip`.

use terrane_addr::{Provider, Version};
use terrane_diag::Diagnostic;
use terrane_os::RunPath;

use super::Origin;
use super::package::{Package, Place, Platform, provider_dir};
use super::sources::Listing;
use crate::files::names_in;

pub(super) struct Entry {
    pub version: Version,
    pub platform: Platform,
    pub path: RunPath,
    pub is_packed: bool,
}

pub(super) fn listing(mirror: &RunPath, provider: &Provider, platforms: &[Platform]) -> Result<Listing, Diagnostic> {
    let mut listing = Listing::default();
    for Entry { version, platform, .. } in packages(mirror, provider)? {
        match platforms.contains(&platform) {
            true => listing.versions.insert(version),
            false => listing.other_platforms.insert(platform.to_string()),
        };
    }
    Ok(listing)
}

pub(super) fn package(
    mirror: &RunPath,
    provider: &Provider,
    version: &Version,
    platform: &Platform,
) -> Result<Option<Package>, Diagnostic> {
    let entry = packages(mirror, provider)?.into_iter().find(|it| it.version == *version && it.platform == *platform);
    Ok(entry.map(|Entry { path, is_packed, .. }| {
        let place = if is_packed { Place::Packed(path.clone()) } else { Place::Unpacked(path.clone()) };
        Package::new(place, Origin::Mirror(path))
    }))
}

/// All of one provider, for any platform.
pub(super) fn packages(mirror: &RunPath, provider: &Provider) -> Result<Vec<Entry>, Diagnostic> {
    let mut entries = Vec::new();
    let Some(dir) = find_provider_dir(mirror, provider)? else { return Ok(entries) };
    let mut add = |version: &str, platform: &str, path: RunPath, is_packed: bool| {
        if let (Ok(version), Ok(platform)) = (version.parse(), platform.parse()) {
            entries.push(Entry { version, platform, path, is_packed });
        }
    };
    let prefix = format!("terraform-provider-{}_", provider.name);
    for name in names_in(&dir)? {
        let path = dir.join(&name);
        let rest = name.get(..prefix.len()).filter(|it| it.to_lowercase() == prefix).map(|_| &name[prefix.len()..]);
        let stem = rest.and_then(|rest| rest.rsplit_once('.')).filter(|(_, end)| end.eq_ignore_ascii_case("zip"));
        if let Some((version, platform)) = stem.and_then(|(stem, _)| stem.split_once('_')) {
            add(version, &platform.to_lowercase(), path, true);
        } else if name.parse::<Version>().is_ok() {
            for platform in names_in(&path)?.into_iter().filter(|platform| path.join(platform).is_dir()) {
                add(&name, &platform, path.join(&platform), false);
            }
        }
    }
    Ok(entries)
}

/// Addresses ignore case, and mirrors made by hand do have folders such as `DataDog`.
fn find_provider_dir(mirror: &RunPath, provider: &Provider) -> Result<Option<RunPath>, Diagnostic> {
    let exact = provider_dir(mirror, provider);
    if exact.is_dir() {
        return Ok(Some(exact));
    }
    let mut dir = mirror.to_owned();
    for part in [&provider.host, &provider.namespace, &provider.name] {
        let Some(name) = names_in(&dir)?.into_iter().find(|name| *part == name.to_lowercase()) else { return Ok(None) };
        dir = dir.join(name);
    }
    Ok(Some(dir))
}
