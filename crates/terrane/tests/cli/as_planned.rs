//! An apply keeps what its plan knew, and computes the rest from the files as they are now.

use serde_json::json;

use crate::harness::Stack;

/// With these files, planned into `saved`.
fn planned(main: &str, files: &[(&str, &str)]) -> Stack {
    let stack = Stack::new(main);
    files.iter().for_each(|(name, text)| _ = stack.write(name, text));
    stack.ok("init");
    stack.ok("plan -out=saved");
    stack
}

fn remove(stack: &Stack, name: &str) {
    std::fs::remove_file(stack.path(name)).unwrap();
}

const OUTPUTS: &str = r#"
    locals { release = file("release") }
    module "m" {
      source = "./m"
      given  = local.release
    }
    resource "terraform_data" "a" { input = module.m.both }
    output "direct" { value = file("release") }
    output "through_a_local" { value = local.release }
    output "applied" { value = terraform_data.a.output }
"#;

const MODULE: &str = r#"
    variable "given" {}
    output "both" { value = "${var.given} ${templatefile("release", {})}" }
"#;

#[test]
fn outputs_stay_as_planned_when_a_file_has_changed_or_gone() {
    for is_gone in [false, true] {
        let stack = planned(OUTPUTS, &[("release", "1"), ("m/main.tf", MODULE)]);
        if is_gone {
            remove(&stack, "release")
        } else {
            _ = stack.write("release", "2")
        }
        stack.ok("apply saved");
        assert_eq!(["direct", "through_a_local", "applied"].map(|name| stack.output(name)), ["1", "1", "1 1"]);
    }
}

#[test]
fn only_the_unknown_parts_of_an_output_come_from_the_files_as_they_are_now() {
    let main = r#"
        resource "terraform_data" "a" { input = "a" }
        output "o" { value = { known = file("f"), late = "${terraform_data.a.output}${file("f")}" } }
    "#;
    let stack = planned(main, &[("f", "1")]);
    stack.write("f", "2").ok("apply saved");
    assert_eq!(stack.output("o"), json!({ "known": "1", "late": "a2" }));
}

#[test]
fn the_instances_stay_as_planned() {
    let main = r#"
        locals { names = jsondecode(file("names")) }
        resource "terraform_data" "each" {
          for_each = local.names
          input    = each.value
        }
        resource "terraform_data" "enabled" {
          lifecycle { enabled = length(local.names) == 2 }
        }
        module "m" {
          source = "./m"
          count  = length(local.names) - 1
        }
        output "all" { value = { for key, it in terraform_data.each : key => it.output } }
    "#;
    for now in [None, Some(r#"{"b": 3, "c": 4, "d": 5}"#), Some("not JSON")] {
        let files = [("names", r#"{"a": 1, "b": 2}"#), ("m/main.tf", r#"resource "terraform_data" "in" {}"#)];
        let stack = planned(main, &files);
        now.map_or_else(|| remove(&stack, "names"), |text| _ = stack.write("names", text));
        stack.ok("apply saved").says("4 added");
        assert_eq!(stack.output("all"), json!({ "a": 1, "b": 2 }));
    }
}

#[test]
fn a_file_that_has_gone_fails_what_still_needs_it() {
    let main = r#"
        locals { text = file("f") }
        resource "terraform_data" "a" { input = try(local.text, "fallback") }
    "#;
    let stack = planned(main, &[("f", "1")]);
    remove(&stack, "f");
    stack.fails("apply saved").says("the file does not exist");
    assert!(stack.instances().is_empty());
}

#[test]
fn a_template_that_the_apply_rewrites_is_read_again() {
    let main = r#"
        resource "terraform_data" "before" { input = templatefile("t", { v = "x" }) }
        resource "terraform_data" "rewrite" {
          input = terraform_data.before.output
          provisioner "local-exec" { command = "echo 'new $${v}' >t" }
        }
        output "after" { value = trimspace(templatefile("t", { v = terraform_data.rewrite.output })) }
    "#;
    let stack = planned(main, &[("t", "old ${v}")]);
    stack.ok("apply saved");
    assert_eq!(stack.output("after"), "new old x");
}

#[test]
fn a_later_round_keeps_what_the_first_plan_knew() {
    let main = r#"
        resource "terraform_data" "a" { input = 1 }
        resource "terraform_data" "b" { count = terraform_data.a.output }
        output "release" { value = file("release") }
    "#;
    let stack = planned(main, &[("release", "1")]);
    remove(&stack, "release");
    stack.ok("apply -converge saved").says("2 added");
    assert_eq!(stack.output("release"), "1");
}

#[test]
fn a_plan_holds_no_file_that_only_a_local_reads() {
    let stack = planned(
        "locals { token = file(\"token\") }\noutput \"n\" { value = length(local.token) }",
        &[("token", "plum-ostrich")],
    );
    let saved = std::fs::read(stack.path("saved")).unwrap();
    assert!(!String::from_utf8_lossy(&saved).contains("plum-ostrich"));
}

#[test]
fn a_plan_holds_no_module_output_that_no_object_uses() {
    let main = r#"
        module "m" { source = "./m" }
        resource "terraform_data" "a" { depends_on = [module.m] }
    "#;
    let stack = planned(main, &[("token", "plum-ostrich"), ("m/main.tf", r#"output "t" { value = file("token") }"#)]);
    assert!(!String::from_utf8_lossy(&std::fs::read(stack.path("saved")).unwrap()).contains("plum-ostrich"));
    remove(&stack, "token");
    stack.ok("apply saved");
}

#[test]
fn a_file_may_go_if_the_plan_knew_every_part_that_came_from_it() {
    let main = r#"
        resource "terraform_data" "a" { input = "a" }
        locals { both = { known = file("f"), late = terraform_data.a.output } }
        resource "terraform_data" "b" {
          for_each = local.both
          input    = each.value
        }
        resource "terraform_data" "c" {
          for_each = { (file("f")) = terraform_data.a.output }
          input    = local.both.late
        }
        output "o" { value = [local.both, terraform_data.b["known"].output, terraform_data.b["late"].output] }
    "#;
    let stack = planned(main, &[("f", "1")]);
    remove(&stack, "f");
    stack.ok("apply saved").says("4 added");
    assert_eq!(stack.output("o"), json!([{ "known": "1", "late": "a" }, "1", "a"]));
}

const DEFERS: &str = r#"
    resource "terraform_data" "a" { input = 1 }
    resource "terraform_data" "b" { count = terraform_data.a.output }
"#;

#[test]
fn the_outputs_of_a_module_that_waits_for_deferred_work_stay_as_planned() {
    let main = r#"
        module "m" {
          source     = "./m"
          depends_on = [terraform_data.b]
        }
        resource "terraform_data" "c" { for_each = toset([module.m.name]) }
    "#;
    let stack =
        planned(&[DEFERS, main].concat(), &[("f", "x"), ("m/main.tf", r#"output "name" { value = file("f") }"#)]);
    stack.write("f", "y").ok("apply -converge saved");
    assert_eq!(stack.instances()[2], r#"terraform_data.c["x"]"#);
}

#[test]
fn other_instances_from_a_file_and_deferred_work_together_need_a_review() {
    let main = r#"resource "terraform_data" "c" { for_each = { (file("f")) = terraform_data.b } }"#;
    let stack = planned(&[DEFERS, main].concat(), &[("f", "x")]);
    stack.write("f", "y").run("apply -converge saved").exits(2).says("Stopped for review");
    assert_eq!(stack.instances(), ["terraform_data.a"]);
}
