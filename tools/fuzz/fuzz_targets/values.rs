//! Numbers, types and values. The first line of an input is a type in JSON, and the rest a value of that type in JSON
//! or MessagePack. The whole is also read as a number, as JSON without a type and as a plugin's handshake.

#![no_main]

#[path = "../../../crates/plugin/src/process/handshake.rs"]
mod handshake;
#[allow(dead_code, reason = "the handshake needs only the protocol's number")]
#[path = "../../../crates/plugin/src/wire/method.rs"]
mod wire;

use libfuzzer_sys::Corpus;
use terrane_schema::msgpack;
use terrane_value::{IBig, Number, PathError, Type, Value, conforms, json};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| -> Corpus {
    check(bytes);
    _ = handshake::parse(&String::from_utf8_lossy(bytes));
    // Numbers of thousands of digits are slow. If they were kept and mutated, they would take most of the time.
    let is_long_exponent = |after: &[u8]| {
        let digits = after.iter().skip_while(|byte| b"+-0".contains(byte));
        digits.take_while(|byte| byte.is_ascii_digit()).count() > 3
    };
    if bytes.split(|byte| b"eEpP".contains(byte)).skip(1).any(is_long_exponent) { Corpus::Reject } else { Corpus::Keep }
});

fn check(bytes: &[u8]) {
    if let Ok(text) = str::from_utf8(bytes) {
        number(text);
        plain(text);
    }
    let mut parts = bytes.splitn(2, |&byte| byte == b'\n');
    let Some(ty) = parts.next().and_then(|line| json::decode_type(str::from_utf8(line).ok()?).ok()) else { return };
    let mut written = String::new();
    json::encode_type(&ty, &mut written);
    assert_eq!(json::decode_type(&written).as_ref(), Ok(&ty));

    // Only constraints have optional attributes, and values are never decoded against one.
    let (ty, rest) = (ty.without_optional(), parts.next().unwrap_or_default());
    if let Ok(value) = msgpack::decode(rest, &ty) {
        through_msgpack(&value, &ty);
    }
    let Ok(text) = str::from_utf8(rest) else { return };
    let lenient = json::decode_lenient(text, &ty);
    if let Ok(value) = json::decode(text, &ty) {
        assert_eq!(lenient.as_ref(), Ok(&value));
        through_json(&value, &ty);
        through_msgpack(&value, &ty);
    }
}

fn number(text: &str) {
    if let Some(number) = Number::parse(text) {
        let read = Number::parse(&number.to_string()).expect("what was written can be read");
        assert!(read == number || may_print_as_another(&number), "{text}");
    }
}

/// OpenTofu prints the fewest digits that are within half a unit in the last place, and so do we. Those can read back
/// as another number if it is a large integer from a float, or a power of two, whose lower neighbour is nearer.
fn may_print_as_another(number: &Number) -> bool {
    let is_power_of_two = |(mantissa, _): (IBig, i64)| mantissa.into_parts().1.count_ones() == 1;
    let is_large_float = number.is_integer() && number.precision() < Number::literal(0).precision();
    number.to_i64().is_none() && (is_large_float || number.to_binary().is_some_and(is_power_of_two))
}

fn assert_reads_back(read: Result<Value, PathError>, written: &Value) {
    fn is_inexact(value: &Value) -> bool {
        value.as_number().is_some_and(may_print_as_another)
            || value.elements().is_some_and(|items| items.iter().any(is_inexact))
            || value.entries().is_some_and(|entries| entries.iter().any(|(_, item)| is_inexact(item)))
    }
    let read = read.expect("what was written can be read");
    if !is_inexact(written) {
        assert_eq!(read, *written);
    }
}

fn plain(text: &str) {
    if let Ok(value) = json::decode_implied(text) {
        let mut written = String::new();
        json::encode_plain(&value, &mut written).expect("what JSON held, it can hold again");
        assert_reads_back(json::decode_implied(&written), &value);
    }
}

fn through_json(value: &Value, ty: &Type) {
    let mut written = String::new();
    match json::encode(value, ty, &mut written) {
        Ok(()) => assert_reads_back(json::decode(&written, ty), value),
        // The string "Inf" is read as a number.
        Err(error) => assert!(error.to_string().contains("infinity"), "{error}"),
    }
}

fn through_msgpack(value: &Value, ty: &Type) {
    assert_eq!(conforms(&value.ty(), ty), Ok(()));
    let written = msgpack::encode(value, ty).expect("the value has the type");
    assert_reads_back(msgpack::decode(&written, ty), value);
}
