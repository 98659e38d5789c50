//! Where packages of a provider can come from, and which versions are there.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use terrane_addr::{Provider, Version};
use terrane_diag::Diagnostic;

use super::package::{Package, provider_dir};
use crate::cli_config::Location;
use crate::files::names_in;
use crate::{CliConfig, Environment, platform};

/// What the sources hold of one provider.
#[derive(Default)]
pub(super) struct Offer {
    /// For this platform. The first source that has a version supplies it.
    pub packages: BTreeMap<Version, Package>,
    /// Whether a mirror has a package for some other platform.
    pub other_platforms: bool,
    pub searched: Vec<PathBuf>,
    /// The sources that OpenTofu would also ask, as phrases. terrane cannot download yet.
    pub unreachable: Vec<String>,
}

pub(super) fn offer(
    provider: &Provider,
    environment: &Environment,
    cli_config: &CliConfig,
    plugin_dirs: &[PathBuf],
) -> Result<Offer, Diagnostic> {
    let mut offer = Offer::default();
    let registry = || format!("the registry {}", provider.host);
    if !plugin_dirs.is_empty() {
        plugin_dirs.iter().try_for_each(|dir| offer.search(&environment.working_dir.join(dir), provider))?;
    } else if let Some(methods) = &cli_config.methods {
        for method in methods.iter().filter(|method| method.covers(provider)) {
            match &method.location {
                Location::FilesystemMirror(dir) => offer.search(&environment.working_dir.join(dir), provider)?,
                Location::Direct => offer.unreachable.push(registry()),
                Location::NetworkMirror => offer.unreachable.push("a network_mirror".to_owned()),
                Location::OciMirror => offer.unreachable.push("an oci_mirror".to_owned()),
            }
        }
    } else {
        implied_mirrors(environment)
            .iter()
            .filter(|dir| dir.is_dir())
            .try_for_each(|dir| offer.search(dir, provider))?;
        // A provider that is in an implied mirror is never sought in its registry.
        if offer.packages.is_empty() && !offer.other_platforms {
            offer.unreachable.push(registry());
        }
    }
    Ok(offer)
}

/// The folders that serve as mirrors when the CLI configuration has no `provider_installation`, in order.
fn implied_mirrors(environment: &Environment) -> Vec<PathBuf> {
    let in_home = |path: &str| Some(environment.home()?.join(path));
    let xdg_data = environment.path("XDG_DATA_HOME");
    let mut dirs = vec![environment.launch_dir.join("terraform.d")];
    dirs.extend(in_home(".terraform.d"));
    dirs.extend(xdg_data.map(|dir| dir.join("opentofu")));
    if cfg!(target_os = "macos") {
        dirs.extend(in_home("Library/Application Support/io.terraform"));
        dirs.push("/Library/Application Support/io.terraform".into());
    } else {
        let user = xdg_data.map(Path::to_owned).or_else(|| in_home(".local/share"));
        let system = environment.variable("XDG_DATA_DIRS").unwrap_or("/usr/local/share:/usr/share".as_ref());
        dirs.extend(user.into_iter().chain(std::env::split_paths(system)).map(|dir| dir.join("terraform")));
    }
    dirs.into_iter().map(|dir| dir.join("plugins")).collect()
}

impl Offer {
    /// Adds `VERSION/PLATFORM/` and `terraform-provider-NAME_VERSION_PLATFORM.zip` from the provider's folder.
    fn search(&mut self, mirror: &Path, provider: &Provider) -> Result<(), Diagnostic> {
        self.searched.push(mirror.to_owned());
        let platform = platform();
        let archive_prefix = format!("terraform-provider-{}_", provider.name);
        let Some(dir) = find_provider_dir(mirror, provider)? else { return Ok(()) };
        for name in names_in(&dir)? {
            let lower = name.to_lowercase();
            let packed =
                lower.strip_prefix(&archive_prefix).and_then(|rest| rest.strip_suffix(".zip")?.split_once('_'));
            let (version, package) = match packed {
                Some((version, target)) => (version, (target == platform).then(|| Package::Packed(dir.join(&name)))),
                None => {
                    let unpacked = dir.join(&name).join(&platform);
                    (name.as_str(), unpacked.is_dir().then_some(Package::Unpacked(unpacked)))
                }
            };
            match (version.parse(), package) {
                (Ok(version), Some(package)) => drop(self.packages.entry(version).or_insert(package)),
                (Ok(_), None) => self.other_platforms = true,
                (Err(_), _) => {}
            }
        }
        Ok(())
    }
}

/// Addresses ignore case, and mirrors made by hand do have folders such as `DataDog`.
fn find_provider_dir(mirror: &Path, provider: &Provider) -> Result<Option<PathBuf>, Diagnostic> {
    let exact = provider_dir(mirror, provider);
    if exact.is_dir() {
        return Ok(Some(exact));
    }
    let mut dir = mirror.to_owned();
    for part in [&provider.host, &provider.namespace, &provider.name] {
        let Some(name) = names_in(&dir)?.into_iter().find(|name| *part == name.to_lowercase()) else { return Ok(None) };
        dir.push(name);
    }
    Ok(Some(dir))
}
