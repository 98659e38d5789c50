//! The figures of a run.

use std::collections::BTreeMap;
use std::fmt;

#[derive(Default)]
pub struct Tally {
    /// What was tried, which shows how much a run without differences is worth.
    covered: BTreeMap<String, u64>,
    known: BTreeMap<&'static str, u64>,
    unlisted: u64,
}

impl Tally {
    pub fn cover(&mut self, what: impl Into<String>) {
        *self.covered.entry(what.into()).or_default() += 1;
    }

    pub fn known(&mut self, kind: &'static str) {
        *self.known.entry(kind).or_default() += 1;
    }

    pub fn unlisted(&mut self) {
        self.unlisted += 1;
    }

    pub fn agrees(&self) -> bool {
        self.unlisted == 0
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (what, count) in &self.covered {
            writeln!(f, "{count:>7} {what}")?;
        }
        for (kind, count) in &self.known {
            writeln!(f, "{count:>7} known: {kind}")?;
        }
        writeln!(f, "{:>7} with a difference that is not listed", self.unlisted)
    }
}
