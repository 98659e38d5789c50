//! What a plan that only refreshes makes of a configuration that has not been applied.

use terrane_plan::PlanMode;

use crate::stack::{Stack, thing};

fn names(repetition: &str, output: &str) -> String {
    thing("a", repetition) + &format!("output \"o\" {{ value = {output} }}\n")
}

#[test]
fn expressions_see_the_instances_that_exist() {
    let mut stack = Stack::applied(&names(r#"for_each = toset(["x", "y"])"#, "0"));
    stack.write(&names(r#"for_each = toset(["y", "z"])"#, "keys(cloud_thing.a)")).mode(PlanMode::RefreshOnly).apply();
    assert_eq!(stack.output("o"), r#"["x","y"]"#);

    let mut stack = Stack::applied(&names("count = 2", "0"));
    for count in ["count = 1", "count = 3"] {
        stack.write(&names(count, "cloud_thing.a[*].name")).mode(PlanMode::RefreshOnly).apply();
        assert_eq!(stack.output("o"), r#"["a","a"]"#);
    }
}

#[test]
fn naming_an_instance_that_is_yet_to_be_made_is_no_error() {
    let mut stack = Stack::applied(&names("count = 1", "cloud_thing.a[0].name"));
    stack.write(&names("count = 2", "cloud_thing.a[1].id")).mode(PlanMode::RefreshOnly).apply();
    assert_eq!(stack.output("o"), r#""a""#);
    let beyond = names("count = 2", "cloud_thing.a[2].id");
    assert_eq!(stack.write(&beyond).mode(PlanMode::RefreshOnly).plan_errors().len(), 1);
}
