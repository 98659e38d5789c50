//! Decides what must happen to one managed instance.

use terrane_config::IgnoreChanges;
use terrane_diag::Diagnostics;
use terrane_plan::{Action, Change, Reason};
use terrane_provider::{Object, PlanChange, Planned};
use terrane_schema::{Block, check_plan, proposed, without_computed_only, without_write_only};
use terrane_value::{Marks, Path, PathError, Value};

use super::identity::is_telling;
use super::ignore::revert_paths;
use super::{Loaded, Site, as_planned, marked};
use crate::graph::NodeId;
use crate::walk::Walk;

/// What the configuration and the user ask of an instance.
pub struct Wish<'a> {
    /// With its marks.
    pub config: &'a Value,
    /// `None` to create.
    pub prior: Option<&'a Loaded>,
    pub tainted: bool,
    /// Why the object must be replaced whatever the provider says.
    pub forced: Option<Reason>,
}

pub struct Decided {
    pub change: Change,
    /// As planned. No plan holds it, since apply decides again.
    pub identity: Option<Value>,
}

const INVALID_PLAN: &str = "Provider produced an invalid plan";

impl Site<'_> {
    pub fn decide(&self, wish: Wish<'_>) -> Result<Decided, Diagnostics> {
        let node = self.node.expect("only a declared resource has a configuration");
        let lifecycle = &self.walk.graph.resource(node).declaration.lifecycle;
        let before = wish.prior.map_or_else(|| self.null(), |prior| prior.value.clone());
        let kept = wish.prior.filter(|_| !wish.tainted);
        self.confide(&before);
        self.validate(wish.config)?;

        let (mut replace_paths, mut private) = (Vec::new(), Vec::new());
        let mut secrets = wish.config.marked_paths(Marks::SENSITIVE);
        if let Some(prior) = kept {
            let config = match &lifecycle.ignore_changes {
                IgnoreChanges::None => wish.config.clone(),
                IgnoreChanges::Paths(paths) => revert_paths(wish.config, &prior.value, paths),
                IgnoreChanges::All => without_computed_only(self.block(), &prior.value.unmarked()),
            };
            let (plain, old) = (config.unmarked(), prior.for_provider());
            let planned = self.plan(&old, &plain)?;
            // The legacy SDK may rewrite ignored attributes, such as into a hash, so revert them again.
            let value = match &lifecycle.ignore_changes {
                IgnoreChanges::Paths(paths) if planned.legacy_type_system => {
                    revert_paths(&planned.object.value, &old.value, paths)
                }
                IgnoreChanges::All if planned.legacy_type_system => old.value.clone(),
                _ => planned.object.value,
            };
            replace_paths = changed_paths(self.block(), &old.value, &value, planned.requires_replace);
            private = planned.object.private;
            let marks_from = if matches!(lifecycle.ignore_changes, IgnoreChanges::All) { &before } else { &config };
            secrets.extend(marks_from.marked_paths(Marks::SENSITIVE));

            if wish.forced.is_none() && replace_paths.is_empty() {
                let after = self.marked_like(&value, marks_from);
                let same =
                    value == old.value && after.marked_paths(Marks::SENSITIVE) == before.marked_paths(Marks::SENSITIVE);
                let (action, after) = if same { (Action::NoOp, before.clone()) } else { (Action::Update, after) };
                let change = Change { private, ..self.change(action, before, after) };
                return Ok(Decided { change, identity: planned.object.identity });
            }
        }

        // A new object owes nothing to the old one, so nothing is ignored. What was secret stays so in this plan.
        let config = wish.config.unmarked();
        let planned = self.plan(&Object { value: self.null(), private, identity: None }, &config)?.object;
        let (action, reason) = match wish.prior {
            // OpenTofu names a trigger even where there is nothing to replace.
            None => (Action::Create, wish.forced.filter(|&reason| reason == Reason::ReplaceByTriggers)),
            Some(_) => (replacement(self.walk, node), wish.forced.or(Some(Reason::ReplaceBecauseCannotUpdate))),
        };
        let change = self.change(action, before, marked(self.block(), &planned.value, &secrets));
        let change = Change { reason, replace_paths, private: planned.private, ..change };
        Ok(Decided { change, identity: planned.identity })
    }

    fn plan(&self, prior: &Object, config: &Value) -> Result<Planned, Diagnostics> {
        let proposed = &proposed(self.block(), &prior.value, config);
        let request = PlanChange { type_name: self.type_name(), prior, proposed, config, meta: self.meta };
        let mut planned = self.accept(self.connection.provider.plan(request))?;
        let value = &planned.object.value;
        self.check_type(INVALID_PLAN, value)?;
        if value.is_null() || !value.is_known() {
            let message = "the configuration asks for an object, but none was planned".to_owned();
            self.blame(INVALID_PLAN, [PathError { path: Path::default(), message }])?;
        }
        // The legacy SDK cannot keep these rules, and everyone has come to rely on its answers.
        if !planned.legacy_type_system {
            self.blame(INVALID_PLAN, check_plan(self.block(), &prior.value, config, value))?;
        }
        planned.object.value = as_planned(without_write_only(self.block(), value));
        planned.object.identity.take_if(|identity| !is_telling(identity));
        Ok(planned)
    }

    /// Lets the provider check a delete and attach its private data.
    pub fn plan_delete(&self, prior: &Loaded) -> Result<Change, Diagnostics> {
        self.confide(&prior.value);
        let null = &self.null();
        let request = PlanChange {
            type_name: self.type_name(),
            prior: &prior.for_provider(),
            proposed: null,
            config: null,
            meta: self.meta,
        };
        let planned = self.accept(self.connection.provider.plan(request))?.object;
        if !planned.value.is_null() {
            let message = "the object is to be destroyed, but a new value was planned".to_owned();
            self.blame(INVALID_PLAN, [PathError { path: Path::default(), message }])?;
        }
        Ok(Change { private: planned.private, ..self.change(Action::Delete, prior.value.clone(), null.clone()) })
    }
}

pub fn replacement(walk: &Walk<'_>, node: NodeId) -> Action {
    match (walk.graph.resource(node).declaration.lifecycle.forget, walk.creates_first[node]) {
        (true, _) => Action::ForgetThenCreate,
        (false, true) => Action::CreateThenDelete,
        (false, false) => Action::DeleteThenCreate,
    }
}

/// Those of the provider's paths that do force a replacement: the ones that change, and write-only ones.
fn changed_paths(block: &Block, prior: &Value, planned: &Value, mut paths: Vec<Path>) -> Vec<Path> {
    paths.retain(|path| {
        block.attribute_at(path).is_some_and(|attribute| attribute.write_only)
            || reach(prior, path) != reach(planned, path)
    });
    paths.sort();
    paths.dedup();
    paths
}

/// The value at a path, or the unknown that is in the way. Null and absent are the same.
pub fn reach<'v>(value: &'v Value, path: &Path) -> Option<&'v Value> {
    let mut reached = value;
    for step in &path.0 {
        if !reached.is_known() {
            break;
        }
        reached = reached.step(step)?;
    }
    (!reached.is_null()).then_some(reached)
}
