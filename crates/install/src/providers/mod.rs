//! Providers: choosing and installing them for `init`, and finding them again for every other command.

mod checksum;
mod init;
mod locate;
mod lock_file;
mod package;
mod sources;

use std::collections::BTreeMap;
use std::path::Path;

use terrane_addr::{Constraints, Provider, Version};
use terrane_diag::{Diagnostic, Diagnostics};

pub use init::{InstallOptions, Installation, Installed, LockFileChange, Origin};
pub use locate::{Executable, Located};
pub use lock_file::{Lock, LockFile};

use crate::{CliConfig, Environment};

/// Every provider that the configuration or the state names. One that only the state names has no constraints.
pub type Requirements = BTreeMap<Provider, Constraints>;

/// A provider that terrane can run in its own process.
#[derive(Clone, Debug)]
pub struct BuiltIn {
    pub provider: Provider,
    /// The releases whose results and state it reproduces.
    pub reproduced: Vec<Version>,
    /// The other releases that this build knows of. It may repeat those above.
    pub known: Vec<Version>,
}

pub struct Installer<'a> {
    pub environment: &'a Environment,
    pub cli_config: &'a CliConfig,
    pub built_ins: &'a [BuiltIn],
}

impl Installer<'_> {
    /// A warning if the CLI configuration replaces any required provider with a development build.
    pub fn dev_override_warning(&self, requirements: &Requirements) -> Option<Diagnostic> {
        let overrides =
            self.cli_config.dev_overrides.iter().filter(|(provider, _)| requirements.contains_key(provider));
        let list: String =
            overrides.map(|(provider, dir)| format!("\n  {} from {}", provider.short(), dir.display())).collect();
        let detail = format!(
            "The dev_overrides block of the CLI configuration replaces these providers, whatever the lock file says. \
             The state that they write may not suit any release.{list}"
        );
        (!list.is_empty()).then(|| Diagnostic::warning("Development builds of providers are in use", detail))
    }

    fn built_in(&self, provider: &Provider) -> Option<&BuiltIn> {
        let enabled = self.environment.variable(SWITCH).is_none_or(|value| value != "off");
        self.built_ins.iter().find(|built_in| enabled && built_in.provider == *provider)
    }

    fn reproduces(&self, provider: &Provider, version: &Version) -> bool {
        self.built_in(provider).is_some_and(|built_in| built_in.reproduced.contains(version))
    }

    /// Runs `work` for each provider that has versions, which the language's own does not, and gathers all errors.
    fn for_each_versioned<T>(
        &self,
        requirements: &Requirements,
        mut work: impl FnMut(&Provider, &Constraints) -> Result<T, Diagnostic>,
    ) -> Result<Vec<T>, Diagnostics> {
        if let Some(value) = self.environment.variable(SWITCH).filter(|value| *value != "off" && *value != "on") {
            let detail = format!("{SWITCH} is {value:?}. Set it to \"off\" or \"on\", or unset it.");
            return Err(Diagnostic::error("Invalid environment variable", detail).into());
        }
        if self.environment.variable("TF_REATTACH_PROVIDERS").is_some() {
            let detail = "terrane cannot attach to a running provider yet. Unset TF_REATTACH_PROVIDERS, \
                          and name the folder of your build under dev_overrides in the CLI configuration.";
            return Err(Diagnostic::error("TF_REATTACH_PROVIDERS is not supported", detail).into());
        }
        let mut diagnostics = Diagnostics::new();
        let mut results = Vec::new();
        for (provider, constraints) in requirements {
            if !provider.is_builtin() {
                results.extend(diagnostics.keep(work(provider, constraints)));
            } else if *provider != Provider::terraform() {
                let detail = format!("There is no {provider}. The only one in that namespace is named terraform.");
                diagnostics.push(Diagnostic::error("Provider not found", detail));
            } else if !constraints.is_empty() {
                let detail = format!("{provider} is part of the language and has no versions. Remove its constraint.");
                diagnostics.push(Diagnostic::error("No matching provider version", detail));
            }
        }
        diagnostics.into_result(results)
    }
}

const SWITCH: &str = "TERRANE_BUILTIN_PROVIDERS";

impl Lock {
    fn check_constraints(&self, provider: &Provider, constraints: &Constraints) -> Result<(), Diagnostic> {
        // A provider that is left only in the state has lost the constraint that allowed its prerelease.
        if constraints.is_empty() || constraints.allows(&self.version) {
            return Ok(());
        }
        let detail = format!(
            "The lock file selects {} {}, but the configuration asks for \"{constraints}\". \
             To select another version, run \"terrane init -upgrade\".",
            provider.short(),
            self.version
        );
        Err(Diagnostic::error("Locked provider version not allowed", detail))
    }

    fn checksum_mismatch(&self, provider: &Provider, package: &Path, checksum: &str, way_out: &str) -> Diagnostic {
        let detail = format!(
            "The package of {} {} at {} has the checksum {checksum}, which the lock file does not list. Either the \
             package has changed, or the lock file was made for other platforms than {}. {way_out}",
            provider.short(),
            self.version,
            package.display(),
            crate::platform()
        );
        Diagnostic::error("Provider package differs from the lock file", detail)
    }
}
