//! A plan whose deciding is done again asks the world nothing twice.

use terrane_plan::PlanMode;

use crate::stack::{Stack, config, thing};

const LOOKUP: &str = "data \"cloud_thing\" \"d\" { name = \"old\" }";

fn with_old_object(blocks: &[&str]) -> Stack {
    let mut stack = Stack::applied(&config(&[&thing("old", "")]));
    stack.write(&config(&[&[&*thing("old", ""), LOOKUP], blocks].concat()));
    stack
}

fn reads(stack: &Stack) -> (usize, Vec<String>) {
    let world = stack.world.lock();
    (world.refreshes, world.calls.clone())
}

#[test]
fn when_a_refresh_cannot_be_shown_over_what_exists() {
    let mut stack = with_old_object(&[&thing("new", "count = 1"), "output \"o\" { value = cloud_thing.new[0].id }"]);
    stack.mode(PlanMode::RefreshOnly).full_plan();
    assert_eq!(reads(&stack), (1, vec!["read old".to_owned()]));
}

#[test]
fn when_a_replacement_must_wait_for_deferred_work() {
    let (base, user) = (thing("base", "name = var.v"), "value = cloud_thing.base.name; name = \"user\"");
    let mut stack = with_old_object(&[&base, &thing("user", user)]);
    stack.apply();
    // The user is now deferred, and the state says that it depends on the base.
    let deferred = thing("user", "count = length(cloud_thing.gate.id) > 0 ? 1 : 0");
    stack.rewrite(&thing("user", user), &(deferred + &thing("gate", ""))).set("v", "2").defers = true;
    assert!(stack.deferred().contains(&"base waits for user[0]".to_owned()));
    assert_eq!(reads(&stack), (2, vec!["read old".to_owned()]));
}
