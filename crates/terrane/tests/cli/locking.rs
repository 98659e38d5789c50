//! Two commands on one state.

use crate::harness::Stack;

#[test]
fn a_second_run_fails_or_waits_and_readers_go_ahead() {
    let stack = Stack::new(r#"resource "terraform_data" "a" {}"#);
    let mut first = stack.start("apply");
    first.wait_for_line("Make these changes?");

    stack.fails("plan").says("Error acquiring the state lock").says("OperationTypeApply");
    stack.fails("plan -lock-timeout=10ms").says("Error acquiring the state lock");
    stack.ok("plan -lock=false").says("1 to add");
    stack.ok("output -json");
    let mut second = stack.start("plan -lock-timeout=1h");
    second.wait_for_line("Waiting for the state lock");

    first.type_in("yes\n");
    first.finish().exits(0);
    second.finish().exits(0).says("No changes.");
    assert_eq!(stack.files(), ["main.tf", "terraform.tfstate", "terraform.tfstate.backup"]);
}
