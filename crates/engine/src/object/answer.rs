//! The three ways in which a question to a provider can end: ready, deferred or failed.

use terrane_diag::Diagnostics;
use terrane_plan::DeferralReason;

/// `Ok` is ready, so that `?` passes the other two on.
pub type Answer<T> = Result<T, Unready>;

#[derive(Clone)]
pub enum Unready {
    /// It cannot be answered yet, but may be once other changes have been applied.
    Deferred(Deferral),
    Failed(Diagnostics),
}

#[derive(Clone)]
pub struct Deferral {
    pub reason: DeferralReason,
    /// The errors for a run that cannot come back to it.
    pub refusal: Diagnostics,
}

impl Deferral {
    /// For what only waits for other deferred work, and so has no errors of its own.
    pub fn upstream() -> Deferral {
        Deferral { reason: DeferralReason::DependencyDeferred, refusal: Diagnostics::new() }
    }

    /// Whether the provider lacks something for it, such as its kind.
    pub fn is_lacking(&self) -> bool {
        self.reason == DeferralReason::AbsentPrerequisite
    }
}

impl From<Diagnostics> for Unready {
    fn from(errors: Diagnostics) -> Unready {
        Unready::Failed(errors)
    }
}

/// Where nothing can wait, as in an apply, to be deferred is to fail.
impl From<Unready> for Diagnostics {
    fn from(unready: Unready) -> Diagnostics {
        match unready {
            Unready::Deferred(Deferral { refusal: errors, .. }) | Unready::Failed(errors) => errors,
        }
    }
}
