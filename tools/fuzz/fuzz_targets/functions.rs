//! The small parsers behind functions and built-in providers. An input is the name of a function or a resource type,
//! and then the arguments, each after a zero byte.

#![no_main]

use libfuzzer_sys::Corpus;
use terrane_addr::Mode;
use terrane_functions::{Environment, Phase, lookup};
use terrane_provider::ReadData;
use terrane_value::{Type, Value, conforms, json};

/// The functions that parse an argument, and touch no file.
const PARSING: &str = "base64decode base64gunzip cidrcontains cidrhost cidrnetmask cidrsubnet cidrsubnets csvdecode \
    format formatdate formatlist parseint regex regexall replace rsadecrypt textdecodebase64 timeadd timecmp urldecode \
    uuidv5 yamldecode";

/// Encoders of any text, with their decoders.
const PAIRS: [(&str, &str); 5] = [
    ("base64encode", "base64decode"),
    ("base64gzip", "base64gunzip"),
    ("jsonencode", "jsondecode"),
    ("textencodebase64", "textdecodebase64"),
    ("urlencode", "urldecode"),
];

const IMPORTED: &str = "random_bytes random_id random_integer random_string random_uuid time_offset time_rotating \
    time_sleep time_static";

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| -> Corpus {
    let text = String::from_utf8_lossy(bytes);
    let parts: Vec<&str> = text.split('\0').collect();
    let [name, first, ..] = parts[..] else { return Corpus::Reject };
    let is_in = |names: &str| names.split(' ').any(|known| known == name);
    match name {
        "fileset" => glob(first),
        "ignition_systemd_unit" => systemd_unit(first),
        "duration_parse" | "rfc3339_parse" => _ = provider("time").call_function(name, &[Value::string(first)]),
        _ if is_in(IMPORTED) => _ = provider(name.split('_').next().unwrap()).import(name, first),
        _ if is_in(PARSING) => _ = call(name, &arguments(name, &parts[1..])),
        _ => match PAIRS.iter().find(|(encoder, _)| *encoder == name) {
            Some((encoder, decoder)) => round_trip(encoder, decoder, &parts[1..]),
            None => return Corpus::Reject,
        },
    }
    Corpus::Keep
});

/// Where a function takes more than strings, an argument may be JSON.
fn arguments(name: &str, texts: &[&str]) -> Vec<Value> {
    let function = lookup(name).expect("the function exists");
    let argument = |(index, text): (usize, &&str)| match function.parameter(index) {
        Some(parameter) if parameter.ty() == Type::String => Value::string(text),
        _ => json::decode_implied(text).unwrap_or_else(|_| Value::string(text)),
    };
    texts.iter().enumerate().map(argument).collect()
}

fn call(name: &str, arguments: &[Value]) -> Option<Value> {
    let function = lookup(name).expect("the function exists");
    match function.call(arguments, &Environment::new(Phase::Validate, &terrane_os::Context::of_process().unwrap())) {
        Ok(result) => {
            assert!(result.is_untyped() || conforms(&result.ty(), &function.returns.ty()).is_ok(), "{result:?}");
            Some(result)
        }
        Err(error) => {
            assert!(!error.message.is_empty());
            None
        }
    }
}

fn round_trip(encoder: &str, decoder: &str, texts: &[&str]) {
    let mut arguments = arguments(encoder, texts);
    let Some(encoded) = call(encoder, &arguments) else { return };
    let original = std::mem::replace(&mut arguments[0], encoded);
    let decoded = call(decoder, &arguments);
    // Some character sets give two characters one code.
    if encoder != "textencodebase64" {
        assert_eq!(decoded, Some(original));
    }
}

/// The folder does not exist and the pattern cannot leave it, so nothing is searched.
fn glob(pattern: &str) {
    let folder = terrane_fuzz::scratch().join("missing");
    if !pattern.contains("..") {
        let found = call("fileset", &[Value::string(folder.to_string_lossy()), Value::string(pattern)]);
        assert!(found.is_none_or(|found| found.elements().is_some_and(<[Value]>::is_empty)));
    }
}

fn provider(name: &str) -> std::sync::Arc<dyn terrane_provider::Provider> {
    terrane_builtin::provider(&name.parse().unwrap(), None, &terrane_os::Context::of_process().unwrap())
        .expect("it is built in")
}

fn systemd_unit(content: &str) {
    let (ignition, type_name) = (provider("community-terraform-providers/ignition"), "ignition_systemd_unit");
    let schema = ignition.resource_schema(Mode::Data, type_name).unwrap().unwrap();
    let given = Value::object([("name", Value::string("a.service")), ("content", Value::string(content))]);
    let config = terrane_schema::coerce(&schema.block, &given).unwrap();
    let reply = ignition.read_data(ReadData { address: None, type_name, config: &config, meta: None });
    assert!(reply.has_errors() || reply.value.is_some_and(|unit| unit.is_wholly_known()));
}
