//! When a data source is read.

use terrane_plan::PlanMode;

use crate::stack::{NOTHING, Stack, config, thing};

fn reading(name: &str) -> String {
    format!("data \"cloud_thing\" \"d\" {{\n name = {name}\n}}\noutput \"read\" {{ value = data.cloud_thing.d.value }}")
}

#[test]
fn a_read_waits_only_while_a_resource_that_it_names_changes() {
    let mut stack = Stack::new(&config(&[&thing("a", "value = var.v"), &reading("cloud_thing.a.name")]));
    assert_eq!(stack.plan(), ["Read data.d", "Create a"]);
    assert_eq!(stack.apply(), ["create a", "read a"]);
    assert_eq!(stack.plan(), NOTHING);
    assert_eq!(stack.set("v", "2").apply(), ["update a", "read a"]);
    assert_eq!(stack.output("read"), r#""2""#);
}

#[test]
fn a_reference_through_a_local_does_not_put_a_read_off() {
    let mut stack =
        Stack::new(&config(&[&thing("a", ""), "locals { name = cloud_thing.a.name }", &reading("local.name")]));
    assert_eq!(stack.plan_errors(), ["8: Not found"]);
}

#[test]
fn the_depends_on_of_a_module_counts_for_its_data_sources() {
    let mut stack =
        Stack::new(&config(&[&thing("a", ""), "module \"m\" {\n source = \"./m\"\n depends_on = [cloud_thing.a]\n}"]));
    assert_eq!(stack.module("m", &reading("\"a\"")).apply(), ["create a", "read a"]);
}

#[test]
fn a_destroy_reads_nothing_that_it_does_not_need_and_drops_the_rest() {
    let mut stack = Stack::applied(&config(&[&thing("a", ""), &reading("cloud_thing.a.name")]));
    assert_eq!(stack.mode(PlanMode::Destroy).apply(), ["delete a"]);
    assert!(stack.state.instances.is_empty() && stack.state.outputs.is_empty());
}

#[test]
fn a_read_that_depends_on_a_module_waits_for_the_delete_of_its_orphans() {
    let read = "data \"cloud_thing\" \"d\" {\n name = \"a\"\n depends_on = [module.m]\n}";
    let mut stack = Stack::new(&config(&[r#"module "m" { source = "./m" }"#, read]));
    stack.module("m", &[thing("a", ""), thing("old", "")].concat()).apply();
    assert_eq!(stack.module("m", &thing("a", "")).apply(), ["delete old", "read a"]);
}

#[test]
fn the_depends_on_of_a_module_also_counts_what_is_upstream() {
    let call = "module \"m\" {\n source = \"./m\"\n depends_on = [cloud_thing.b]\n}";
    let mut stack =
        Stack::new(&config(&[&thing("a", "value = var.v"), &thing("b", "depends_on = [cloud_thing.a]"), call]));
    stack.module("m", &reading("\"b\"")).apply();
    assert_eq!(stack.set("v", "2").plan(), ["Update a", "Read module.m.data.d"]);
}

#[test]
fn the_delete_of_a_deposed_object_holds_up_no_read() {
    let mut stack = Stack::applied(&(thing("a", "") + "data \"cloud_thing\" \"d\" {\n name = cloud_thing.a.name\n}"));
    let (_, a) = stack.state.instances.iter_mut().find(|(at, _)| at.resource.name == "a").unwrap();
    a.deposed.insert(terrane_addr::DeposedKey("00000001".into()), a.current.clone().unwrap());
    assert_eq!(stack.plan().len(), 1);
}
