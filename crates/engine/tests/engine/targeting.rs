//! `-target` and `-exclude`.

use terrane_plan::PlanMode;

use crate::stack::{Stack, thing};

fn chain() -> String {
    let links = [thing("b", "uses = [cloud_thing.a.id]"), thing("c", "uses = [cloud_thing.b.id]")].concat();
    [thing("a", ""), links, thing("z", "count = 2")].concat()
}

#[test]
fn a_target_brings_its_dependencies_and_an_exclusion_takes_its_dependents() {
    let mut stack = Stack::new(&chain());
    assert_eq!(
        stack.target("cloud_thing.b").target("cloud_thing.z[1]").plan(),
        ["Create a", "Create b", "Create z[1]"]
    );
    assert_eq!(stack.exclude("cloud_thing.b").exclude("cloud_thing.z[1]").plan(), ["Create a", "Create z[0]"]);
}

#[test]
fn when_destroying_both_are_the_other_way_round() {
    let mut stack = Stack::applied(&chain());
    assert_eq!(stack.mode(PlanMode::Destroy).target("cloud_thing.b").plan(), ["Delete b", "Delete c"]);
    assert_eq!(
        stack.mode(PlanMode::Destroy).exclude("cloud_thing.b").plan(),
        ["Delete c", "Delete z[0]", "Delete z[1]"]
    );
}

#[test]
fn a_targeted_destroy_stays_within_its_module_instance() {
    let mut stack = Stack::new("module \"m\" {\n source = \"./m\"\n count = 2\n}");
    stack.module("m", &[thing("a", ""), thing("b", "uses = [cloud_thing.a.id]")].concat()).apply();
    let plan = stack.mode(PlanMode::Destroy).target("module.m[1].cloud_thing.a").plan();
    assert_eq!(plan, ["Delete module.m[1].a", "Delete module.m[1].b"]);
}

#[test]
fn an_orphan_outside_the_target_is_left_alone() {
    let mut stack = Stack::applied(&chain());
    assert_eq!(stack.write("").target("cloud_thing.z[0]").apply(), ["delete z"]);
    assert_eq!(stack.objects(), ["a", "b", "c", "z[1]"]);
}
