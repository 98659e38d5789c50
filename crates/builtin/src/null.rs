//! The `null` provider.

use terrane_addr::Mode;
use terrane_schema::{Attribute, Block};
use terrane_value::{Type, Value};

use crate::entropy;
use crate::host::{Catalog, Draft, Fields, Outcome, ResourceType, string_map};

pub(crate) fn catalog() -> Catalog {
    Catalog::new(()).with(Mode::Managed, "null_resource", RESOURCE).with(Mode::Data, "null_data_source", DATA_SOURCE)
}

fn random_digits() -> Outcome<String> {
    Ok((u64::from_ne_bytes(entropy::array()?) >> 1).to_string())
}

const RESOURCE: ResourceType = ResourceType {
    block: || {
        Block::of_attributes([
            ("id", Attribute::computed(Type::String)),
            ("triggers", Attribute::optional(string_map())),
        ])
    },
    plan: |plan| {
        plan.compute_once(&[]);
        plan.replace_on_trigger("triggers");
        Ok(())
    },
    create: |planned, _| Ok(Draft::of(planned).with_text("id", random_digits()?).finish()),
    ..ResourceType::PLAIN
};

const DATA_SOURCE: ResourceType = ResourceType {
    block: || {
        let mut block = Block::of_attributes([
            ("has_computed_default", Attribute::optional_computed(Type::String)),
            ("id", Attribute::computed(Type::String).deprecated()),
            ("inputs", Attribute::optional(string_map())),
            ("outputs", Attribute::computed(string_map())),
            ("random", Attribute::computed(Type::String)),
        ]);
        block.deprecated = true;
        block
    },
    validate: |checks, _| checks.deprecated_type("Use a local value or terraform_data in place of null_data_source."),
    create: |config, _| {
        let mut object = Draft::of(config).with("outputs", config.field("inputs").clone());
        object.set_if_null("has_computed_default", Value::string("default"));
        Ok(object.with_text("id", "static").with_text("random", random_digits()?).finish())
    },
    ..ResourceType::PLAIN
};
