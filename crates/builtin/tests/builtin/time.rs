//! The `time` provider.

use terrane_value::Value;

use crate::driver::*;

#[test]
fn a_given_moment_is_known_in_the_plan_and_keeps_its_spelling() {
    let config = "{'rfc3339':'2020-01-02T03:04:05.5+00:00'}";
    let planned = Instance::new("time_static").plan(config);
    assert_eq!(show(&planned, "id day second unix"), "'2020-01-02T03:04:05.5+00:00' 2 5 1577934245");
    assert_eq!(Instance::created("time_static", config).unwrap().object, planned);
    assert_eq!(Instance::created("time_static", "{}").unwrap().action("{'triggers':{}}"), ".rfc3339 .triggers");
}

#[test]
fn offsets_add_in_the_order_of_the_plugin() {
    let mut offset =
        Instance::created("time_offset", "{'base_rfc3339':'2030-01-31T22:30:00+05:30','offset_months':1}").unwrap();
    assert_eq!(offset.show("rfc3339"), "'2030-03-03T22:30:00+05:30'");
    let later = "{'offset_months':1,'offset_hours':2}";
    assert_eq!(show(&offset.plan(later), "rfc3339 unix"), "'2030-03-01T00:30:00+05:30' 1898535600");
    offset.apply(later).unwrap();
    let imported = Instance::imported("time_offset", "2030-01-31T22:30:00+05:30,,1,,2,,").unwrap();
    assert_eq!(imported.show("id rfc3339 unix"), offset.show("id rfc3339 unix"));
    refused(Instance::created("time_offset", "{'offset_years':9e18}"), "0 to 9999");
    refused(Instance::created("time_offset", "{}"), "Set one of");
}

#[test]
fn a_rotation_is_gone_once_it_is_due() {
    let mut rotating =
        Instance::created("time_rotating", "{'rfc3339':'9000-01-01T00:00:00Z','rotation_days':1}").unwrap();
    assert!(rotating.still_exists());
    rotating.apply("{'rotation_days':1,'rotation_hours':2}").unwrap();
    assert_eq!(rotating.show("id rotation_rfc3339 hour"), "'9000-01-01T00:00:00Z' '9000-01-01T02:00:00Z' 2");
    let due = Instance::imported("time_rotating", "2020-01-01T00:00:00Z,,,1,,").unwrap();
    assert!(!due.still_exists());
    assert_eq!(due.action("{'rotation_days':2,'triggers':{}}"), ".rotation_rfc3339");
}

#[test]
fn a_stop_ends_a_sleep() {
    let mut sleep = Instance::created("time_sleep", "{'create_duration':'0.5ms','destroy_duration':'1000h'}").unwrap();
    let provider = sleep.provider.clone();
    let sleeper = std::thread::spawn(move || sleep.destroy());
    provider.stop();
    refused(sleeper.join().unwrap(), "stopped");
    refused(Instance::created("time_sleep", "{'create_duration':'1h2m'}"), "like 30s");
}

#[test]
fn functions() {
    let moment = call("time", "rfc3339_parse", Value::string("2021-01-03T01:02:03.5-08:00")).unwrap();
    assert_eq!(show(&moment, "iso_year iso_week weekday weekday_name hour unix"), "2020 53 0 'Sunday' 1 1609664523");
    let moment = call("time", "unix_timestamp_parse", Value::int(-1)).unwrap();
    assert_eq!(show(&moment, "rfc3339 month_name year_day"), "'1969-12-31T23:59:59Z' 'December' 365");
    let duration = call("time", "duration_parse", Value::string("1h2m3.004s")).unwrap();
    assert_eq!(show(&duration, "hours seconds milliseconds"), "1.0341677777777778 3723.004 3723004");
    refused(call("time", "unix_timestamp_parse", value("1.5")), "whole number");
}
