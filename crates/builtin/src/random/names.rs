//! `random_pet` and the three kinds of UUID.

use std::time::SystemTime;

use petname::Petnames;
use terrane_schema::Attribute;
use terrane_value::{Type, Value};
use uuid::fmt::Hyphenated;
use uuid::{Builder, Uuid};

use super::{bad_id, block, length, plan_once};
use crate::entropy::{self, Dice};
use crate::host::{Draft, Fields, Outcome, ResourceType};

pub(super) const PET: ResourceType = ResourceType {
    block: || {
        block([
            ("length", Attribute::optional_computed(Type::Number)),
            ("prefix", Attribute::optional(Type::String)),
            ("separator", Attribute::optional_computed(Type::String)),
        ])
    },
    plan: |plan| {
        let defaults = [("length", Value::int(2)), ("separator", Value::string("-"))];
        plan_once(plan, &defaults, &["length", "prefix", "separator"])
    },
    create: |planned, _| {
        // The plugin gives two words for any length below one.
        let count = if planned.integer("length") < Some(1) { 2 } else { length(planned, "length")? };
        let (lists, mut dice) = (Petnames::small(), Dice::default());
        let words = (0..count).rev().map(|following| match following {
            0 => dice.choose(&lists.nouns),
            1 => dice.choose(&lists.adjectives),
            _ => dice.choose(&lists.adverbs),
        });
        let (prefix, separator) = (planned.text("prefix"), planned.text("separator"));
        let name = words.collect::<Outcome<Vec<_>>>()?.join(separator).to_lowercase();
        let id = if prefix.is_empty() { name } else { format!("{prefix}{separator}{name}") };
        Ok(Draft::of(planned).with_text("id", id).finish())
    },
    ..ResourceType::PLAIN
};

pub(super) const UUID4: ResourceType = ResourceType {
    block: || block([("result", Attribute::computed(Type::String))]),
    plan: |plan| plan_once(plan, &[], &[]),
    create: |planned, _| with_uuid(Draft::of(planned), Builder::from_random_bytes(entropy::array()?).into_uuid()),
    import: Some(import_uuid),
    ..ResourceType::PLAIN
};

pub(super) const UUID: ResourceType = ResourceType {
    create: |planned, _| with_uuid(Draft::of(planned), entropy::unversioned_uuid()?),
    import: Some(|id, empty| match id.len() {
        Hyphenated::LENGTH => import_uuid(id, empty),
        _ => Err(bad_id("a UUID")),
    }),
    ..UUID4
};

pub(super) const UUID7: ResourceType = ResourceType {
    create: |planned, _| {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        // The twelve bits after the version divide the millisecond, so that later results sort later.
        let fraction = ((now.subsec_nanos() % 1_000_000) >> 8) as u16;
        let mut rest: [u8; 10] = entropy::array()?;
        rest[..2].copy_from_slice(&fraction.to_be_bytes());
        with_uuid(Draft::of(planned), Builder::from_unix_timestamp_millis(now.as_millis() as u64, &rest).into_uuid())
    },
    ..UUID4
};

fn import_uuid(id: &str, empty: Draft) -> Outcome {
    with_uuid(empty, Uuid::try_parse(id).map_err(|_| bad_id("a UUID"))?)
}

fn with_uuid(object: Draft, uuid: Uuid) -> Outcome {
    let text = Value::string(uuid.to_string());
    Ok(object.with("id", text.clone()).with("result", text).finish())
}
