//! The configuration as one run sees it: with the test file's providers, and without what the test overrides.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::sync::Arc;

use terrane_addr::{ConfigResource, ModulePath, Name, ProviderConfig};
use terrane_config::{Config, Input, InputValues, Module, ModuleId, ModuleNode, ProviderBlock, Variable};
use terrane_diag::{Diagnostic, Diagnostics, did_you_mean};
use terrane_engine::Overrides;
use terrane_eval::{Use, uses};
use terrane_provider::{Provider, Providers};
use terrane_syntax::{Body, Expr, ExprKind, Ident, Step, StepKind, Traversal};
use terrane_value::{Marks, Type, Value};

use super::variables::{Names, first_name};
use crate::file::{MockBlocks, Override, Run, TestFile, TestProvider, Values};
use crate::mock::Mock;

/// All that is needed to plan a run, and later to destroy what it made.
pub struct Stage {
    pub config: Config,
    pub inputs: InputValues,
    pub overrides: Overrides,
}

impl Stage {
    /// Gives `None` after an error. `real` are the unconfigured providers.
    pub fn new(
        (file, run): (&TestFile, &Run),
        original: &Config,
        names: &Names<'_>,
        real: &Providers,
        diagnostics: &mut Diagnostics,
    ) -> Option<Stage> {
        let inputs = diagnostics.keep(names.inputs())?;
        let modules = merge(&file.overrides.modules, &run.overrides.modules, diagnostics);
        let resources = merge(&file.overrides.resources, &run.overrides.resources, diagnostics);
        check_resources_exist(original, &resources, diagnostics);
        let outputs = module_outputs(original, &modules, diagnostics);
        let config = without_modules(original, &outputs);
        let mut stage = Stage { config, inputs, overrides: Overrides { outputs, ..Overrides::default() } };

        let chosen = choose_providers(file, run, original, diagnostics);
        let mocks = stage.add_providers(chosen, names, diagnostics);
        stage.add_mocks(&mocks, &resources, real);
        (!diagnostics.has_errors()).then_some(stage)
    }

    /// A provider is configured once, so each use of the engine gets new handles. One that is mocked everywhere is
    /// never configured, and keeps its process from run to run.
    pub fn handles(&self, real: &Providers) -> Providers {
        let is_mocked = |config| self.overrides.providers.contains_key(&config);
        let handle = |provider: &terrane_addr::Provider, handle: &Arc<dyn Provider>| {
            let default = ProviderConfig { module: ModulePath::root(), provider: provider.clone(), alias: None };
            let blocks =
                self.config.modules.iter().flat_map(|node| node.module.providers.iter().map(move |b| (node, b)));
            let declared = blocks.map(|(node, block)| address_of(node, block)).filter(|it| it.provider == *provider);
            if declared.chain([default]).all(is_mocked) { handle.clone() } else { handle.fresh() }
        };
        real.iter().map(|(provider, real)| (provider.clone(), handle(provider, real))).collect()
    }

    fn root_mut(&mut self) -> &mut Module {
        Arc::make_mut(&mut self.config.modules[0].module)
    }

    /// Each resource, with the provider configuration that serves it.
    fn bindings(&self) -> Vec<(ConfigResource, ProviderConfig)> {
        let of_module = |id| {
            let node = self.config.node(id);
            node.module.resources.values().filter_map(move |resource| {
                let address = ConfigResource { module: node.path.clone(), resource: resource.address.clone() };
                Some((address, self.config.bind_provider(id, &resource.provider).ok()?.config))
            })
        };
        self.config.ids().flat_map(of_module).collect()
    }

    /// Puts the blocks into the root module, in place of those with the same names.
    fn add_providers<'f>(
        &mut self,
        chosen: Vec<(ProviderBlock, Option<&'f MockBlocks>)>,
        names: &Names<'_>,
        diagnostics: &mut Diagnostics,
    ) -> BTreeMap<ProviderConfig, &'f MockBlocks> {
        let (mut mocks, mut unready) = (BTreeMap::new(), Vec::new());
        for (mut block, mock) in chosen {
            let address = address_of(self.config.node(ModuleId::ROOT), &block);
            let mut errors = Diagnostics::new();
            block.for_each.iter_mut().for_each(|expr| self.hoist(expr, names, &mut errors));
            self.hoist_body(&mut block.body, names, &mut errors);
            if errors.has_errors() {
                block = ProviderBlock { for_each: None, body: Body::empty(&block.body.span), ..block };
                unready.push((address.clone(), errors));
            }
            let root = self.root_mut();
            root.providers.retain(|old| old.name != block.name || old.alias != block.alias);
            root.providers.push(block);
            mocks.extend(mock.map(|mock| (address, mock)));
        }
        // A block may wait for the outputs of this very run, as long as the run does not use it.
        if !unready.is_empty() {
            let used: BTreeSet<_> = self.bindings().into_iter().map(|(_, provider)| provider).collect();
            diagnostics.extend(unready.into_iter().filter(|(it, _)| used.contains(it)).flat_map(|(_, errors)| errors));
        }
        mocks
    }

    fn hoist_body(&mut self, body: &mut Body, names: &Names<'_>, errors: &mut Diagnostics) {
        body.attributes.iter_mut().for_each(|attribute| self.hoist(&mut attribute.expr, names, errors));
        body.blocks.iter_mut().for_each(|block| self.hoist_body(&mut block.body, names, errors));
    }

    /// The module knows neither `run` nor the variables that only the test has. An expression that uses them is
    /// evaluated now, and reaches the engine as a variable whose name no one can write.
    fn hoist(&mut self, expr: &mut Expr, names: &Names<'_>, errors: &mut Diagnostics) {
        let (declared, mut is_foreign) = (&self.config.root().variables, false);
        uses(expr, &mut |used| {
            let Use::Traversal(traversal) = used else { return };
            let is_undeclared = first_name(traversal).is_some_and(|name| !declared.contains_key(name));
            is_foreign |= traversal.root.text == "run" || (traversal.root.text == "var" && is_undeclared);
        });
        let Some(value) = is_foreign.then(|| errors.keep(names.evaluate(expr))).flatten() else { return };
        let span = expr.span.clone();
        let name = Name::from(format!("<{}:{}>", span.source.name(), span.start));
        let variable = Variable::new(name.clone(), &span);
        self.root_mut().variables.insert(name.clone(), variable);
        self.inputs.insert(name.clone(), Input { value, span: Some(span.clone()), origin: span.to_string() });
        let steps = vec![Step { kind: StepKind::Attribute(name), span: span.clone() }];
        expr.kind = ExprKind::Traversal(Traversal { root: Ident { text: "var".into(), span }, steps });
    }

    fn add_mocks(
        &mut self,
        mocks: &BTreeMap<ProviderConfig, &MockBlocks>,
        resources: &BTreeMap<&ConfigResource, &Override>,
        real: &Providers,
    ) {
        let mock = |address: &ProviderConfig, given| -> Option<Arc<dyn Provider>> {
            Some(Arc::new(Mock { real: real.get(&address.provider)?.clone(), given }))
        };
        for (address, blocks) in mocks {
            self.overrides.providers.extend(mock(address, blocks.defaults.clone()).map(|it| (address.clone(), it)));
        }
        for (address, provider) in self.bindings() {
            let in_provider = || mocks.get(&provider)?.resources.get(&address);
            let Some(found) = resources.get(&address).copied().or_else(in_provider) else { continue };
            let given = [((address.resource.mode, address.resource.type_name.clone()), found.values.clone())];
            self.overrides.resources.extend(mock(&provider, given.into()).map(|it| (address, it)));
        }
    }
}

fn address_of(node: &ModuleNode, block: &ProviderBlock) -> ProviderConfig {
    let provider = node.module.provider_for(&block.name);
    ProviderConfig { module: node.path.clone(), provider, alias: block.alias.clone() }
}

/// The test file's blocks that this run takes, under the names that the module knows them by.
fn choose_providers<'f>(
    file: &'f TestFile,
    run: &Run,
    config: &Config,
    diagnostics: &mut Diagnostics,
) -> Vec<(ProviderBlock, Option<&'f MockBlocks>)> {
    let (root, mut chosen) = (config.root(), Vec::new());
    if run.providers.is_empty() {
        chosen.extend(file.providers.iter().map(|provider| (provider.block.clone(), provider.mock.as_ref())));
    }
    for passed in &run.providers {
        let (child, parent) = (&passed.child, &passed.parent);
        let is_named = |it: &&TestProvider| it.block.name == parent.name && it.block.alias == parent.alias;
        let (wanted, given) = (root.provider_for(&child.name), root.required_providers.get(&parent.name));
        let detail = match (file.providers.iter().find(is_named), given) {
            (None, _) => {
                let hint = did_you_mean(&parent.to_string(), file.providers.iter().map(|it| it.block.to_string()));
                format!("No provider or mock_provider block in {} declares {parent}.{hint}", file.path)
            }
            (_, Some(given)) if given.provider != wanted => {
                format!("{parent} is a configuration of {}, and {child} of {}.", given.provider.short(), wanted.short())
            }
            _ if parent.key.is_some() => format!("A run takes all the instances of {parent}. Leave out the key."),
            (Some(TestProvider { block, mock }), _) => {
                let block = ProviderBlock { name: child.name.clone(), alias: child.alias.clone(), ..block.clone() };
                chosen.push((block, mock.as_ref()));
                continue;
            }
        };
        diagnostics.push(Diagnostic::error("Invalid provider for a run", detail).at(&parent.span));
    }
    // A file's blocks are for all of its runs, whose modules need different providers.
    let required = config.requirements();
    chosen.retain(|(block, _)| required.contains_key(&root.provider_for(&block.name)));
    chosen
}

fn merge<'a, K: Ord + Display>(
    of_file: &'a BTreeMap<K, Override>,
    of_run: &'a BTreeMap<K, Override>,
    diagnostics: &mut Diagnostics,
) -> BTreeMap<&'a K, &'a Override> {
    for (target, hidden) in of_file.iter().filter(|(target, _)| of_run.contains_key(target)) {
        let detail = format!("The run also overrides {target}, and none of the values here count in it.");
        diagnostics.push(Diagnostic::warning("Override is replaced", detail).at(&hidden.span));
    }
    of_file.iter().chain(of_run).collect()
}

fn no_target(target: &dyn Display, hint: String, block: &Override) -> Diagnostic {
    let detail = format!("The module that this run plans has no {target}.{hint}");
    Diagnostic::error("Nothing to override", detail).at(&block.span)
}

fn check_resources_exist(config: &Config, resources: &BTreeMap<&ConfigResource, &Override>, found: &mut Diagnostics) {
    for (target, block) in resources {
        let declared = config.find(&target.module).map(|id| &config.node(id).module.resources);
        if !declared.is_some_and(|declared| declared.contains_key(&target.resource)) {
            let names = declared.into_iter().flat_map(|declared| declared.keys()).map(ToString::to_string);
            found.push(no_target(target, did_you_mean(&target.resource.to_string(), names), block));
        }
    }
}

fn module_outputs(
    config: &Config,
    modules: &BTreeMap<&ModulePath, &Override>,
    diagnostics: &mut Diagnostics,
) -> BTreeMap<ModulePath, Values> {
    let mut all = BTreeMap::new();
    for (&path, block) in modules {
        let Some(id) = config.find(path) else {
            let hint = did_you_mean(&path.to_string(), config.modules.iter().map(|node| node.path.to_string()));
            diagnostics.push(no_target(path, hint, block));
            continue;
        };
        let outputs = &config.node(id).module.outputs;
        for name in block.values.keys().filter(|name| !outputs.contains_key(*name)) {
            let detail = format!("{path} has no output {name:?}.{}", did_you_mean(name, outputs.keys()));
            diagnostics.push(Diagnostic::warning("Value has no effect", detail).at(&block.span));
        }
        let values = outputs.iter().map(|(name, output)| {
            let value = block.values.get(name).cloned().unwrap_or(Value::null(Type::Dynamic));
            (name.clone(), if output.sensitive { value.with_marks(Marks::SENSITIVE) } else { value })
        });
        all.insert(path.clone(), values.collect());
    }
    all
}

/// Leaves only the shell of each overridden module, and nothing of the modules that it calls.
fn without_modules(config: &Config, overridden: &BTreeMap<ModulePath, Values>) -> Config {
    let (mut modules, mut new_ids) = (Vec::<ModuleNode>::new(), BTreeMap::new());
    for id in config.ids() {
        let node = config.node(id);
        let parent: Option<ModuleId> = node.parent.and_then(|parent| new_ids.get(&parent).copied());
        if node.parent.is_some() && parent.is_none() {
            continue;
        }
        let (new_id, mut node) = (ModuleId(modules.len() as u32), ModuleNode { parent, ..node.clone() });
        if let Some((parent, name)) = parent.zip(node.path.last()) {
            modules[parent.0 as usize].children.insert(name.clone(), new_id);
        }
        node.children.clear();
        match overridden.contains_key(&node.path) {
            true => node.module = Arc::new(shell(&node.module)),
            false => _ = new_ids.insert(id, new_id),
        }
        modules.push(node);
    }
    Config { modules }
}

/// What a caller sees of a module. Its arguments are still checked, by the rules that need only variables.
fn shell(module: &Module) -> Module {
    let (mut variables, mut outputs) = (module.variables.clone(), module.outputs.clone());
    for variable in variables.values_mut() {
        variable.validations.retain(|rule| {
            let mut only_variables = true;
            for expr in [&rule.condition, &rule.error_message] {
                uses(expr, &mut |used| {
                    only_variables &= matches!(used, Use::BuiltinFunction(_))
                        || matches!(used, Use::Traversal(it) if it.root.text == "var")
                });
            }
            only_variables
        });
    }
    for output in outputs.values_mut() {
        output.expr.kind = ExprKind::Null;
        output.depends_on.clear();
        output.preconditions.clear();
    }
    let (dir, required_providers) = (module.dir.clone(), module.required_providers.clone());
    Module { dir, variables, outputs, required_providers, ..Module::default() }
}
