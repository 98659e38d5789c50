//! Calls of provider-defined functions.

use std::sync::Arc;

use terrane_addr::InstanceKey;
use terrane_config::ModuleId;
use terrane_diag::{Diagnostic, Result, did_you_mean};
use terrane_eval::{CallError, ProviderFunction};
use terrane_provider::{FunctionSignature, Provider};
use terrane_syntax::Ident;
use terrane_value::{Marks, Value, convert};

use super::tables::Walk;
use crate::graph::FunctionSource;

struct Function {
    provider: Arc<dyn Provider>,
    name: String,
    signature: FunctionSignature,
}

/// A function that only a configured provider could tell of, where none is configured.
struct Unresolved;

impl ProviderFunction for Unresolved {
    fn call(&self, arguments: &[Value]) -> Result<Value, CallError> {
        Ok(arguments.iter().fold(Value::dynamic(), |result, argument| result.with_marks(argument.deep_marks())))
    }
}

pub fn find_function(walk: &Walk, module: ModuleId, name: &Ident) -> Result<Box<dyn ProviderFunction>> {
    let FunctionSource { function, provider, node } = walk.graph().function_source(module, name, &walk.engine.pool)?;
    let provider = match node.map(|node| walk.connections.find(node, &InstanceKey::None)) {
        None => walk.engine.pool.any(&provider)?,
        Some(Some(connection)) => &connection.provider,
        Some(None) => return Ok(Box::new(Unresolved)),
    };
    let functions = provider.functions().map_err(|problem| Diagnostic::from(problem).at(&name.span))?;
    let Some(signature) = functions.get(function) else {
        let detail = format!("The provider has no function {function:?}.{}", did_you_mean(function, functions.keys()));
        return Err(Diagnostic::error("Unknown provider function", detail).at(&name.span).into());
    };
    Ok(Box::new(Function { provider: provider.clone(), name: function.to_owned(), signature: signature.clone() }))
}

impl ProviderFunction for Function {
    fn call(&self, arguments: &[Value]) -> Result<Value, CallError> {
        let FunctionSignature { parameters, variadic, returns, .. } = &self.signature;
        if arguments.len() < parameters.len() || (arguments.len() > parameters.len() && variadic.is_none()) {
            let least = if variadic.is_some() { "at least " } else { "" };
            let message = format!("it takes {least}{} arguments, not {}", parameters.len(), arguments.len());
            return Err(CallError::new(message, None));
        }

        let (mut marks, mut known, mut plain) = (Marks::NONE, true, Vec::new());
        for (at, (argument, parameter)) in
            arguments.iter().zip(parameters.iter().chain(variadic.iter().cycle())).enumerate()
        {
            let fault = |message: String| CallError::new(message, Some(at));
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
            CallError::new(message, error.argument.filter(|&at| at < arguments.len()))
        })
    }
}
