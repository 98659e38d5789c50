//! `random_pet` and the three kinds of UUID.

use std::time::SystemTime;

use petname::Petnames;
use terrane_schema::{Attribute, Block};
use terrane_value::{Type, Value};
use uuid::Builder;

use super::{bad_id, block, length};
use crate::entropy::{self, Dice};
use crate::host::{Draft, Fields, Outcome, Plan, Resource, Stop};

pub(super) struct Pet;

impl Resource for Pet {
    fn block(&self) -> Block {
        block([
            ("length", Attribute::optional_computed(Type::Number)),
            ("prefix", Attribute::optional(Type::String)),
            ("separator", Attribute::optional_computed(Type::String)),
        ])
    }

    fn plan(&self, plan: &mut Plan<'_>) -> Outcome<()> {
        plan.compute_once(&[("length", Value::int(2)), ("separator", Value::string("-"))]);
        plan.replace_on_trigger("keepers");
        plan.replace_on_change(&["length", "prefix", "separator"]);
        Ok(())
    }

    fn create(&self, planned: &Value, _: &Stop) -> Outcome {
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
    }
}

pub(super) enum Uuid {
    Unversioned,
    Version4,
    Version7,
}

impl Resource for Uuid {
    fn block(&self) -> Block {
        block([("result", Attribute::computed(Type::String))])
    }

    fn plan(&self, plan: &mut Plan<'_>) -> Outcome<()> {
        plan.compute_once(&[]);
        plan.replace_on_trigger("keepers");
        Ok(())
    }

    fn create(&self, planned: &Value, _: &Stop) -> Outcome {
        let uuid = match self {
            Uuid::Unversioned => entropy::unversioned_uuid()?,
            Uuid::Version4 => Builder::from_random_bytes(entropy::array()?).into_uuid(),
            Uuid::Version7 => {
                let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
                // The twelve bits after the version divide the millisecond, so that later results sort later.
                let fraction = ((now.subsec_nanos() % 1_000_000) >> 8) as u16;
                let mut rest: [u8; 10] = entropy::array()?;
                rest[..2].copy_from_slice(&fraction.to_be_bytes());
                Builder::from_unix_timestamp_millis(now.as_millis() as u64, &rest).into_uuid()
            }
        };
        Ok(with_uuid(Draft::of(planned), uuid))
    }

    fn import(&self, id: &str, empty: Draft) -> Option<Outcome> {
        let has_accepted_form = !matches!(self, Uuid::Unversioned) || id.len() == uuid::fmt::Hyphenated::LENGTH;
        let uuid = uuid::Uuid::try_parse(id).ok().filter(|_| has_accepted_form);
        Some(uuid.map(|uuid| with_uuid(empty, uuid)).ok_or_else(|| bad_id("a UUID")))
    }
}

fn with_uuid(object: Draft, uuid: uuid::Uuid) -> Value {
    let text = Value::string(uuid.to_string());
    object.with("id", text.clone()).with("result", text).finish()
}
