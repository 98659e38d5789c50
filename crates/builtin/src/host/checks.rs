//! Validation of a configuration. An unknown value passes every check, and no message shows a value.

use terrane_provider::Problem;
use terrane_schema::Block;
use terrane_value::{Path, PathStep, Value};

use super::Fields;

pub(crate) struct Checks<'a> {
    pub config: &'a Value,
    pub problems: Vec<Problem>,
}

/// The error for an argument that breaks a rule, which is phrased like "be at least 1".
pub(crate) fn invalid(name: &str, rule: impl std::fmt::Display) -> Problem {
    Problem::error("Invalid argument value", format!("The argument {name} must {rule}.")).at(Path::attribute(name))
}

impl<'a> Checks<'a> {
    pub(super) fn run(block: &Block, config: &'a Value, validate: impl FnOnce(&mut Checks<'a>)) -> Vec<Problem> {
        let mut checks = Checks { config, problems: Vec::new() };
        checks.follows_schema(block, config, &Path::default());
        validate(&mut checks);
        checks.problems
    }

    fn follows_schema(&mut self, block: &Block, object: &Value, path: &Path) {
        for (name, value) in object.entries().unwrap_or_default() {
            let here = || path.child(PathStep::Attribute(name.clone()));
            if let Some(attribute) = block.attributes.get(name) {
                let rule = match (value.is_null(), value.as_number()) {
                    (true, _) if attribute.required => "be set, and not to null",
                    (false, _) if !attribute.required && !attribute.optional => "not be set: the provider computes it",
                    // No built-in has an argument that takes fractions.
                    (_, Some(number)) if attribute.ty.is_primitive() && number.to_i64().is_none() => {
                        "be a whole number that fits in 64 bits"
                    }
                    _ => continue,
                };
                self.problems.push(invalid(name, rule).at(here()));
            } else if let Some(nested) = block.blocks.get(name) {
                for (index, object) in (0..).zip(value.elements().unwrap_or_default()) {
                    self.follows_schema(&nested.block, object, &here().child(PathStep::Index(index)));
                }
            }
        }
    }

    pub fn require(&mut self, holds: bool, name: &str, rule: &str) {
        if !holds {
            self.problems.push(invalid(name, rule));
        }
    }

    pub fn at_least(&mut self, name: &str, least: i64) {
        if self.config.integer(name).is_some_and(|value| value < least) {
            self.problems.push(invalid(name, format_args!("be at least {least}")));
        }
    }

    pub fn text(&mut self, name: &str, test: impl FnOnce(&str) -> bool, rule: &str) {
        self.require(self.config.field(name).as_str().is_none_or(test), name, rule);
    }

    pub fn at_least_one(&mut self, names: &[&str]) {
        if !names.iter().any(|name| self.config.is_set(name)) {
            self.problems.push(Problem::error("Missing argument", format!("Set one of {}.", names.join(", "))));
        }
    }

    pub fn exactly_one(&mut self, names: &[&str]) {
        self.at_least_one(names);
        let mut certain = names.iter().filter(|name| self.config.is_set(name) && self.config.field(name).is_known());
        if let (Some(first), Some(second)) = (certain.next(), certain.next()) {
            let detail = format!("Both {first} and {second} are set. Set only one of {}.", names.join(", "));
            self.problems.push(Problem::error("Conflicting arguments", detail).at(Path::attribute(*second)));
        }
    }

    pub fn deprecated_argument(&mut self, name: &str, advice: &str) {
        if self.config.is_set(name) && self.config.field(name).is_known() {
            let detail = format!("The argument {name} is deprecated. {advice}");
            self.problems.push(Problem::warning("Deprecated argument", detail).at(Path::attribute(name)));
        }
    }

    pub fn deprecated_type(&mut self, advice: &str) {
        self.problems.push(Problem::warning("Deprecated resource type", advice));
    }
}
