//! `time_sleep`, which takes its time to be created or destroyed.

use std::time::Duration;

use terrane_formats::time::{Timestamp, parse_duration};
use terrane_schema::Attribute;
use terrane_value::{Type, Value};

use super::{bad_id, block, imported};
use crate::host::{Draft, Fields, Outcome, ResourceType, Stop, invalid};

const DURATIONS: [&str; 2] = ["create_duration", "destroy_duration"];

/// One number and one unit, which is less than `parse_duration` accepts.
fn is_simple_duration(text: &str) -> bool {
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let number = ["ms", "s", "m", "h"].iter().find_map(|unit| text.strip_suffix(unit));
    number.is_some_and(|number| number.splitn(2, '.').all(is_digits))
}

fn wait(object: &Value, name: &str, stop: &Stop) -> Outcome<()> {
    if object.text(name).is_empty() {
        return Ok(());
    }
    let nanoseconds =
        parse_duration(object.text(name)).map_err(|_| invalid(name, "be a duration of at most 292 years"))?;
    stop.sleep(Duration::from_nanos(nanoseconds.try_into().unwrap_or(0)))
}

pub(super) const SLEEP: ResourceType = ResourceType {
    block: || block(DURATIONS.map(|name| (name, Attribute::optional(Type::String)))),
    is_instant: false,
    validate: |checks, _| {
        checks.at_least_one(&DURATIONS);
        for name in DURATIONS {
            checks.text(name, is_simple_duration, "be a number followed by ms, s, m or h, like 30s");
        }
    },
    plan: |plan| {
        plan.compute_once(&[]);
        plan.replace_on_change(&["triggers"]);
        Ok(())
    },
    create: |planned, call| {
        wait(planned, "create_duration", call.stop)?;
        Ok(Draft::of(planned).with_text("id", Timestamp::now().to_string()).finish())
    },
    delete: |prior, call| wait(prior, "destroy_duration", call.stop),
    import: Some(|id, empty| {
        let parts: Vec<&str> = id.split(',').collect();
        if parts.len() != 2 || id == "," || parts.iter().any(|part| !part.is_empty() && parse_duration(part).is_err()) {
            return Err(bad_id("CREATE_DURATION,DESTROY_DURATION, where one of the two may be empty"));
        }
        let given = DURATIONS.into_iter().zip(parts).filter(|(_, part)| !part.is_empty());
        let object = given.fold(imported(empty), |object, (name, part)| object.with_text(name, part));
        Ok(object.with_text("id", Timestamp::now().to_string()).finish())
    }),
    ..ResourceType::PLAIN
};
