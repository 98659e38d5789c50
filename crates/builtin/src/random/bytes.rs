//! `random_bytes` and `random_id`: random bytes in several encodings.

use terrane_formats::base64;
use terrane_schema::{Attribute, Block};
use terrane_value::{Type, UBig, Value};

use super::{bad_id, block, length};
use crate::entropy;
use crate::host::{Checks, Draft, Fields, Outcome, Plan, Resource, Source, Stop, string_map};

fn draw(object: &Value, name: &str) -> Outcome<Vec<u8>> {
    let mut bytes = vec![0; length(object, name)?];
    entropy::fill(&mut bytes).map(|()| bytes)
}

pub(super) struct Bytes;

fn bytes_attributes() -> [(&'static str, Attribute); 3] {
    let secret = || Attribute::computed(Type::String).sensitive();
    [("base64", secret()), ("hex", secret()), ("length", Attribute::required(Type::Number))]
}

impl Source for Bytes {
    fn block(&self) -> Block {
        Block::of_attributes(bytes_attributes())
    }

    fn validate(&self, checks: &mut Checks<'_>) {
        checks.at_least("length", 1);
    }

    fn read(&self, config: &Value, _: &Stop) -> Outcome {
        let bytes = draw(config, "length")?;
        Ok(Draft::of(config).with_text("base64", base64::encode(&bytes)).with_text("hex", hex::encode(&bytes)).finish())
    }
}

impl Resource for Bytes {
    fn block(&self) -> Block {
        Block::of_attributes(bytes_attributes().into_iter().chain([("keepers", Attribute::optional(string_map()))]))
    }

    fn validate(&self, checks: &mut Checks<'_>) {
        Source::validate(self, checks);
    }

    fn plan(&self, plan: &mut Plan<'_>) -> Outcome<()> {
        plan.compute_once(&[]);
        plan.replace_on_change(&["keepers", "length"]);
        Ok(())
    }

    fn create(&self, planned: &Value, stop: &Stop) -> Outcome {
        self.read(planned, stop)
    }

    fn import(&self, id: &str, empty: Draft) -> Option<Outcome> {
        Some(base64::decode(id).map_err(|_| bad_id("the bytes in Base64")).map(|bytes| {
            let object = empty.with("length", Value::int(bytes.len() as i64));
            object.with_text("base64", id).with_text("hex", hex::encode(&bytes)).finish()
        }))
    }
}

pub(super) struct Id;

impl Resource for Id {
    fn block(&self) -> Block {
        let encodings = ["b64_std", "b64_url", "dec", "hex"].map(|name| (name, Attribute::computed(Type::String)));
        let arguments =
            [("byte_length", Attribute::required(Type::Number)), ("prefix", Attribute::optional(Type::String))];
        block(encodings.into_iter().chain(arguments))
    }

    fn plan(&self, plan: &mut Plan<'_>) -> Outcome<()> {
        plan.compute_once(&[]);
        plan.replace_on_trigger("keepers");
        plan.replace_on_change(&["byte_length", "prefix"]);
        Ok(())
    }

    fn create(&self, planned: &Value, _: &Stop) -> Outcome {
        let bytes = draw(planned, "byte_length")?;
        Ok(with_encodings(Draft::of(planned), planned.text("prefix"), &base64::encode_url(&bytes), &bytes))
    }

    fn import(&self, id: &str, mut object: Draft) -> Option<Outcome> {
        let (prefix, id) = id.rsplit_once(',').unwrap_or(("", id));
        if !prefix.is_empty() {
            object.set("prefix", Value::string(prefix));
        }
        let bytes = base64::decode_url(id).map_err(|_| bad_id("B64_URL or PREFIX,B64_URL"));
        Some(bytes.map(|bytes| {
            with_encodings(object.with("byte_length", Value::int(bytes.len() as i64)), prefix, id, &bytes)
        }))
    }
}

fn with_encodings(object: Draft, prefix: &str, id: &str, bytes: &[u8]) -> Value {
    object
        .with_text("id", id)
        .with_text("b64_url", format!("{prefix}{id}"))
        .with_text("b64_std", format!("{prefix}{}", base64::encode(bytes)))
        .with_text("hex", format!("{prefix}{}", hex::encode(bytes)))
        .with_text("dec", format!("{prefix}{}", UBig::from_be_bytes(bytes)))
        .finish()
}
