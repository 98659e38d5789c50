//! Deferral runs backwards too. Nothing is deleted that a deferred object still depends on. And while a provider may
//! yet refuse a deferred change, nothing is deleted that the way to that change does not need.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_addr::{ConfigResource, Name, ResourceInstance, Target};
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_plan::{Action, Change, DeferralReason, Deferred, Plan};
use terrane_value::Value;

use super::Planner;
use crate::applying::stored_object;
use crate::graph::Remainder;

/// Replacements that must wait. Their dependents are planned by the time that is known, so planning starts again.
pub type Postponed = BTreeMap<ResourceInstance, Deferred>;

/// The writes of this round that some deletes must come before.
#[derive(Default)]
struct Writes {
    replaced: FxHashSet<ConfigResource>,
    updated: FxHashSet<ConfigResource>,
    /// The type and the name of each new object.
    named: FxHashSet<(Name, Name)>,
}

impl Planner<'_> {
    /// Takes the deletes that must wait out of the plan's changes, and defers them.
    ///
    /// `essential` says by node what the deferred work itself waits for. Such a replacement has to go ahead.
    /// `doubtful` is a deferred change that its provider has not accepted.
    pub(super) fn hold_deletes(
        &self,
        plan: &mut Plan,
        remainder: &Remainder<'_>,
        essential: &[bool],
        doubtful: Option<&Deferred>,
    ) -> (Postponed, Diagnostics) {
        let mut users: FxHashMap<&ConfigResource, &ResourceInstance> = FxHashMap::default();
        for (address, instance) in self.state.instances.iter().filter(|(address, _)| remainder.touches(address)) {
            for dependency in instance.objects().flat_map(|(_, object)| object.dependencies.iter()) {
                users.entry(dependency).or_insert(address);
            }
        }
        let user_of = |change: &Change| {
            // A deposed object may be the only one that works until its instance has been planned.
            let own = (change.deposed.is_some() && remainder.has(&change.address)).then_some(&change.address);
            let user = own.or(users.get(&change.address.config_resource()).copied())?;
            Some((DeferralReason::DependentDeferred, user.to_string()))
        };
        let doubt = doubtful.map(|item| (DeferralReason::ChangeUnchecked, item.subject()));

        let (mut postponed, mut warnings, mut writes) = (Postponed::new(), Diagnostics::new(), Writes::default());
        for change in &plan.changes {
            let (address, resource) = (&change.address, || change.address.config_resource());
            if change.action == Action::DeleteThenCreate {
                let is_essential = self.walk.graph.find_resource(&resource()).is_some_and(|node| essential[node]);
                if is_essential {
                    warnings.extend(user_of(change).map(|(_, user)| replaced_under(&user, address)));
                } else if let Some(wait) = user_of(change).or_else(|| doubt.clone()) {
                    postponed.insert(address.clone(), held(change.clone(), wait));
                    continue;
                }
            }
            match change.action {
                Action::DeleteThenCreate => drop(writes.replaced.insert(resource())),
                Action::Update => drop(writes.updated.insert(resource())),
                Action::Create => writes.named.extend(type_and_name(change, &change.after)),
                _ => {}
            }
        }

        let Plan { changes, deferred, prior_state, .. } = plan;
        changes.retain(|change| {
            if !matches!(change.action, Action::Delete | Action::CreateThenDelete) {
                return true;
            }
            let is_needed_first = || {
                let Some(object) = stored_object(prior_state, change) else { return false };
                let goes_first =
                    change.action == Action::Delete && change.deposed.is_none() && !object.create_before_destroy;
                let needs = |it| writes.replaced.contains(it) || (goes_first && writes.updated.contains(it));
                object.dependencies.iter().any(needs)
                    || (goes_first
                        && type_and_name(change, &change.before).is_some_and(|it| writes.named.contains(&it)))
            };
            let Some(wait) = user_of(change).or_else(|| doubt.clone().filter(|_| !is_needed_first())) else {
                return true;
            };
            let after = Value::null(change.before.ty());
            deferred.push(held(Change { action: Action::Delete, after, ..change.clone() }, wait));
            // The new object is made now. The old one waits as a deposed object.
            change.action == Action::CreateThenDelete
        });
        (postponed, warnings)
    }

    /// The round that plans an object must make and show its move, and may have to change its type.
    pub(super) fn undo_moves(&self, plan: &mut Plan, remainder: &Remainder<'_>) {
        for (address, instance) in self.state.instances.iter().filter(|(address, _)| remainder.touches(address)) {
            let Some(origin) = self.moves.origin(address) else { continue };
            let planned = plan.changes.binary_search_by(|change| change.address.cmp(address)).is_ok();
            if !planned && !plan.prior_state.instances.contains_key(origin) {
                plan.prior_state.instances.remove(address);
                plan.prior_state.instances.insert(origin.clone(), instance.clone());
            }
        }
    }
}

fn held(change: Change, (reason, awaited): (DeferralReason, String)) -> Deferred {
    let address = Target::Instance(change.address.clone());
    Deferred { address, reason, waits_for: vec![awaited], note: String::new(), change: Some(change) }
}

fn replaced_under(user: &str, address: &ResourceInstance) -> Diagnostic {
    let detail = format!(
        "Deferred objects such as {user} depend on {address}, and are not deleted before it is replaced. \
         The next round finds out which of them are gone, and creates those again."
    );
    Diagnostic::warning("Replaced under deferred objects", detail)
}

/// A new object may take the name of an old one, which then must not outlive it.
fn type_and_name(change: &Change, object: &Value) -> Option<(Name, Name)> {
    let holder = object.get("manifest").filter(|it| it.entries().is_some()).unwrap_or(object);
    let metadata = holder.get("metadata").map(|it| it.elements().and_then(<[Value]>::first).unwrap_or(it));
    let name = holder.get("name").or_else(|| metadata?.get("name"))?.as_name()?;
    Some((change.address.resource.type_name.clone(), name.clone()))
}
