//! What a plan asks the world, and when. It asks nothing twice, even if its deciding is done again.

use std::sync::{Arc, Barrier};

use terrane_plan::PlanMode;
use terrane_value::Value;

use crate::cloud::with;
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
    // The user may have been read ahead.
    assert!(matches!(reads(&stack), (2 | 3, calls) if calls == ["read old"]));
}

/// Reads that wait for each other would hang a test on this.
fn chain_read_at_once(count: usize) -> Stack {
    let (b, c) = (thing("b", "value = cloud_thing.a.id"), thing("c", "value = cloud_thing.b.id"));
    let stack = Stack::applied(&config(&[&thing("a", ""), &b, &c]));
    stack.world.lock().gate = Some(Arc::new(Barrier::new(count)));
    stack
}

#[test]
fn a_chain_is_read_at_once() {
    let mut stack = chain_read_at_once(3);
    assert_eq!(stack.plan(), [""; 0]);
    assert_eq!(reads(&stack), (3, vec![]));
}

#[test]
fn what_a_partial_plan_leaves_out_is_not_read() {
    let mut stack = chain_read_at_once(2);
    stack.target("cloud_thing.b").full_plan();
    assert_eq!(reads(&stack), (2, vec![]));
    stack.exclude("cloud_thing.c").full_plan();
    assert_eq!(reads(&stack), (2, vec![]));
}

#[test]
fn an_object_behind_a_failure_stays_as_stored_though_it_was_read() {
    let mut stack = chain_read_at_once(3);
    for object in stack.world.lock().objects.values_mut() {
        *object = with(object, "fail", Value::string("drifted"));
    }
    let (plan, diagnostics) =
        stack.rewrite("value = cloud_thing.a.id", "value = tonumber(cloud_thing.a.id)").run(false);
    let drift = Vec::from_iter(plan.unwrap().drift.iter().map(|change| change.address.to_string()));
    assert!(diagnostics.has_errors());
    assert_eq!((reads(&stack).0, drift), (3, vec!["cloud_thing.a".to_owned(), "cloud_thing.b".to_owned()]));
}
