//! Follows a reference to a provider configuration up through module calls to the block that serves it.
//!
//! Configurations are matched by the provider's source address and the alias, never by local names.

use terrane_addr::{Name, Provider, ProviderConfig};
use terrane_diag::{Diagnostic, Diagnostics, Result, did_you_mean};
use terrane_syntax::Expr;

use crate::{Config, ModuleId, PassedProvider, ProviderBlock, ProviderRef};

#[derive(Clone, Debug)]
pub struct ProviderBinding<'a> {
    pub config: ProviderConfig,
    /// The module that `config` belongs to.
    pub module: ModuleId,
    /// `None` for the root's implied empty configuration.
    pub block: Option<&'a ProviderBlock>,
    /// What selects an instance of a block with `for_each`, and the module whose instance gives `each` and `count`.
    pub key: Option<(ModuleId, KeyIn, &'a Expr)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyIn {
    Resource,
    /// The module is the called one, and the expression is evaluated in its parent.
    Call,
}

impl Config {
    pub fn bind_provider<'a>(&'a self, id: ModuleId, reference: &'a ProviderRef) -> Result<ProviderBinding<'a>> {
        let provider = self.node(id).module.provider_for(&reference.name);
        let mut alias = reference.alias.as_ref();
        let mut key = reference.key.as_ref().map(|key| (id, KeyIn::Resource, key));
        for module in self.ancestors(id) {
            if let Some(passed) = self.passed(module, &provider, alias) {
                alias = passed.parent.alias.as_ref();
                key = passed.parent.key.as_ref().map(|key| (module, KeyIn::Call, key)).or(key);
                continue;
            }
            let block = self.block(module, &provider, alias);
            if block.is_some() || (module == ModuleId::ROOT && self.root_implies(&provider, alias)) {
                let config = ProviderConfig { module: self.node(module).path.clone(), provider, alias: alias.cloned() };
                return Ok(ProviderBinding { config, module, block, key });
            }
            // Only default configurations are inherited.
            if alias.is_some() {
                break;
            }
        }
        Err(self.undeclared(id, reference).into())
    }

    /// The block with this address, unless it only stands for a configuration that is passed in.
    pub fn provider_block(&self, config: &ProviderConfig) -> Option<(ModuleId, &ProviderBlock)> {
        let id = self.find(&config.module)?;
        let alias = config.alias.as_ref();
        let block = self.block(id, &config.provider, alias)?;
        self.passed(id, &config.provider, alias).is_none().then_some((id, block))
    }

    fn block(&self, id: ModuleId, provider: &Provider, alias: Option<&Name>) -> Option<&ProviderBlock> {
        let module = &self.node(id).module;
        module
            .providers
            .iter()
            .find(|block| block.alias.as_ref() == alias && module.provider_for(&block.name) == *provider)
    }

    /// What the call passes for this configuration, unless the module configures it itself.
    fn passed(&self, id: ModuleId, provider: &Provider, alias: Option<&Name>) -> Option<&PassedProvider> {
        let module = &self.node(id).module;
        let passed = self.call(id)?.providers.iter().find(|PassedProvider { child, .. }| {
            child.alias.as_ref() == alias && module.provider_for(&child.name) == *provider
        })?;
        self.block(id, provider, alias).is_none_or(ProviderBlock::is_empty).then_some(passed)
    }

    /// A module that is meant to be called can be validated alone, so its `configuration_aliases` count as declared.
    fn root_implies(&self, provider: &Provider, alias: Option<&Name>) -> bool {
        alias.is_none_or(|alias| {
            let mut required = self.root().required_providers.values();
            required.any(|required| required.provider == *provider && required.configuration_aliases.contains(alias))
        })
    }

    fn undeclared(&self, id: ModuleId, reference: &ProviderRef) -> Diagnostic {
        let node = self.node(id);
        let hint = did_you_mean(&reference.to_string(), node.module.providers.iter().map(ToString::to_string));
        let detail = match node.path.is_root() {
            true => format!("No provider block declares {reference}.{hint}"),
            false => {
                format!("{} has no provider block for {reference}, and its call does not pass one.{hint}", node.path)
            }
        };
        Diagnostic::error("Undeclared provider configuration", detail).at(&reference.span)
    }
}

/// Checks that the caller has each configuration that it passes, whether or not the module uses it.
pub(crate) fn check_passed_exist(config: &Config, id: ModuleId, diagnostics: &mut Diagnostics) {
    let Some((parent, call)) = config.node(id).parent.zip(config.call(id)) else { return };
    let caller = &config.node(parent).module;
    for PassedProvider { parent: reference, .. } in &call.providers {
        let (provider, alias) = (caller.provider_for(&reference.name), reference.alias.as_ref());
        let is_required = caller.required_providers.values().any(|required| required.provider == provider);
        // As in OpenTofu, a configuration that is only inherited or implied cannot be passed on by name.
        let exists = config.block(parent, &provider, alias).is_some()
            || config.passed(parent, &provider, alias).is_some()
            || (parent == ModuleId::ROOT && is_required && config.root_implies(&provider, alias));
        if !exists {
            diagnostics.push(config.undeclared(parent, reference));
        }
    }
}

/// Nobody passes the root its `configuration_aliases`, and an empty configuration could reach the wrong account.
pub(crate) fn check_root_aliases(config: &Config, diagnostics: &mut Diagnostics) {
    let root = config.root();
    if root.required_providers.values().all(|required| required.configuration_aliases.is_empty()) {
        return;
    }
    let resources = root.resources.values().map(|resource| &resource.provider);
    let calls = root.calls.values().flat_map(|call| &call.providers).map(|passed| &passed.parent);
    let imports = root.imports.iter().filter_map(|import| import.provider.as_ref());
    for reference in resources.chain(calls).chain(imports).filter(|reference| reference.alias.is_some()) {
        if config.bind_provider(ModuleId::ROOT, reference).is_ok_and(|binding| binding.block.is_none()) {
            diagnostics.push(config.undeclared(ModuleId::ROOT, reference));
        }
    }
}
