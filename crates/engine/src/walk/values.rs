//! Variables, locals and outputs.

use terrane_config::{Check, Local, Output, Variable};
use terrane_diag::{Diagnostic, Diagnostics, Span};
use terrane_value::{Marks, Type, Value};

use super::scope::any_value;
use super::{Frame, Phase, Rules, Walk};
use crate::graph::{NodeId, ROOT};

impl Walk<'_> {
    pub(super) fn evaluate_variable(
        &self,
        node: NodeId,
        variable: &Variable,
        frame: &Frame,
    ) -> Result<(), Diagnostics> {
        let lacking = variable.default.is_none() && !self.inputs.contains_key(&variable.name);
        let unset = self.phase == Phase::Validate || (self.phase == Phase::Inspect && lacking);
        let (given, argument) = match self.argument(variable, frame)? {
            Some((value, span)) => (Some(value), Some(span)),
            None if frame.module != ROOT => (None, None),
            None if unset => (Some(any_value(variable)), None),
            None => (self.inputs.get(&variable.name).map(|input| input.value.clone()), None),
        };
        let value = variable.prepare(given.as_ref()).map_err(|reason| {
            let origin = match (argument, self.inputs.get(&variable.name)) {
                (Some(span), _) => format!("\n\nThe value is given at {span}."),
                (None, Some(input)) if frame.module == ROOT => format!("\n\nThe value comes from {}.", input.origin),
                _ => String::new(),
            };
            let summary = if given.is_some() { "Invalid value for variable" } else { "No value for required variable" };
            // OpenTofu reports a forbidden null where it is written, and a wrong type at the declaration.
            let written =
                argument.or_else(|| self.inputs.get(&variable.name).filter(|_| frame.module == ROOT)?.span.as_ref());
            let subject = written.filter(|_| !variable.nullable && given.as_ref().is_some_and(Value::is_null));
            Diagnostic::error(summary, format!("{}: {reason}{origin}", self.object_name(node, frame)))
                .at(subject.unwrap_or(&variable.span))
        })?;

        if variable.sensitive || variable.ephemeral {
            self.engine.confide(None, &value);
        }
        let subject = argument.unwrap_or(&variable.span);
        if !variable.ephemeral && value.deep_marks().contains(Marks::EPHEMERAL) {
            let detail = format!("Declare {} with `ephemeral = true` to pass it this value.", self.graph.name(node));
            return Err(Diagnostic::error("Ephemeral value for a lasting variable", detail).at(subject).into());
        }
        if let Some(message) = &variable.deprecated
            && self.phase != Phase::Validate
            && (argument.is_some() || given.is_some_and(|value| !value.is_null() && value.is_known()))
        {
            let detail = format!("{} is deprecated: {message}", self.graph.name(node));
            self.warn(Diagnostic::warning("Deprecated variable", detail).at(subject));
        }

        let scope = self.scope(frame);
        let mut evaluator = scope.evaluator();
        // While validating, only the variable's own rules see what it was given.
        if self.phase == Phase::Validate && !variable.validations.is_empty() && value.is_known() {
            let all = self.graph.config.node(frame.module).module.variables.iter();
            let others = all.map(|(name, other)| (name.clone(), any_value(other)));
            evaluator.bind("var", Value::object(others.chain([(variable.name.clone(), value.clone())])));
        }
        self.publish(node, frame, value);
        let name = || self.object_name(node, frame);
        self.check(node, Rules::Validation(subject), &variable.validations, &mut evaluator, name)
    }

    /// What the module's call passes for a variable, and where.
    fn argument(&self, variable: &Variable, frame: &Frame) -> Result<Option<(Value, &Span)>, Diagnostics> {
        let (Some(call), Some(parent)) = (self.graph.call_of(frame.module), self.parent(frame)) else {
            return Ok(None);
        };
        let Some(argument) = self.graph.call(call).declaration.arguments.get(&variable.name) else { return Ok(None) };
        let scope = self.scope(parent);
        let mut evaluator = scope.evaluator_with(&frame.binding);
        if let Some(called) = parent.calls[self.graph.nodes[call].slot].get().filter(|called| called.frames.len() > 1) {
            evaluator = evaluator.with_memo(&called.arguments);
        }
        Ok(Some((evaluator.evaluate(&argument.expr)?, &argument.expr.span)))
    }

    pub(super) fn evaluate_local(&self, node: NodeId, local: &Local, frame: &Frame) -> Result<(), Diagnostics> {
        let value = self.scope(frame).evaluator().evaluate(&local.expr)?;
        self.publish(node, frame, value);
        Ok(())
    }

    pub(super) fn evaluate_output(&self, node: NodeId, output: &Output, frame: &Frame) -> Result<(), Diagnostics> {
        if let Some(outputs) = self.engine.overrides.outputs.get(&self.graph.config.node(frame.module).path) {
            self.publish(node, frame, outputs.get(&output.name).cloned().unwrap_or(Value::null(Type::Dynamic)));
            return Ok(());
        }
        let scope = self.scope(frame);
        let mut evaluator = scope.evaluator();
        self.check(node, Rules::OutputPrecondition, &output.preconditions, &mut evaluator, || {
            self.object_name(node, frame)
        })?;
        let mut value = self.pinned_value(node, frame, &output.expr)?;

        let refuse = |summary, detail: &str| Err(Diagnostic::error(summary, detail).at(&output.span).into());
        if output.ephemeral && frame.module == ROOT {
            return refuse(
                "Ephemeral root output",
                "An output of the root module is stored, so it cannot be ephemeral.",
            );
        }
        if value.deep_marks().contains(Marks::EPHEMERAL) && !output.ephemeral {
            let detail = "Only an output of a child module, declared with `ephemeral = true`, may return this value.";
            return refuse("Ephemeral value in an output", detail);
        }
        if value.deep_marks().contains(Marks::SENSITIVE) && !output.sensitive && frame.module == ROOT {
            return refuse(
                "Sensitive value in an output",
                "Add `sensitive = true` to confirm that it may be exported.",
            );
        }
        if frame.module == ROOT
            && let Err(error) = terrane_state::Output::new(&value.unknown_as_null(), false)
        {
            return refuse("Output cannot be stored", &format!("{error}."));
        }
        if output.sensitive {
            value = value.with_marks(Marks::SENSITIVE);
        }
        if output.ephemeral {
            value = value.with_marks(Marks::EPHEMERAL);
        }
        self.publish(node, frame, value);
        Ok(())
    }

    pub(super) fn evaluate_check(&self, node: NodeId, check: &Check, frame: &Frame) -> Result<(), Diagnostics> {
        let name = || self.object_name(node, frame);
        if let Some(data) = check.data.as_ref().and_then(|data| self.graph.names(frame.module).resources.get(data))
            && let Some(failures) = self.checks.failed_read(*data, frame.index)
        {
            self.checks.fail(node, name(), failures);
            return Ok(());
        }
        self.check(node, Rules::Assertion, &check.asserts, &mut self.scope(frame).evaluator(), name)
    }

    /// Such as `module.a[0].output.b`.
    pub(super) fn object_name(&self, node: NodeId, frame: &Frame) -> String {
        let name = self.graph.local_name(node);
        if frame.address.is_root() { name } else { format!("{}.{name}", frame.address) }
    }
}
