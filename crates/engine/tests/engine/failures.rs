//! What is kept when an apply fails.

use terrane_plan::PlanMode;

use crate::stack::{NOTHING, Stack, config, thing};

#[test]
fn a_failure_stops_its_dependents_and_nothing_else() {
    let blocks = [thing("a", r#"fail = "create""#), thing("b", "uses = [cloud_thing.a.id]"), thing("c", "")];
    let mut stack = Stack::new(&blocks.concat());
    assert_eq!(stack.apply_errors(), ["1: Cannot write"]);
    assert_eq!(stack.objects(), ["c"]);
    assert_eq!(stack.unfinished, NOTHING);
}

#[test]
fn a_create_that_got_no_answer_stays_unfinished() {
    let mut stack = Stack::new(&thing("a", r#"fail = "crash""#));
    assert_eq!(stack.apply_errors(), ["1: No answer"]);
    assert_eq!(stack.unfinished, ["cloud_thing.a"]);
}

#[test]
fn a_partial_create_is_kept_as_tainted_and_then_replaced() {
    let mut stack = Stack::new(&thing("a", r#"fail = "partly""#));
    assert_eq!(stack.apply_errors(), ["1: Half made"]);
    assert_eq!(stack.objects(), ["a (tainted)"]);
    assert_eq!(stack.write(&thing("a", "")).apply(), ["delete a", "create a"]);
}

#[test]
fn a_result_that_strays_from_the_plan_is_an_error_and_is_still_kept() {
    let mut stack = Stack::new(&thing("a", r#"value = "planned"; fail = "stray""#));
    assert_eq!(stack.apply_errors(), ["1: Provider produced inconsistent result after apply"]);
    assert_eq!(stack.objects(), ["a (tainted)"]);
}

#[test]
fn a_failed_delete_keeps_the_object_and_what_it_depends_on() {
    let mut stack =
        Stack::applied(&[thing("a", ""), thing("b", r#"fail = "delete"; depends_on = [cloud_thing.a]"#)].concat());
    assert_eq!(stack.mode(PlanMode::Destroy).apply_errors(), ["5: Cannot delete"]);
    assert_eq!(stack.objects(), ["a", "b"]);
}

#[test]
fn the_old_object_is_current_again_when_its_successor_cannot_be_made() {
    let body = r#"name = var.v; fail = var.v == "2" ? "create" : null; lifecycle { create_before_destroy = true }"#;
    let mut stack = Stack::applied(&config(&[&thing("a", body)]));
    assert_eq!(stack.set("v", "2").apply_errors(), ["2: Cannot write"]);
    assert_eq!(stack.set("v", "1").plan(), NOTHING);
}

#[test]
fn a_deposed_object_is_deleted_by_the_next_apply() {
    let body = r#"name = var.v; fail = var.v == "2" ? "partly" : null; lifecycle { create_before_destroy = true }"#;
    let mut stack = Stack::applied(&config(&[&thing("a", body)]));
    assert_eq!(stack.set("v", "2").apply_errors(), ["2: Half made"]);
    assert_eq!(stack.objects(), ["a (tainted)", "a (deposed)"]);
    assert_eq!(stack.set("v", "3").apply()[0], "create 3");
    assert_eq!((stack.objects().len(), stack.world.lock().objects.len()), (1, 1));
}

#[test]
fn no_call_is_made_that_the_journal_could_not_announce() {
    let mut stack = Stack::new(&thing("a", ""));
    stack.syncs_until_full = Some(0);
    assert_eq!(stack.apply_errors(), ["0: Cannot save the state"]);
    assert_eq!(stack.world.lock().calls, NOTHING);
}

#[test]
fn on_a_full_disk_what_has_begun_is_finished_and_nothing_else_begins() {
    let first = thing("a", r#"provisioner "local-exec" {; command = "true"; }"#);
    let mut stack = Stack::new(&(first + &thing("b", "depends_on = [cloud_thing.a]")));
    stack.room = Some(1);
    assert_eq!(stack.apply_errors(), ["0: Cannot save the state"]);
    assert_eq!(stack.objects(), ["a"]);
    assert_eq!(stack.unfinished, NOTHING);
}

#[test]
fn a_failed_provisioner_taints_unless_it_may_fail() {
    let block = |more| thing("a", &format!(r#"provisioner "local-exec" {{; command = "exit 1"; {more}; }}"#));
    let mut stack = Stack::new(&block(""));
    assert_eq!(stack.apply_errors(), ["3: Provisioner failed"]);
    assert_eq!(stack.objects(), ["a (tainted)"]);
    stack.write(&block("on_failure = continue")).apply();
    assert_eq!(stack.objects(), ["a"]);
}

#[test]
fn a_failed_destroy_provisioner_keeps_the_object() {
    let provisioner = r#"provisioner "local-exec" {; when = destroy; command = "test ${self.name} != a"; }"#;
    let mut stack = Stack::applied(&thing("a", provisioner));
    assert_eq!(stack.mode(PlanMode::Destroy).apply_errors(), ["3: Provisioner failed"]);
    assert_eq!(stack.objects(), ["a"]);
}
