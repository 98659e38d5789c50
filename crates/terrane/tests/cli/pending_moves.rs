//! Commands that edit the state while a `moved` block waits for the next plan.

use crate::harness::Stack;

fn moved(from: &str, to: &str) -> String {
    format!("moved {{\n  from = {from}\n  to = {to}\n}}\n")
}

fn data(name: &str, body: &str) -> String {
    format!("resource \"terraform_data\" \"{name}\" {{\n{body}\n}}\n")
}

/// `module.old` is about to become `module.new`, which has a second resource, and `a` is about to become `b`.
fn renamed() -> Stack {
    let call = |name| format!("module \"{name}\" {{ source = \"./m\" }}\n");
    let stack = Stack::new(&[call("old"), data("a", ""), data("loose", "")].concat());
    stack.write("m/main.tf", &data("kept", "")).ok("init");
    stack.apply();
    let moves = moved("module.old", "module.new") + &moved("terraform_data.a", "terraform_data.b");
    stack.write("main.tf", &[call("new"), data("b", ""), data("loose", ""), moves].concat());
    stack.write("m/more.tf", &data("added", "")).ok("init");
    stack
}

#[test]
fn an_import_makes_the_moves_that_it_would_block_and_no_others() {
    let stack = renamed();
    stack.ok("import module.new.terraform_data.added x").says("Moved module.old.terraform_data.kept to module.new.");
    assert!(stack.instances().contains(&"terraform_data.a".into()));
    stack.ok("plan").says("0 to add, 0 to change, 0 to destroy");
}

#[test]
fn so_does_state_mv() {
    let stack = renamed();
    stack.ok("state mv terraform_data.loose module.new.terraform_data.added").says("Moved module.old.");
    stack.ok("plan").says("1 to add, 0 to change, 0 to destroy");
}

#[test]
fn neither_takes_the_place_that_an_object_is_about_to_move_to() {
    let stack = renamed();
    let before = stack.read("terraform.tfstate");
    stack.fails("import terraform_data.b x").says("A move is pending");
    stack.fails("state mv terraform_data.loose terraform_data.b").says("A move is pending");
    assert_eq!(stack.read("terraform.tfstate"), before);
    stack.ok("state mv terraform_data.a terraform_data.b");
}

#[test]
fn a_count_that_has_come_is_a_pending_move_too() {
    let stack = Stack::new(&data("a", ""));
    stack.apply();
    stack.write("main.tf", &data("a", "count = 2")).fails("import terraform_data.a[0] x").says("A move is pending");
    stack.ok("import terraform_data.a[1] x");
    stack.ok("plan").says("0 to add, 0 to change, 0 to destroy");
}

#[test]
fn an_import_sees_what_is_about_to_move() {
    let stack = Stack::new(&data("a", "input = 2"));
    stack.apply();
    let follower = data("c", "count = terraform_data.b.output");
    stack.write("main.tf", &[data("b", "input = 2"), follower, moved("terraform_data.a", "terraform_data.b")].concat());
    stack.ok("import terraform_data.c[1] x");
    assert_eq!(stack.instances(), ["terraform_data.a", "terraform_data.c[1]"]);
}
