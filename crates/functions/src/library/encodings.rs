//! Base64, gzip, URL and character encodings.

use terrane_formats::charset::Charset;
use terrane_formats::{base64, gzip, percent};
use terrane_value::{Excess, MAX_STRING_BYTES, Value};

use super::{STRING, string};
use crate::function::{Call, Failure, Function, Outcome, Parameter};

const STR: Parameter = string("str");

pub static FUNCTIONS: &[Function] = &[
    Function::new("base64decode", &[STR.marked()], STRING, |call| as_text(call, decoded(call)?)),
    Function::new("base64encode", &[STR], STRING, |call| encoded(call.string(0).as_bytes())),
    Function::new("base64gunzip", &[STR.marked()], STRING, base64gunzip),
    Function::new("base64gzip", &[STR], STRING, |call| encoded(&gzip::compress(call.string(0).as_bytes(), true))),
    Function::new("textdecodebase64", &[string("source"), string("encoding")], STRING, textdecodebase64),
    Function::new("textencodebase64", &[string("string"), string("encoding")], STRING, textencodebase64),
    Function::new("urldecode", &[STR], STRING, urldecode),
    Function::new("urlencode", &[STR], STRING, |call| Ok(Value::string(percent::encode_query(call.string(0))))),
];

fn encoded(bytes: &[u8]) -> Outcome {
    Ok(Value::string(base64::encode(bytes)))
}

fn decoded(call: &Call) -> Result<Vec<u8>, Failure> {
    base64::decode(call.string(0)).map_err(|error| Failure::at(0, "the string is not valid Base64").because(error))
}

fn as_text(call: &Call, bytes: Vec<u8>) -> Outcome {
    let text = String::from_utf8(bytes).map_err(|_| Failure::at(0, "the decoded bytes are not UTF-8 text"))?;
    Ok(Value::string(text).with_marks(call[0].marks()))
}

fn base64gunzip(call: &Call) -> Outcome {
    let bytes = gzip::decompress(&decoded(call)?, MAX_STRING_BYTES)
        .map_err(|damaged| Failure::at(0, "the bytes are not valid gzip").because(damaged.cause))?;
    as_text(call, bytes.ok_or(Excess::String)?)
}

fn charset(call: &Call) -> Result<Charset, Failure> {
    let name = call.string(1);
    Charset::named(name)
        .ok_or_else(|| Failure::at(1, "this is not the IANA name of a supported encoding").quoting(name))
}

fn textencodebase64(call: &Call) -> Outcome {
    let bytes = charset(call)?.encode(call.string(0));
    encoded(&bytes.ok_or_else(|| Failure::at(0, "the string has characters that this encoding lacks"))?)
}

fn textdecodebase64(call: &Call) -> Outcome {
    let text = charset(call)?.decode(&decoded(call)?).filter(|text| !text.contains(char::REPLACEMENT_CHARACTER));
    text.map(Value::string).ok_or_else(|| Failure::at(0, "the decoded bytes are not text in this encoding"))
}

fn urldecode(call: &Call) -> Outcome {
    let bytes = percent::decode(call.string(0).replace('+', " ").as_bytes());
    as_text(call, bytes.ok_or_else(|| Failure::at(0, "a % must be followed by two hex digits"))?)
}
