//! Who approves the rounds after the first.

use crate::harness::Stack;

/// The keys of `b` are known only once `a` has been applied.
fn stack() -> Stack {
    let stack = Stack::new(
        r#"
        variable "keys" {
          type    = set(string)
          default = ["x"]
        }
        resource "terraform_data" "a" { input = var.keys }
        resource "terraform_data" "b" {
          for_each = terraform_data.a.output
          input    = "known now"
        }
        "#,
    );
    stack.ok("init");
    stack
}

const FIRST: [&str; 1] = ["terraform_data.a"];
const BOTH: [&str; 2] = ["terraform_data.a", "terraform_data.b[\"x\"]"];

#[test]
fn a_plan_shows_what_is_deferred_and_what_it_waits_for() {
    let stack = stack();
    let shown = stack.run("plan -detailed-exitcode -out=saved").exits(2);
    shown.says("terraform_data.b[*] will be planned later").says("waits for terraform_data.a").says("known now");
    let deferred = &stack.ok("show -json saved").json()["deferred_changes"][0];
    assert_eq!(deferred["reason"], "instance_count_unknown");
    assert_eq!(deferred["waits_for"][0], "terraform_data.a");
    assert_eq!(deferred["resource_change"]["change"]["after"]["input"], "known now");
}

#[test]
fn auto_approve_goes_on_to_the_end() {
    let stack = stack();
    stack.ok("apply -auto-approve").says("Round 2").says("Apply complete! Resources: 2 added");
    assert_eq!(stack.instances(), BOTH);
}

#[test]
fn each_round_is_asked_for() {
    let stack = stack();
    stack.run_with_input("apply", "yes\nno\n").exits(1).says("terraform_data.b[\"x\"] will be created");
    assert_eq!(stack.instances(), FIRST);
    stack.ok("destroy -auto-approve");
    stack.run_with_input("apply", "yes\nyes\n").exits(0);
    assert_eq!(stack.instances(), BOTH);
}

#[test]
fn a_saved_plan_does_only_what_it_holds() {
    let stack = stack();
    stack.ok("plan -out=saved");
    stack.run("apply -auto-approve saved").exits(2).says("terraform_data.b[*]").says("Work remains");
    assert_eq!(stack.instances(), FIRST);
}

#[test]
fn converge_creates_but_stops_before_a_delete_that_was_not_shown() {
    let stack = stack();
    stack.ok("plan -out=saved");
    stack.ok("apply -converge saved");
    assert_eq!(stack.instances(), BOTH);

    stack.ok("plan -out=saved -var 'keys=[\"y\"]'");
    stack.run("apply -converge saved").exits(2).says("Stopped for review").says("terraform_data.b[\"x\"]");
    assert_eq!(stack.instances(), BOTH);
    stack.fails("apply -converge").says("-converge applies a saved plan");
}

#[test]
fn converge_makes_a_replacement_that_was_shown() {
    let stack = stack();
    stack.write("more.tf", "resource \"terraform_data\" \"c\" { depends_on = [terraform_data.b] }");
    stack.apply();
    stack.ok("plan -out=saved -replace=terraform_data.a -replace=terraform_data.c").says("c will be replaced later");
    stack.ok("apply -converge saved").says("2 added, 0 changed, 2 destroyed");
}

#[test]
fn deferral_can_be_switched_off() {
    let stack = stack();
    stack.fails("TERRANE_DEFER=off apply -auto-approve").says("Invalid for_each argument");
    stack.fails("TERRANE_DEFER=no plan").says("It must be on or off");
    assert!(!stack.exists("terraform.tfstate"));
}
