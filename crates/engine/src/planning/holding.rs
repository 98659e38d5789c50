//! Deferral runs backwards too. Nothing is deleted that a deferred object still depends on. And while a provider may
//! yet refuse a deferred change, nothing is deleted that the way to that change does not need.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_addr::{ConfigResource, ResourceInstance, Target};
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_plan::{Action, Change, DeferralReason, Deferred, Plan};
use terrane_value::Value;

use super::Planner;
use super::deferral::Item;
use super::namesakes::{OutsideName, family};
use crate::graph::Remainder;
use crate::object::stored_object;

/// Replacements and creates that must wait. Their dependents are planned by the time that is known, so planning starts again.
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
        items: &[Item],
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
        let doubtful = items.iter().find(|item| item.doubt.is_some());
        let doubt = doubtful.map(|item| (DeferralReason::ChangeUnchecked, item.deferred.subject()));

        let is_essential = |change: &Change| {
            self.walk.graph.find_resource(&change.address.config_resource()).is_some_and(|node| essential[node])
        };

        let (mut postponed, mut warnings, mut replaced) = (Postponed::new(), Diagnostics::new(), FxHashSet::default());
        for change in plan.changes.iter().filter(|change| change.action == Action::DeleteThenCreate) {
            if is_essential(change) {
                warnings.extend(user_of(change).map(|(_, user)| replaced_under(&user, &change.address)));
            } else if let Some(wait) = user_of(change).or_else(|| doubt.clone()) {
                postponed.insert(change.address.clone(), held(change.clone(), wait));
                continue;
            }
            replaced.insert(change.address.config_resource());
        }

        let Plan { changes, deferred, prior_state, .. } = plan;
        let creates = || changes.iter().filter(|change| change.action == Action::Create);
        let taken: FxHashSet<_> =
            creates().filter(|it| is_essential(it)).filter_map(|it| OutsideName::of(it, &it.after)).collect();
        let wait_of = |change: &Change| {
            let is_current = change.action == Action::Delete && change.deposed.is_none();
            // To give way to a namesake is to be replaced.
            if is_current && OutsideName::of(change, &change.before).is_some_and(|name| taken.contains(&name)) {
                return None;
            }
            let object = stored_object(prior_state, change);
            let is_in_the_way = object.is_some_and(|object| object.dependencies.iter().any(|it| replaced.contains(it)));
            user_of(change).or_else(|| doubt.clone().filter(|_| !is_in_the_way))
        };
        changes.retain(|change| {
            let is_delete = matches!(change.action, Action::Delete | Action::CreateThenDelete);
            let Some(wait) = is_delete.then(|| wait_of(change)).flatten() else { return true };
            let after = Value::null(change.before.ty());
            deferred.push(held(Change { action: Action::Delete, after, ..change.clone() }, wait));
            // The new object is made now. The old one waits as a deposed object.
            change.action == Action::CreateThenDelete
        });

        // No rule tells every new object that would take the place of an old one. So those that can wait do.
        let is_half = |it: &Change| changes.binary_search_by(|other| other.address.cmp(&it.address)).is_ok();
        let waiting = items.iter().map(|item| &item.deferred).chain(&*deferred).rev();
        let waiting = waiting.filter_map(|item| item.change.as_ref()).filter(|change| change.action == Action::Delete);
        let waiting =
            waiting.filter(|change| change.deposed.is_none() && !is_half(change) && self.reaches_outside(change));
        let waiting: FxHashMap<_, _> = waiting.map(|change| (family(change), &change.address)).collect();
        for change in changes.iter().filter(|it| it.action == Action::Create && !is_essential(it)) {
            if let Some(old) = waiting.get(family(change)) {
                let wait = (DeferralReason::DependencyDeferred, old.to_string());
                postponed.insert(change.address.clone(), held(change.clone(), wait));
            }
        }
        (postponed, warnings)
    }

    fn reaches_outside(&self, change: &Change) -> bool {
        let provider = self.walk.engine.pool.any(&change.provider.config.provider);
        provider.is_ok_and(|provider| provider.has_side_effects(&change.address.resource.type_name))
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
