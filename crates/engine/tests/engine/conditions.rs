//! Validations, preconditions, postconditions and checks.

use terrane_plan::PlanMode;
use terrane_state::CheckStatus;

use crate::stack::{NOTHING, Stack, config, thing};

fn rule(kind: &str, condition: &str, message: &str) -> String {
    format!("{kind} {{\n condition = {condition}\n error_message = \"{message}\"\n}}")
}

#[test]
fn a_precondition_is_checked_for_each_instance_but_does_not_stop_a_destroy() {
    let rule = rule("precondition", "count.index < 4 - var.v", "${count.index} is over");
    let mut stack = Stack::applied(&config(&[&thing("a", &format!("count = 3; lifecycle {{; {rule}; }}"))]));
    let details: Vec<_> = stack.set("v", "3").run(false).1.into_iter().map(|it| it.detail).collect();
    assert_eq!(details, ["1 is over", "2 is over"]);
    assert_eq!(stack.mode(PlanMode::Destroy).apply().len(), 3);
}

#[test]
fn a_postcondition_that_fails_at_apply_keeps_the_object_and_stops_its_dependents() {
    let a = thing("a", &format!("lifecycle {{; {}; }}", rule("postcondition", "length(self.id) > 9", "short")));
    let mut stack = Stack::new(&[a, thing("b", "uses = [cloud_thing.a.id]")].concat());
    assert_eq!(stack.full_plan().checks[0].status, CheckStatus::Unknown);
    assert_eq!(stack.apply_errors(), ["5: Resource postcondition failed"]);
    assert_eq!(stack.objects(), ["a"]);
    assert_eq!(stack.state.checks[0].objects[0].failures, ["short"]);
}

#[test]
fn a_message_made_from_a_secret_is_not_shown() {
    let rule = rule("validation", "length(var.v) > 9", "${var.v} is short");
    let diagnostics =
        Stack::new(&format!("variable \"v\" {{\n sensitive = true\n {rule}\n}}")).set("v", "hush").run(false).1;
    assert!(diagnostics.has_errors());
    assert!(!format!("{diagnostics:?}").contains("hush"));
}

#[test]
fn a_check_only_warns_and_reads_again_after_everything_else() {
    let assert = rule("assert", r#"data.cloud_thing.d.value == "1""#, "wrong");
    let check = format!("check \"c\" {{\n data \"cloud_thing\" \"d\" {{ name = \"a\" }}\n {assert}\n}}");
    let mut stack = Stack::new(&config(&[&thing("a", "value = var.v"), &check]));
    assert_eq!(stack.plan_errors(), NOTHING);
    assert_eq!(stack.apply(), ["read a", "create a", "read a"]);
    assert_eq!(stack.state.checks[0].status, CheckStatus::Pass);
    stack.set("v", "2").apply();
    assert_eq!(stack.state.checks[0].status, CheckStatus::Fail);
}
