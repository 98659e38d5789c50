//! The one graph over a configuration: a node for each declaration, an edge for each reference.
//!
//! Instances expand inside a node, so the graph's size does not depend on any `count`.

mod build;
mod closure;
mod outline;
mod references;
mod round;
mod selection;
mod volatile;

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use terrane_addr::{self as addr, ConfigResource, InstanceKey, Name, ProviderConfig};
use terrane_config::{self as config, Config, KeyIn, ModuleId};
use terrane_diag::{Diagnostic, Diagnostics, Span};
use terrane_schema::Schema;
use terrane_syntax::{Expr, Ident};
use terrane_value::{Path, Value};

pub use self::closure::ResourceSet;
pub use self::outline::{OutlineKind, OutlineNode};
pub use self::references::{path_step, split_key};
pub use self::round::Remainder;
pub use self::selection::{Selection, has_key, touches};
pub use self::volatile::{Demand, Volatility};
use crate::dag::Dag;
use crate::pool::{ProviderPool, not_installed};

/// An index into [`Graph::nodes`], and the node's vertex in [`Graph::dag`].
pub type NodeId = usize;

pub struct Graph<'a> {
    pub config: &'a Config,
    pub nodes: Vec<Node<'a>>,
    pub dag: Dag,
    /// Every node after all that it refers to.
    pub order: Vec<NodeId>,
    /// By module.
    pub names: Vec<Names>,
    pub providers: FxHashMap<ProviderConfig, NodeId>,
    /// The resource nodes, in the order in which a state lists dependencies.
    pub resources: Vec<NodeId>,
}

pub struct Node<'a> {
    pub module: ModuleId,
    /// Where an instance of the module keeps this node's value.
    pub slot: usize,
    pub kind: Kind<'a>,
    /// What is wrong with the declaration whatever the values are. Validation reports it.
    pub faults: Diagnostics,
    /// The resource attributes that the declaration names.
    pub mentions: Vec<Mention>,
    /// What it takes values from, which is all that it refers to outside `depends_on`. See [`Graph::sources`].
    sources: Vec<NodeId>,
    /// What its `count` or `for_each` refers to.
    pub expansion_waits: Vec<NodeId>,
    /// The providers that must be configured for the functions that it calls.
    pub function_providers: Vec<NodeId>,
    /// The resources that it depends on, however indirectly.
    pub upstream: ResourceSet,
    pub volatility: Volatility,
}

pub enum Kind<'a> {
    Variable(&'a config::Variable),
    Local(&'a config::Local),
    Output(&'a config::Output),
    Resource(Box<ResourceNode<'a>>),
    Provider(ProviderNode<'a>),
    /// Makes the instances of the called module. Everything in that module waits for it.
    Call(CallNode<'a>),
    /// Waits for everything in the called module.
    CallEnd(&'a config::ModuleCall),
    Check(&'a config::Check),
    Import(&'a config::Import),
}

pub struct ResourceNode<'a> {
    pub declaration: &'a config::Resource,
    pub address: ConfigResource,
    pub schema: Arc<Schema>,
    pub provider: NodeId,
    /// Picks an instance of a provider configuration that has `for_each`.
    pub provider_key: Option<(ModuleId, KeyIn, &'a Expr)>,
    pub provider_meta: OnceLock<Result<Option<Value>, Diagnostics>>,
    /// For a data source or ephemeral resource: a pending change to one of these puts it off until apply.
    pub waits_for: ResourceSet,
    /// So does the delete of an orphan in a module that one of these waits for.
    pub waits_behind: Vec<NodeId>,
    dependencies: OnceLock<Arc<[ConfigResource]>>,
}

pub struct ProviderNode<'a> {
    pub address: ProviderConfig,
    /// `None` for the empty configuration that the root module implies.
    pub block: Option<&'a config::ProviderBlock>,
}

pub struct CallNode<'a> {
    pub declaration: &'a config::ModuleCall,
    pub child: ModuleId,
    pub end: NodeId,
}

pub struct FunctionSource<'n> {
    pub function: &'n str,
    pub provider: addr::Provider,
    /// The configuration to ask, unless the provider offers the function without one.
    pub node: Option<NodeId>,
}

pub struct Mention {
    pub resource: NodeId,
    pub key: Option<InstanceKey>,
    pub path: Path,
}

/// What the names of one module stand for.
#[derive(Default)]
pub struct Names {
    pub variables: FxHashMap<Name, NodeId>,
    pub locals: FxHashMap<Name, NodeId>,
    pub outputs: FxHashMap<Name, NodeId>,
    pub resources: FxHashMap<addr::Resource, NodeId>,
    pub calls: FxHashMap<Name, NodeId>,
    pub value_slots: usize,
    pub call_slots: usize,
}

impl<'a> Graph<'a> {
    pub fn names(&self, module: ModuleId) -> &Names {
        &self.names[module.0 as usize]
    }

    pub fn resource(&self, node: NodeId) -> &ResourceNode<'a> {
        self.nodes[node].as_resource().expect("the caller holds the id of a resource node")
    }

    pub fn provider(&self, node: NodeId) -> &ProviderNode<'a> {
        let Kind::Provider(provider) = &self.nodes[node].kind else { unreachable!("not a provider node") };
        provider
    }

    pub fn call(&self, node: NodeId) -> &CallNode<'a> {
        let Kind::Call(call) = &self.nodes[node].kind else { unreachable!("not a call node") };
        call
    }

    /// The node that makes the instances of a module other than the root.
    pub fn call_of(&self, module: ModuleId) -> Option<NodeId> {
        let node = self.config.node(module);
        self.names(node.parent?).calls.get(node.path.last()?).copied()
    }

    /// [`Self::call_of`] the module at a path, if the configuration still has it.
    pub fn call_at(&self, path: &addr::ModulePath) -> Option<NodeId> {
        self.call_of(self.config.find(path)?)
    }

    pub fn find_resource(&self, address: &ConfigResource) -> Option<NodeId> {
        self.names(self.config.find(&address.module)?).resources.get(&address.resource).copied()
    }

    /// The most specific `removed` block that covers a resource, and the module that holds the block.
    pub fn removed_block(&self, address: &ConfigResource) -> Option<(ModuleId, &'a config::Removed)> {
        let config = self.config;
        let blocks = (0..=address.module.len()).filter_map(|depth| {
            let module = config.find(&addr::ModulePath(address.module[..depth].into()))?;
            let inner = ConfigResource { module: addr::ModulePath(address.module[depth..].into()), ..address.clone() };
            let covering =
                config.node(module).module.removed.iter().filter(move |it| selection::touches(&it.from, &inner));
            Some(covering.map(move |removed| (depth, module, removed)))
        });
        let best = blocks.flatten().max_by_key(|(depth, _, removed)| match &removed.from {
            addr::Target::Module(module) => depth + module.len(),
            _ => usize::MAX,
        });
        best.map(|(_, module, removed)| (module, removed))
    }

    /// The provider that an import names, or that its type implies, for when it has no resource block.
    pub fn import_provider(&self, import: &config::Import) -> Result<NodeId, Diagnostics> {
        let implied = config::ProviderRef::implied(&import.to.resource.type_name, &import.to_span);
        let address = self.config.bind_provider(ROOT, import.provider.as_ref().unwrap_or(&implied))?.config;
        self.providers.get(&address).copied().ok_or_else(|| not_installed(&address.provider))
    }

    /// Resolves `provider::NAME::FUNCTION` or `provider::NAME::ALIAS::FUNCTION`.
    pub fn function_source<'n>(
        &self,
        module: ModuleId,
        name: &'n Ident,
        pool: &ProviderPool<'_>,
    ) -> Result<FunctionSource<'n>, Diagnostics> {
        let error = |detail: String| Err(Diagnostic::error("Unknown provider function", detail).at(&name.span).into());
        let (local_name, alias, function) = match name.text.split("::").collect::<Vec<_>>()[..] {
            [_, local_name, function] => (local_name, None, function),
            [_, local_name, alias, function] => (local_name, Some(alias.into()), function),
            _ => return error("A provider's function is called as provider::NAME::FUNCTION.".to_owned()),
        };
        let Some(required) = self.config.node(module).module.required_providers.get(local_name) else {
            return error(format!("Add {local_name:?} to this module's required_providers to call its functions."));
        };
        let provider = required.provider.clone();
        if pool.plain_functions(&required.provider)?.contains_key(function) {
            return Ok(FunctionSource { function, provider, node: None });
        }
        let reference = config::ProviderRef { name: local_name.into(), alias, key: None, span: name.span.clone() };
        let binding = self.config.bind_provider(module, &reference)?;
        Ok(FunctionSource { function, provider, node: binding.block.and(self.providers.get(&binding.config).copied()) })
    }

    /// The node of a resource, or the one that starts a module.
    pub fn find_target(&self, target: &addr::Target) -> Option<NodeId> {
        match target {
            addr::Target::Module(module) => self.call_at(&module.path()),
            addr::Target::Resource(whole) => self.find_resource(&whole.config_resource()),
            addr::Target::Instance(address) => self.find_resource(&address.config_resource()),
        }
    }

    /// The end of the innermost declared module that holds a resource, which itself may be gone.
    pub fn end_of_holder(&self, address: &ConfigResource) -> Option<NodeId> {
        let mut paths = std::iter::successors(Some(address.module.clone()), addr::ModulePath::parent);
        self.call_of(paths.find_map(|path| self.config.find(&path))?).map(|call| self.call(call).end)
    }

    /// The nodes whose values go into that of this one. A module's value is that of its outputs and its instances.
    pub fn sources(&self, node: NodeId) -> impl Iterator<Item = NodeId> + '_ {
        let inside = if matches!(self.nodes[node].kind, Kind::CallEnd(_)) { self.dag.waits_of(node) } else { &[] };
        let is_part = |&&it: &&NodeId| matches!(self.nodes[it].kind, Kind::Output(_) | Kind::Call(_));
        self.nodes[node].sources.iter().chain(inside.iter().filter(is_part)).copied()
    }

    pub fn nodes_in<'g>(&'g self, set: &'g ResourceSet) -> impl Iterator<Item = NodeId> + 'g {
        set.iter().map(|index| self.resources[index])
    }

    /// What a state records as the dependencies of the resource's objects.
    pub fn dependencies(&self, node: NodeId) -> &Arc<[ConfigResource]> {
        self.resource(node).dependencies.get_or_init(|| {
            self.nodes_in(&self.nodes[node].upstream).map(|other| self.resource(other).address.clone()).collect()
        })
    }

    /// The declaration's name within its module, such as `var.region`.
    pub fn local_name(&self, node: NodeId) -> String {
        match &self.nodes[node].kind {
            Kind::Variable(variable) => format!("var.{}", variable.name),
            Kind::Local(local) => format!("local.{}", local.name),
            Kind::Output(output) => format!("output.{}", output.name),
            Kind::Resource(resource) => resource.address.resource.to_string(),
            Kind::Provider(provider) => {
                ProviderConfig { module: addr::ModulePath::root(), ..provider.address.clone() }.to_string()
            }
            Kind::Call(CallNode { declaration: call, .. }) | Kind::CallEnd(call) => format!("module.{}", call.name),
            Kind::Check(check) => format!("check.{}", check.name),
            Kind::Import(import) => format!("the import of {}", import.to),
        }
    }

    pub fn name(&self, node: NodeId) -> String {
        let path = &self.config.node(self.nodes[node].module).path;
        if path.is_root() { self.local_name(node) } else { format!("{path}.{}", self.local_name(node)) }
    }
}

impl<'a> Node<'a> {
    pub fn as_resource(&self) -> Option<&ResourceNode<'a>> {
        if let Kind::Resource(resource) = &self.kind { Some(resource) } else { None }
    }

    pub fn span(&self) -> Option<Span> {
        match &self.kind {
            Kind::Variable(variable) => Some(variable.span.clone()),
            Kind::Local(local) => Some(local.span.clone()),
            Kind::Output(output) => Some(output.span.clone()),
            Kind::Resource(resource) => Some(resource.declaration.span.clone()),
            Kind::Provider(provider) => provider.block.map(|block| block.span.clone()),
            Kind::Call(CallNode { declaration: call, .. }) | Kind::CallEnd(call) => Some(call.span.clone()),
            Kind::Check(check) => Some(check.span.clone()),
            Kind::Import(import) => Some(import.span.clone()),
        }
    }

    pub fn is_root_output(&self) -> bool {
        matches!(self.kind, Kind::Output(_)) && self.module == ROOT
    }

    pub fn has_conditions(&self) -> bool {
        match &self.kind {
            Kind::Variable(variable) => !variable.validations.is_empty(),
            Kind::Output(output) => !output.preconditions.is_empty(),
            Kind::Resource(resource) => resource.has_conditions(),
            Kind::Check(_) => true,
            _ => false,
        }
    }
}

impl ResourceNode<'_> {
    pub fn mode(&self) -> addr::Mode {
        self.address.resource.mode
    }

    pub fn has_conditions(&self) -> bool {
        let lifecycle = &self.declaration.lifecycle;
        !lifecycle.preconditions.is_empty() || !lifecycle.postconditions.is_empty()
    }
}

pub const ROOT: ModuleId = ModuleId::ROOT;
