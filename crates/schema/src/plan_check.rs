//! Whether a provider's plan keeps to the configuration.

use terrane_value::{PathError, PathStep, Value};

use crate::shape::Shape;
use crate::{Attribute, Block, Nesting};

/// A provider may fill computed attributes that are not set, and may keep a prior value in place of a configured one.
/// Each other departure from the configuration is an error.
pub fn check_plan(block: &Block, prior: &Value, config: &Value, planned: &Value) -> Vec<PathError> {
    check_object(Shape::of(block), Some(prior), config, planned)
}

pub(crate) fn fault(message: impl Into<String>) -> Vec<PathError> {
    vec![PathError::new(message)]
}

pub(crate) fn within(errors: Vec<PathError>, step: impl Fn() -> PathStep) -> impl Iterator<Item = PathError> {
    errors.into_iter().map(move |error| error.within(step()))
}

/// The verdict when either side is null or unknown. None if both have content to compare.
fn check_presence(config: &Value, planned: &Value) -> Option<Vec<PathError>> {
    Some(match (config.is_null(), planned.is_null()) {
        (true, true) => Vec::new(),
        (false, true) => fault("the configuration sets this, but the plan leaves it out"),
        (true, false) => fault("the plan has this, but the configuration does not"),
        _ => match (config.is_known(), planned.is_known()) {
            (true, true) => return None,
            (false, false) => Vec::new(),
            (true, false) => fault("the configuration sets this, but the plan has it unknown as a whole"),
            (false, true) => fault("the configuration is not known yet, but the plan has a value"),
        },
    })
}

fn check_object(shape: Shape<'_>, prior: Option<&Value>, config: &Value, planned: &Value) -> Vec<PathError> {
    if let Some(verdict) = check_presence(config, planned) {
        return verdict;
    }
    let mut errors = Vec::new();
    for (name, member, config) in shape.members(config) {
        let prior = prior.and_then(|prior| prior.get(name));
        let found = match (planned.get(name), member.attribute, member.nested) {
            (None, ..) => fault("the plan lacks this attribute"),
            (Some(planned), ..) if planned == config => continue,
            (Some(planned), Some(attribute), _) if may_differ(attribute, prior, config, planned) => continue,
            (Some(planned), _, Some((nesting, inner))) => check_nested(nesting, inner, prior, config, planned),
            _ if config.is_null() => fault("the plan has a value, but the attribute is neither set nor computed"),
            _ => fault("the planned value is neither the configured one nor the prior one"),
        };
        errors.extend(within(found, || PathStep::Attribute(name.clone())));
    }
    errors
}

fn may_differ(attribute: &Attribute, prior: Option<&Value>, config: &Value, planned: &Value) -> bool {
    if config.is_null() {
        attribute.computed
    } else if attribute.computed && !attribute.optional {
        // Only `ignore_changes` puts such an attribute in a configuration.
        true
    } else if planned.is_null() {
        attribute.write_only
    } else {
        prior == Some(planned)
    }
}

fn check_nested(
    nesting: Nesting,
    shape: Shape<'_>,
    prior: Option<&Value>,
    config: &Value,
    planned: &Value,
) -> Vec<PathError> {
    if !nesting.is_collection() {
        return check_object(shape, prior, config, planned);
    }
    let is_block = shape.block.is_some();
    // `ignore_changes` can copy a legacy provider's null into the configuration, where it stands for no blocks.
    let null_is_empty = is_block && config.is_null() && planned.is_known();
    if let Some(verdict) = check_presence(config, planned).filter(|_| !null_is_empty) {
        return verdict;
    }
    let (wanted, found) = (config.children().count(), planned.children().count());
    let wrong_count = || fault(format!("the configuration has {wanted} of these, but the plan has {found}"));
    match nesting {
        // Elements of a set have no identity to pair them by, so the provider is largely taken at its word.
        Nesting::Set if is_block && planned.children().any(|(_, object)| !object.is_known()) => {
            fault("the plan has a block that is unknown as a whole")
        }
        Nesting::Set => {
            let overlap = config.length_bounds().0 <= found && planned.length_bounds().0 <= wanted;
            if is_block || overlap { Vec::new() } else { wrong_count() }
        }
        _ if wanted != found => wrong_count(),
        _ => planned
            .children()
            .flat_map(|(step, planned)| {
                let errors = match config.step(&step) {
                    Some(config) => check_object(shape, prior.and_then(|prior| prior.step(&step)), config, planned),
                    None => fault("the plan has this, but the configuration does not"),
                };
                within(errors, move || step.clone())
            })
            .collect(),
    }
}
