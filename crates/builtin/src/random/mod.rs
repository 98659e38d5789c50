//! The `random` provider.

mod bytes;
mod characters;
mod go_rand;
mod names;
mod seeded;

use terrane_addr::Mode;
use terrane_provider::Problem;
use terrane_schema::{Attribute, Block};
use terrane_value::{Type, Value};

use crate::host::{Catalog, Fields, Outcome, Plan, invalid, string_map};

pub(crate) fn catalog() -> Catalog {
    Catalog::new(())
        .with(Mode::Managed, "random_bytes", bytes::BYTES)
        .with(Mode::Managed, "random_id", bytes::ID)
        .with(Mode::Managed, "random_integer", seeded::INTEGER)
        .with(Mode::Managed, "random_password", characters::PASSWORD)
        .with(Mode::Managed, "random_pet", names::PET)
        .with(Mode::Managed, "random_shuffle", seeded::SHUFFLE)
        .with(Mode::Managed, "random_string", characters::STRING)
        .with(Mode::Managed, "random_uuid", names::UUID)
        .with(Mode::Managed, "random_uuid4", names::UUID4)
        .with(Mode::Managed, "random_uuid7", names::UUID7)
        .with(Mode::Ephemeral, "random_bytes", bytes::EPHEMERAL_BYTES)
        .with(Mode::Ephemeral, "random_password", characters::EPHEMERAL_PASSWORD)
}

/// The most bytes, characters, words or elements in one result. A slip of the keyboard must not use up the memory.
const MAX_LENGTH: i64 = 1 << 24;

/// The attributes, with the `id` and `keepers` that nearly every type has.
fn block<'a>(attributes: impl IntoIterator<Item = (&'a str, Attribute)>) -> Block {
    let shared = [("id", Attribute::computed(Type::String)), ("keepers", Attribute::optional(string_map()))];
    Block::of_attributes(attributes.into_iter().chain(shared))
}

/// A result is drawn once, and again only when the `keepers` or one of the `arguments` change.
fn plan_once(plan: &mut Plan<'_>, defaults: &[(&str, Value)], arguments: &[&str]) -> Outcome<()> {
    plan.compute_once(defaults);
    plan.replace_on_trigger("keepers");
    plan.replace_on_change(arguments);
    Ok(())
}

/// An argument that says how many of something to make. Null counts as zero.
fn length(object: &Value, name: &str) -> Outcome<usize> {
    match object.integer(name).unwrap_or(0) {
        length @ 0..=MAX_LENGTH => Ok(length as usize),
        _ => Err(invalid(name, format_args!("be between 0 and {MAX_LENGTH}"))),
    }
}

/// Never shows the ID, which may be a secret.
fn bad_id(form: &str) -> Problem {
    Problem::error("Invalid import ID", format!("The ID must be {form}."))
}
