//! A stack from `init` to `destroy`, with approval on the way.

use crate::harness::Stack;

const MAIN: &str = r#"
variable "text" { default = "one" }
resource "terraform_data" "a" { input = var.text }
output "text" { value = terraform_data.a.output }
"#;

#[test]
fn create_change_replace_and_destroy() {
    let stack = Stack::new(MAIN);
    stack.ok("validate").says("is valid");
    stack.run("plan -detailed-exitcode").exits(2).says("Plan: 1 to add, 0 to change, 0 to destroy.");
    assert_eq!(stack.files(), ["main.tf"]);
    stack.apply().says("terraform_data.a: Creation complete").says("Apply complete!").says("text = \"one\"");
    stack.ok("plan -detailed-exitcode").says("No changes.");
    stack.ok("apply -auto-approve -var text=two").says("0 added, 1 changed, 0 destroyed");
    stack.ok("apply -auto-approve -replace=terraform_data.a").says("1 added, 0 changed, 1 destroyed");
    stack.ok("destroy -auto-approve").says("Destroy complete!");
    assert_eq!(stack.instances(), [""; 0]);
    assert_eq!(stack.files(), ["main.tf", "terraform.tfstate", "terraform.tfstate.backup"]);
}

#[test]
fn a_run_without_changes_needs_no_approval_and_leaves_the_state_alone() {
    let stack = Stack::new(MAIN);
    stack.apply();
    let state = stack.read("terraform.tfstate");
    stack.ok("apply").says("0 added, 0 changed, 0 destroyed");
    stack.ok("refresh").says("text = \"one\"");
    assert_eq!(stack.read("terraform.tfstate"), state);
    assert_eq!(stack.files(), ["main.tf", "terraform.tfstate", "terraform.tfstate.backup"]);
}

#[test]
fn only_yes_approves() {
    let stack = Stack::new(MAIN);
    for answer in ["", "y\n", "no\n"] {
        stack.run_with_input("apply", answer).exits(1).says("the plan was not applied");
        assert_eq!(stack.files(), ["main.tf"]);
    }
    stack.run_with_input("apply", "yes\r\n").exits(0).says("1 added");
    stack.run_with_input("destroy", "yes").exits(0).says("cannot be undone").says("1 destroyed");
}

#[test]
fn a_folder_without_configuration_plans_only_a_destroy() {
    let stack = Stack::new(MAIN);
    stack.apply();
    std::fs::remove_file(stack.path("main.tf")).unwrap();
    stack.fails("apply -auto-approve").says("No configuration files");
    stack.ok("destroy -auto-approve").says("1 destroyed");
}

#[test]
fn modules_and_providers_need_init() {
    let stack = Stack::new(r#"module "m" { source = "./m" }"#);
    stack.write("m/main.tf", r#"resource "null_resource" "a" {}"#);
    stack.fails("plan").says("terrane init");
    stack.ok("TF_DATA_DIR=data init").says("Module m: m").says("hashicorp/null").says("built in");
    assert_eq!(stack.files(), [".terraform.lock.hcl", "data", "m", "main.tf"]);
    stack.ok("TF_DATA_DIR=data plan").says("module.m.null_resource.a");
    stack.ok("plan -init").says("1 to add");
}

#[test]
fn json_is_a_stream_of_events_and_nothing_else() {
    let events = Stack::new(MAIN).ok("apply -init -auto-approve -json").events();
    let kinds: Vec<_> =
        events.iter().map(|event| event["type"].as_str().unwrap()).filter(|kind| *kind != "log").collect();
    let plan = ["version", "planned_change", "change_summary", "outputs"];
    assert_eq!(kinds, [plan, ["apply_start", "apply_complete", "change_summary", "outputs"]].concat());
}

#[test]
fn validate_reports_errors_in_both_forms() {
    let stack = Stack::new("output \"o\" {\n  value = var.absent\n}");
    assert!(stack.fails("validate").stderr.contains("main.tf line 2"));
    let report = stack.fails("validate -json").json();
    assert_eq!((&report["valid"], &report["diagnostics"][0]["range"]["start"]["line"]), (&false.into(), &2.into()));
}

#[test]
fn a_state_from_terraform_is_taken_over() {
    let stack = Stack::new(r#"resource "null_resource" "a" {}"#);
    stack.apply();
    stack.write("terraform.tfstate", &stack.read("terraform.tfstate").replace("opentofu.org", "terraform.io"));
    stack.ok("apply -init").says("No changes.");
    assert!(!stack.read("terraform.tfstate").contains("registry.terraform.io"));
}
