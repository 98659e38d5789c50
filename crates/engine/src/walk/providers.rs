//! Provider configurations: validating them, configuring each instance, and finding a resource's.

use std::sync::{Arc, OnceLock};

use terrane_addr::{InstanceKey, ProviderInstance, ResourceInstance};
use terrane_config::KeyIn;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_eval::span_of_path;
use terrane_plan::PlanMode;
use terrane_provider::{Configure, Provider, Reply};
use terrane_value::{Type, Value, convert};

use super::expansion::unknown_each;
use super::{Binding, Expansion, Member, Phase, Readiness, Scope, Walk, evaluate_for_each};
use crate::graph::NodeId;
use crate::object::marked;
use crate::schedule::{Jobs, Lane};

/// The instances of one provider configuration.
pub struct Connections {
    expansion: Expansion,
    instances: Vec<Instance>,
}

/// An address, its `each`, and the provider once it has been configured.
type Instance = (Arc<ProviderInstance>, Binding, OnceLock<(Arc<dyn Provider>, Readiness)>);

/// A configured provider.
#[derive(Clone, Copy)]
pub struct Connection<'w> {
    pub address: &'w Arc<ProviderInstance>,
    pub provider: &'w Arc<dyn Provider>,
    pub readiness: &'w Readiness,
}

impl Walk<'_> {
    pub(super) fn start_provider(&self, node: NodeId) -> Result<Jobs, Diagnostics> {
        let provider = self.graph.provider(node);
        if !self.used_providers[node] {
            return Ok(Jobs::NONE);
        }
        let for_each = provider.block.and_then(|block| block.for_each.as_ref());
        let expansion = match for_each {
            Some(expr) => evaluate_for_each(&mut self.provider_scope(node).evaluator(), expr)?,
            None => Expansion::Single,
        };
        let members = match (&expansion, for_each) {
            (_, Some(_)) if self.phase == Phase::Validate => vec![(InstanceKey::None, unknown_each())],
            (Expansion::Unknown, Some(expr)) => {
                let detail = "A provider's for_each must be known before anything is planned.";
                return Err(Diagnostic::error("Invalid for_each argument", detail).at(&expr.span).into());
            }
            _ => expansion.members(),
        };
        let address = |key| Arc::new(ProviderInstance { config: provider.address.clone(), key });
        let instances: Vec<_> = members.into_iter().map(|(key, each)| (address(key), each, OnceLock::new())).collect();
        let lane = if self.is_left_unchecked(node) { Lane::Compute } else { Lane::Provider };
        let jobs = Jobs { count: instances.len(), lane };
        self.connections[node].get_or_init(|| Connections { expansion, instances });
        Ok(jobs)
    }

    /// An empty configuration is not validated: a module on its own gets its providers from a caller that is not there.
    fn is_left_unchecked(&self, node: NodeId) -> bool {
        let body = self.graph.provider(node).block.map(|block| &block.body);
        self.phase == Phase::Validate && body.is_none_or(|body| body.attributes.is_empty() && body.blocks.is_empty())
    }

    /// Only an empty block may stand in a module that has other than one instance.
    fn provider_scope(&self, node: NodeId) -> Scope<'_> {
        self.frames_of(node)
            .first()
            .map_or_else(|| self.bare_scope(self.graph.nodes[node].module), |frame| self.scope(frame))
    }

    /// `is_expected` says that the configuration draws on deferred work, so what seems known of it may be out of date.
    pub fn configure_provider(&self, node: NodeId, index: usize, is_expected: bool) -> Result<(), Diagnostics> {
        let block = self.graph.provider(node).block;
        let (address, binding, cell) = &self.connections[node].get().expect("started before its jobs").instances[index];
        if let Some(mock) = self.engine.overrides.providers.get(&address.config) {
            cell.get_or_init(|| (mock.clone(), Readiness::Ready));
            return Ok(());
        }
        if self.is_left_unchecked(node) {
            return Ok(());
        }

        let any = self.engine.pool.any(&address.config.provider)?;
        let decode = || -> Result<_, Diagnostics> {
            let schema = any.provider_schema().map_err(Diagnostic::from)?;
            let config = match block {
                Some(block) => self.provider_scope(node).evaluator_with(binding).decode(&block.body, &schema.block)?,
                None => implied_config(address, &schema.block)?,
            };
            Ok((schema, config))
        };
        // A schema from an earlier run may require what now has a default in the environment.
        let (schema, config) = decode().or_else(|_| {
            any.refresh_schemas();
            decode()
        })?;
        let plain = config.unmarked();
        self.engine.confide(None, &marked(&schema.block, &config, &[]));
        let accept = |reply: Reply<()>| {
            self.sift(reply.problems.into_iter().map(|problem| {
                let span = block.map(|block| span_of_path(&block.body, &problem.path).unwrap_or(block.span.clone()));
                Diagnostic::from(problem).at(span.as_ref()).about(address)
            }))
        };
        if self.phase == Phase::Validate {
            return accept(any.validate_provider(&plain));
        }
        let readiness = Readiness::of(&address.config.provider, &config);
        if matches!((self.phase, &readiness), (Phase::Apply(_), Readiness::Blind(_))) {
            let detail =
                format!("The cluster of {address} is still not known, so its calls could reach the wrong one.");
            return Err(Diagnostic::error("Provider configuration not known", detail)
                .at(block.map(|block| block.span.clone()).as_ref())
                .into());
        }
        if is_expected && matches!(readiness, Readiness::Ready) {
            cell.get_or_init(|| (any.clone(), Readiness::Unusable(Diagnostics::new())));
            return Ok(());
        }
        // Under an unknown configuration a provider that may defer defers everything, even what it could plan.
        let known = matches!(readiness, Readiness::Ready);
        let deferral_allowed = known && self.engine.defers && self.phase == Phase::Plan(PlanMode::Normal);
        let configured = self.engine.pool.configured(address, &config, |provider| {
            accept(provider.validate_provider(&plain))?;
            accept(provider.configure(Configure { config: &plain, deferral_allowed }))
        });
        let link = match configured {
            Ok(provider) => (provider, readiness),
            Err(errors) if !known && matches!(self.phase, Phase::Plan(_)) => (any.clone(), Readiness::Unusable(errors)),
            Err(errors) => return Err(errors),
        };
        cell.get_or_init(|| link);
        Ok(())
    }

    /// The provider instance that the configuration gives to an instance of a resource.
    pub fn connection_for(&self, node: NodeId, member: &Member) -> Result<Connection<'_>, Diagnostics> {
        let resource = self.graph.resource(node);
        let Some((module, place, expr)) = resource.provider_key else {
            return self.connection(resource.provider, &InstanceKey::None, &member.address);
        };
        let own = self.frame_of(node, member);
        let called = std::iter::successors(Some(own), |frame| self.parent(frame)).find(|frame| frame.module == module);
        let (frame, binding) = match (place, called) {
            (KeyIn::Call, Some(called)) => (self.parent(called).unwrap_or(own), &called.binding),
            _ => (own, &member.binding),
        };
        let key = self.scope(frame).evaluator_with(binding).evaluate(expr)?;
        match convert(&key, &Type::String).ok().filter(|key| key.marks().is_empty()).as_ref().and_then(Value::as_name) {
            Some(key) => self.connection(resource.provider, &InstanceKey::String(key.clone()), &member.address),
            None => {
                let detail = "The key must be a string that is known now and is not sensitive.";
                Err(Diagnostic::error("Invalid provider instance key", detail)
                    .at(&expr.span)
                    .about(&member.address)
                    .into())
            }
        }
    }

    /// The one instance of a configuration, if this walk has configured it.
    pub(super) fn configured(&self, node: NodeId) -> Option<&Arc<dyn Provider>> {
        let connections = self.connections[node].get()?;
        connections
            .instances
            .get(connections.expansion.position(&InstanceKey::None)?)?
            .2
            .get()
            .map(|(provider, _)| provider)
    }

    pub fn connection(
        &self,
        node: NodeId,
        key: &InstanceKey,
        user: &ResourceInstance,
    ) -> Result<Connection<'_>, Diagnostics> {
        let found = self.connections[node].get().and_then(|connections| {
            let (address, _, link) = connections.instances.get(connections.expansion.position(key)?)?;
            link.get().map(|(provider, readiness)| Connection { address, provider, readiness })
        });
        let wanted = || ProviderInstance { config: self.graph.provider(node).address.clone(), key: key.clone() };
        found.ok_or_else(|| missing_provider(&wanted(), user).into())
    }
}

pub fn missing_provider(provider: &ProviderInstance, user: &ResourceInstance) -> Diagnostic {
    let detail = format!(
        "{user} needs {provider}, which the configuration does not have. \
         A provider's configuration must stay until all of its objects have been destroyed."
    );
    Diagnostic::error("Provider configuration not present", detail)
}

/// The configuration of a provider that has no block.
fn implied_config(address: &ProviderInstance, schema: &terrane_schema::Block) -> Result<Value, Diagnostics> {
    let attributes = schema.attributes.iter().filter(|(_, attribute)| attribute.required).map(|(name, _)| name);
    let blocks = schema.blocks.iter().filter(|(_, block)| block.min_items > 0).map(|(name, _)| name);
    let missing: Vec<&str> = attributes.chain(blocks).map(|name| name.as_str()).collect();
    if missing.is_empty() {
        return Ok(schema.empty_value());
    }
    let detail = format!("{address} needs a provider block in the root module that sets: {}.", missing.join(", "));
    Err(Diagnostic::error("Provider needs a configuration", detail).into())
}
