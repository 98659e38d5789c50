//! Failed conditions, and what `expect_failures` makes of them.

use std::collections::BTreeSet;
use std::fmt;

use terrane_addr::{ResourceInstance, Target};
use terrane_config::{Condition, Config, Module};
use terrane_diag::{Diagnostic, Diagnostics, Severity, Span};
use terrane_state::{CheckKind, CheckResult, CheckStatus};

use crate::file::Checkable;

/// Whose condition a diagnostic reports as false.
enum Failure {
    InRoot(Checkable),
    /// No test can expect it, and like any failed check it is an error in a test.
    CheckInChild,
}

/// Tells the failed conditions among the diagnostics of one plan or apply.
pub struct Failures<'a> {
    pub config: &'a Config,
    pub checks: &'a [CheckResult],
}

impl Failures<'_> {
    /// Drops the failures that were expected. Other failed checks, and expected failures that did not come, are errors.
    pub fn judge(&self, expected: &[(Checkable, Span)], diagnostics: Diagnostics) -> Diagnostics {
        let (mut kept, mut met) = (Diagnostics::new(), BTreeSet::new());
        for diagnostic in diagnostics {
            let Some(failure) = self.failure(&diagnostic) else {
                kept.push(diagnostic);
                continue;
            };
            let matches: Vec<_> = (0..expected.len()).filter(|&at| failure.meets(&expected[at].0)).collect();
            if matches.is_empty() {
                kept.push(Diagnostic { severity: Severity::Error, ..diagnostic });
            }
            met.extend(matches);
        }
        for (_, (object, span)) in expected.iter().enumerate().filter(|(at, _)| !met.contains(at)) {
            let detail = format!("The run expects a condition of {object} to fail, and none did.");
            kept.push(Diagnostic::error("Expected failure did not happen", detail).at(span));
        }
        kept
    }

    /// For the plan before an apply. Checks are left to the apply, and an error ends the run even if it was expected.
    pub fn before_apply(&self, expected: &[(Checkable, Span)], diagnostics: Diagnostics) -> Diagnostics {
        let mut kept = Diagnostics::new();
        for diagnostic in diagnostics {
            let failure = self.failure(&diagnostic);
            if failure.is_some() && !diagnostic.is_error() {
                continue;
            }
            if let Some((object, span)) = expected.iter().find(|(it, _)| failure.as_ref().is_some_and(|f| f.meets(it)))
            {
                let detail = format!(
                    "{object} failed while planning, so the apply that this run asks for cannot start. To expect \
                     this failure, set command = plan."
                );
                kept.push(Diagnostic::warning("Expected failure came too early", detail).at(span));
            }
            kept.push(diagnostic);
        }
        kept
    }

    /// A run that only plans cannot pass a check that waits for apply.
    pub fn undecided_checks(&self) -> Diagnostics {
        let objects = self.checks.iter().filter(|it| it.kind == CheckKind::Check).flat_map(|it| &it.objects);
        let undecided = objects.filter(|object| object.status == CheckStatus::Unknown).filter_map(|object| {
            let (module, name) = self.owner(&object.address, "check")?;
            let detail = "The result depends on values that only an apply gives, and this run only plans.";
            let span = module.checks.get(name)?.asserts.first()?.condition.span.clone();
            Some(Diagnostic::warning("Check cannot be decided", detail).at(&span).about(&object.address))
        });
        undecided.collect()
    }

    fn failure(&self, diagnostic: &Diagnostic) -> Option<Failure> {
        let address = diagnostic.address.as_deref()?;
        let is_at =
            |rules: &[Condition]| rules.iter().any(|rule| Some(&rule.condition.span) == diagnostic.subject.as_ref());
        let check = |is_root, name: &str| match is_root {
            true => Failure::InRoot(Checkable::Check(name.into())),
            false => Failure::CheckInChild,
        };
        if let Some((module, name)) = self.owner(address, "check")
            && module.checks.get(name).is_some_and(|block| is_at(&block.asserts))
        {
            return Some(check(address.starts_with("check."), name));
        }
        let in_root = |object| diagnostic.is_error().then_some(Failure::InRoot(object));
        if let Some(name) = address.strip_prefix("var.") {
            return in_root(Checkable::Variable(name.into()));
        }
        if let Some(name) = address.strip_prefix("output.") {
            return in_root(Checkable::Output(name.into()));
        }

        let instance: ResourceInstance = address.parse().ok()?;
        let module = &self.config.node(self.config.find(&instance.module.path())?).module;
        let resource = module.resources.get(&instance.resource)?;
        if let Some(name) = &resource.check {
            // The engine reports the errors of a check's data source as warnings, and as that check's failures.
            let mut objects = self.checks.iter().flat_map(|result| &result.objects);
            let failed = objects.any(|object| {
                object.address.ends_with(&format!("check.{name}")) && object.failures.contains(&diagnostic.summary)
            });
            return failed.then(|| check(instance.module.is_root(), name));
        }
        let is_condition = is_at(&resource.lifecycle.preconditions) || is_at(&resource.lifecycle.postconditions);
        in_root(Checkable::Resource(Target::Instance(instance))).filter(|_| is_condition)
    }

    /// The module and the name in an address such as `module.a[0].check.b`.
    fn owner<'t>(&self, address: &'t str, kind: &str) -> Option<(&Module, &'t str)> {
        let (rest, name) = address.rsplit_once('.')?;
        let path = match rest.strip_suffix(kind)? {
            "" => return Some((self.config.root(), name)),
            module => module.strip_suffix('.')?.parse::<Target>().ok()?.module().path(),
        };
        Some((&self.config.node(self.config.find(&path)?).module, name))
    }
}

impl Failure {
    fn meets(&self, expected: &Checkable) -> bool {
        match (self, expected) {
            (Failure::InRoot(Checkable::Resource(Target::Instance(failed))), Checkable::Resource(target)) => {
                target.contains(failed)
            }
            (Failure::InRoot(failed), _) => failed == expected,
            (Failure::CheckInChild, _) => false,
        }
    }
}

impl fmt::Display for Checkable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Checkable::Variable(name) => write!(f, "var.{name}"),
            Checkable::Output(name) => write!(f, "output.{name}"),
            Checkable::Check(name) => write!(f, "check.{name}"),
            Checkable::Resource(target) => target.fmt(f),
        }
    }
}
