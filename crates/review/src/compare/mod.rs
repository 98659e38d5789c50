//! Finds where the plans of two engines differ, and what may be shown of that.

#![allow(clippy::mutable_key_type, reason = "the text that a number caches has no effect on its hash")]

mod facts;

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;
use terrane_secrets::{HIDDEN, Index};
use terrane_value::{Marks, Name, PathStep, Value};

use self::facts::{ACTIONS, DEFERRED};
pub use self::facts::{Facts, Reading};
use crate::values::{is_empty, step_named};

pub struct Comparison<'a> {
    /// How many instances, outputs and variables our plan has.
    pub compared: usize,
    pub differences: Vec<Difference<'a>>,
}

pub struct Difference<'a> {
    pub subject: &'a str,
    /// Empty if a plan has nothing to set against the other's entry.
    path: Vec<PathStep>,
    /// Ours, then theirs.
    values: Pair<'a>,
    is_hidden: bool,
    pub cause: Cause,
}

/// What may be shown of one side of a difference.
pub enum Side<'a> {
    Words(&'a str),
    Value(&'a Value),
}

type Pair<'a> = [Option<&'a Value>; 2];

#[derive(Clone, Copy, PartialEq)]
pub enum Cause {
    Unexplained,
    /// Each side has the time of its own plan, and all else is the same. This alone counts as agreement.
    PlanTime,
    /// A second plan of ours has yet another value.
    Volatile,
}

/// `==` does not look at marks.
fn are_same(pair: Pair<'_>) -> bool {
    let [ours, theirs] = pair.map(|value| value.map(|value| (value, value.marked_paths(Marks::SENSITIVE))));
    ours == theirs
}

fn actions(entry: Option<&Value>) -> Option<&str> {
    entry?.get(ACTIONS)?.as_str()
}

struct Search<'a> {
    /// Of both plans as a whole, since a provider may copy a secret into an attribute that is not marked.
    secrets: Index,
    /// The marked values themselves, for those that hold no text or too little of it.
    marked: FxHashSet<&'a Value>,
    timestamps: [&'a str; 2],
    subject: &'a str,
    path: Vec<PathStep>,
    found: Vec<Difference<'a>>,
}

impl<'a> Search<'a> {
    /// Under `before`, `twins` are the same parts of `after`, and the reverse. A mark on one hides all four.
    fn descend(&mut self, values: Pair<'a>, twins: Pair<'a>) {
        if are_same(values) {
            return;
        }
        let all = || values.into_iter().chain(twins).flatten();
        let is_closed = all().any(|value| !value.marks().is_empty() || self.is_copy(value));
        let steps: Vec<PathStep> = match values.map(|value| value.filter(|_| !is_closed)) {
            [Some(a), Some(b)] if let (Some(a), Some(b)) = (a.elements(), b.elements()) => {
                (0..a.len().max(b.len())).map(|index| PathStep::Index(index as i64)).collect()
            }
            [Some(a), Some(b)] if let (Some(a), Some(b)) = (a.entries(), b.entries()) => {
                a.iter().chain(b).map(|(key, _)| key).collect::<BTreeSet<_>>().into_iter().map(step_named).collect()
            }
            _ => {
                let is_hidden = is_closed || all().any(|value| self.holds_secret(value));
                let cause = if self.differ_by_plan_time(values) { Cause::PlanTime } else { Cause::Unexplained };
                let (subject, path) = (self.subject, self.path.clone());
                return self.found.push(Difference { subject, path, values, is_hidden, cause });
            }
        };
        for step in steps {
            let twins = match &step {
                PathStep::Attribute(name) if self.path.is_empty() && matches!(name.as_str(), "before" | "after") => {
                    values.map(|entry| entry?.get(if name == "before" { "after" } else { "before" }))
                }
                _ => twins.map(|twin| twin?.step(&step)),
            };
            let parts = values.map(|value| value?.step(&step));
            self.path.push(step);
            self.descend(parts, twins);
            self.path.pop();
        }
    }

    /// Of a collection, only the keys count.
    fn is_copy(&self, value: &Value) -> bool {
        let has_secret_key = |entries: &[(Name, Value)]| entries.iter().any(|(key, _)| self.secrets.is_in(key));
        self.marked.contains(value)
            || match value.entries() {
                // Above that are the members of the format, and the provider's own names.
                Some(entries) => self.path.len() > 1 && has_secret_key(entries),
                None => value.elements().is_none() && self.secrets.is_in_value(value),
            }
    }

    fn holds_secret(&self, value: &Value) -> bool {
        !value.deep_marks().is_empty()
            || self.is_copy(value)
            || value.elements().unwrap_or_default().iter().any(|item| self.holds_secret(item))
            || value.entries().unwrap_or_default().iter().any(|(_, item)| self.holds_secret(item))
    }

    fn differ_by_plan_time(&self, values: Pair<'_>) -> bool {
        let ([Some(ours), Some(theirs)], [our_time, their_time]) = (values, self.timestamps) else { return false };
        let (Some(our_text), Some(their_text)) = (ours.as_str(), theirs.as_str()) else { return false };
        ours.marks() == theirs.marks()
            && !our_time.is_empty()
            && !their_time.is_empty()
            && our_text.split(our_time).eq(their_text.split(their_time))
    }
}

impl<'a> Comparison<'a> {
    pub fn of(ours: &'a Facts, theirs: &'a Facts) -> Comparison<'a> {
        let plans = [ours, theirs];
        let values = || plans.into_iter().flat_map(|plan| plan.entries.values().chain(&plan.escaped));
        let marked = values().flat_map(|it| it.marked_paths(Marks::SENSITIVE).into_iter().filter_map(|at| it.at(&at)));
        let marked = marked.filter(|it| it.is_known() && !is_empty(it)).collect();
        let (secrets, timestamps) = (Index::of(values()), plans.map(|plan| plan.timestamp.as_str()));
        let mut search = Search { secrets, marked, timestamps, subject: "", path: Vec::new(), found: Vec::new() };
        for subject in plans.iter().flat_map(|plan| plan.entries.keys()).collect::<BTreeSet<_>>() {
            let values = plans.map(|plan| plan.entries.get(subject));
            if values.iter().any(|&entry| entry.is_none() || actions(entry) == Some(DEFERRED)) {
                let (path, cause) = (Vec::new(), Cause::Unexplained);
                search.found.push(Difference { subject, path, values, is_hidden: false, cause });
            } else {
                search.subject = subject;
                search.descend(values, [None; 2]);
            }
        }
        Comparison { compared: ours.entries.len(), differences: search.found }
    }

    pub fn count(&self, cause: Cause) -> usize {
        self.differences.iter().filter(|difference| difference.cause == cause).count()
    }

    pub fn is_agreement(&self) -> bool {
        self.count(Cause::PlanTime) == self.differences.len()
    }

    /// Whether something differs that both plans have, so that a second plan may tell more.
    pub fn has_differing_values(&self) -> bool {
        self.differences.iter().any(|it| it.cause == Cause::Unexplained && !it.path.is_empty())
    }

    /// Notes the differences at which our engine does not agree with itself either. They still count.
    pub fn set_against(&mut self, second: &Facts) {
        for difference in self.differences.iter_mut().filter(|it| it.cause == Cause::Unexplained) {
            let again = second.part(difference.subject, &difference.path);
            if !difference.path.is_empty() && !are_same([difference.values[0], again]) {
                difference.cause = Cause::Volatile;
            }
        }
    }
}

impl Difference<'_> {
    /// Such as `after.tags["a.b"]`.
    pub fn place(&self) -> String {
        let path: String = self.path.iter().map(ToString::to_string).collect();
        path.strip_prefix('.').unwrap_or(ACTIONS).to_owned()
    }

    pub fn is_only_in_marks(&self) -> bool {
        !self.path.is_empty() && self.values[0] == self.values[1]
    }

    /// Ours, then theirs.
    pub fn sides(&self) -> [Side<'_>; 2] {
        let is_any_marked = self.values.iter().flatten().any(|value| !value.marks().is_empty());
        let is_action = matches!(&self.path[..], [PathStep::Attribute(name)] if name == ACTIONS);
        self.values.map(|value| {
            Side::Words(match value {
                None if self.path.is_empty() => "(not in the plan)",
                None => "(absent)",
                Some(_) if self.path.is_empty() => actions(value).unwrap_or("(in the plan)"),
                Some(value) if is_action => value.as_str().unwrap_or_default(),
                Some(value) if !value.is_known() && value.marks().is_empty() => "(known after apply)",
                Some(value) if !value.is_known() => "(sensitive, known after apply)",
                Some(value) if is_any_marked && value.marks().is_empty() => "(hidden, but not marked sensitive)",
                Some(_) if self.is_hidden => HIDDEN,
                Some(value) => return Side::Value(value),
            })
        })
    }
}
