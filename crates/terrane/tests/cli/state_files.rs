//! `-state-out` and `-backup`.

use serde_json::Value as Json;

use crate::harness::Stack;

const MAIN: &str = r#"
    variable "n" { default = 1 }
    resource "terraform_data" "a" { count = var.n }
"#;

fn count(stack: &Stack, name: &str) -> usize {
    stack.ok(&format!("state list -state={name}")).stdout.lines().count()
}

#[test]
fn state_out_takes_the_result_and_continues_the_lineage() {
    let stack = Stack::new(MAIN);
    stack.apply();
    let before = stack.read("terraform.tfstate");
    stack.run_with_input("apply -var n=2 -state-out=out", "no\n").exits(1);
    assert!(!stack.exists("out"));
    stack.ok("apply -auto-approve -var n=2 -state-out=out").says("1 added");
    assert_eq!((stack.read("terraform.tfstate"), count(&stack, "out")), (before.clone(), 2));
    let [old, new] = [before, stack.read("out")].map(|text| serde_json::from_str::<Json>(&text).unwrap());
    assert_eq!(old["lineage"], new["lineage"]);
    assert!(old["serial"].as_u64() < new["serial"].as_u64());

    stack.ok("plan -var n=3 -out=plan");
    stack.ok("apply -state-out=out plan").says("overwrites another state");
    assert_eq!((count(&stack, "out"), count(&stack, "out.backup")), (3, 2));
}

#[test]
fn the_backup_goes_where_it_is_told_but_never_over_a_state() {
    let stack = Stack::new(MAIN);
    stack.ok("apply -auto-approve -backup=-");
    stack.fails("destroy -auto-approve -backup=./terraform.tfstate").says("holds a state");
    stack.fails("destroy -auto-approve -backup=absent/kept").says("folder that exists");
    stack.ok("apply -auto-approve -var n=2 -backup=-");
    stack.ok("destroy -auto-approve -backup=kept");
    assert_eq!(count(&stack, "kept"), 2);
    assert!(!stack.exists("terraform.tfstate.backup"));
}
