//! Calls of provider-defined functions.

use std::sync::Arc;

use terrane_diag::{Diagnostic, Diagnostics, did_you_mean};
use terrane_eval::ProviderFunction;
use terrane_functions::CallError;
use terrane_provider::{FunctionSignature, Provider};
use terrane_syntax::Ident;
use terrane_value::{Marks, Value, convert};

use super::Scope;

pub struct Function {
    provider: Arc<dyn Provider>,
    name: String,
    signature: FunctionSignature,
}

impl Scope<'_> {
    /// `name` is `provider::NAME::FUNCTION` or `provider::NAME::ALIAS::FUNCTION`.
    pub(super) fn find_function(&self, name: &Ident) -> Result<Function, Diagnostics> {
        let error = |detail: String| Diagnostic::error("Unknown provider function", detail).at(name.span);
        let parts: Vec<&str> = name.text.split("::").collect();
        let ([_, local_name, function] | [_, local_name, _, function]) = parts[..] else {
            return Err(error("A provider's function is called as provider::NAME::FUNCTION.".to_owned()).into());
        };
        let module = &self.walk.graph.config.node(self.module).module;
        let Some(required) = module.required_providers.get(local_name) else {
            return Err(error(format!(
                "Add {local_name:?} to this module's required_providers to call its functions."
            ))
            .into());
        };
        let provider = self.walk.engine.pool.any(&required.provider)?;
        let functions = provider.functions().map_err(|problem| Diagnostic::from(problem).at(name.span))?;
        let Some(signature) = functions.get(function) else {
            let hint = did_you_mean(function, functions.keys());
            let detail = format!(
                "The schema of {} has no function {function:?}.{hint} \
                 Functions that exist only once a provider is configured are not supported.",
                required.provider
            );
            return Err(error(detail).into());
        };
        Ok(Function { provider: provider.clone(), name: function.to_owned(), signature: signature.clone() })
    }
}

impl ProviderFunction for Function {
    fn call(&self, arguments: &[Value]) -> Result<Value, CallError> {
        let FunctionSignature { parameters, variadic, returns, .. } = &self.signature;
        if arguments.len() < parameters.len() || (arguments.len() > parameters.len() && variadic.is_none()) {
            let least = if variadic.is_some() { "at least " } else { "" };
            let message = format!("it takes {least}{} arguments, not {}", parameters.len(), arguments.len());
            return Err(CallError { message, argument: None });
        }

        let (mut marks, mut known, mut plain) = (Marks::NONE, true, Vec::new());
        for (at, (argument, parameter)) in
            arguments.iter().zip(parameters.iter().chain(variadic.iter().cycle())).enumerate()
        {
            let fault = |message: String| CallError { message, argument: Some(at) };
            if argument.is_null() && !parameter.allow_null {
                return Err(fault("it must not be null".to_owned()));
            }
            marks |= argument.deep_marks();
            known &= parameter.allow_unknown || argument.is_wholly_known();
            plain.push(convert(argument, &parameter.ty).map_err(|error| fault(error.to_string()))?.unmarked());
        }
        if !known {
            return Ok(Value::unknown(returns.clone()).with_marks(marks));
        }
        self.provider.call_function(&self.name, &plain).map(|result| result.with_marks(marks)).map_err(|error| {
            let hidden = "the provider's message is hidden, since an argument is sensitive";
            let message = if marks.is_empty() { error.message } else { hidden.to_owned() };
            CallError { message, argument: error.argument.filter(|&at| at < arguments.len()) }
        })
    }
}
