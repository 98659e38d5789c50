//! Which plans and results are accepted, and where the fault is put.

use terrane_schema::{Attribute, Block, Nesting, check_compatible, check_plan, check_value_compatible};
use terrane_value::{PathError, Refinement, Type, Value};

use crate::{object, with_blocks, with_nested_type};

fn places(errors: Vec<PathError>) -> Vec<String> {
    errors.iter().map(|error| error.path.to_string()).collect()
}

#[track_caller]
fn plan(block: &Block, [prior, config, planned]: [&str; 3], faults: &[&str]) {
    assert_eq!(
        places(check_plan(block, &object(block, prior), &object(block, config), &object(block, planned))),
        faults
    );
}

#[track_caller]
fn result(block: &Block, planned: &str, actual: &str, faults: &[&str]) {
    assert_eq!(places(check_compatible(block, &object(block, planned), &object(block, actual))), faults);
}

#[test]
fn a_plan_may_compute_or_keep_but_not_invent() {
    let block = with_blocks(Nesting::List);
    plan(&block, ["null", "{'key':'a'}", "{'id':'?','key':'a','mode':'m'}"], &[]);
    plan(&block, ["{'key':'A'}", "{'key':'a'}", "{'key':'A'}"], &[]);
    plan(&block, ["{'key':'A'}", "{}", "{'key':'A'}"], &[".key"]);
    plan(&block, ["null", "{'key':'a','mode':'m'}", "{'mode':'?'}"], &[".key", ".mode"]);
    plan(&block, ["null", "{'key':'?'}", "{'key':'a'}"], &[".key"]);
    plan(&block, ["null", "{}", "null"], &[""]);
}

#[test]
fn a_plan_has_the_blocks_of_the_configuration() {
    let list = with_blocks(Nesting::List);
    plan(&list, ["null", "{'b':[{}]}", "{'b':[{'id':'?'}]}"], &[]);
    plan(&list, ["null", "{'b':[{}]}", "{'b':[{'key':'a'}]}"], &[".b[0].key"]);
    plan(&list, ["null", "{'b':[{}]}", "{'b':['?']}"], &[".b[0]"]);
    for planned in ["{'b':[]}", "{'b':null}", "{'b':'?'}"] {
        plan(&list, ["null", "{'b':[{}]}", planned], &[".b"]);
    }
    plan(&list, ["null", "{'b':'?'}", "{'b':[]}"], &[".b"]);
    plan(&list, ["null", "{'b':null}", "{'b':[]}"], &[]);
    plan(&with_blocks(Nesting::Map), ["null", "{'b':{'x':{}}}", "{'b':{'y':{}}}"], &[r#".b["y"]"#]);
    plan(&with_blocks(Nesting::Set), ["null", "{'b':[{}]}", "{'b':[{'key':'a'},{'key':'b'}]}"], &[]);
    let set = with_nested_type(Nesting::Set, Attribute::optional);
    plan(&set, ["null", "{'b':[{}]}", "{'b':[{'key':'a'},{'key':'b'}]}"], &[".b"]);
    plan(&set, ["null", "{'b':[{'key':'?'},{'key':'a'}]}", "{'b':[{'key':'a'}]}"], &[]);
}

#[test]
fn a_write_only_attribute_is_planned_as_null() {
    let block = Block::of_attributes([("secret", Attribute::optional(Type::String).write_only())]);
    plan(&block, ["null", "{'secret':'a'}", "{}"], &[]);
}

#[test]
fn a_result_fills_in_unknowns_and_changes_nothing_else() {
    let block = with_blocks(Nesting::List);
    result(&block, "{'id':'?','mode':'?','b':'?'}", "{'id':'1','b':[{}]}", &[]);
    result(&block, "{'id':'1','key':'a'}", "{'id':'?','mode':'m'}", &[".id", ".key", ".mode"]);
    result(&block, "{'b':[{'key':'a'}]}", "{'b':[{'key':'b'},{}]}", &[".b[0].key", ".b[1]"]);
    result(&block, "{'b':[]}", "{'b':null}", &[]);
    result(&block, "{}", "null", &[""]);
}

#[test]
fn set_elements_may_merge_but_each_needs_a_counterpart() {
    for block in [with_blocks(Nesting::Set), with_nested_type(Nesting::Set, Attribute::optional)] {
        let planned = "{'b':[{'id':'?','key':'a'},{'id':'?','key':'?'}]}";
        result(&block, planned, "{'b':[{'id':'1','key':'a'},{'id':'2','key':'b'}]}", &[]);
        result(&block, planned, "{'b':[{'id':'1','key':'a'}]}", &[]);
        result(&block, planned, "{'b':[{'id':'1','key':'b'}]}", &[".b"]);
        result(&block, planned, "{'b':[{'key':'a'},{'key':'b'},{'key':'c'}]}", &[".b"]);
        let twice = "{'b':[{'id':'?','key':'a'},{'id':'?','key':'a'}]}";
        result(&block, twice, "{'b':[{'key':'a'},{'key':'b'}]}", &[".b"]);
    }
    let strings = Block::of_attributes([("s", Attribute::optional(Type::set(Type::String)))]);
    result(&strings, "{'s':['a','?']}", "{'s':['b','a']}", &[]);
    result(&strings, "{'s':['a','?']}", "{'s':['b','c']}", &[".s"]);
}

#[test]
fn an_unknown_binds_its_type_and_refinements() {
    let planned =
        Value::unknown(Type::String).refined(Refinement { prefix: Some("a".into()), ..Refinement::default() });
    let fits = |planned: &Value, actual| check_value_compatible(planned, &actual).is_empty();
    assert!(fits(&planned, Value::string("ab")) && fits(&planned, Value::null(Type::String)));
    assert!(!fits(&planned, Value::string("b")) && !fits(&planned, Value::int(1)));
    assert!(!fits(&planned.not_null(), Value::null(Type::String)));
    assert!(fits(&Value::dynamic(), Value::int(1)));
}

#[test]
fn faults_do_not_show_the_keys_of_a_sensitive_map() {
    let block = Block::of_attributes([("m", Attribute::optional(Type::map(Type::Number)).sensitive())]);
    result(&block, "{'m':{'hunter2':1}}", "{'m':{'hunter2':2}}", &[".m"]);
}
