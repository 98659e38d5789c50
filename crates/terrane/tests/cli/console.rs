//! `console`, with piped input.

use crate::harness::{Ran, Stack};

const MAIN: &str = r#"
variable "name" { type = string }
variable "key" {
  default   = "hunter2"
  sensitive = true
}
locals { names = [var.name] }
resource "terraform_data" "a" { input = "stored" }
"#;

fn ask(input: &str) -> Ran {
    Stack::new(MAIN).run_with_input("console", input)
}

#[test]
fn values_come_from_variables_and_the_state() {
    let (stack, input) = (Stack::new(MAIN), "local.names[0]\nterraform_data.a.output\nvar.key\n");
    let unknown = "(known after apply)\n(known after apply)\n(sensitive value)\n";
    assert_eq!(stack.run_with_input("console", input).exits(0).stdout, unknown);
    stack.ok("apply -init -auto-approve -var name=x");
    assert_eq!(stack.run_with_input("console -var name=y", input).stdout, "\"y\"\n\"stored\"\n(sensitive value)\n");
}

#[test]
fn an_expression_may_span_lines() {
    assert_eq!(ask("max(\r\n  1, # )\r\n  2\r\n)\r\n1 + \\\n2").exits(0).stdout, "2\n3\n");
    assert_eq!(ask("<<E\n(\\\nE\n\"(\"\n").exits(0).stdout, "<<EOT\n(\\\n\nEOT\n\"(\"\n");
    ask("[1,\n").exits(1).says("<console-input>");
}

#[test]
fn type_must_be_the_whole_expression() {
    assert_eq!(ask("type(var.name)\ntype(toset([1]))\n").exits(0).stdout, "string\nset(number)\n");
    ask("[type(1)]").exits(1).says("Invalid use of type");
}

#[test]
fn input_ends_at_exit_or_the_first_error() {
    assert_eq!(ask("1\nexit\n2\n").exits(0).stdout, "1\n");
    assert_eq!(ask("1\ntrue ? 2 : local.nams\n3\n").exits(1).says("Did you mean \"names\"?").stdout, "1\n");
}

#[test]
fn a_faulty_configuration_can_still_be_examined() {
    let stack = Stack::new("locals {\n bad = [][0]\n good = 1\n}");
    assert_eq!(stack.run_with_input("console", "local.good").exits(0).says("main.tf line 2").stdout, "1\n");
}
