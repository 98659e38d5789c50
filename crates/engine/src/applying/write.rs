//! Creates or updates an object, or reads a data source that waited for apply.

use terrane_diag::{Diagnostic, Diagnostics};
use terrane_eval::Evaluator;
use terrane_plan::{Action, Activity, Change};
use terrane_provider::{self as provider, ApplyChange};
use terrane_schema::{check_compatible, without_write_only};
use terrane_state::{Object, Operation};
use terrane_value::{Path, PathError, Value};

use super::{Applier, entry};
use crate::graph::NodeId;
use crate::object::{Decided, Loaded, Site, Wish, excuse_changed_identity, stored_object};
use crate::provision;
use crate::walk::Member;

/// Terratest tries again when it sees these words.
const INCONSISTENT_RESULT: &str = "Provider produced inconsistent result after apply";

impl Applier<'_> {
    pub(super) fn write(&self, node: NodeId, at: usize) -> Result<(), Diagnostics> {
        self.ledger.may_start()?;
        let (walk, planned) = (&self.walk, &self.plan.changes[at]);
        let Ok(Some(index)) = walk.find_member(node, &planned.address) else {
            let detail =
                format!("{} was planned, but count or for_each no longer gives it. Plan again.", planned.address);
            return Err(Diagnostic::error("Instances differ from the plan", detail)
                .at(walk.graph.nodes[node].span().as_ref())
                .into());
        };
        let member = &walk.batch(node).members[index];
        let connection =
            walk.connection(walk.graph.resource(node).provider, &planned.provider.key, &planned.address)?;
        let site = Site::declared(walk, node, &planned.address, connection)?;
        let scope = walk.scope(walk.frame_of(node, member));
        let mut evaluator = walk.evaluator_for(node, member, &scope);

        walk.check_preconditions(node, member, &mut evaluator)?;
        let config = walk.decode_resource(node, &mut evaluator)?;
        if !config.is_wholly_known() {
            let detail = "An argument depends on an object that neither exists nor is in this plan, or on a key that a file no longer gives.";
            return Err(site.error("Value still unknown during apply", detail));
        }
        let value = match planned.action {
            Action::Read => self.read(&site, node, member, &config)?,
            _ => self.change_object(&site, node, at, &config, &mut evaluator)?,
        };
        walk.conclude(node, member, &mut evaluator, value)
    }

    fn read(&self, site: &Site<'_>, node: NodeId, member: &Member, config: &Value) -> Result<Value, Diagnostics> {
        match site.read_data(config) {
            Ok(value) => {
                let found = Loaded::bare(value);
                self.ledger.put(entry(site), Some(site.store(&found, None)?), false);
                Ok(found.value)
            }
            Err(errors) if self.walk.graph.resource(node).declaration.check.is_some() => {
                self.walk.fail_scoped_read(node, member, errors);
                Ok(Value::unknown(site.block().ty()))
            }
            Err(errors) => Err(errors),
        }
    }

    fn change_object(
        &self,
        site: &Site<'_>,
        node: NodeId,
        at: usize,
        config: &Value,
        evaluator: &mut Evaluator<'_>,
    ) -> Result<Value, Diagnostics> {
        let planned = &self.plan.changes[at];
        let stored = stored_object(&self.plan.prior_state, planned).filter(|_| planned.action == Action::Update);
        let identity = stored.map(|object| site.load_identity(object)).transpose()?.flatten();
        let prior =
            stored.map(|object| Loaded { value: planned.before.clone(), private: object.private.clone(), identity });
        let Decided { change, identity } =
            site.decide(Wish { config, prior: prior.as_ref(), tainted: false, forced: None })?;
        let decision = Decision { change, identity, config: config.unmarked() };
        check_against_plan(site, planned, &decision.change)?;

        let graph = self.walk.graph;
        let settled = |object: Object| Object {
            dependencies: graph.dependencies(node).clone(),
            create_before_destroy: self.walk.creates_first[node],
            skip_destroy: graph.resource(node).declaration.lifecycle.forget,
            ..object
        };
        let Change { action, before, after, .. } = &decision.change;
        match prior {
            // What was unknown has turned out the same, or only the sensitivity changes. The provider has no part in it.
            Some(prior) if before == after => {
                let object = settled(site.store(&Loaded { value: after.clone(), ..prior }, stored)?);
                self.ledger.put(entry(site), Some(object), false);
                if *action == Action::Update {
                    site.reported(Activity::Update, before, || Ok(()), |()| after.clone())?;
                    self.counts.lock().change += 1;
                }
                Ok(after.clone())
            }
            Some(_) => {
                let value = site.reported(
                    Activity::Update,
                    before,
                    || self.update(site, &decision, stored, settled),
                    Value::clone,
                )?;
                self.counts.lock().change += 1;
                Ok(value)
            }
            None => {
                let value = site.reported(
                    Activity::Create,
                    before,
                    || self.create(site, at, &decision, evaluator, settled),
                    Value::clone,
                )?;
                let mut counts = self.counts.lock();
                counts.add += 1;
                counts.forget += usize::from(planned.action == Action::ForgetThenCreate);
                Ok(value)
            }
        }
    }

    fn update(
        &self,
        site: &Site<'_>,
        decision: &Decision,
        stored: Option<&Object>,
        settled: impl Fn(Object) -> Object,
    ) -> Result<Value, Diagnostics> {
        self.announce(site, Operation::Update, None).inspect_err(|_| self.ledger.settle(entry(site)))?;
        let Answer { result, mut errors, came } = call(site, decision, stored);
        match &result {
            // After a failure the object may still depend on what it did before.
            Some((_, object)) if errors.has_errors() => self.ledger.put(entry(site), Some(object.clone()), true),
            Some((_, object)) => self.ledger.put(entry(site), Some(settled(object.clone())), true),
            None if came => self.ledger.settle(entry(site)),
            None => {}
        }
        errors.keep(self.secure(site));
        result.map(|(value, _)| value).filter(|_| !errors.has_errors()).ok_or(errors)
    }

    fn create(
        &self,
        site: &Site<'_>,
        at: usize,
        decision: &Decision,
        evaluator: &mut Evaluator<'_>,
        settled: impl Fn(Object) -> Object,
    ) -> Result<Value, Diagnostics> {
        let replaces_later = self.plan.changes[at].action == Action::CreateThenDelete;
        let deposed = replaces_later.then(|| self.deposed[at].get_or_init(|| self.ledger.depose(entry(site))));
        let give_up = |certain: bool| {
            deposed.into_iter().for_each(|key| self.ledger.restore(entry(site), key));
            if certain {
                self.ledger.settle(entry(site));
            }
        };
        self.announce(site, Operation::Create, Some(&decision.change.after)).inspect_err(|_| give_up(true))?;

        let Answer { result, mut errors, came } = call(site, decision, None);
        let Some((value, object)) = result else {
            give_up(came);
            errors.keep(self.secure(site));
            return Err(errors);
        };
        // The object is tainted until its provisioners have run, so a crash among them leaves it to be replaced.
        let declaration = site.declaration();
        let provisioners = declaration.filter(|it| it.provisioners.iter().any(|provisioner| !provisioner.on_destroy));
        let object = settled(object);
        let unfinished = provisioners.map(|_| object.clone());
        self.ledger.put(
            entry(site),
            Some(Object { tainted: errors.has_errors() || unfinished.is_some(), ..object }),
            true,
        );
        errors.keep(self.secure(site));
        errors.into_result(())?;

        if let Some(declaration) = provisioners {
            self.ledger.sync()?;
            evaluator.bind("self", value.clone());
            let chosen = declaration.provisioners.iter().filter(|provisioner| !provisioner.on_destroy);
            provision::run(site, chosen, declaration.connection.as_ref(), evaluator, || self.ledger.may_go_on())?;
            self.ledger.put(entry(site), unfinished, false);
            self.ledger.sync()?;
        }
        Ok(value)
    }
}

/// What was approved must be what happens. Only unknown values may have been filled in.
fn check_against_plan(site: &Site<'_>, approved: &Change, now: &Change) -> Result<(), Diagnostics> {
    let faults = match (approved.action, now.action) {
        (Action::Update, Action::Update | Action::NoOp) | (_, Action::Create) => {
            check_compatible(site.block(), &approved.after.unmarked(), &now.after.unmarked())
        }
        _ => vec![PathError {
            path: Path::default(),
            message: "it was to be updated, and must now be replaced".to_owned(),
        }],
    };
    let errors = faults.into_iter().flat_map(|fault| {
        let detail = format!(
            "{}{}: {}.\n\nEither something that the configuration reads, such as a file, has changed since the plan \
             was made, or the provider is at fault. The change was not made. Plan again.",
            site.address, fault.path, fault.message
        );
        site.error("Change differs from the plan", detail)
    });
    errors.collect::<Diagnostics>().into_result(())
}

struct Decision {
    change: Change,
    identity: Option<Value>,
    /// As written. Only the plan is made from a configuration with `ignore_changes` applied.
    config: Value,
}

struct Answer {
    /// The new value, and its form for the state.
    result: Option<(Value, Object)>,
    errors: Diagnostics,
    /// If the provider never answered, as when it crashed, the operation stays unfinished for the next run to name.
    came: bool,
}

/// Asks the provider to make the change. Whatever object it returns must be saved, errors or not.
fn call(site: &Site<'_>, decision: &Decision, stored: Option<&Object>) -> Answer {
    let Decision { change, identity, config } = decision;
    let planned = provider::Object {
        value: change.after.unmarked(),
        private: change.private.clone(),
        identity: identity.clone(),
    };
    let request = ApplyChange {
        type_name: site.type_name(),
        prior: &change.before.unmarked(),
        planned: &planned,
        config,
        meta: site.meta,
    };
    let mut reply = site.connection.provider.apply(request);
    let updated = stored.is_some() && reply.value.as_ref().is_some_and(|applied| !applied.object.value.is_null());
    let identity_changed = updated && excuse_changed_identity(&mut reply.problems);
    reply.value.iter().for_each(|applied| site.confide(&applied.object.value));
    let mut errors = site.accept_problems(reply.problems).err().unwrap_or_default();
    let (failed, came) = (errors.has_errors(), reply.value.is_some());
    let mut blame = |faults: Vec<PathError>| {
        if !failed {
            errors.keep(site.blame(INCONSISTENT_RESULT, faults));
        }
    };
    let whole = |message: &str| vec![PathError { path: Path::default(), message: message.to_owned() }];

    let Some(applied) =
        reply.value.filter(|applied| !applied.object.value.is_null() && applied.object.value.is_known())
    else {
        blame(whole("the change was reported as made, but no object came back"));
        return Answer { result: None, errors, came };
    };
    let value = without_write_only(site.block(), &applied.object.value);
    if !value.is_wholly_known() {
        blame(whole("some values are still unknown after apply"));
    } else if !applied.legacy_type_system && !identity_changed {
        // Once it has objected to an identity, the legacy SDK may not get as far as saying what it is.
        blame(check_compatible(site.block(), &planned.value, &value));
    }
    let value = site.marked_like(&value.unknown_as_null(), &change.after);
    let found = Loaded {
        value,
        private: applied.object.private,
        identity: applied.object.identity.filter(|_| !identity_changed),
    };
    let mut object = errors.keep(site.store(&found, stored));
    // A provider that failed may have filled in only part of the identity, and would refuse that later.
    if let Some(object) = object.as_mut().filter(|_| failed) {
        object.identity = stored.and_then(|stored| stored.identity.clone());
    }
    Answer { result: object.map(|object| (found.value, object)), errors, came }
}
