//! Precision, rounding and printing.

use std::hash::{BuildHasher, RandomState};

use terrane_value::{Number, NumberError, Rounding};

fn n(text: &str) -> Number {
    Number::parse(text).unwrap()
}

fn float(value: f64) -> Number {
    Number::from_f64(value).unwrap()
}

#[test]
fn the_precision_of_the_operands_decides_the_digits() {
    let third = |one: Number, three: Number| one.divided_by(&three).unwrap().to_string();
    assert_eq!(third(n("1"), n("3")), format!("0.{}5", "3".repeat(154)));
    assert_eq!(third(1.into(), 3.into()), "0.33333333333333333334");
    assert_eq!(third(float(1.0), float(3.0)), "0.3333333333333333");
    assert_eq!(float(2f64.powi(64)).to_string(), "18446744073709550000");
}

#[test]
fn arithmetic() {
    type Operation = fn(&Number, &Number) -> Result<Number, NumberError>;
    let cases: [(&str, Operation, &str, &str); 12] = [
        ("0.1", Number::plus, "0.2", "0.3"),
        ("9223372036854775807", Number::plus, "1", "9223372036854775808"),
        ("-9223372036854775808", Number::divided_by, "-1", "9223372036854775808"),
        ("-9223372036854775808", Number::modulo, "-1", "0"),
        ("4294967296", Number::times, "4294967296", "18446744073709551616"),
        ("0", Number::times, "-1", "-0"),
        ("0", Number::minus, "0", "0"),
        ("-5", Number::modulo, "3", "-2"),
        ("5.5", Number::modulo, "2", "1.5"),
        ("5", Number::modulo, "0", "5"),
        ("-1", Number::divided_by, "0", "-Inf"),
        ("1", Number::divided_by, "Inf", "0"),
    ];
    for (a, operation, b, expected) in cases {
        assert_eq!(operation(&n(a), &n(b)).unwrap().to_string(), expected, "{a} and {b}");
    }
}

#[test]
fn operations_without_a_result_are_errors() {
    assert_eq!(n("0").divided_by(&n("0")), Err(NumberError::UndefinedQuotient));
    assert_eq!(n("Inf").minus(&n("Inf")), Err(NumberError::OppositeInfinities));
    assert_eq!(n("Inf").times(&n("0")), Err(NumberError::ZeroTimesInfinity));
    assert_eq!(n("Inf").modulo(&n("2")), Err(NumberError::InfiniteRemainder));
    assert_eq!(n("1e60000").times(&n("1e60000")), Err(NumberError::OutOfRange));
}

#[test]
fn parsing() {
    for (text, expected) in [("+1", "1"), ("007", "7"), (".5", "0.5"), ("5.", "5"), ("1E3", "1000"), ("3p-1", "1.5")] {
        assert_eq!(n(text).to_string(), expected);
    }
    for text in
        ["", ".", "-", " 1", "1_000", "0x10", "1e", "--1", "NaN", "Infinity", "1e999999999", "1e-9223372036854775808"]
    {
        assert_eq!(Number::parse(text), None, "{text}");
    }
}

#[test]
fn rounding_to_whole_numbers() {
    let whole = |text| [n(text).floor(), n(text).ceil(), n(text).trunc()].map(|number| number.to_string());
    assert_eq!(whole("1.5"), ["1", "2", "1"]);
    assert_eq!(whole("-1.5"), ["-2", "-1", "-1"]);
    assert_eq!(whole("-1e-30"), ["-1", "0", "0"]);
}

#[test]
fn decimal_ties_go_to_the_even_digit() {
    let digits = |text, rounding| n(text).digits(rounding).unwrap().to_string();
    assert_eq!(digits("0.125", Rounding::Places(2)), "0.12");
    assert_eq!(digits("0.375", Rounding::Places(2)), "0.38");
    assert_eq!(digits("0.5", Rounding::Places(0)), "0");
    assert_eq!(digits("0.75", Rounding::Places(0)), "1");
    assert_eq!(digits("999.5", Rounding::Significant(3)), "1000");
}

#[test]
fn numbers_that_print_alike_are_equal_and_hash_alike() {
    let state = RandomState::new();
    for (a, b) in [(n("0.1"), float(0.1)), (n("-0"), 0.into()), (n("1152921504606846976"), float(2f64.powi(60)))] {
        assert_eq!(a, b);
        assert_eq!(state.hash_one(a), state.hash_one(b));
    }
    assert!(n("0.1").cmp(&float(0.1)).is_lt());
    assert_eq!(n("0.1").exact_f64(), None);
}

#[test]
fn at_53_bits_numbers_behave_as_floats() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let any = f64::from_bits(random.u64(..) >> random.u32(..12));
        if any.is_finite() {
            assert_eq!(float(any).exact_f64(), Some(any));
            assert_eq!(n(&float(any).to_string()).to_f64(), any);
        }
        let [a, b] = [(); 2].map(|()| (random.f64() - 0.5) * 10f64.powi(random.i32(-20..20)));
        assert_eq!(float(a).plus(&float(b)).unwrap().exact_f64(), Some(a + b));
        assert_eq!(float(a).divided_by(&float(b)).unwrap().exact_f64(), Some(a / b));
        assert_eq!(float(a).times(&float(b)).unwrap().to_f64(), a * b);
    }
}

#[test]
fn binary_parts_give_the_number_back() {
    let third = Number::from(1).divided_by(&3.into()).unwrap();
    let (mantissa, exponent) = third.to_binary().unwrap();
    assert_eq!(Number::from_binary(mantissa.clone(), exponent, 64).unwrap().to_string(), third.to_string());
    assert_eq!(Number::from_binary(mantissa.clone(), exponent, 0), None);
    assert_eq!(Number::from_binary(mantissa, i64::MIN, 64), None);
}
