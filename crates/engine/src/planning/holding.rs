//! Deferral runs backwards too: nothing is deleted that a deferred object still depends on.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use terrane_addr::{ConfigResource, ResourceInstance, Target};
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_plan::{Action, Change, DeferralReason, Deferred, Plan};
use terrane_value::Value;

use super::Planner;
use crate::graph::Remainder;

/// Replacements that must wait. Their dependents are planned by the time that is known, so planning starts again.
pub type Postponed = BTreeMap<ResourceInstance, Deferred>;

impl Planner<'_> {
    /// Takes the deletes that must wait out of the plan's changes, and defers them.
    ///
    /// `essential` says by node what the deferred work itself waits for. Such a replacement has to go ahead.
    pub(super) fn hold_deletes(
        &self,
        plan: &mut Plan,
        remainder: &Remainder<'_>,
        essential: &[bool],
    ) -> (Postponed, Diagnostics) {
        let mut users: FxHashMap<&ConfigResource, &ResourceInstance> = FxHashMap::default();
        for (address, instance) in self.state.instances.iter().filter(|(address, _)| remainder.touches(address)) {
            for dependency in instance.objects().flat_map(|(_, object)| object.dependencies.iter()) {
                users.entry(dependency).or_insert(address);
            }
        }

        let (mut postponed, mut warnings) = (Postponed::new(), Diagnostics::new());
        plan.changes.retain(|change| {
            if !change.action.deletes() {
                return true;
            }
            let (address, resource) = (&change.address, change.address.config_resource());
            // A deposed object may be the only one that works until its instance has been planned.
            let own = (change.deposed.is_some() && remainder.has(address)).then_some(address);
            let Some(user) = own.or(users.get(&resource).copied()) else { return true };
            let held = |change: Change| Deferred {
                address: Target::Instance(address.clone()),
                reason: DeferralReason::DependentDeferred,
                waits_for: vec![user.to_string()],
                note: String::new(),
                change: Some(change),
            };
            if change.action != Action::DeleteThenCreate {
                let after = Value::null(change.before.ty());
                plan.deferred.push(held(Change { action: Action::Delete, after, ..change.clone() }));
                // The new object is made now. The old one waits as a deposed object.
                return change.action == Action::CreateThenDelete;
            }
            if self.walk.graph.find_resource(&resource).is_some_and(|node| essential[node]) {
                let detail = format!(
                    "Deferred objects such as {user} depend on {address}, and are not deleted before it is replaced. \
                     The next round finds out which of them are gone, and creates those again."
                );
                warnings.push(Diagnostic::warning("Replaced under deferred objects", detail));
            } else {
                postponed.insert(address.clone(), held(change.clone()));
            }
            true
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
