//! Selecting a version of each provider, installing its package and recording it in the lock file.
//!
//! Every package is first verified and staged out of sight. Only when all are ready do they take their places.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::fs;
use std::path::PathBuf;

use terrane_addr::{Constraints, Provider, Version};
use terrane_diag::{Diagnostic, Diagnostics};

use super::checksum::Checksums;
use super::package::{Package, executable_name, installed_dir, unpack};
use super::sources::{Offer, offer};
use super::{Installer, Lock, LockFile, Requirements};
use crate::files::{StagedDir, StagedFile, cannot, same_place};
use crate::platform;

#[derive(Clone, Debug, Default)]
pub struct InstallOptions {
    /// `-upgrade`: select versions as if none were locked.
    pub upgrade: bool,
    /// `-lockfile=readonly`
    pub readonly: bool,
    /// `-plugin-dir`: if there are any, they are the only sources.
    pub plugin_dirs: Vec<PathBuf>,
}

#[derive(Debug)]
pub struct Installation {
    /// In the order of their addresses.
    pub providers: Vec<Installed>,
    pub lock_file: LockFileChange,
    pub warnings: Diagnostics,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Installed {
    pub provider: Provider,
    pub version: Version,
    pub origin: Origin,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    BuiltIn,
    /// The data folder already had a package that matches the lock file.
    AlreadyInstalled,
    /// The folder or the archive in a mirror.
    Mirror(PathBuf),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockFileChange {
    Unchanged,
    Created,
    Updated,
}

/// A provider that is ready to take its place.
struct Prepared {
    lock: Lock,
    origin: Origin,
    staged: Option<StagedDir>,
    warning: Option<Diagnostic>,
}

impl Installer<'_> {
    /// Installs every required provider and updates the lock file, or fails and changes nothing.
    pub fn install(&self, requirements: &Requirements, options: &InstallOptions) -> Result<Installation, Diagnostics> {
        if options.upgrade && options.readonly {
            let detail = "-upgrade changes the lock file, which -lockfile=readonly forbids. Drop one of them.";
            return Err(Diagnostic::error("Conflicting options", detail).into());
        }
        let data_dir = self.environment.data_dir();
        let existed = data_dir.exists();
        let result = self.stage_and_commit(requirements, options);
        if result.is_err() && !existed {
            fs::remove_dir(data_dir).ok();
        }
        result
    }

    fn stage_and_commit(
        &self,
        requirements: &Requirements,
        options: &InstallOptions,
    ) -> Result<Installation, Diagnostics> {
        let old = LockFile::read(self.environment)?;
        let mut new = LockFile::default();
        let (mut providers, mut staged, mut warnings) = (Vec::new(), Vec::new(), Diagnostics::new());
        self.for_each_versioned(requirements, |provider, constraints| {
            match self.prepare(provider, constraints, old.entry(provider), options) {
                Ok(Prepared { lock, origin, staged: dir, warning }) => {
                    providers.push(Installed { provider: provider.clone(), version: lock.version.clone(), origin });
                    new.providers.insert(provider.clone(), Lock { constraints: constraints.to_string(), ..lock });
                    staged.extend(dir);
                    warnings.extend(warning);
                }
                // A provider under development may have no release yet, and no command would run the release.
                Err(failure) if self.cli_config.dev_overrides.contains_key(provider) => {
                    new.providers.extend(old.entry(provider).map(|lock| (provider.clone(), lock)));
                    warnings
                        .push(Diagnostic::warning("No release installed for an overridden provider", failure.detail));
                }
                Err(failure) => return Err(failure),
            }
            Ok(())
        })?;
        warnings.extend(self.dev_override_warning(requirements));

        let path = self.environment.lock_file();
        let lock_file = if new.selects_as(&old) {
            LockFileChange::Unchanged
        } else if options.readonly {
            warnings.push(check_readonly(&old, &new)?);
            LockFileChange::Unchanged
        } else if path.exists() {
            LockFileChange::Updated
        } else {
            LockFileChange::Created
        };
        let mut text = None;
        if lock_file != LockFileChange::Unchanged {
            warnings.extend(inherited_warning(&old, &new));
            text = Some(StagedFile::new(&path, new.to_string().as_bytes())?.synced()?);
        }
        staged.into_iter().try_for_each(StagedDir::commit)?;
        text.map(StagedFile::commit).transpose()?;
        Ok(Installation { providers, lock_file, warnings })
    }

    fn prepare(
        &self,
        provider: &Provider,
        constraints: &Constraints,
        locked: Option<Lock>,
        options: &InstallOptions,
    ) -> Result<Prepared, Diagnostic> {
        let search = || offer(provider, self.environment, self.cli_config, &options.plugin_dirs);
        let (lock, warning) = match locked {
            Some(lock) if !options.upgrade => {
                lock.check_constraints(provider, constraints)?;
                (lock, None)
            }
            _ => {
                let offer = search()?;
                let version = self.select(provider, constraints, &offer)?;
                let warning = unconsulted_warning(provider, &version, &offer);
                let kept = locked.filter(|lock| lock.version == version);
                (kept.unwrap_or(Lock { version, constraints: String::new(), hashes: BTreeSet::new() }), warning)
            }
        };
        if self.reproduces(provider, &lock.version) {
            return Ok(Prepared { lock, origin: Origin::BuiltIn, staged: None, warning });
        }
        let target = installed_dir(self.environment, provider, &lock.version);
        let is_intact = |checksum| lock.hashes.contains(&checksum);
        if !lock.hashes.is_empty() && Checksums::new(self.environment).of_dir(&target).is_ok_and(is_intact) {
            return Ok(Prepared { lock, origin: Origin::AlreadyInstalled, staged: None, warning });
        }
        let offer = search()?;
        let package = offer.packages.get(&lock.version);
        let package =
            package.ok_or_else(|| self.unavailable(provider, &format!("version {}", lock.version), &offer))?;
        Ok(Prepared { warning, ..self.stage(provider, lock, package)? })
    }

    /// The newest allowed release that the mirrors offer or, if they lack the provider, that a built-in knows of.
    fn select(&self, provider: &Provider, constraints: &Constraints, offer: &Offer) -> Result<Version, Diagnostic> {
        let releases: Vec<&Version> = match self.built_in(provider) {
            Some(built_in) if offer.packages.is_empty() => built_in.reproduced.iter().chain(&built_in.known).collect(),
            _ => offer.packages.keys().collect(),
        };
        let newest = releases.into_iter().filter(|version| constraints.allows(version)).max();
        newest.cloned().ok_or_else(|| match constraints.is_empty() {
            true => self.unavailable(provider, "any version", offer),
            false => self.unavailable(provider, &format!("a version that matches \"{constraints}\""), offer),
        })
    }

    fn stage(&self, provider: &Provider, mut lock: Lock, package: &Package) -> Result<Prepared, Diagnostic> {
        let checksums = Checksums::new(self.environment);
        let target = installed_dir(self.environment, provider, &lock.version);
        // Staging then happens inside it, so even a killed run leaves nothing among the user's files.
        let data_dir = self.environment.data_dir();
        fs::create_dir_all(&data_dir).map_err(|error| cannot("write", &data_dir, error))?;
        let (checksum, archive_checksum, staged) = match package {
            Package::Unpacked(dir) => {
                executable_name(dir, provider, dir)?;
                // The data folder may itself be the mirror, and a link to itself would destroy the package.
                let link = if same_place(dir, &target) { None } else { Some(StagedDir::link(&target, dir)?) };
                (checksums.of_dir(dir)?, None, link)
            }
            Package::Packed(archive) => {
                let staged = unpack(archive, &target)?;
                executable_name(&staged.path(), provider, archive)?;
                (checksums.of_staged_dir(&staged.path(), &target)?, Some(checksums.of_archive(archive)?), Some(staged))
            }
        };
        let listed = lock.hashes.contains(&checksum) || archive_checksum.is_some_and(|zh| lock.hashes.contains(&zh));
        if !listed && !lock.hashes.is_empty() {
            let way_out = "If you trust this package, add its checksum to the provider's hashes in the lock file.";
            return Err(lock.checksum_mismatch(provider, package.path(), &checksum, way_out));
        }
        lock.hashes.insert(checksum);
        Ok(Prepared { lock, origin: Origin::Mirror(package.path().to_owned()), staged, warning: None })
    }

    fn unavailable(&self, provider: &Provider, wanted: &str, offer: &Offer) -> Diagnostic {
        let mut detail = format!("No package of {} is available in {wanted}.", provider.short());
        if !offer.searched.is_empty() {
            let found = match (offer.packages.is_empty(), offer.other_platforms) {
                (true, false) => "nothing".to_owned(),
                (true, true) => format!("no package for {}", platform()),
                (false, _) => list(offer.packages.keys()),
            };
            detail += &format!(" A search of {} found {found}.", list(offer.searched.iter().map(|dir| dir.display())));
        } else if offer.unreachable.is_empty() {
            detail += " No method in the provider_installation block of the CLI configuration covers it.";
        }
        if let Some(built_in) = self.built_in(provider) {
            detail += &format!(" The built-in provider stands in only for {}.", list(&built_in.reproduced));
        }
        if offer.unreachable.is_empty() {
            detail += " Add the package to a mirror, or check the provider's source and version in required_providers.";
            return Diagnostic::error("Provider not found", detail);
        }
        detail += &format!(
            " It would come from {}, but terrane cannot download providers yet. Run \"tofu init\" here first, whose \
             result terrane uses, or fill a folder with \"tofu providers mirror\" and pass it as -plugin-dir.",
            list(&offer.unreachable)
        );
        Diagnostic::error("Downloading providers is not supported", detail)
    }
}

fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// OpenTofu selects the newest version of all sources, so it might have selected another.
fn unconsulted_warning(provider: &Provider, version: &Version, offer: &Offer) -> Option<Diagnostic> {
    let detail = format!(
        "{} {version} is the newest allowed version in the filesystem mirrors. The CLI configuration also names {}, \
         which may have a newer one, but terrane cannot download providers yet.",
        provider.short(),
        list(&offer.unreachable)
    );
    let partial = !offer.packages.is_empty() && !offer.unreachable.is_empty();
    partial.then(|| Diagnostic::warning("Only filesystem mirrors were searched", detail))
}

fn inherited_warning(old: &LockFile, new: &LockFile) -> Option<Diagnostic> {
    let is_inherited = |provider: &&Provider| !old.providers.contains_key(provider) && old.entry(provider).is_some();
    let inherited = list(new.providers.keys().filter(is_inherited).map(Provider::short));
    let detail = format!(
        "The entries for {inherited} now name OpenTofu's registry in place of Terraform's. \
         Their old checksums were dropped, since the two registries have different builds of each version."
    );
    (!inherited.is_empty()).then(|| Diagnostic::warning("Lock file entries moved to OpenTofu's registry", detail))
}

/// An error if the file lists other providers than are required, and a warning if it only lacks checksums.
fn check_readonly(old: &LockFile, new: &LockFile) -> Result<Diagnostic, Diagnostic> {
    let way_out = "To update it, run \"terrane init\" without -lockfile=readonly.";
    let (had, has): (BTreeSet<_>, BTreeSet<_>) = (old.providers.keys().collect(), new.providers.keys().collect());
    if had == has {
        let detail = format!("The lock file lacks checksums of packages that were installed. {way_out}");
        return Ok(Diagnostic::warning("Lock file left as it was", detail));
    }
    let changed = list(had.symmetric_difference(&has).map(|provider| provider.short()));
    let detail = format!("The lock file is read-only, but entries would be added or removed for {changed}. {way_out}");
    Err(Diagnostic::error("Lock file out of date", detail))
}
