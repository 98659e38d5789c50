//! Finds what runs each provider: code in this process, or an installed plugin.

use std::collections::BTreeMap;
use std::sync::Arc;

use terrane_addr::{Provider, Version};
use terrane_config::Config;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_install::{BuiltIn, CliConfig, Executable, Hosts, Installer, Located, Requirements};
use terrane_plan::SavedProvider;
use terrane_plugin::{Attachment, Plugin};
use terrane_provider::Providers;
use terrane_state::State;
use terrane_testing::Suite;

use crate::commands::Context;
use crate::log::log;
use crate::until_exit;

/// Dropping it shuts the plugins down.
pub struct Plugins {
    pub handles: Providers,
    /// Exactly what each one is.
    pub identities: Vec<SavedProvider>,
}

impl Plugins {
    /// Every provider that the configuration or the states name. No process starts yet.
    pub fn locate(context: &Context, config: &Config, states: &[&State]) -> Result<Plugins, Diagnostics> {
        Plugins::of(context, requirements(config, states)?)
    }

    /// Every provider that the configuration or its tests name.
    pub fn for_tests(context: &Context, config: &Config, suite: &Suite) -> Result<Plugins, Diagnostics> {
        let mut requirements = config.requirements();
        suite.add_requirements(config, &mut requirements);
        Plugins::of(context, requirements)
    }

    fn of(context: &Context, mut requirements: Requirements) -> Result<Plugins, Diagnostics> {
        let mut attached = attached(context)?;
        attached.retain(|address, _| requirements.remove(address).is_some());
        let located = with_installer(context, &requirements, |installer| {
            context.ui.report(installer.dev_override_warning(&requirements));
            installer.locate(&requirements)
        })?;
        let mut plugins = Plugins { handles: Providers::new(), identities: Vec::new() };
        // As in tofu, a command that opens no state of its own, such as `test`, has no ciphers.
        let ciphers = context.ciphers.get().cloned().unwrap_or_default();
        let states = Arc::new(super::backend::Reader(context.os.clone(), ciphers));
        plugins.handles.insert(Provider::terraform(), terrane_builtin::terraform(states));
        for (address, located) in located {
            let plugin = |Executable { path, checksum }| {
                log!(Debug, "The plugin for {address} is {}", path.display());
                let cache_dir = context.environment.user_cache_dir().map(|dir| dir.join("schemas").to_path_buf());
                let plugin =
                    Plugin { address: address.clone(), executable: path, checksum: checksum.clone(), cache_dir };
                (terrane_plugin::open(plugin, &context.os), Some(checksum))
            };
            let (version, (handle, checksum)) = match located {
                Located::BuiltIn(version) => (version.to_string(), (built_in(&address, Some(&version)), None)),
                Located::Plugin(version, executable) => (version.to_string(), plugin(executable)),
                Located::Override(executable) => ("a development build".into(), plugin(executable)),
            };
            log!(Info, "Provider {address} {version}: {}", checksum.as_deref().unwrap_or("built in"));
            plugins.handles.insert(address.clone(), handle);
            plugins.identities.push(SavedProvider { address, version, checksum });
        }
        for (address, attachment) in attached {
            log!(Info, "Provider {address}: attached");
            plugins.handles.insert(address.clone(), terrane_plugin::attach(attachment, &context.os));
            let (version, checksum) = ("a running process".into(), Some("TF_REATTACH_PROVIDERS".into()));
            plugins.identities.push(SavedProvider { address, version, checksum });
        }
        Ok(plugins)
    }
}

impl Drop for Plugins {
    fn drop(&mut self) {
        self.handles.values().for_each(|handle| handle.close());
    }
}

/// The providers that are already running. They take the place of any other, and need no installation.
pub fn attached(context: &Context) -> Result<BTreeMap<Provider, Attachment>, Diagnostic> {
    let setting = context.os.variables().get(std::ffi::OsStr::new("TF_REATTACH_PROVIDERS"));
    let Some(text) = setting.filter(|text| !text.is_empty()) else { return Ok(BTreeMap::new()) };
    Attachment::parse_all(&text.to_string_lossy()).map_err(|cause| {
        Diagnostic::error("Invalid environment variable", format!("TF_REATTACH_PROVIDERS cannot be used: {cause}."))
    })
}

pub fn requirements(config: &Config, states: &[&State]) -> Result<Requirements, Diagnostic> {
    let mut requirements = config.requirements();
    for provider in states.iter().flat_map(|state| state.providers()) {
        if provider.namespace == "-" {
            let detail = format!(
                "The state names the provider {:?} as Terraform 0.12 did, without a namespace. Give it one with \
                 \"terrane state replace-provider {provider} NAMESPACE/{}\".",
                provider.name, provider.name
            );
            return Err(Diagnostic::error("Legacy provider address in the state", detail));
        }
        requirements.entry(provider).or_default();
    }
    Ok(requirements)
}

pub fn with_installer<T>(
    context: &Context,
    requirements: &Requirements,
    work: impl FnOnce(&Installer<'_>) -> Result<T, Diagnostics>,
) -> Result<T, Diagnostics> {
    let (cli_config, diagnostics) = CliConfig::load(&context.environment);
    context.ui.check(diagnostics)?;
    let describe = |provider: &Provider| {
        let terrane_builtin::Versions { reproduced, known } = terrane_builtin::versions(provider)?;
        Some(BuiltIn { provider: provider.clone(), reproduced, known })
    };
    let built_ins: Vec<_> = requirements.keys().filter_map(describe).collect();
    let Context { environment, ui, .. } = context;
    let hosts = Hosts::new(environment, &cli_config, crate::downloads::progress(ui));
    let notify = |line: &str| ui.say(line);
    work(&Installer { environment, cli_config: &cli_config, built_ins: &built_ins, hosts: &hosts, notify: &notify })
}

fn built_in(address: &Provider, version: Option<&Version>) -> Arc<dyn terrane_provider::Provider> {
    terrane_builtin::provider(
        address,
        version,
        &terrane_os::Context::of_process().expect("the run has started in this folder"),
    )
    .expect("the installer chooses only among the built-ins that it is given")
}

/// The state as tofu reads it if Terraform wrote it. It is copied only in that case.
pub fn adopt_registry(state: &'static State, config: &Config) -> &'static State {
    let is_off = std::env::var_os("OPENTOFU_STATEFILE_PROVIDER_ADDRESS_TRANSLATION").is_some_and(|value| value == "0");
    if is_off || state.providers().iter().all(|provider| provider.host != terrane_state::TERRAFORM_REGISTRY) {
        return state;
    }
    let (mut state, required) = (state.clone(), config.requirements());
    state.adopt_default_registry(|provider| required.contains_key(provider));
    until_exit(state)
}
