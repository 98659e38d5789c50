//! Between the protocol's small messages and our types.

use std::time::{Duration, SystemTime};

use terrane_provider::{Deferral, Problem, Stored};
use terrane_schema::msgpack;
use terrane_value::{Path, PathError, PathStep, Type, Value, json};

use crate::wire;

pub fn encode(value: &Value, ty: &Type) -> Result<wire::DynamicValue, PathError> {
    Ok(wire::DynamicValue { msgpack: msgpack::encode(value, ty)?, json: Vec::new() })
}

/// An absent value is null. That is how the kubernetes provider says that a manifest's object is gone.
pub fn decode(value: Option<&wire::DynamicValue>, ty: &Type) -> Result<Value, PathError> {
    match value {
        Some(value) if !value.msgpack.is_empty() => msgpack::decode(&value.msgpack, ty),
        Some(value) if !value.json.is_empty() => json::decode(&String::from_utf8_lossy(&value.json), ty),
        _ => Ok(Value::null(ty.clone())),
    }
}

pub fn raw_state(stored: Stored<'_>) -> wire::RawState {
    match stored {
        Stored::Json(text) => wire::RawState { json: text.into(), ..Default::default() },
        Stored::Flat(attributes) => wire::RawState { flatmap: attributes.clone(), ..Default::default() },
    }
}

pub fn problem(diagnostic: wire::Diagnostic) -> Problem {
    let (summary, detail) = (String::from_utf8_lossy(&diagnostic.summary), String::from_utf8_lossy(&diagnostic.detail));
    let problem = match diagnostic.severity {
        wire::SEVERITY_ERROR => Problem::error(summary, detail),
        // kubernetes gives no severity for a kubeconfig that is still to be written, and OpenTofu goes on.
        _ => Problem::warning(summary, detail),
    };
    problem.at(diagnostic.path.map(path).unwrap_or_default())
}

/// For the calls that have no way to pass on warnings.
pub fn first_error(diagnostics: Vec<wire::Diagnostic>) -> Result<(), Problem> {
    let error = diagnostics.into_iter().find(|diagnostic| diagnostic.severity == wire::SEVERITY_ERROR);
    error.map_or(Ok(()), |error| Err(problem(error)))
}

/// Ends at a step that selects nothing, which is how plugins point into a set.
pub fn path(path: wire::AttributePath) -> Path {
    let step = |step: wire::Step| match step {
        wire::Step { attribute: Some(name), .. } => Some(PathStep::Attribute(name.into())),
        wire::Step { key: Some(key), .. } => Some(PathStep::Key(key.into())),
        wire::Step { index, .. } => index.map(PathStep::Index),
    };
    Path(path.steps.into_iter().map_while(step).collect())
}

pub fn deferral(deferred: &wire::Deferred) -> Deferral {
    match deferred.reason {
        wire::DEFERRED_RESOURCE_CONFIG_UNKNOWN => Deferral::ResourceConfigUnknown,
        wire::DEFERRED_PROVIDER_CONFIG_UNKNOWN => Deferral::ProviderConfigUnknown,
        _ => Deferral::AbsentPrerequisite,
    }
}

/// None for a time before 1970, such as Go's zero time, which means never.
pub fn time(timestamp: Option<wire::Timestamp>) -> Option<SystemTime> {
    let wire::Timestamp { seconds, nanos } = timestamp?;
    SystemTime::UNIX_EPOCH.checked_add(Duration::new(seconds.try_into().ok()?, nanos.try_into().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_absent_value_is_null() {
        assert_eq!(decode(None, &Type::Bool).unwrap(), Value::null(Type::Bool));
        assert_eq!(decode(Some(&wire::DynamicValue::default()), &Type::Bool).unwrap(), Value::null(Type::Bool));
    }

    #[test]
    fn a_diagnostic_of_no_known_severity_is_a_warning_and_keeps_what_is_readable() {
        let steps = vec![
            wire::Step { attribute: Some("rule".into()), ..Default::default() },
            wire::Step { index: Some(0), ..Default::default() },
            wire::Step::default(),
            wire::Step { key: Some("k".into()), ..Default::default() },
        ];
        let path = Some(wire::AttributePath { steps });
        let error = problem(wire::Diagnostic { severity: 0, summary: b"a\xff".into(), detail: vec![], path });
        assert_eq!(error.severity, terrane_diag::Severity::Warning);
        assert_eq!((error.summary.as_str(), error.path.to_string().as_str()), ("a\u{fffd}", ".rule[0]"));
    }

    #[test]
    fn odd_times_mean_never() {
        assert_eq!(time(Some(wire::Timestamp { seconds: -62_135_596_800, nanos: 0 })), None);
        assert_eq!(time(Some(wire::Timestamp { seconds: i64::MAX, nanos: i32::MAX })), None);
    }
}
