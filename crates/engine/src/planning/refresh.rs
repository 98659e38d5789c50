//! What expressions see of a resource in a plan that only refreshes: the instances that exist, as in OpenTofu.
//!
//! A configuration that has not been applied may not evaluate over those, as when it names `a[0]` of a new resource.
//! OpenTofu then fails. Here the plan starts again, with each missing instance as an unknown value.

use std::sync::atomic::{AtomicBool, Ordering};

use terrane_plan::PlanMode;

use super::Planner;
use crate::graph::NodeId;

pub struct Refresh {
    /// Whether expressions see the configured instances instead.
    pub foresees: bool,
    /// Whether those differ from the ones that were shown.
    differs: AtomicBool,
}

impl Refresh {
    pub fn new(foresees: bool) -> Refresh {
        Refresh { foresees, differs: AtomicBool::new(false) }
    }

    pub fn differs(&self) -> bool {
        self.differs.load(Ordering::Relaxed)
    }
}

impl Planner<'_> {
    pub(super) fn shows_what_exists(&self) -> bool {
        self.mode() == PlanMode::RefreshOnly && !self.refresh.foresees
    }

    /// Gives a managed resource its value wherever its objects are not the configured ones.
    pub(super) fn publish_existing(&self, node: NodeId) {
        let orphans = self.leftovers_of(node).iter().filter(|leftover| leftover.deposed.is_none());
        let orphans = orphans.filter_map(|orphan| Some((orphan.address, &**self.current(orphan.address)?)));
        if self.walk.publish_existing(node, orphans) {
            self.refresh.differs.store(true, Ordering::Relaxed);
        }
    }
}
