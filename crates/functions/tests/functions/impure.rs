//! Functions whose results depend on the phase, the clock or a key.

use terrane_formats::time::{Syntax, Timestamp};
use terrane_functions::{Phase, all};
use terrane_value::Value;

use crate::{call, call_in, check, environment_of};

fn applied(name: &str, arguments: &[Value]) -> Option<String> {
    let environment = environment_of(Phase::Apply { timestamp: "2024-05-06T07:08:09Z".into() });
    call_in(&environment, name, arguments).ok().map(|result| result.as_str().unwrap().into())
}

#[test]
fn only_three_functions_are_impure() {
    let impure: Vec<_> = all().filter(|function| !function.is_pure()).map(|function| function.name).collect();
    assert_eq!(impure, ["bcrypt", "uuid", "timestamp"]);
}

#[test]
fn the_plan_time_is_unknown_only_during_validation() {
    assert!(!call_in(&environment_of(Phase::Validate), "plantimestamp", &[]).unwrap().is_known());
    check("plantimestamp()", r#""2024-05-06T07:08:09Z" : string"#);
    assert_eq!(applied("plantimestamp", &[]).unwrap(), "2024-05-06T07:08:09Z");
}

#[test]
fn apply_gives_a_time_and_fresh_identifiers() {
    let now = applied("timestamp", &[]).unwrap();
    assert!(Timestamp::parse(&now, Syntax::Strict).unwrap().fields().year >= 2024 && now.len() == 20);
    let id = applied("uuid", &[]).unwrap();
    assert_eq!(id.split('-').map(str::len).collect::<Vec<_>>(), [8, 4, 4, 4, 12]);
    assert_ne!(id, applied("uuid", &[]).unwrap());
}

#[test]
fn bcrypt_hashes_verify() {
    let hash = applied("bcrypt", &[Value::string("a"), Value::int(4)]).unwrap();
    assert!(hash.starts_with("$2a$04$") && bcrypt::verify("a", &hash).unwrap());
    assert_eq!(applied("bcrypt", &[Value::string("a".repeat(73))]), None);
    assert_eq!(applied("bcrypt", &[Value::string("a"), Value::int(32)]), None);
}

/// The files hold one key in three forms. It was made for this test and protects nothing.
#[test]
fn rsadecrypt_reads_each_form_of_key() {
    let ciphertext = "m6bqjn7UVnGr4T8TUpFDOc2ahllrJyfgPA4IfBTwUY2XWLJoUHz9p3J1BOwTuO7tymYgZg0/+a72fWO2BXa6f1hcq04DYBYX\
                      TTB7CqXJS3aaOT+psYKaG0ptVuxZWoxzbikMUhGuJFfDLau4+5SuDNJqko8ZcDVLD0aAcUoheSI=";
    let decrypt = |ciphertext: &str, key: &str| call("rsadecrypt", &[Value::string(ciphertext), Value::string(key)]);
    for key in [include_str!("keys/pkcs1.pem"), include_str!("keys/pkcs8.pem"), include_str!("keys/openssh.pem")] {
        assert_eq!(decrypt(ciphertext, key), Ok(Value::string("hunter2")));
        assert_eq!(decrypt(ciphertext, &format!("note\n{}", key.replace('\n', "\r\n"))), Ok(Value::string("hunter2")));
        for bad in ["", "YQ==", &ciphertext.replace('m', "n"), &"////".repeat(100)] {
            assert!(decrypt(bad, key).is_err());
        }
        let cut: Vec<&str> = key.lines().take(4).chain(key.lines().last()).collect();
        assert_eq!(decrypt(ciphertext, &cut.join("\n")).unwrap_err().argument, Some(1));
    }
}
