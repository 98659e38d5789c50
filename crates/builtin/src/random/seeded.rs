//! `random_integer` and `random_shuffle`, which give the plugin's very results for a `seed`.

use terrane_schema::{Attribute, Block};
use terrane_value::{Type, Value};

use super::go_rand::GoRand;
use super::{bad_id, block, length};
use crate::entropy::Dice;
use crate::host::{Draft, Fields, Outcome, Plan, Resource, Stop, invalid, string_list};

enum Generator {
    Seeded(Box<GoRand>),
    System(Dice),
}

impl Generator {
    fn new(seed: &str) -> Generator {
        if seed.is_empty() { Generator::System(Dice::default()) } else { Generator::Seeded(GoRand::new(seed).into()) }
    }

    fn below(&mut self, limit: u64) -> Outcome<u64> {
        match self {
            Generator::Seeded(generator) => Ok(generator.below(limit)),
            Generator::System(dice) => dice.below(limit),
        }
    }
}

pub(super) struct Integer;

impl Resource for Integer {
    fn block(&self) -> Block {
        block([
            ("max", Attribute::required(Type::Number)),
            ("min", Attribute::required(Type::Number)),
            ("result", Attribute::computed(Type::Number)),
            ("seed", Attribute::optional(Type::String)),
        ])
    }

    fn plan(&self, plan: &mut Plan<'_>) -> Outcome<()> {
        plan.compute_once(&[]);
        plan.replace_on_trigger("keepers");
        plan.replace_on_change(&["max", "min", "seed"]);
        Ok(())
    }

    fn create(&self, planned: &Value, _: &Stop) -> Outcome {
        let [min, max] = ["min", "max"].map(|name| planned.integer(name).unwrap_or(0));
        if max < min {
            return Err(invalid("max", "not be less than min"));
        }
        let count = max.checked_sub(min).and_then(|span| span.checked_add(1));
        let count = count.ok_or_else(|| invalid("max", "be less than 2^63 - 1 above min"))?;
        let result = min + Generator::new(planned.text("seed")).below(count as u64)? as i64;
        Ok(Draft::of(planned).with("result", Value::int(result)).with_text("id", result.to_string()).finish())
    }

    fn import(&self, id: &str, mut object: Draft) -> Option<Outcome> {
        let parts: Vec<&str> = id.split(',').collect();
        let numbers: Option<Vec<i64>> = parts.iter().take(3).map(|part| part.parse().ok()).collect();
        let (Some(&[result, min, max]), 3 | 4) = (numbers.as_deref(), parts.len()) else {
            return Some(Err(bad_id("RESULT,MIN,MAX or RESULT,MIN,MAX,SEED, with three whole numbers")));
        };
        if let Some(seed) = parts.get(3) {
            object.set("seed", Value::string(seed));
        }
        let object =
            object.with("result", Value::int(result)).with("min", Value::int(min)).with("max", Value::int(max));
        Some(Ok(object.with_text("id", parts[0]).finish()))
    }
}

pub(super) struct Shuffle;

impl Resource for Shuffle {
    fn block(&self) -> Block {
        block([
            ("input", Attribute::required(string_list())),
            ("result", Attribute::computed(string_list())),
            ("result_count", Attribute::optional(Type::Number)),
            ("seed", Attribute::optional(Type::String)),
        ])
    }

    fn plan(&self, plan: &mut Plan<'_>) -> Outcome<()> {
        plan.compute_once(&[]);
        plan.replace_on_trigger("keepers");
        plan.replace_on_change(&["input", "result_count", "seed"]);
        Ok(())
    }

    fn create(&self, planned: &Value, _: &Stop) -> Outcome {
        let input = planned.items("input");
        let wanted = if planned.is_set("result_count") { length(planned, "result_count")? } else { input.len() };
        let mut generator = Generator::new(planned.text("seed"));
        let mut result = Vec::new();
        // An element repeats only after all the others have had their turn.
        while result.len() < wanted && !input.is_empty() {
            let start = result.len();
            for (index, item) in input.iter().enumerate() {
                result.push(item.clone());
                result.swap(start + index, start + generator.below(index as u64 + 1)? as usize);
            }
        }
        result.truncate(wanted);
        Ok(Draft::of(planned).with("result", Value::list(Type::String, result)).with_text("id", "-").finish())
    }
}
