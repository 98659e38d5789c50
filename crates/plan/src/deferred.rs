//! Work that a plan leaves to later rounds, and what the plan approves of it.

use rustc_hash::FxHashMap;
use terrane_addr::{Mode, Target};

use crate::{Action, Change, Plan};

/// Something that cannot be planned until other changes have been applied.
#[derive(Clone, Debug)]
pub struct Deferred {
    pub address: Target,
    pub reason: DeferralReason,
    /// The addresses of the resources and modules that must be applied first.
    pub waits_for: Vec<String>,
    /// What the provider said, if it was the one to defer.
    pub note: String,
    /// What its round will do if the object is still as it was stored. For a block whose instances are not known,
    /// what a new one would be.
    pub change: Option<Change>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeferralReason {
    InstanceCountUnknown,
    ResourceConfigUnknown,
    ProviderConfigUnknown,
    AbsentPrerequisite,
    DependencyDeferred,
    /// A delete that must wait for a deferred object that depends on it.
    DependentDeferred,
    /// A delete that waits because a deferred change may yet be refused by its provider.
    ChangeUnchecked,
}

/// A change as people and policies see it.
#[derive(Clone, Copy)]
pub struct Listed<'p> {
    pub change: &'p Change,
    /// Set if a later round makes it.
    pub deferred: Option<&'p Deferred>,
}

impl Deferred {
    pub fn is_removal(&self) -> bool {
        self.change.as_ref().is_some_and(|change| matches!(change.action, Action::Delete | Action::Forget))
    }

    /// An existing instance that an unknown `count` or `for_each` may no longer give.
    pub fn may_be_deleted(&self) -> bool {
        self.reason == DeferralReason::InstanceCountUnknown && matches!(self.address, Target::Instance(_))
    }

    /// An update of arguments that force a replacement, to values that may turn out to be the old ones.
    pub fn may_be_replaced(&self) -> bool {
        self.change.as_ref().is_some_and(|change| change.action == Action::Update && !change.replace_paths.is_empty())
    }

    /// The address, with `[*]` for instances that are not known.
    pub fn subject(&self) -> String {
        let all = if matches!(self.address, Target::Instance(_)) { "" } else { "[*]" };
        format!("{}{all}", self.address)
    }
}

impl Plan {
    /// This round's changes, then what is known of those that are deferred.
    pub fn changes_with_deferred(&self) -> impl Iterator<Item = &Change> {
        self.changes.iter().chain(self.deferred.iter().filter_map(|item| item.change.as_ref()))
    }

    /// The change that the plan lists for a deferred item, if it lists one.
    pub fn expected_of<'d>(&self, item: &'d Deferred) -> Option<&'d Change> {
        let change = item.change.as_ref().filter(|_| !self.errored && matches!(item.address, Target::Instance(_)))?;
        // The deferred half of a replacement that creates first is part of that replacement.
        let key = (&change.address, &change.deposed);
        let is_half = self.changes.binary_search_by(|it| (&it.address, &it.deposed).cmp(&key)).is_ok();
        (change.address.resource.mode == Mode::Managed && !item.may_be_deleted() && !is_half).then_some(change)
    }

    /// What later rounds are expected to do to managed objects.
    pub fn expected(&self) -> impl Iterator<Item = (&Deferred, &Change)> {
        self.deferred.iter().filter_map(|item| Some((item, self.expected_of(item)?)))
    }

    /// The changes of this round and those expected of later ones, in address order. This is what a review approves.
    pub fn listed(&self) -> Vec<Listed<'_>> {
        let mut listed: Vec<_> = self.changes.iter().map(|change| Listed { change, deferred: None }).collect();
        listed.extend(self.expected().map(|(item, change)| Listed { change, deferred: Some(item) }));
        if listed.len() > self.changes.len() {
            listed.sort_by_key(|it| (&it.change.address, &it.change.deposed));
        }
        listed
    }

    /// The changes of this later round that destroy, forget or import an object, and that `approved` did not list.
    pub fn beyond<'p>(&'p self, approved: &Plan) -> Vec<&'p Change> {
        let listed = approved.listed().into_iter();
        let listed: FxHashMap<_, _> = listed.map(|it| ((&it.change.address, &it.change.deposed), it)).collect();
        let effect = |action: Action| (action.deletes(), action.forgets(), action.creates());
        let is_beyond = |change: &&Change| {
            // What the approved plan did itself is spent: a second time it would hit another object.
            let expected = listed.get(&(&change.address, &change.deposed)).filter(|it| it.deferred.is_some());
            let imports = change.import.is_some() && expected.is_none_or(|it| it.change.import != change.import);
            // What a replacement that creates first leaves to delete is the old object, which is deposed by now.
            let finishes = change.deposed.is_some()
                && listed.get(&(&change.address, &None)).is_some_and(|it| it.change.action == Action::CreateThenDelete);
            let announced = finishes || expected.is_some_and(|it| effect(it.change.action) == effect(change.action));
            imports || ((change.action.deletes() || change.action.forgets()) && !announced)
        };
        self.changes.iter().filter(is_beyond).collect()
    }
}
