//! Validations, preconditions, postconditions and assertions.

use terrane_config::Condition;
use terrane_diag::{Diagnostic, Diagnostics, Severity, Span};
use terrane_eval::Evaluator;
use terrane_plan::PlanMode;
use terrane_state::CheckStatus;
use terrane_syntax::ExprKind;
use terrane_value::{Type, Value, convert};

use super::{Member, Phase, Walk};
use crate::graph::NodeId;

#[derive(Clone, Copy, PartialEq)]
pub enum Rules<'a> {
    /// A failure is reported where the value was given.
    Validation(&'a Span),
    Precondition,
    Postcondition,
    OutputPrecondition,
    Assertion,
}

impl Rules<'_> {
    fn summary(self) -> &'static str {
        match self {
            Rules::Validation(_) => "Invalid value for variable",
            Rules::Precondition => "Resource precondition failed",
            Rules::Postcondition => "Resource postcondition failed",
            Rules::OutputPrecondition => "Output precondition failed",
            Rules::Assertion => "Check assertion failed",
        }
    }

    /// `None` if a false condition is not reported at all.
    fn severity(self, phase: Phase) -> Option<Severity> {
        match (self, phase) {
            (Rules::Validation(_), _) => Some(Severity::Error),
            (Rules::Precondition | Rules::Postcondition | Rules::Assertion, Phase::Validate) => None,
            (Rules::Assertion, _) => Some(Severity::Warning),
            (_, Phase::Validate | Phase::Plan(PlanMode::Normal) | Phase::Apply(PlanMode::Normal)) => {
                Some(Severity::Error)
            }
            // A condition must not keep anyone from recording or destroying what exists.
            _ => Some(Severity::Warning),
        }
    }
}

impl Walk<'_> {
    /// Evaluates the conditions of one object and records their status. An unknown one waits for apply.
    pub fn check(
        &self,
        node: NodeId,
        rules: Rules,
        conditions: &[Condition],
        evaluator: &mut Evaluator<'_>,
        object: impl FnOnce() -> String,
    ) -> Result<(), Diagnostics> {
        if conditions.is_empty() || self.phase == Phase::Inspect {
            return Ok(());
        }
        let object = object();
        let (mut status, mut failures, mut diagnostics) = (CheckStatus::Pass, Vec::new(), Diagnostics::new());
        for condition in conditions {
            // A variable's later rules may rely on the earlier ones, such as that the value is not null.
            if matches!(rules, Rules::Validation(_)) && diagnostics.has_errors() {
                break;
            }
            // OpenTofu's `validate` does not look at the types of these.
            if self.phase == Phase::Validate && matches!(rules, Rules::Precondition | Rules::Postcondition) {
                diagnostics.keep(evaluator.evaluate(&condition.condition));
                diagnostics.keep(evaluator.evaluate(&condition.error_message));
                continue;
            }
            let holds = diagnostics.keep(evaluate(evaluator, condition));
            let message = match rules {
                Rules::Validation(_) => {
                    validation_message(evaluator, condition, &mut diagnostics).filter(|_| holds == Some(Some(false)))
                }
                _ => diagnostics.keep(evaluator.evaluate(&condition.error_message)),
            };
            let message = message.and_then(|value| diagnostics.keep(as_text(&value, condition)));
            status = status.max(match holds {
                None => CheckStatus::Error,
                Some(None) => CheckStatus::Unknown,
                Some(Some(true)) => CheckStatus::Pass,
                Some(Some(false)) => CheckStatus::Fail,
            });
            let (Some(Some(false)), Some(severity)) = (holds, rules.severity(self.phase)) else { continue };

            if matches!(rules, Rules::Validation(_)) && message.as_ref().is_some_and(|message| !message.is_known()) {
                let detail = format!("{object} fails this rule, but the message uses a value that is not known yet.");
                diagnostics.push(Diagnostic::error("Invalid error message", detail).at(&condition.error_message.span));
                continue;
            }
            let shown = message.as_ref().filter(|message| message.marks().is_empty()).and_then(Value::as_str);
            if message.as_ref().is_some_and(|message| !message.marks().is_empty()) {
                let severity = if matches!(rules, Rules::Validation(_)) { severity } else { Severity::Warning };
                let detail = "The message is built from a sensitive or ephemeral value, so it is not shown.";
                diagnostics.push(
                    Diagnostic::new(severity, "Secret in an error message", detail).at(&condition.error_message.span),
                );
            }
            let text = shown.map_or("The condition is false, and its message cannot be shown.", str::trim);
            let (subject, detail) = match rules {
                Rules::Validation(given) => (given, format!("{text}\n\nThe rule is at {}.", condition.span)),
                _ => (&condition.condition.span, text.to_owned()),
            };
            let failure = Diagnostic::new(severity, rules.summary(), detail).at(subject).about(&object);
            diagnostics.push(Diagnostic { values: evaluator.value_notes(&condition.condition), ..failure });
            failures.push(text.to_owned());
        }
        self.checks.report(node, object, status, failures);
        self.sift(diagnostics)
    }

    pub fn check_preconditions(
        &self,
        node: NodeId,
        member: &Member,
        evaluator: &mut Evaluator<'_>,
    ) -> Result<(), Diagnostics> {
        let conditions = &self.graph.resource(node).declaration.lifecycle.preconditions;
        self.check(node, Rules::Precondition, conditions, evaluator, || member.address.to_string())
    }

    /// Checks the postconditions against the instance's value, and then lets expressions see it.
    pub fn conclude(
        &self,
        node: NodeId,
        member: &Member,
        evaluator: &mut Evaluator<'_>,
        value: Value,
    ) -> Result<(), Diagnostics> {
        let conditions = &self.graph.resource(node).declaration.lifecycle.postconditions;
        if !conditions.is_empty() {
            evaluator.bind("self", value.clone());
            self.check(node, Rules::Postcondition, conditions, evaluator, || member.address.to_string())?;
        }
        member.set(value);
        Ok(())
    }

    pub(super) fn expect_checks(&self, node: NodeId, objects: impl Iterator<Item = String>) {
        let declared = &self.graph.nodes[node];
        if declared.has_conditions() {
            let groups = declared.as_resource().map_or(1, |resource| {
                let lifecycle = &resource.declaration.lifecycle;
                usize::from(!lifecycle.preconditions.is_empty()) + usize::from(!lifecycle.postconditions.is_empty())
            });
            self.checks.expect(node, objects, groups);
        }
    }
}

/// `None` if the result is not known yet.
fn evaluate(evaluator: &mut Evaluator<'_>, condition: &Condition) -> Result<Option<bool>, Diagnostics> {
    let value = evaluator.evaluate(&condition.condition)?;
    match convert(&value, &Type::Bool) {
        Ok(result) if !result.is_null() => Ok(result.as_bool()),
        _ => Err(Diagnostic::error("Invalid condition", "It must be true or false.")
            .at(&condition.condition.span)
            .into()),
    }
}

/// In JSON, the message of a variable was once plain text, and still is where it fails as a template.
fn validation_message(
    evaluator: &mut Evaluator<'_>,
    condition: &Condition,
    diagnostics: &mut Diagnostics,
) -> Option<Value> {
    let expr = &condition.error_message;
    match (evaluator.evaluate(expr), &expr.kind) {
        (Err(errors), ExprKind::JsonString(string)) => {
            let causes: Vec<&str> = errors.iter().map(|error| error.detail.as_str()).collect();
            let detail = format!("It fails as a template, so it is taken as plain text. {}", causes.join(" "));
            diagnostics.push(Diagnostic::warning("Invalid error message", detail).at(&expr.span));
            Some(Value::string(&string.text))
        }
        (result, _) => diagnostics.keep(result),
    }
}

fn as_text(value: &Value, condition: &Condition) -> Result<Value, Diagnostics> {
    match convert(value, &Type::String) {
        Ok(text) if !text.is_null() => Ok(text),
        _ => Err(Diagnostic::error("Invalid error message", "It must be a string.")
            .at(&condition.error_message.span)
            .into()),
    }
}
