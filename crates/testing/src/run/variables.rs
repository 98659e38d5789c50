//! The values of variables in one run, and the expressions of a test file that are evaluated before its plan.

use std::collections::BTreeMap;

use terrane_addr::Name;
use terrane_config::{Input, InputValues, Module, Outside};
use terrane_diag::{Diagnostic, Diagnostics, Result, did_you_mean};
use terrane_eval::{Context, Evaluator, Phase, Scope};
use terrane_syntax::{Expr, StepKind, Traversal};
use terrane_value::{Marks, Value};

use crate::file::{Run, TestFile};

/// By the name of a run that has applied: its outputs, as an object.
pub type Outputs = BTreeMap<Name, Value>;

/// What `var` and `run` mean at some place in a test file.
pub struct Names<'a> {
    /// A value that cannot be worked out is an error only where it is used. So a file can set a variable from a run
    /// that itself has no use for it.
    variables: BTreeMap<Name, Result<Input>>,
    outputs: &'a Outputs,
    root: &'a Module,
    context: Context,
}

impl<'a> Names<'a> {
    pub fn of_run(file: &TestFile, run: &Run, root: &'a Module, outside: Outside, outputs: &'a Outputs) -> Names<'a> {
        let timestamp = jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string().into();
        let context = Context::new(Phase::Apply { timestamp }, outside.context);
        let mut names = Names { variables: BTreeMap::new(), outputs, root, context };
        let given = outside.inputs;
        for name in given.names().chain(root.variables.keys().filter(|name| given.contains(name))) {
            let undeclared = |value| Input { value, span: None, origin: "outside the test file".into() };
            let input = match root.variables.get(name) {
                Some(variable) => given.get(variable).transpose(),
                None => given.get_undeclared(name).map(|value| value.map(undeclared)),
            };
            names.variables.extend(input.map(|input| (name.clone(), input)));
        }
        // As in OpenTofu, no `variables` block sees the values of one, so all are evaluated before any is added.
        let written: BTreeMap<_, _> = file.variables.iter().chain(&run.variables).collect();
        let input = |expr: &Expr| {
            Ok(Input { value: names.evaluate(expr)?, span: Some(expr.span.clone()), origin: expr.span.to_string() })
        };
        let written: Vec<_> = written.into_iter().map(|(name, expr)| (name.clone(), input(expr))).collect();
        names.variables.extend(written);
        names
    }

    pub fn evaluate(&self, expr: &Expr) -> Result<Value> {
        Evaluator::new(&self.context, self).evaluate(expr)
    }

    /// The values for the variables that the module declares.
    pub fn inputs(&self) -> Result<InputValues> {
        let (mut inputs, mut diagnostics) = (BTreeMap::new(), Diagnostics::new());
        for (name, variable) in &self.root.variables {
            match self.variables.get(name) {
                Some(input) => inputs.extend(diagnostics.keep(input.clone()).map(|input| (name.clone(), input))),
                None if variable.default.is_some() => {}
                None => {
                    let detail =
                        format!("Set {name:?} in a variables block, or with -var, -var-file or TF_VAR_{name}.");
                    diagnostics.push(Diagnostic::error("No value for a required variable", detail).at(&variable.span));
                }
            }
        }
        diagnostics.into_result(inputs)
    }

    /// As in OpenTofu, a test sees the value as it was given, not converted to the variable's type.
    pub fn variable(&self, name: &str) -> Option<Result<Value>> {
        let declared = self.root.variables.get(name);
        let value = match self.variables.get(name) {
            Some(Ok(input)) => declared.map_or(input.value.clone(), |variable| variable.ty.with_defaults(&input.value)),
            Some(Err(errors)) => return Some(Err(errors.clone())),
            None => declared?.default.clone()?,
        };
        let is_secret = declared.is_some_and(|variable| variable.sensitive || variable.ephemeral);
        Some(Ok(if is_secret { value.with_marks(Marks::SENSITIVE) } else { value }))
    }

    fn known_variables(&self) -> impl Iterator<Item = &Name> {
        self.variables.keys().chain(self.root.variables.keys())
    }
}

/// The name in `var.NAME` or `var["NAME"]`.
pub fn first_name(traversal: &Traversal) -> Option<&Name> {
    match &traversal.steps.first()?.kind {
        StepKind::Attribute(name) | StepKind::Key(name) => Some(name),
        StepKind::Index(_) => None,
    }
}

impl Scope for Names<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize)> {
        let detail = match (traversal.root.text.as_str(), first_name(traversal)) {
            ("var", Some(name)) => match self.variable(name) {
                Some(value) => return Ok((value?, 1)),
                None => format!(
                    "No value for {name:?} is visible here. A variables block sees only defaults and the values from \
                     outside the test file.{}",
                    did_you_mean(name, self.known_variables())
                ),
            },
            ("run", Some(name)) => match self.outputs.get(name) {
                Some(outputs) => return Ok((outputs.clone(), 1)),
                None => format!(
                    "No earlier run named {name:?} has applied, and only such a run has outputs.{}",
                    did_you_mean(name, self.outputs.keys())
                ),
            },
            _ => format!("{traversal} cannot be used here. Only var.NAME and run.NAME.OUTPUT can."),
        };
        Err(Diagnostic::error("Invalid reference", detail).at(&traversal.span()).into())
    }
}
