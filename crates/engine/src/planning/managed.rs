//! Plans a managed instance that the configuration asks for.

use std::sync::{Arc, OnceLock};

use terrane_addr::{ConfigResource, InstanceKey};
use terrane_config::Trigger;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_eval::{Evaluator, index};
use terrane_plan::{Action, Change, ImportKey, PlanMode, Reason};
use terrane_state::Object;
use terrane_value::{Value, View};

use super::Planner;
use super::deferral::Obstacle;
use crate::graph::NodeId;
use crate::object::{Loaded, Site, Wish, decode_stored};
use crate::walk::Member;

impl Planner<'_> {
    pub(super) fn plan_managed(
        &self,
        node: NodeId,
        member: &Member,
        slot: &OnceLock<Change>,
    ) -> Result<(), Diagnostics> {
        let (walk, address) = (&self.walk, &member.address);
        let resource = walk.graph.resource(node);
        let stored = self.current(address);
        if self.mode() == PlanMode::Destroy || !self.selection.covers(node, address) {
            let decoded = || stored.map(|object| decode_stored(&resource.schema.block, object));
            self.doomed.refreshed(address).unwrap_or_else(decoded).into_iter().for_each(|value| member.set(value));
            return Ok(());
        }

        if self.defer_if_postponed(node, member, slot) {
            return Ok(());
        }
        if let Some(obstacle) = self.upstream_obstacle(node) {
            return self.defer_managed(node, member, obstacle, slot);
        }
        let site = Site::declared(walk, node, address, walk.connection_for(node, member)?)?;
        let import = self.imports.key(address).filter(|_| stored.is_none());
        let reads = import.is_some() || (stored.is_some() && !self.options.skip_refresh);
        let obstacle = match Obstacle::before_asking(&site, reads) {
            Some(obstacle) => obstacle,
            None => match self.ask_provider(&site, node, member, import, slot) {
                Ok(()) => return Ok(()),
                Err(errors) => Obstacle::behind(&site, errors)?,
            },
        };
        self.defer_managed(node, member, obstacle, slot)
    }

    fn ask_provider(
        &self,
        site: &Site<'_>,
        node: NodeId,
        member: &Member,
        import: Option<ImportKey>,
        slot: &OnceLock<Change>,
    ) -> Result<(), Diagnostics> {
        let (walk, address) = (&self.walk, &member.address);
        let stored = self.current(address);
        let prior = match (stored, &import) {
            (Some(object), _) => self.bring_up_to_date(site, object)?,
            (None, Some(key)) => Some(site.import(key)?),
            (None, None) => None,
        };

        let scope = walk.scope(walk.frame_of(node, member));
        let mut evaluator = walk.evaluator_for(node, member, &scope);
        let decided = walk.check_preconditions(node, member, &mut evaluator).and_then(|()| {
            if self.mode() == PlanMode::RefreshOnly {
                return Ok(None);
            }
            let config = walk.decode_resource(node, &mut evaluator)?;
            let forced = self.forced_replacement(node, member, &mut evaluator)?;
            site.decide(Wish {
                config: &config,
                prior: prior.as_ref(),
                tainted: stored.is_some_and(|object| object.tainted),
                forced,
            })
            .map(|decided| Some(decided.change))
        });
        let settled = matches!(&decided, Ok(Some(change)) if change.action == Action::NoOp);
        if site.deferral.get().is_none() {
            self.record(site, Some(node), prior.as_ref(), stored.map(|object| &**object), settled)?;
        }

        let value = match decided? {
            Some(change) => {
                let moved_from = self.moves.origin(address).cloned();
                slot.get_or_init(|| Change { moved_from, import, ..change }).after.clone()
            }
            None => prior.map_or_else(|| Value::unknown(site.block().ty()), |prior| prior.value),
        };
        walk.conclude(node, member, &mut evaluator, value)
    }

    /// Upgrades a stored object, also from the type that it had before a move.
    pub(super) fn load(&self, site: &Site<'_>, object: &Object) -> Result<Loaded, Diagnostics> {
        let stored_by = &self.stored[site.address].provider.config.provider;
        let origin = self.moves.origin(site.address).map(|origin| (stored_by, &origin.resource.type_name));
        site.load(object, origin.filter(|(_, type_name)| *type_name != site.type_name()))
    }

    /// Upgrades and refreshes a stored object, and notes any drift. `None` if the object is gone.
    pub(super) fn bring_up_to_date(&self, site: &Site<'_>, object: &Object) -> Result<Option<Loaded>, Diagnostics> {
        let (origin, previous) = (self.moves.origin(site.address), self.load(site, object)?);
        let found = if self.options.skip_refresh { Some(previous.clone()) } else { site.refresh(&previous)? };

        let action = match &found {
            None => Action::Delete,
            Some(found) if found.value != previous.value => Action::Update,
            Some(_) => Action::NoOp,
        };
        // A plan that only refreshes has no other place to show a move.
        let shown = action != Action::NoOp || (origin.is_some() && self.mode() == PlanMode::RefreshOnly);
        if shown && site.deposed.is_none() && self.mode() != PlanMode::Destroy {
            let after = found.as_ref().map_or_else(|| site.null(), |found| found.value.clone());
            let drift = Change { moved_from: origin.cloned(), ..site.change(action, previous.value, after) };
            self.found.lock().drift.push(drift);
        }
        Ok(found)
    }

    /// Puts an object into the prior state. `node` is given if the configuration still asks for the object.
    ///
    /// Until it has `settled` on its configuration, an object may depend on what it did before as well.
    pub(super) fn record(
        &self,
        site: &Site<'_>,
        node: Option<NodeId>,
        found: Option<&Loaded>,
        stored: Option<&Object>,
        settled: bool,
    ) -> Result<(), Diagnostics> {
        let mut object = found.map(|found| site.store(found, stored)).transpose()?;
        if let (Some(object), Some(node)) = (&mut object, node) {
            let declared = self.walk.graph.dependencies(node);
            if settled {
                object.dependencies = declared.clone();
            } else if !self.options.skip_refresh || stored.is_none() {
                object.dependencies = merged(declared, &object.dependencies);
            }
            object.create_before_destroy = self.walk.creates_first[node];
            object.skip_destroy = self.walk.graph.resource(node).declaration.lifecycle.forget;
        }
        if object.is_some() || stored.is_some() {
            self.write(
                site.address,
                site.deposed.clone(),
                object.map(|object| (object, site.connection.address.clone())),
            );
        }
        Ok(())
    }

    pub(super) fn forced_replacement(
        &self,
        node: NodeId,
        member: &Member,
        evaluator: &mut Evaluator<'_>,
    ) -> Result<Option<Reason>, Diagnostics> {
        for trigger in &self.walk.graph.resource(node).declaration.lifecycle.replace_triggered_by {
            if self.fires(trigger, node, member, evaluator)? {
                return Ok(Some(Reason::ReplaceByTriggers));
            }
        }
        if self.current(&member.address).is_some_and(|object| object.tainted) {
            return Ok(Some(Reason::ReplaceBecauseTainted));
        }
        Ok(self.options.replace.contains(&member.address).then_some(Reason::ReplaceByRequest))
    }

    /// A resource or an instance fires when it is updated or replaced, and an attribute when it changes too.
    fn fires(
        &self,
        trigger: &Trigger,
        node: NodeId,
        member: &Member,
        evaluator: &mut Evaluator<'_>,
    ) -> Result<bool, Diagnostics> {
        let graph = self.walk.graph;
        let source = graph.names(graph.nodes[node].module).resources[&trigger.resource];
        if trigger.resource.mode != terrane_addr::Mode::Managed {
            let detail = "Only a managed resource can trigger a replacement. Pass the value through a terraform_data.";
            return Err(Diagnostic::error("Invalid replace_triggered_by", detail).at(&trigger.span).into());
        }
        if trigger.key.is_none() && trigger.path.is_empty() {
            return Ok(self.outlooks[source].get().is_some_and(|outlook| outlook.altered_in[member.frame]));
        }

        let key = match &trigger.key {
            Some(expr) => instance_key(&evaluator.evaluate(expr)?),
            None => Some(InstanceKey::None),
        };
        let group = &self.walk.batch(source).groups[member.frame];
        let Some(at) = key.and_then(|key| group.expansion.position(&key)) else {
            let detail = format!("{} has no such instance.", trigger.resource);
            return Err(Diagnostic::error("Invalid replace_triggered_by", detail)
                .at(&trigger.span)
                .about(&member.address)
                .into());
        };
        let at = group.members.start + at;
        let change =
            self.changes_of(source)[at].get().or(self.earlier.change(&self.walk.batch(source).members[at].address));
        let Some(change) = change.filter(|change| !matches!(change.action, Action::NoOp | Action::Create)) else {
            return Ok(false);
        };
        let (mut before, mut after) = (Some(change.before.clone()), Some(change.after.clone()));
        for step in &trigger.path {
            let key = evaluator.evaluate(step)?;
            let follow = |value: Option<Value>| index(&value?, &key, &step.span).ok();
            (before, after) = (follow(before), follow(after));
        }
        Ok(trigger.path.is_empty() || before != after)
    }
}

pub fn instance_key(value: &Value) -> Option<InstanceKey> {
    match value.view() {
        View::String(key) => Some(InstanceKey::String(key.clone())),
        _ => value.as_i64().map(InstanceKey::Int),
    }
}

fn merged(declared: &Arc<[ConfigResource]>, stored: &Arc<[ConfigResource]>) -> Arc<[ConfigResource]> {
    if stored.is_empty() || declared == stored {
        return declared.clone();
    }
    let mut all = [&declared[..], &stored[..]].concat();
    all.sort_by_cached_key(ToString::to_string);
    all.dedup();
    all.into()
}
