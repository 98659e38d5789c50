//! The results of tests as plain data, and as [`text`] and [`events`].

pub mod events;
pub mod text;

use std::fmt;

use terrane_addr::{DeposedKey, Mode, Name, ResourceInstance};
use terrane_config::Config;
use terrane_diag::Diagnostics;
use terrane_plan::{NotedSecrets, Plan};
use terrane_state::State;

/// The status of a whole is the greatest of its parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Skip,
    Pass,
    /// An assertion is false.
    Fail,
    /// The run could not be carried out.
    Error,
}

pub struct FileReport {
    pub path: String,
    pub status: Status,
    pub runs: Vec<RunReport>,
}

pub struct RunReport {
    pub name: Name,
    pub status: Status,
    pub diagnostics: Diagnostics,
    /// Only from a verbose runner.
    pub product: Option<Product>,
}

pub enum Product {
    Plan(Box<Plan>, Config),
    State(State, NotedSecrets),
}

/// The result of destroying one state.
pub struct CleanUp {
    pub file: String,
    /// The last run that applied to the state.
    pub run: Name,
    pub diagnostics: Diagnostics,
    pub leftover: Option<Leftover>,
}

/// Objects that a test made and that have not been destroyed.
pub struct Leftover {
    pub file: String,
    pub run: Name,
    /// Whether the state is that of the module under test.
    pub is_main: bool,
    pub state: State,
    /// Creates that got no answer. These objects may exist, although the state lacks them.
    pub unfinished: Vec<ResourceInstance>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    pub passed: usize,
    pub failed: usize,
    pub errored: usize,
    pub skipped: usize,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Status::Skip => "skip",
            Status::Pass => "pass",
            Status::Fail => "fail",
            Status::Error => "error",
        }
    }
}

impl Leftover {
    pub fn objects(&self) -> impl Iterator<Item = (&ResourceInstance, Option<&DeposedKey>)> {
        let managed = self.state.instances.iter().filter(|(address, _)| address.resource.mode == Mode::Managed);
        managed.flat_map(|(address, instance)| instance.objects().map(move |(deposed, _)| (address, deposed)))
    }
}

impl Summary {
    pub fn add(&mut self, file: &FileReport) {
        for run in &file.runs {
            *match run.status {
                Status::Skip => &mut self.skipped,
                Status::Pass => &mut self.passed,
                Status::Fail => &mut self.failed,
                Status::Error => &mut self.errored,
            } += 1;
        }
    }

    /// Runs are skipped without an error only after an interrupt, and tests that did not run have not passed.
    pub fn status(&self) -> Status {
        let counts = [(self.errored, Status::Error), (self.failed, Status::Fail), (self.skipped, Status::Skip)];
        counts.into_iter().find(|(count, _)| *count > 0).map_or(Status::Pass, |(_, status)| status)
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} passed, {} failed", self.passed, self.failed + self.errored)?;
        if self.skipped > 0 {
            write!(f, ", {} skipped", self.skipped)?;
        }
        f.write_str(".")
    }
}
