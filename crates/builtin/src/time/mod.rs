//! The `time` provider.

mod calendar;
mod functions;
mod moments;
mod sleep;

use terrane_addr::Mode;
use terrane_provider::Problem;
use terrane_schema::{Attribute, Block};
use terrane_value::{Type, Value};

use crate::host::{Catalog, Draft, string_map};

pub(crate) fn catalog() -> Catalog {
    let catalog = Catalog::new(())
        .with(Mode::Managed, "time_offset", moments::OFFSET)
        .with(Mode::Managed, "time_rotating", moments::ROTATING)
        .with(Mode::Managed, "time_sleep", sleep::SLEEP)
        .with(Mode::Managed, "time_static", moments::STATIC);
    functions::add_to(catalog)
}

/// The attributes, with the `id` and `triggers` that every type has.
fn block<'a>(attributes: impl IntoIterator<Item = (&'a str, Attribute)>) -> Block {
    let shared = [("id", Attribute::computed(Type::String)), ("triggers", Attribute::optional(string_map()))];
    Block::of_attributes(attributes.into_iter().chain(shared))
}

/// The plugin imports `triggers` as empty, not as null.
fn imported(empty: Draft) -> Draft {
    empty.with("triggers", Value::mapping_of(string_map(), Vec::new()))
}

fn bad_id(form: &str) -> Problem {
    Problem::error("Invalid import ID", format!("The ID must have the form {form}."))
}
