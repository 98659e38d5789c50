//! `random_integer` and `random_shuffle`, which give the plugin's very results for a `seed`.

use terrane_schema::Attribute;
use terrane_value::{Type, Value};

use super::go_rand::GoRand;
use super::{bad_id, block, length, plan_once};
use crate::entropy::Dice;
use crate::host::{Draft, Fields, Outcome, ResourceType, invalid, string_list};

/// Draws numbers below a limit: from the seed, or without one from the system.
fn generator(seed: &str) -> impl FnMut(u64) -> Outcome<u64> {
    let (mut seeded, mut dice) = ((!seed.is_empty()).then(|| GoRand::new(seed)), Dice::default());
    move |limit| seeded.as_mut().map_or_else(|| dice.below(limit), |seeded| Ok(seeded.below(limit)))
}

pub(super) const INTEGER: ResourceType = ResourceType {
    block: || {
        block([
            ("max", Attribute::required(Type::Number)),
            ("min", Attribute::required(Type::Number)),
            ("result", Attribute::computed(Type::Number)),
            ("seed", Attribute::optional(Type::String)),
        ])
    },
    plan: |plan| plan_once(plan, &[], &["max", "min", "seed"]),
    create: |planned, _| {
        let [min, max] = ["min", "max"].map(|name| planned.integer(name).unwrap_or(0));
        if max < min {
            return Err(invalid("max", "not be less than min"));
        }
        let count = max.checked_sub(min).and_then(|span| span.checked_add(1));
        let count = count.ok_or_else(|| invalid("max", "be less than 2^63 - 1 above min"))?;
        let result = min + generator(planned.text("seed"))(count as u64)? as i64;
        Ok(Draft::of(planned).with("result", Value::int(result)).with_text("id", result.to_string()).finish())
    },
    import: Some(|id, mut object| {
        let parts: Vec<&str> = id.split(',').collect();
        let numbers: Option<Vec<i64>> = parts.iter().take(3).map(|part| part.parse().ok()).collect();
        let (Some(&[result, min, max]), 3 | 4) = (numbers.as_deref(), parts.len()) else {
            return Err(bad_id("RESULT,MIN,MAX or RESULT,MIN,MAX,SEED, with three whole numbers"));
        };
        if let Some(seed) = parts.get(3) {
            object.set("seed", Value::string(seed));
        }
        let object =
            object.with("result", Value::int(result)).with("min", Value::int(min)).with("max", Value::int(max));
        Ok(object.with_text("id", parts[0]).finish())
    }),
    ..ResourceType::PLAIN
};

pub(super) const SHUFFLE: ResourceType = ResourceType {
    block: || {
        block([
            ("input", Attribute::required(string_list())),
            ("result", Attribute::computed(string_list())),
            ("result_count", Attribute::optional(Type::Number)),
            ("seed", Attribute::optional(Type::String)),
        ])
    },
    plan: |plan| plan_once(plan, &[], &["input", "result_count", "seed"]),
    create: |planned, _| {
        let input = planned.items("input");
        let wanted = if planned.is_set("result_count") { length(planned, "result_count")? } else { input.len() };
        let mut below = generator(planned.text("seed"));
        let mut result = Vec::new();
        // An element repeats only after all the others have had their turn.
        while result.len() < wanted && !input.is_empty() {
            let start = result.len();
            for (index, item) in input.iter().enumerate() {
                result.push(item.clone());
                result.swap(start + index, start + below(index as u64 + 1)? as usize);
            }
        }
        result.truncate(wanted);
        Ok(Draft::of(planned).with("result", Value::list(Type::String, result)).with_text("id", "-").finish())
    },
    ..ResourceType::PLAIN
};
