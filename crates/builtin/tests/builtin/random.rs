//! The `random` provider.

use crate::driver::*;

#[test]
fn a_seed_gives_the_results_of_the_plugin() {
    for (seed, min, max, expected) in [
        ("s0é", 1, 10, "8"),
        ("s1é", 0, 1023, "317"),
        ("s3é", 0, i64::from(i32::MAX), "1823739146"),
        ("s6é", 1, 1_500_000_000, "478179781"),
        ("s7é", -(1_i64 << 62), (1 << 62) - 2, "2313526160052160842"),
    ] {
        let config = format!("{{'seed':'{seed}','min':{min},'max':{max}}}");
        assert_eq!(Instance::created("random_integer", &config).unwrap().show("result"), expected);
    }
    let shuffle = Instance::created("random_shuffle", "{'seed':'1','input':[0,1,2],'result_count':10}").unwrap();
    assert_eq!(shuffle.show("result").replace(['\'', ','], ""), "[0122101022]");
}

#[test]
fn strings_keep_to_their_character_rules() {
    let config = "{'length':200,'min_numeric':3,'numeric':false,'upper':false,'lower':false,'override_special':'é'}";
    let string = Instance::created("random_string", config).unwrap();
    let result = text(&string.object, "result");
    assert_eq!((result.matches('é').count(), result.matches(|c: char| c.is_ascii_digit()).count()), (197, 3));
    assert_eq!(string.show("number special min_upper"), "false true 0");
}

#[test]
fn a_password_comes_with_its_hash() {
    let password = open("random_password", "{'length':80}");
    let (result, hash) = (text(&password, "result"), text(&password, "bcrypt_hash"));
    assert!(result.len() == 80 && hash.starts_with("$2a$10$") && bcrypt::verify(result, hash).unwrap());
}

#[test]
fn only_real_changes_replace() {
    let string = Instance::created("random_string", "{'length':4,'override_special':''}").unwrap();
    assert_eq!(string.action("{'length':4,'override_special':'','number':true,'upper':true}"), "none");
    assert_eq!(string.action("{'length':4,'keepers':{'a':null}}"), "update");
    assert_eq!(string.action("{'length':4,'numeric':false}"), ".number .numeric");
    let bytes = Instance::created("random_bytes", "{'length':4}").unwrap();
    assert_eq!(bytes.action("{'length':4,'keepers':{'a':null}}"), ".keepers");
}

#[test]
fn names_have_their_form() {
    let id = |type_name, config| text(&Instance::created(type_name, config).unwrap().object, "id").to_owned();
    let pet = id("random_pet", "{'length':3,'prefix':'P','separator':'_'}");
    assert!(pet.starts_with("P_") && pet.split('_').count() == 4, "{pet}");
    assert_eq!(id("random_pet", "{'length':0}").split('-').count(), 2);
    assert_eq!([&id("random_uuid4", "{}")[14..15], &id("random_uuid7", "{}")[14..15]], ["4", "7"]);
    assert_ne!(id("random_uuid", "{}"), id("random_uuid", "{}"));
}

#[test]
fn imports_match_their_configuration() {
    for (type_name, id, config, names, expected) in [
        ("random_id", "p,AQID", "{'byte_length':3,'prefix':'p'}", "id hex dec", "'AQID' 'p010203' 'p66051'"),
        ("random_bytes", "AQID", "{'length':3}", "hex", "'010203'"),
        ("random_integer", "5,1,9,s", "{'min':1,'max':9,'seed':'s'}", "id result", "'5' 5"),
        ("random_string", "abc", "{'length':3}", "id result", "'abc' 'abc'"),
    ] {
        let imported = Instance::imported(type_name, id).unwrap();
        assert_eq!((imported.show(names), imported.action(config)), (expected.into(), "none".into()));
    }
    refused(Instance::imported("random_integer", "5,1"), "RESULT,MIN,MAX");
    refused(Instance::imported("random_pet", "a"), "importing random_pet");
}

#[test]
fn old_states_keep_their_results() {
    let string = Instance::stored("random_string", 1, "{'id':'abc','result':'abc','number':false}").unwrap();
    assert_eq!(string.action("{'length':3,'numeric':false}"), "none");
    let password = Instance::stored("random_password", 2, "{'id':'none','result':'abc','bcrypt_hash':''}").unwrap();
    assert_eq!(password.action("{'length':3}"), "none");
    assert!(bcrypt::verify("abc", text(&password.object, "bcrypt_hash")).unwrap());
    refused(Instance::stored("random_string", 0, "{}"), "schema version 0");
    refused(Instance::stored("random_pet", 1, "{}"), "schema version 1");
}

#[test]
fn impossible_requests_are_refused() {
    for (type_name, config, expected) in [
        ("random_string", "{'length':1.5}", "whole number"),
        ("random_string", "{'length':null}", "be set"),
        ("random_string", "{'length':2,'min_upper':2,'min_lower':1}", "the sum"),
        ("random_string", "{'length':2,'min_upper':-1}", "min_upper must be between"),
        ("random_string", "{'length':2,'number':true,'numeric':false}", "agree"),
        ("random_id", "{'byte_length':1e15}", "between 0 and"),
        ("random_integer", "{'min':2,'max':1}", "less than min"),
        ("random_integer", "{'min':-9e18,'max':9e18}", "2^63"),
    ] {
        refused(Instance::created(type_name, config), expected);
    }
}
