//! `get`, `init -from-module`, and the variables that module sources need.

use serde_json::json;

use crate::harness::Stack;

const CALLER: &str = r#"
variable "flavor" { description = "Which module." }
module "a" { source = "./${var.flavor}" }
module "b" { source = "./${var.flavor}" }
output "flavor" { value = var.flavor }
"#;

#[test]
fn get_installs_modules_and_no_providers() {
    let stack = Stack::new(r#"module "a" { source = "./m" }"#);
    stack.write("m/main.tf", r#"resource "null_resource" "a" {}"#);
    stack.fails("providers").says("Module not installed");
    assert_eq!(stack.ok("get -json").events()[1]["@message"], "Module a: m");
    stack.ok("providers").says("hashicorp/null");
    assert!(!stack.exists(".terraform.lock.hcl"));
}

#[test]
fn a_variable_that_a_source_needs_is_asked_for_once() {
    let stack = Stack::new(CALLER);
    stack.write("mint/main.tf", "");
    stack.fails("init -input=false").says("var.flavor").never_says("Enter a value");
    stack.run_with_input("init", "mint\n").exits(0).says("Which module.");
    let ran = stack.run_with_input("plan -out=saved", "mint\n").exits(0);
    assert_eq!(ran.stdout.matches("Enter a value").count(), 1);
    stack.ok("apply saved");
    assert_eq!(stack.output("flavor"), "mint");
    // A question would spoil the JSON.
    assert_eq!(stack.run_with_input("validate -json", "mint\n").exits(1).json()["valid"], false);
}

#[test]
fn a_configuration_can_start_as_a_copy_of_a_module() {
    let stack = Stack::new(r#"module "a" { source = "./m" }"#);
    stack.write("m/main.tf", "").write(".git/HEAD", "").write("copy/.terraform/x", "");
    stack.fails("-chdir=copy init -from-module=m").says("Invalid module source");
    let events = stack.ok("-chdir=copy init -from-module=../ -json").events();
    assert_eq!(events.last().unwrap()["type"], "output");
    assert!(stack.exists("copy/m/main.tf") && !stack.exists("copy/.git") && !stack.exists("copy/copy"));
    stack.fails("-chdir=copy init -from-module=../m").says("needs an empty folder");
}

#[test]
fn errors_point_where_tofu_points() {
    let place = |stack: &Stack| {
        let start = stack.fails("validate -json").json()["diagnostics"][0]["range"]["start"].take();
        json!([start["line"], start["column"]])
    };
    assert_eq!(place(&Stack::new("module \"a\" {\n  source = \"m\"\n}")), json!([2, 12]));
    let stack = Stack::empty();
    assert_eq!(place(stack.write("main.tf.json", "{\"output\": {\"a\": {\n}}}")), json!([2, 1]));
    assert_eq!(place(stack.write("main.tf.json", "{\"variable\": {\"a\":\n [\n{}, {}]}}")), json!([2, 2]));
    assert_eq!(place(stack.write("main.tf.json", "{\"variable\": {\"a\": {}, \"a\":\n  {}}}")), json!([2, 3]));
}
