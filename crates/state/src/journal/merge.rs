//! Merges a journal into a state that another program has written since, without reading that journal.
//!
//! The other's state never loses an object here. One that looks like an object that we deleted may have been made
//! again, since many ids follow from the arguments. Only its provider can tell, in the next refresh.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;
use terrane_addr::{DeposedKey, Mode, ResourceInstance};

use super::format::fingerprint;
use crate::{Attributes, Instance, Notice, Object, Record, State, Ticket};

/// The instances that are not as the journal left them.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Disputed {
    /// The journal has a current object that the state lacks.
    pub conflicts: Vec<ResourceInstance>,
    /// The state has an object that the journal removed.
    pub kept: Vec<ResourceInstance>,
}

impl Disputed {
    pub fn notices(self, journal: PathBuf) -> impl Iterator<Item = Notice> {
        let Disputed { conflicts, kept } = self;
        let conflict = (!conflicts.is_empty()).then_some(Notice::Conflict { addresses: conflicts, journal });
        conflict.into_iter().chain((!kept.is_empty()).then_some(Notice::NotRemoved { addresses: kept }))
    }
}

/// One record of an instance.
struct Step<'a> {
    was: u64,
    instance: Option<&'a Instance>,
    /// It is a provider's answer to a change, and no refresh, move, import or forget.
    is_result: bool,
}

/// Outputs, checks and data sources stay the other's, since it ran later.
pub(super) fn merge(state: &mut State, records: &[(Ticket, &Record, u64)]) -> Disputed {
    let mut histories: BTreeMap<&ResourceInstance, Vec<Step<'_>>> = BTreeMap::new();
    for &(_, record, was) in records {
        if let Record::Instance { address, instance, settles } = record
            && address.resource.mode == Mode::Managed
        {
            let step = Step { was, instance: instance.as_ref(), is_result: settles.is_some() };
            histories.entry(address).or_default().push(step);
        }
    }
    // A move is a removal and an arrival. The arrival alone would give one object two addresses, and the plan would
    // delete it under the old one.
    let edits = || histories.values().flatten().filter(|step| !step.is_result);
    let has_moves = edits().any(|step| step.instance.is_none()) && edits().any(|step| step.was == 0);

    let mut disputed = Disputed::default();
    for (address, steps) in histories {
        let (theirs, last) = (state.instances.get(address), steps.last().and_then(|step| step.instance));
        let found = fingerprint(theirs);
        if found == fingerprint(last) {
            continue;
        }
        let since = steps.iter().rposition(|step| step.was == found).map(|at| &steps[at..]);
        let since = since.filter(|steps| !has_moves || steps[0].is_result).unwrap_or_default();
        let replayed = if theirs.is_some() { until_removal(theirs, since) } else { since };
        if let Some(step) = replayed.last() {
            state.set_instance(address, step.instance.cloned());
        }
        if !replayed.is_empty() && replayed.len() == since.len() {
            continue;
        }
        let is_deleted = since.get(replayed.len()).is_some_and(|removal| removal.is_result);
        let found_now = state.instances.get(address).filter(|_| is_deleted);
        if let Some(both) = found_now.zip(last).and_then(|(theirs, ours)| with_successor(theirs, ours, found)) {
            state.set_instance(address, Some(both));
            disputed.kept.push(address.clone());
            continue;
        }
        let current = |instance: Option<&Instance>| Some(instance?.current.as_ref()?.attributes.clone());
        let is_set_aside = last.is_some() && current(last) != current(state.instances.get(address));
        if is_set_aside { &mut disputed.conflicts } else { &mut disputed.kept }.push(address.clone());
    }
    disputed
}

/// For a replacement that deleted first: the new object, with the old one deposed until a refresh finds it gone.
///
/// Without two different ids they may be one object, which the delete of the deposed one would take.
fn with_successor(theirs: &Instance, ours: &Instance, seed: u64) -> Option<Instance> {
    let (old, new) = (theirs.current.as_ref()?, ours.current.as_ref()?);
    if id_of(old)? == id_of(new)? {
        return None;
    }
    let mut deposed = theirs.deposed.clone();
    let mut keys = (0..).map(|step| DeposedKey(format!("{:08x}", (seed as u32).wrapping_add(step)).into()));
    deposed.insert(keys.find(|key| !deposed.contains_key(key))?, old.clone());
    Some(Instance { deposed, ..ours.clone() })
}

fn id_of(object: &Object) -> Option<String> {
    #[derive(Deserialize)]
    struct Identified {
        id: String,
    }
    let Attributes::Json(text) = &object.attributes else { return None };
    serde_json::from_str(text).ok().map(|Identified { id }| id).filter(|id| !id.is_empty())
}

/// The steps before the first that removes an object.
fn until_removal<'s, 'a>(start: Option<&Instance>, steps: &'s [Step<'a>]) -> &'s [Step<'a>] {
    let count = |instance: Option<&Instance>| instance.map_or(0, |instance| instance.objects().count());
    let mut objects = count(start);
    let removes = |step: &Step<'_>| std::mem::replace(&mut objects, count(step.instance)) > objects;
    &steps[..steps.iter().position(removes).unwrap_or(steps.len())]
}
