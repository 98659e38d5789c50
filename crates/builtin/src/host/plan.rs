//! The steps that most plans are made of.

use terrane_provider::PlanChange;
use terrane_schema::Block;
use terrane_value::{Name, Path, Value};

use super::{Draft, Fields};

/// The plan of a create or an update. It starts as the proposed value.
pub(crate) struct Plan<'a> {
    block: &'a Block,
    /// Null for a create.
    pub prior: &'a Value,
    pub config: &'a Value,
    pub planned: Draft,
    pub replace: Vec<Path>,
}

impl<'a> Plan<'a> {
    pub(super) fn new(block: &'a Block, request: &PlanChange<'a>) -> Plan<'a> {
        let planned = Draft::of(request.proposed);
        Plan { block, prior: &request.prior.value, config: request.config, planned, replace: Vec::new() }
    }

    pub(super) fn finish(self) -> (Value, Vec<Path>) {
        (self.planned.finish(), self.replace)
    }

    pub fn is_create(&self) -> bool {
        self.prior.is_null()
    }

    pub fn changes(&self, name: &str) -> bool {
        self.planned.field(name) != self.prior.field(name)
    }

    /// Fills in defaults. Then, if anything changes, the other computed attributes that are not set become unknown.
    pub fn compute_on_change(&mut self, defaults: &[(&str, Value)]) {
        self.apply_defaults(defaults);
        if !self.planned.equals(self.prior) {
            for (name, attribute) in &self.block.attributes {
                if attribute.computed && !self.config.is_set(name) {
                    self.planned.set(name, Value::unknown(attribute.ty.clone()));
                }
            }
            self.apply_defaults(defaults);
        }
    }

    /// Fills in defaults. The other computed attributes are unknown for a new object, and then never change.
    pub fn compute_once(&mut self, defaults: &[(&str, Value)]) {
        if self.is_create() { self.compute_on_change(defaults) } else { self.apply_defaults(defaults) }
    }

    fn apply_defaults(&mut self, defaults: &[(&str, Value)]) {
        for (name, value) in defaults.iter().filter(|(name, _)| !self.config.is_set(name)) {
            self.planned.set(name, value.clone());
        }
    }

    pub fn replace_on_change(&mut self, names: &[&str]) {
        for name in names {
            if !self.is_create() && self.changes(name) {
                self.replace.push(Path::attribute(*name));
            }
        }
    }

    /// Replaces if the map changes, but not for a new key whose value is null: older releases never stored those.
    pub fn replace_on_trigger(&mut self, name: &str) {
        let (prior, config) = (self.prior.field(name), self.config.field(name));
        let is_new = |(key, value): &(Name, Value)| prior.get(key).map_or(!value.is_null(), |old| old != value);
        let differs = config.entries().unwrap_or_default().iter().any(is_new)
            || prior.entries().unwrap_or_default().iter().any(|(key, _)| config.get(key).is_none());
        if differs {
            self.replace_on_change(&[name]);
        }
    }
}
