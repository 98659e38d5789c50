//! MessagePack byte for byte, and seeded round trips through it and through JSON.

use fastrand::Rng;
use terrane_schema::msgpack::{decode, encode};
use terrane_value::{Number, Refinement, Type, Value, json};

#[test]
fn wire_forms() {
    let number = |text| Value::number(Number::parse(text).unwrap());
    let cases: [(Value, Type, &[u8]); 9] = [
        (number("-200"), Type::Number, b"\xd1\xff\x38"),
        (number("0.5"), Type::Number, b"\xcb\x3f\xe0\0\0\0\0\0\0"),
        (number("0.1"), Type::Number, b"\xa30.1"),
        (number("1e19"), Type::Number, b"\xb410000000000000000000"),
        (Value::bool(true), Type::Dynamic, b"\x92\xc4\x06\"bool\"\xc3"),
        (Value::null(Type::Dynamic), Type::Dynamic, b"\xc0"),
        (Value::dynamic(), Type::Dynamic, b"\xd4\0\0"),
        (Value::unknown(Type::Bool).not_null(), Type::Bool, b"\xc7\x03\x0c\x81\x01\xc2"),
        (Value::object([("a", Value::string("b"))]), Type::object([("a", Type::String)]), b"\x81\xa1a\xa1b"),
    ];
    for (value, ty, bytes) in cases {
        assert_eq!(encode(&value, &ty).unwrap(), bytes, "{value:?}");
        assert_eq!(decode(bytes, &ty), Ok(value));
    }
}

#[test]
fn forms_that_only_providers_send() {
    let number = |bytes| decode(bytes, &Type::Number).unwrap();
    assert_eq!(format!("{:?}", number(b"\xcf\xff\xff\xff\xff\xff\xff\xff\xff")), u64::MAX.to_string());
    assert_eq!(format!("{:?}", number(b"\xca\x3f\xc0\0\0")), "1.5");
    assert_eq!(number(b"\xd5\x63ab"), Value::unknown(Type::Number));
    // A refinement of the future is skipped.
    assert!(number(b"\xc7\x07\x0c\x82\x63\x92\x01\x02\x01\xc2").is_never_null());
}

#[test]
fn faulty_data_is_an_error() {
    let object = Type::object([("a", Type::list(Type::Number))]);
    for (bytes, expected) in [
        (&b"\x80"[..], r#"the attribute "a" is missing"#),
        (b"\x81\xa1z\xc0", r#"the attribute "z" is not expected"#),
        (b"\x81\xa1a\xdd\xff\xff\xff\xff\x01", "at .a[1]: the encoded value is cut short"),
        (b"\x81\xa1a\x91\xcb\x7f\xf8\0\0\0\0\0\0", "at .a[0]: NaN is not a number"),
        (b"\xc0\xc0", "more data follows the encoded value"),
    ] {
        assert_eq!(decode(bytes, &object).unwrap_err().to_string(), expected);
    }
}

#[test]
fn every_refinement_crosses_the_wire() {
    let refinement = Refinement {
        not_null: true,
        prefix: Some("é".into()),
        min: Some((Number::parse("0.1").unwrap(), false)),
        max: Some((9.into(), true)),
        min_length: Some(1),
        max_length: Some(300),
    };
    for ty in [Type::String, Type::Number, Type::map(Type::Bool)] {
        let value = Value::unknown(ty.clone()).refined(refinement.clone());
        assert_eq!(decode(&encode(&value, &ty).unwrap(), &ty).unwrap().refinement(), value.refinement());
    }
}

fn any_type(random: &mut Rng, depth: u32) -> Type {
    let length = random.usize(..4);
    match random.u8(..if depth == 0 { 3 } else { 8 }) {
        0 => Type::Bool,
        1 => Type::Number,
        2 => Type::String,
        3 => Type::list(any_type(random, depth - 1)),
        4 => Type::set(any_type(random, depth - 1)),
        5 => Type::map(any_type(random, depth - 1)),
        6 => Type::tuple((0..length).map(|_| any_type(random, depth - 1))),
        _ => Type::object((0..length).map(|_| (any_text(random), any_type(random, depth - 1)))),
    }
}

fn any_text(random: &mut Rng) -> String {
    (0..random.usize(..40)).map(|_| if random.bool() { random.char('\0'..='\x7f') } else { random.char(..) }).collect()
}

fn any_value(random: &mut Rng, ty: &Type) -> Value {
    let length = random.usize(..4);
    match (random.u8(..20), ty) {
        (0, _) => Value::null(ty.clone()),
        (1, _) | (_, Type::Dynamic) => Value::unknown(ty.clone()),
        (_, Type::Bool) => Value::bool(random.bool()),
        (..10, Type::Number) => Value::int(random.i64(..) >> random.u32(..64)),
        (_, Type::Number) => Value::number(Number::parse(&format!("{}e{}", random.i64(..), random.i8(..))).unwrap()),
        (_, Type::String) => Value::string(any_text(random)),
        (_, Type::List(element) | Type::Set(element)) => {
            Value::sequence_of(ty.clone(), (0..length).map(|_| any_value(random, element)).collect())
        }
        (_, Type::Map(element)) => Value::mapping_of(
            ty.clone(),
            (0..length).map(|_| (any_text(random).into(), any_value(random, element))).collect(),
        ),
        (_, Type::Tuple(types)) => Value::tuple(types.iter().map(|ty| any_value(random, ty)).collect()),
        (_, Type::Object(object)) => {
            Value::object(object.iter().map(|(name, ty)| (name.clone(), any_value(random, ty))))
        }
    }
}

#[test]
fn values_round_trip_and_damaged_ones_never_panic() {
    for seed in 0..1000 {
        let random = &mut Rng::with_seed(seed);
        let actual = any_type(random, 3);
        let value = any_value(random, &actual);
        let ty = if random.bool() { actual } else { Type::Dynamic };

        let mut bytes = encode(&value, &ty).unwrap();
        assert_eq!(decode(&bytes, &ty).as_ref(), Ok(&value), "seed {seed}");
        let position = random.usize(..bytes.len());
        assert!(decode(&bytes[..position], &ty).is_err(), "seed {seed}");
        bytes[position] = random.u8(..);
        _ = decode(&bytes, &ty);

        let (known, mut text) = (value.unknown_as_null(), String::new());
        json::encode(&known, &ty, &mut text).unwrap();
        assert_eq!(json::decode(&text, &ty), Ok(known), "seed {seed}");
    }
}
