//! What one round of an apply left for the next.

use rustc_hash::FxHashSet;
use terrane_addr::{ResourceInstance, Target};
use terrane_plan::Deferred;

/// Only this is planned again. Anything else might be changed a second time, and was not announced.
#[derive(Default)]
pub struct Remainder<'p> {
    instances: FxHashSet<&'p ResourceInstance>,
    /// Instances of which only a delete is left.
    removals: FxHashSet<&'p ResourceInstance>,
    /// Resources and modules whose instances were not known.
    wholes: Vec<&'p Target>,
}

impl<'p> Remainder<'p> {
    pub fn new(deferred: impl IntoIterator<Item = &'p Deferred>) -> Remainder<'p> {
        let mut remainder = Remainder::default();
        for item in deferred {
            match &item.address {
                Target::Instance(address) if item.is_removal() => drop(remainder.removals.insert(address)),
                Target::Instance(address) => drop(remainder.instances.insert(address)),
                whole => remainder.wholes.push(whole),
            }
        }
        remainder
    }

    pub fn has(&self, address: &ResourceInstance) -> bool {
        self.instances.contains(address) || self.wholes.iter().any(|whole| whole.contains(address))
    }

    /// Also if only its delete, or that of a deposed object, is left.
    pub fn touches(&self, address: &ResourceInstance) -> bool {
        self.removals.contains(address) || self.has(address)
    }
}
