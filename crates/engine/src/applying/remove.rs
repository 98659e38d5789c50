//! Deletes an object, or forgets it.

use terrane_diag::Diagnostics;
use terrane_plan::{Action, Activity, Change, Event, EventKind, EventSink};
use terrane_provider::{self as provider, ApplyChange};
use terrane_state::{Object, Operation};
use terrane_value::{Path, PathError, Value};

use super::ledger::Entry;
use super::{Applier, entry};
use crate::graph::NodeId;
use crate::object::{Loaded, Site, stored_object};
use crate::provision;
use crate::walk::{binding_of_key, missing_provider};

impl Applier<'_> {
    pub(super) fn remove(&self, node: Option<NodeId>, at: usize) -> Result<(), Diagnostics> {
        self.ledger.may_start()?;
        let change = &self.plan.changes[at];
        if change.action == Action::Forget {
            self.forget(change);
            return Ok(());
        }
        let provider = self.walk.graph.providers.get(&change.provider.config);
        let provider = *provider.ok_or_else(|| missing_provider(&change.provider, &change.address))?;
        let connection = self.walk.connection(provider, &change.provider.key, &change.address)?;
        let deposed = change.deposed.as_ref().or(self.deposed[at].get()).cloned();
        let site = Site::stored(&self.walk, node, &change.address, deposed, connection)?;
        let stored = stored_object(&self.plan.prior_state, change);

        let delete = || {
            // As in OpenTofu, neither a tainted nor a deposed object runs its destroy provisioners.
            if site.deposed.is_none() && stored.is_some_and(|object| !object.tainted) {
                self.run_destroy_provisioners(&site, node, &change.before)?;
            }
            self.delete(&site, change, stored)
        };
        site.reported(Activity::Delete, &change.before, delete, |()| site.null())?;
        self.counts.lock().destroy += 1;
        Ok(())
    }

    fn forget(&self, change: &Change) {
        let Change { address, deposed, provider, .. } = change;
        self.ledger.put(Entry { address, deposed: deposed.as_ref(), provider }, None, false);
        let kind = EventKind::Finished {
            activity: Activity::Forget,
            object: change.after.clone(),
            elapsed: Default::default(),
        };
        for kind in [EventKind::Started { activity: Activity::Forget, object: change.before.clone() }, kind] {
            self.ledger.emit(Event { address: address.clone(), deposed: deposed.clone(), kind });
        }
        self.counts.lock().forget += 1;
    }

    fn run_destroy_provisioners(
        &self,
        site: &Site<'_>,
        node: Option<NodeId>,
        object: &Value,
    ) -> Result<(), Diagnostics> {
        let graph = self.walk.graph;
        let (module, provisioners, connection) = match node {
            Some(node) => {
                let declaration = graph.resource(node).declaration;
                (graph.nodes[node].module, &declaration.provisioners, &declaration.connection)
            }
            None => match graph.removed_block(&site.address.config_resource()) {
                Some((module, removed)) => (module, &removed.provisioners, &removed.connection),
                None => return Ok(()),
            },
        };
        let mut chosen = provisioners.iter().filter(|provisioner| provisioner.on_destroy).peekable();
        if chosen.peek().is_none() {
            return Ok(());
        }
        self.ledger.sync()?;
        let scope = self.walk.bare_scope(module);
        let mut evaluator = scope.evaluator_with(&binding_of_key(&site.address.key));
        evaluator.bind("self", object.clone());
        provision::run(site, chosen, connection.as_ref(), &mut evaluator, || self.ledger.may_start())
    }

    fn delete(&self, site: &Site<'_>, change: &Change, stored: Option<&Object>) -> Result<(), Diagnostics> {
        // The protocol has no field for a prior identity here. Providers look for it in the planned one.
        let identity = stored.map(|object| site.load_identity(object)).transpose()?.flatten();
        self.announce(site, Operation::Delete, None).inspect_err(|_| self.ledger.settle(entry(site)))?;
        let planned = provider::Object { value: site.null(), private: change.private.clone(), identity };
        site.confide(&change.before);
        let prior = &change.before.unmarked();
        let request = ApplyChange {
            type_name: site.type_name(),
            prior,
            planned: &planned,
            config: &planned.value,
            meta: site.meta,
        };
        let reply = site.connection.provider.apply(request);
        let mut errors = site.accept_problems(reply.problems).err().unwrap_or_default();

        let left = reply.value.map(|applied| applied.object);
        let answered = left.is_some();
        if !errors.has_errors() && !left.as_ref().is_some_and(|left| left.value.is_null()) {
            let message = "the delete was reported as done, but the object is still there".to_owned();
            errors.keep(site.blame(
                "Provider produced inconsistent result after apply",
                [PathError { path: Path::default(), message }],
            ));
        }
        // Null with an error proves nothing, so the object stays as it was.
        let remains = left.filter(|left| left.value.is_known() && !left.value.is_null()).and_then(|left| {
            let value = site.marked_like(&left.value.unknown_as_null(), &change.before);
            errors.keep(site.store(&Loaded { value, private: left.private, identity: planned.identity }, stored))
        });
        match remains {
            None if !answered => {}
            None if errors.has_errors() => self.ledger.settle(entry(site)),
            remains => self.ledger.put(entry(site), remains, true),
        }
        errors.keep(self.secure(site));
        errors.into_result(())
    }
}
