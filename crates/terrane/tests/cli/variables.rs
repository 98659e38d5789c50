//! Where root variables get their values.

use serde_json::json;

use crate::harness::Stack;

#[test]
fn a_heredoc_may_end_a_file_that_has_no_final_newline() {
    let stack = Stack::new("variable \"v\" {}\noutput \"o\" { value = var.v }");
    stack.write("terraform.tfvars", "v = <<T\none\nT").apply();
    assert_eq!(stack.output("o"), "one\n");
}

#[test]
fn each_source_beats_the_ones_before() {
    let names = ["a", "b", "c", "d", "e", "f", "g"];
    let declarations: String = names.iter().map(|name| format!("variable \"{name}\" {{}}\n")).collect();
    let stack = Stack::new(&format!("{declarations}output \"all\" {{ value = [var.{}] }}", names.join(", var.")));
    stack.write("terraform.tfvars", "b = \"tfvars\"\nc = \"tfvars\"");
    stack.write("terraform.tfvars.json", r#"{"c": "json", "d": "json"}"#);
    stack.write("a.auto.tfvars.json", r#"{"d": "first", "e": "first"}"#);
    stack.write("b.auto.tfvars", "e = \"second\"\nf = \"second\"");
    stack.write("named", "f = \"file\"\ng = \"file\"");
    stack.ok("TF_VAR_a=env TF_VAR_b=env apply -auto-approve -var f=flag -var-file=named -var g=x=y");
    assert_eq!(stack.output("all"), json!(["env", "tfvars", "json", "first", "second", "file", "x=y"]));
}

const REQUIRED: &str = r#"
variable "ports" {
  type        = list(number)
  description = "Which ports to open."
}
output "ports" { value = var.ports }
"#;

#[test]
fn a_missing_value_is_asked_for() {
    let stack = Stack::new(REQUIRED);
    stack.run_with_input("apply", "[80, \"443\"]\nyes\n").exits(0).says("var.ports").says("Which ports to open.");
    assert_eq!(stack.output("ports"), json!([80, 443]));
}

#[test]
fn without_input_a_missing_value_is_an_error_at_its_declaration() {
    let stack = Stack::new(REQUIRED);
    for line in ["plan -input=false", "TF_INPUT=0 plan"] {
        stack.run_with_input(line, "[]\n").exits(1).says("main.tf line 2").never_says("Enter a value");
    }
    stack.fails("plan").says("No value for a required variable");
    stack.ok("validate");
}

#[test]
fn bad_flags_are_errors_that_show_no_value() {
    let stack = Stack::new(REQUIRED);
    stack.fails("plan -var hunter2").says("NAME=VALUE").never_says("hunter2");
    stack.fails("plan -var-file=absent").says("absent cannot be read");
    stack.fails("plan -var ports=[] -var port=1").says("Did you mean \"ports\"?");
}

#[test]
fn warnings_can_be_compact() {
    let stack = Stack::new(REQUIRED);
    stack.write("terraform.tfvars", "ports = []\nstray = 1");
    stack.ok("plan").says("undeclared variable").says("declares no such variable");
    stack.ok("plan -compact-warnings").says("undeclared variable").never_says("declares no such variable");
}
