//! What a later round is expected to do to an instance that is deferred.
//!
//! It is the plan for the object as it was stored, with no refresh. The provider makes it if it can be asked without
//! reading anything. Otherwise it is estimated from the configuration. A replacement is expected only where it is
//! known to come, because the plan lists it, and so approves it.

use std::sync::{Arc, OnceLock};

use terrane_addr::{InstanceKey, Mode, ProviderInstance, ResourceInstance, Target};
use terrane_diag::Diagnostics;
use terrane_plan::{Action, Change, DeferralReason, Reason};
use terrane_schema::{planned_data, without_write_only};
use terrane_value::{Marks, Value};

use super::deferral::{Doubt, Obstacle};
use super::{Planner, kinds};
use crate::graph::NodeId;
use crate::object::{Site, Wish, decode_stored, estimate, marked, reach, replacement};
use crate::walk::Member;

/// What a provider says to a change that it is shown early.
enum Answer {
    Planned(Box<Change>),
    Lacking(Diagnostics),
    None,
}

impl Planner<'_> {
    /// `slot` gets the expected change, for the triggers and reads downstream.
    pub(super) fn defer_managed(
        &self,
        node: NodeId,
        member: &Member,
        mut obstacle: Obstacle,
        slot: &OnceLock<Change>,
    ) -> Result<(), Diagnostics> {
        let (walk, address) = (&self.walk, &member.address);
        let scope = walk.scope(walk.frame_of(node, member));
        let mut evaluator = walk.evaluator_for(node, member, &scope);
        walk.check_preconditions(node, member, &mut evaluator)?;
        let config = walk.decode_resource(node, &mut evaluator)?;

        if let Some(key) = self.imports.key(address).filter(|_| self.current(address).is_none()) {
            // Nothing is known of the object, not even whether it differs from its configuration.
            let preview = self.preview(node, address, &config);
            self.deferrals.share(node, member, &preview.after);
            self.deferrals.set_vague(node);
            let known = preview.after.unknown_as_null();
            let change = Change { action: Action::NoOp, before: known.clone(), after: known, ..preview };
            let doubt = obstacle.doubt().or(Some(Doubt::Unchecked));
            self.defer_instance(node, Change { import: Some(key), ..change }, obstacle, doubt);
            return Ok(());
        }

        // A trigger whose instances are not known is looked at again in the next round.
        let forced = self.forced_replacement(node, member, &mut evaluator).ok().flatten();
        let may_ask = self.is_in_rounds() && obstacle.doubt().is_none();
        let (change, doubt) = match if may_ask { self.ask_early(node, member, &config, forced) } else { Answer::None } {
            Answer::Planned(change) => (*change, None),
            answer => {
                let change = self.estimated(node, address, &config, forced);
                let doubt = match answer {
                    _ if change.action == Action::NoOp => obstacle.doubt(),
                    Answer::Lacking(errors) => {
                        obstacle.refusal = errors;
                        Some(Doubt::Lacking)
                    }
                    _ => obstacle.doubt().or(Some(Doubt::Unchecked)),
                };
                (change, doubt)
            }
        };
        let change =
            Change { moved_from: self.moves.origin(address).cloned(), ..self.if_certain(node, change, &config) };
        self.deferrals.share(node, member, &change.after);
        self.defer_instance(node, slot.get_or_init(|| change).clone(), obstacle, doubt);
        Ok(())
    }

    pub(super) fn defer_read(&self, node: NodeId, member: &Member, obstacle: Obstacle) -> Result<(), Diagnostics> {
        let scope = self.walk.scope(self.walk.frame_of(node, member));
        let config = self.walk.decode_resource(node, &mut self.walk.evaluator_for(node, member, &scope))?;
        let (preview, doubt) = (self.preview(node, &member.address, &config), obstacle.doubt());
        self.deferrals.share(node, member, &preview.after);
        self.deferrals.set_vague(node);
        self.defer_instance(node, preview, obstacle, doubt);
        Ok(())
    }

    fn defer_instance(&self, node: NodeId, change: Change, obstacle: Obstacle, doubt: Option<Doubt>) {
        let needs = match obstacle.reason {
            DeferralReason::ProviderConfigUnknown => std::slice::from_ref(&self.walk.graph.resource(node).provider),
            _ => self.walk.graph.dag.waits_of(node),
        };
        self.defer(needs, Target::Instance(change.address.clone()), Some(change), obstacle, doubt);
    }

    /// An error here proves little, since what the instance waits for does not exist yet.
    fn ask_early(&self, node: NodeId, member: &Member, config: &Value, forced: Option<Reason>) -> Answer {
        let connection = self.walk.connection_for(node, member);
        let site = connection.and_then(|connection| Site::declared(&self.walk, node, &member.address, connection));
        let Some(site) = site.ok().filter(|site| Obstacle::before_asking(site, false).is_none()) else {
            return Answer::None;
        };
        let stored = self.current(&member.address);
        let tainted = stored.is_some_and(|object| object.tainted);
        let prior = stored.map(|object| self.load(&site, object)).transpose();
        match prior.and_then(|prior| site.decide(Wish { config, prior: prior.as_ref(), tainted, forced })) {
            Ok(decided) => Answer::Planned(Box::new(decided.change)),
            Err(errors) if site.deferral.get() == Some(&DeferralReason::AbsentPrerequisite) => Answer::Lacking(errors),
            Err(_) => Answer::None,
        }
    }

    fn estimated(&self, node: NodeId, address: &ResourceInstance, config: &Value, forced: Option<Reason>) -> Change {
        let (resource, new) = (self.walk.graph.resource(node), self.preview(node, address, config));
        let Some(object) = self.current(address) else { return new };
        let before = decode_stored(&resource.schema.block, object);
        let after = self.estimated_update(node, &before, config);
        let mut replace_paths = kinds::naming_paths(&resource.address);
        replace_paths.retain(|path| before.is_known() && reach(&before, path) != reach(&after, path));
        // Where a whole manifest is unknown, its name may well be the old one.
        let is_certain = |path| after.at(path).is_some() || reach(&after, path).is_none();
        if forced.is_some() || replace_paths.iter().any(is_certain) {
            let reason = forced.or(Some(Reason::ReplaceBecauseCannotUpdate));
            return Change { action: replacement(&self.walk, node), reason, before, replace_paths, ..new };
        }
        let action = if after == before { Action::NoOp } else { Action::Update };
        Change { action, before, after, replace_paths, ..new }
    }

    fn estimated_update(&self, node: NodeId, before: &Value, config: &Value) -> Value {
        let resource = self.walk.graph.resource(node);
        let (ignored, is_manifest) =
            (&resource.declaration.lifecycle.ignore_changes, kinds::needs_kind(&resource.address));
        let after = estimate(&resource.schema.block, ignored, before, config, !is_manifest);
        if !is_manifest || after.get("manifest") == before.get("manifest") {
            return after;
        }
        // It is what the cluster will make of the manifest.
        self.deferrals.set_vague(node);
        after.with_entry("object", Value::dynamic())
    }

    /// A replacement that only vague values force is an update until its round knows better. It keeps its paths.
    fn if_certain(&self, node: NodeId, change: Change, config: &Value) -> Change {
        let is_open = |path| reach(&change.after, path).is_some_and(|value| !value.is_wholly_known());
        let is_forced = change.reason == Some(Reason::ReplaceBecauseCannotUpdate);
        if !is_forced || !self.deferrals.draws_on_vague(node) || !change.replace_paths.iter().all(is_open) {
            return change;
        }
        let after = self.estimated_update(node, &change.before, config);
        Change { action: Action::Update, reason: None, after, ..change }
    }

    /// A new object or a read, as far as the configuration alone tells it.
    pub(super) fn preview(&self, node: NodeId, address: &ResourceInstance, config: &Value) -> Change {
        let (graph, resource) = (self.walk.graph, self.walk.graph.resource(node));
        let block = &resource.schema.block;
        let known = without_write_only(block, &planned_data(block, &config.unmarked()));
        let provider =
            ProviderInstance { config: graph.provider(resource.provider).address.clone(), key: InstanceKey::None };
        let action = if resource.mode() == Mode::Managed { Action::Create } else { Action::Read };
        let after = marked(block, &known, &config.marked_paths(Marks::SENSITIVE));
        Change::new(address.clone(), Arc::new(provider), action, Value::null(block.ty()), after)
    }
}
