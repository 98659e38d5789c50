//! `random_bytes` and `random_id`: random bytes in several encodings.

use terrane_formats::base64;
use terrane_schema::{Attribute, Block};
use terrane_value::{Type, UBig, Value};

use super::{bad_id, block, length, plan_once};
use crate::entropy;
use crate::host::{Draft, Fields, Outcome, ResourceType, string_map};

fn draw(object: &Value, name: &str) -> Outcome<Vec<u8>> {
    let mut bytes = vec![0; length(object, name)?];
    entropy::fill(&mut bytes).map(|()| bytes)
}

fn bytes_attributes() -> [(&'static str, Attribute); 3] {
    let secret = || Attribute::computed(Type::String).sensitive();
    [("base64", secret()), ("hex", secret()), ("length", Attribute::required(Type::Number))]
}

pub(super) const EPHEMERAL_BYTES: ResourceType = ResourceType {
    block: || Block::of_attributes(bytes_attributes()),
    validate: |checks, _| checks.at_least("length", 1),
    create: |config, _| {
        let bytes = draw(config, "length")?;
        Ok(Draft::of(config).with_text("base64", base64::encode(&bytes)).with_text("hex", hex::encode(&bytes)).finish())
    },
    ..ResourceType::PLAIN
};

pub(super) const BYTES: ResourceType = ResourceType {
    block: || {
        Block::of_attributes(bytes_attributes().into_iter().chain([("keepers", Attribute::optional(string_map()))]))
    },
    plan: |plan| {
        plan.compute_once(&[]);
        plan.replace_on_change(&["keepers", "length"]);
        Ok(())
    },
    import: Some(|id, empty| {
        let bytes = base64::decode(id).map_err(|_| bad_id("the bytes in Base64"))?;
        let object = empty.with("length", Value::int(bytes.len() as i64));
        Ok(object.with_text("base64", id).with_text("hex", hex::encode(&bytes)).finish())
    }),
    ..EPHEMERAL_BYTES
};

pub(super) const ID: ResourceType = ResourceType {
    block: || {
        let encodings = ["b64_std", "b64_url", "dec", "hex"].map(|name| (name, Attribute::computed(Type::String)));
        let arguments =
            [("byte_length", Attribute::required(Type::Number)), ("prefix", Attribute::optional(Type::String))];
        block(encodings.into_iter().chain(arguments))
    },
    plan: |plan| plan_once(plan, &[], &["byte_length", "prefix"]),
    create: |planned, _| {
        let bytes = draw(planned, "byte_length")?;
        Ok(with_encodings(Draft::of(planned), planned.text("prefix"), &base64::encode_url(&bytes), &bytes))
    },
    import: Some(|id, mut object| {
        let (prefix, id) = id.rsplit_once(',').unwrap_or(("", id));
        if !prefix.is_empty() {
            object.set("prefix", Value::string(prefix));
        }
        let bytes = base64::decode_url(id).map_err(|_| bad_id("B64_URL or PREFIX,B64_URL"))?;
        Ok(with_encodings(object.with("byte_length", Value::int(bytes.len() as i64)), prefix, id, &bytes))
    }),
    ..ResourceType::PLAIN
};

fn with_encodings(object: Draft, prefix: &str, id: &str, bytes: &[u8]) -> Value {
    object
        .with_text("id", id)
        .with_text("b64_url", format!("{prefix}{id}"))
        .with_text("b64_std", format!("{prefix}{}", base64::encode(bytes)))
        .with_text("hex", format!("{prefix}{}", hex::encode(bytes)))
        .with_text("dec", format!("{prefix}{}", UBig::from_be_bytes(bytes)))
        .finish()
}
