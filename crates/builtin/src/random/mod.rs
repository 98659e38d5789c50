//! The `random` provider.

mod bytes;
mod characters;
mod go_rand;
mod names;
mod seeded;

use terrane_os::Context;
use terrane_provider::Problem;
use terrane_schema::{Attribute, Block};
use terrane_value::{Type, Value};

use crate::host::{Catalog, Fields, Outcome, invalid, string_map};
use characters::Characters;
use names::Uuid;

pub(crate) fn catalog(_: &Context) -> Catalog {
    Catalog::default()
        .resource("random_bytes", bytes::Bytes)
        .resource("random_id", bytes::Id)
        .resource("random_integer", seeded::Integer)
        .resource("random_password", Characters::Password)
        .resource("random_pet", names::Pet)
        .resource("random_shuffle", seeded::Shuffle)
        .resource("random_string", Characters::String)
        .resource("random_uuid", Uuid::Unversioned)
        .resource("random_uuid4", Uuid::Version4)
        .resource("random_uuid7", Uuid::Version7)
        .ephemeral("random_bytes", bytes::Bytes)
        .ephemeral("random_password", characters::EphemeralPassword)
}

/// The most bytes, characters, words or elements in one result. A slip of the keyboard must not use up the memory.
const MAX_LENGTH: i64 = 1 << 24;

/// The attributes, with the `id` and `keepers` that nearly every type has.
fn block<'a>(attributes: impl IntoIterator<Item = (&'a str, Attribute)>) -> Block {
    let shared = [("id", Attribute::computed(Type::String)), ("keepers", Attribute::optional(string_map()))];
    Block::of_attributes(attributes.into_iter().chain(shared))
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
