//! `providers mirror`: filling a folder that serves as a filesystem mirror or, on a web server, as a network mirror.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;

use serde::Serialize;
use terrane_addr::{Provider, Version};
use terrane_diag::{Diagnostic, Diagnostics, Result};
use terrane_os::{Durability, RunPath};

use super::cache::Records;
use super::checksum::{Checksums, Digests};
use super::filesystem_mirror::{self, Entry};
use super::network_mirror::{Archive, Archives, Nothing, Versions};
use super::package::{Platform, provider_dir};
use super::platforms::{Found, Verified};
use super::sources::Source;
use super::{Installer, LockFile, Requirements, list, side_by_side};
use crate::files::{cannot, names_in, scratch_in, write_file};

impl Installer<'_> {
    /// Adds the archives from each provider's registry to `dir`, and writes the indexes of all that it then holds.
    /// Returns the packages and any warnings.
    pub fn mirror(
        &self,
        requirements: &Requirements,
        platforms: &[Platform],
        dir: &Path,
    ) -> Result<(Vec<Verified>, Diagnostics)> {
        let lock_file = LockFile::read(self.environment)?;
        let is_unlocked = |provider: &&Provider| {
            !provider.is_builtin()
                && lock_file.entry(provider).is_none()
                && lock_file.terraforms_version(provider).is_none()
        };
        let unlocked = list(requirements.keys().filter(is_unlocked).map(Provider::short));
        if !lock_file.providers.is_empty() && !unlocked.is_empty() {
            let detail = format!("The lock file selects no version of {unlocked}. Run \"terrane init\" first.");
            return Err(Diagnostic::error("Lock file out of date", detail).into());
        }
        let (found, warnings) = self.find_packages(requirements, platforms, &Source::Registry, &lock_file)?;
        let dir = self.environment.context.locate(dir);
        let copied = side_by_side(&found, |found| self.copy(found, &lock_file, &dir));
        // Those that did arrive are indexed even if another did not.
        let indexed = self.write_indexes(&dir);
        copied?;
        indexed?;
        Ok((found.into_iter().map(Found::verified).collect(), warnings))
    }

    fn copy(&self, found: &Found<'_>, lock_file: &LockFile, mirror: &RunPath) -> Result<(), Diagnostic> {
        let Found { provider, version, platform, package } = found;
        let fetch = found.fetch(self);
        // Only a registry's list covers all platforms. An entry without one may just not know this platform.
        let lock = lock_file.entry(provider).filter(|lock| lock.hashes.iter().any(|hash| hash.starts_with("zh:")));
        let check = |digests: &Digests| lock.as_ref().map_or(Ok(()), |lock| fetch.check(lock, &digests.all()));
        let dir = provider_dir(mirror, provider);
        let target = dir.join(format!("terraform-provider-{}_{version}_{platform}.zip", provider.name));
        if let Some(digests) = self.digests(&target).ok().filter(|it| package.expected.contains(&it.archive)) {
            return check(&digests);
        }
        let scratch = scratch_in(mirror)?;
        let (archive, digests) = fetch.archive(scratch.path())?;
        check(&digests)?;
        let place = || {
            File::open(&archive)?.sync_data()?;
            fs::create_dir_all(&dir)?;
            fs::rename(&archive, &target)
        };
        place().map_err(|error| cannot("write", &target, error))
    }

    fn digests(&self, archive: &RunPath) -> Result<Digests, Diagnostic> {
        let checksum = Checksums::new(self.environment).of_archive(archive)?;
        let records = Records::new(self.environment);
        if let Some(digests) = records.recall(&checksum) {
            return Ok(digests);
        }
        let digests = Digests::of(archive, checksum).map_err(|error| cannot("read", archive, error))?;
        records.keep(&digests);
        Ok(digests)
    }

    fn write_indexes(&self, mirror: &RunPath) -> Result<(), Diagnostic> {
        let visible_in = |dir: &RunPath| Ok(names_in(dir)?.into_iter().filter(|name| !name.starts_with('.')));
        for host in visible_in(mirror)? {
            for namespace in visible_in(&mirror.join(&host))? {
                for name in visible_in(&mirror.join(&host).join(&namespace))? {
                    if let Ok(provider) = format!("{host}/{namespace}/{name}").parse() {
                        self.write_index(mirror, &provider)?;
                    }
                }
            }
        }
        Ok::<(), Diagnostic>(())
    }

    fn write_index(&self, mirror: &RunPath, provider: &Provider) -> Result<(), Diagnostic> {
        let mut releases: BTreeMap<&Version, BTreeMap<String, Archive>> = BTreeMap::new();
        let mut entries = filesystem_mirror::packages(mirror, provider)?;
        entries.retain(|entry| entry.is_packed);
        let Some(dir) = entries.first().map(|entry| entry.path.folder()) else { return Ok(()) };
        for Entry { version, platform, path, .. } in &entries {
            let url = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            let archive = Archive { hashes: Some(vec![self.digests(path)?.entries]), url };
            releases.entry(version).or_default().insert(platform.to_string(), archive);
        }
        let versions = releases.keys().map(|version| (version.to_string(), Some(Nothing {}))).collect();
        for (version, archives) in releases {
            write_json(&dir.join(format!("{version}.json")), &Archives { archives: Some(archives) })?;
        }
        // Last, so that a mirror that is being served never lists a version that it cannot describe.
        write_json(&dir.join("index.json"), &Versions { versions: Some(versions) })
    }
}

fn write_json(path: &RunPath, document: &impl Serialize) -> Result<(), Diagnostic> {
    let text = serde_json::to_vec_pretty(document).expect("maps with strings as keys always encode");
    write_file(path, &text, Durability::Eventual)
}
