//! Builds the graph: first a node for each declaration, then the edges of each node.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use terrane_addr::{ConfigResource, Mode, ModulePath, ProviderConfig};
use terrane_config::{self as config, Config, KeyIn, ModuleId, Repetition};
use terrane_diag::{Diagnostic, Diagnostics, did_you_mean};
use terrane_provider::{Provider, Providers};
use terrane_schema::Schema;

use super::references::{Bound, Edges};
use super::{CallNode, Graph, Kind, Names, Node, NodeId, ProviderNode, ROOT, ResourceNode, ResourceSet};
use crate::dag::Dag;
use crate::pool::ProviderPool;
use crate::provision;

impl<'a> Graph<'a> {
    pub fn build(config: &'a Config, providers: &Providers, pool: &ProviderPool<'_>) -> Result<Graph<'a>, Diagnostics> {
        load_schemas(config, providers);
        let mut graph = Graph {
            config,
            nodes: Vec::new(),
            dag: Dag::default(),
            order: Vec::new(),
            names: config.ids().map(|_| Names::default()).collect(),
            providers: Default::default(),
            resources: Vec::new(),
        };
        graph.declare_providers(providers);
        graph.nodes.reserve(config.modules.iter().map(|node| most_nodes(&node.module)).sum());
        let mut errors = Diagnostics::new();
        for module in config.ids() {
            graph.declare_values(module);
            for resource in config.node(module).module.resources.values() {
                errors.keep(graph.declare_resource(module, resource, pool));
            }
        }
        for import in &config.root().imports {
            graph.add(ROOT, Kind::Import(import));
        }
        // One provider that cannot start would otherwise be reported for each of its resources.
        errors.sort();
        errors.into_result(())?;

        let mut depends_on = Vec::with_capacity(graph.nodes.len());
        for node in 0..graph.nodes.len() {
            let Edges { waits, explicit, mentions, expansion_waits, function_providers, volatility, faults, .. } =
                graph.edges_of(node, pool);
            waits.iter().chain(&explicit).for_each(|&first| graph.dag.order(first, node));
            graph.nodes[node].sources = waits;
            graph.nodes[node].mentions = mentions;
            graph.nodes[node].expansion_waits = expansion_waits;
            graph.nodes[node].function_providers = function_providers;
            graph.nodes[node].volatility = volatility;
            graph.nodes[node].faults.extend(faults);
            depends_on.push(explicit);
            graph.place_in_module(node);
        }
        graph.dag.drop_repeated_edges();

        let (order, cycles) = graph.dag.sorted();
        cycles.iter().map(|cycle| graph.cycle_error(cycle)).collect::<Diagnostics>().into_result(())?;
        graph.order = order;
        graph.close_over_edges(&depends_on);
        graph.spread_volatility();
        Ok(graph)
    }

    fn add(&mut self, module: ModuleId, kind: Kind<'a>) -> NodeId {
        let names = &mut self.names[module.0 as usize];
        let slots = if matches!(kind, Kind::Call(_)) { &mut names.call_slots } else { &mut names.value_slots };
        let slot = std::mem::replace(slots, *slots + 1);
        let (faults, mentions, sources, expansion_waits, function_providers, upstream, volatility) = Default::default();
        self.nodes.push(Node {
            module,
            slot,
            kind,
            faults,
            mentions,
            sources,
            expansion_waits,
            function_providers,
            upstream,
            volatility,
        });
        self.dag.add_vertex()
    }

    fn declare_providers(&mut self, providers: &Providers) {
        let config = self.config;
        for module in config.ids() {
            let node = config.node(module);
            for block in &node.module.providers {
                let provider = node.module.provider_for(&block.name);
                let address = ProviderConfig { module: node.path.clone(), provider, alias: block.alias.clone() };
                self.declare_provider(module, address, Some(block));
            }
        }
        // The state may need a provider that the configuration no longer mentions.
        for provider in providers.keys() {
            let address = ProviderConfig { module: ModulePath::root(), provider: provider.clone(), alias: None };
            self.declare_provider(ROOT, address, None);
        }
    }

    fn declare_provider(
        &mut self,
        module: ModuleId,
        address: ProviderConfig,
        block: Option<&'a config::ProviderBlock>,
    ) {
        if !self.providers.contains_key(&address) {
            let node = self.add(module, Kind::Provider(ProviderNode { address: address.clone(), block }));
            self.providers.insert(address, node);
        }
    }

    fn declare_values(&mut self, id: ModuleId) {
        let (tree, at) = (self.config.node(id), id.0 as usize);
        for (name, variable) in &tree.module.variables {
            let node = self.add(id, Kind::Variable(variable));
            self.names[at].variables.insert(name.clone(), node);
        }
        for (name, local) in &tree.module.locals {
            let node = self.add(id, Kind::Local(local));
            self.names[at].locals.insert(name.clone(), node);
        }
        for (name, output) in &tree.module.outputs {
            let node = self.add(id, Kind::Output(output));
            self.names[at].outputs.insert(name.clone(), node);
        }
        for (name, &child) in &tree.children {
            let declaration = &tree.module.calls[name];
            let end = self.add(id, Kind::CallEnd(declaration));
            let node = self.add(id, Kind::Call(CallNode { declaration, child, end }));
            self.dag.order(node, end);
            self.names[at].calls.insert(name.clone(), node);
        }
        for check in tree.module.checks.values() {
            self.add(id, Kind::Check(check));
        }
    }

    fn declare_resource(
        &mut self,
        module: ModuleId,
        declaration: &'a config::Resource,
        pool: &ProviderPool<'_>,
    ) -> Result<(), Diagnostics> {
        let binding = self.config.bind_provider(module, &declaration.provider)?;
        let handle = pool.any(&binding.config.provider)?;
        let local = &declaration.address;
        let schema = handle.resource_schema(local.mode, &local.type_name).map_err(Diagnostic::from)?;
        let fault = schema.is_none().then(|| unknown_type(&**handle, &binding.config, declaration));

        self.declare_provider(binding.module, binding.config.clone(), binding.block);
        let resource = ResourceNode {
            declaration,
            address: ConfigResource { module: self.config.node(module).path.clone(), resource: local.clone() },
            schema: schema.unwrap_or_else(|| Arc::new(Schema::default())),
            provider: self.providers[&binding.config],
            provider_key: binding.key,
            provider_meta: OnceLock::new(),
            waits_for: ResourceSet::default(),
            waits_behind: Vec::new(),
            dependencies: OnceLock::new(),
        };
        let node = self.add(module, Kind::Resource(Box::new(resource)));
        self.nodes[node].faults.extend(fault);
        self.names[module.0 as usize].resources.insert(local.clone(), node);
        self.resources.push(node);
        Ok(())
    }

    /// Puts a node between the start and the end of its module, and an import before its resource.
    fn place_in_module(&mut self, node: NodeId) {
        if let Some(call) = self.call_of(self.nodes[node].module) {
            self.dag.order(call, node);
            // A provider runs only if something uses it.
            if !matches!(self.nodes[node].kind, Kind::Provider(_)) {
                self.dag.order(node, self.call(call).end);
            }
        }
        if let Kind::Import(import) = self.nodes[node].kind
            && let Some(resource) = self.find_resource(&import.to)
        {
            self.dag.order(node, resource);
        }
    }

    fn edges_of<'g>(&'g self, id: NodeId, pool: &'g ProviderPool<'g>) -> Edges<'g, 'a> {
        let node = &self.nodes[id];
        let mut edges = Edges::new(self, pool, id);
        match &node.kind {
            Kind::Variable(variable) => {
                edges.conditions(&variable.validations, Bound::ITSELF);
                if let Some(call) = self.call_of(node.module) {
                    let declaration = self.call(call).declaration;
                    if let Some(argument) = declaration.arguments.get(&variable.name) {
                        edges.module = self.nodes[call].module;
                        edges.expr(&argument.expr, Bound::of(&declaration.repetition));
                    }
                }
            }
            Kind::Local(local) => edges.expr(&local.expr, Bound::NOTHING),
            Kind::Output(output) => {
                edges.expr(&output.expr, Bound::NOTHING);
                edges.conditions(&output.preconditions, Bound::NOTHING);
                edges.depends_on(&output.depends_on);
            }
            Kind::Resource(resource) => self.resource_edges(&mut edges, resource),
            Kind::Provider(ProviderNode { address, block: Some(block) }) => {
                if let Some(for_each) = &block.for_each {
                    edges.expr(for_each, Bound::NOTHING);
                }
                let schema = pool
                    .any(&address.provider)
                    .and_then(|handle| handle.provider_schema().map_err(|problem| Diagnostic::from(problem).into()));
                if let Some(schema) = edges.faults.keep(schema) {
                    edges.body(&block.body, &schema.block, Bound { each: block.for_each.is_some(), ..Bound::NOTHING });
                }
            }
            Kind::Call(call) => {
                edges.repetition(&call.declaration.repetition);
                edges.depends_on(&call.declaration.depends_on);
                for key in call.declaration.providers.iter().filter_map(|passed| passed.parent.key.as_ref()) {
                    edges.expr(key, Bound::of(&call.declaration.repetition));
                }
            }
            Kind::Check(check) => {
                edges.check = Some(&check.name);
                edges.conditions(&check.asserts, Bound::NOTHING);
                edges.waits.extend(check.data.iter().filter_map(|data| self.names(node.module).resources.get(data)));
            }
            Kind::Import(import) => {
                if self.find_resource(&import.to).is_none() {
                    edges.waits.extend(self.import_provider(import).ok());
                }
                let bound = Bound { each: import.for_each.is_some(), ..Bound::NOTHING };
                import.for_each.iter().for_each(|for_each| edges.expr(for_each, Bound::NOTHING));
                import.keys.iter().flatten().chain([&import.id]).for_each(|expr| edges.expr(expr, bound));
            }
            Kind::Provider(_) | Kind::CallEnd(_) => {}
        }
        edges
    }

    fn resource_edges(&self, edges: &mut Edges<'_, 'a>, resource: &ResourceNode<'a>) {
        let declaration = resource.declaration;
        let lifecycle = &declaration.lifecycle;
        let bound = Bound::of(&declaration.repetition);
        let with_self = Bound { self_object: true, ..bound };

        edges.check = declaration.check.as_ref();
        edges.waits.push(resource.provider);
        edges.repetition(&declaration.repetition);
        edges.depends_on(&declaration.depends_on);
        edges.body(&declaration.body, &resource.schema.block, bound);
        edges.conditions(&lifecycle.preconditions, bound);
        edges.conditions(&lifecycle.postconditions, with_self);
        lifecycle.prevent_destroy.iter().for_each(|expr| edges.expr(expr, Bound::NOTHING));
        if let Some((_, KeyIn::Resource, key)) = resource.provider_key {
            edges.expr(key, bound);
        }
        for trigger in &lifecycle.replace_triggered_by {
            edges.resource_named(&trigger.resource, &trigger.span);
            trigger.key.iter().chain(&trigger.path).for_each(|key| edges.expr(key, bound));
        }

        // A provisioner runs once its object exists, so it may name its own resource.
        let provisioning = Bound { itself: matches!(declaration.repetition, Repetition::Single), ..with_self };
        for provisioner in &declaration.provisioners {
            if let Some(schema) = edges.faults.keep(provision::schema(provisioner)) {
                edges.body(&provisioner.body, schema, provisioning);
            }
        }
        let connections = declaration.provisioners.iter().map(|provisioner| &provisioner.connection);
        for body in connections.chain([&declaration.connection]).flatten() {
            body.attributes.iter().for_each(|attribute| edges.expr(&attribute.expr, provisioning));
        }
    }

    fn cycle_error(&self, members: &[NodeId]) -> Diagnostic {
        // Following any edge that stays among the members must come back to a node already seen.
        let inside: BTreeSet<NodeId> = members.iter().copied().collect();
        let (mut path, mut seen, mut at) = (Vec::new(), BTreeSet::new(), members[0]);
        while seen.insert(at) {
            path.push(at);
            at = *self.dag.waits_of(at).iter().find(|next| inside.contains(next)).expect("a member waits for another");
        }
        let cycle = &path[path.iter().position(|&node| node == at).unwrap_or(0)..];
        let steps: String =
            cycle[1..].iter().chain([&at]).map(|&node| format!("\n  needs {}", self.name(node))).collect();
        let detail =
            format!("These depend on each other, so none can be evaluated first:\n\n  {}{steps}", self.name(at));
        Diagnostic::error("Dependency cycle", detail)
            .at(cycle.iter().find_map(|&node| self.nodes[node].span()).as_ref())
    }
}

fn most_nodes(module: &config::Module) -> usize {
    let values = module.variables.len() + module.locals.len() + module.outputs.len();
    values + module.resources.len() + 2 * module.calls.len() + module.checks.len() + module.imports.len()
}

/// A plugin whose schema is not cached must start to give it. Let them all do that at once.
fn load_schemas(config: &Config, providers: &Providers) {
    let mut plugins = BTreeSet::new();
    for module in config.ids().map(|id| &config.node(id).module) {
        for resource in module.resources.values() {
            let provider = module.provider_for(&resource.provider.name);
            if providers.get(&provider).is_some_and(|handle| !handle.is_instant(&resource.address.type_name)) {
                plugins.insert(provider);
            }
        }
    }
    if plugins.len() > 1 {
        std::thread::scope(|scope| {
            for provider in &plugins {
                // After either failure the schema is loaded again when it is asked for.
                let _ = std::thread::Builder::new().spawn_scoped(scope, || drop(providers[provider].provider_schema()));
            }
        });
    }
}

fn unknown_type(provider: &dyn Provider, address: &ProviderConfig, resource: &config::Resource) -> Diagnostic {
    let words = |mode| match mode {
        Mode::Managed => ("resource type", "resource"),
        Mode::Data => ("data source", "data"),
        Mode::Ephemeral => ("ephemeral resource type", "ephemeral"),
    };
    let (mode, name) = (resource.address.mode, &resource.address.type_name);
    let names = |mode| provider.type_names(mode).unwrap_or_default();
    let hint = match [Mode::Managed, Mode::Data, Mode::Ephemeral].into_iter().find(|&other| names(other).contains(name))
    {
        Some(other) => format!(" It has a {} of that name, for a `{}` block.", words(other).0, words(other).1),
        None => did_you_mean(name, names(mode)),
    };
    let detail = format!("The provider {} has no {} {name:?}.{hint}", address.provider, words(mode).0);
    Diagnostic::error(format!("Unknown {}", words(mode).0), detail).at(&resource.type_span)
}
