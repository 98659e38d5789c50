//! The `null` provider.

use terrane_os::Context;
use terrane_schema::{Attribute, Block};
use terrane_value::{Type, Value};

use crate::entropy;
use crate::host::{Catalog, Checks, Draft, Fields, Outcome, Plan, Resource, Source, Stop, string_map};

pub(crate) fn catalog(_: &Context) -> Catalog {
    Catalog::default().resource("null_resource", Null).data("null_data_source", Null)
}

struct Null;

fn random_digits() -> Outcome<String> {
    Ok((u64::from_ne_bytes(entropy::array()?) >> 1).to_string())
}

impl Resource for Null {
    fn block(&self) -> Block {
        Block::of_attributes([
            ("id", Attribute::computed(Type::String)),
            ("triggers", Attribute::optional(string_map())),
        ])
    }

    fn plan(&self, plan: &mut Plan<'_>) -> Outcome<()> {
        plan.compute_once(&[]);
        plan.replace_on_trigger("triggers");
        Ok(())
    }

    fn create(&self, planned: &Value, _: &Stop) -> Outcome {
        Ok(Draft::of(planned).with_text("id", random_digits()?).finish())
    }
}

impl Source for Null {
    fn block(&self) -> Block {
        let mut block = Block::of_attributes([
            ("has_computed_default", Attribute::optional_computed(Type::String)),
            ("id", Attribute::computed(Type::String).deprecated()),
            ("inputs", Attribute::optional(string_map())),
            ("outputs", Attribute::computed(string_map())),
            ("random", Attribute::computed(Type::String)),
        ]);
        block.deprecated = true;
        block
    }

    fn validate(&self, checks: &mut Checks<'_>) {
        checks.deprecated_type("Use a local value or terraform_data in place of null_data_source.");
    }

    fn read(&self, config: &Value, _: &Stop) -> Outcome {
        let mut object = Draft::of(config).with("outputs", config.field("inputs").clone());
        object.set_if_null("has_computed_default", Value::string("default"));
        Ok(object.with_text("id", "static").with_text("random", random_digits()?).finish())
    }
}
