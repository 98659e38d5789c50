//! What one round of an apply left for the next.

use rustc_hash::FxHashSet;
use terrane_addr::{ModuleInstance, ModuleStep, Name, Resource, ResourceInstance, Target};
use terrane_plan::Deferred;

/// Only this is planned again. Anything else might be changed a second time, and was not announced.
#[derive(Default)]
pub struct Remainder<'p> {
    instances: FxHashSet<&'p ResourceInstance>,
    /// Instances of which only a delete is left.
    removals: FxHashSet<&'p ResourceInstance>,
    /// Resources whose instances were not known.
    resources: FxHashSet<(&'p ModuleInstance, &'p Resource)>,
    /// Module calls whose instances were not known, by the caller and the name.
    calls: FxHashSet<(&'p [ModuleStep], &'p Name)>,
}

impl<'p> Remainder<'p> {
    pub fn new(deferred: impl IntoIterator<Item = &'p Deferred>) -> Remainder<'p> {
        let mut remainder = Remainder::default();
        for item in deferred {
            match &item.address {
                Target::Instance(address) if item.is_removal() => remainder.removals.extend([address]),
                Target::Instance(address) => remainder.instances.extend([address]),
                Target::Resource(whole) => remainder.resources.extend([(&whole.module, &whole.resource)]),
                Target::Module(module) => {
                    remainder.calls.extend(module.split_last().map(|(last, caller)| (caller, &last.name)))
                }
            }
        }
        remainder
    }

    pub fn has(&self, address: &ResourceInstance) -> bool {
        let module = &address.module;
        self.instances.contains(address)
            || self.resources.contains(&(module, &address.resource))
            || (0..module.len()).any(|depth| self.calls.contains(&(&module[..depth], &module[depth].name)))
    }

    /// Also if only its delete, or that of a deposed object, is left.
    pub fn touches(&self, address: &ResourceInstance) -> bool {
        self.removals.contains(address) || self.has(address)
    }
}
