//! Module calls and their values.

use crate::stack::{Stack, config, thing};

const PASS: &str = r#"
variable "x" { default = "" }
variable "y" { default = "" }
output "x" { value = var.x }
output "y" { value = var.y }
"#;

#[test]
fn two_modules_may_use_each_other() {
    let mut stack = Stack::new(
        r#"
        module "a" {
          source = "./m"
          count  = 1
          x      = "from a"
          y      = module.b.x
        }
        module "b" {
          source = "./m"
          x      = "from b"
          y      = module.a[0].x
        }
        output "both" { value = [module.a[0].y, module.b.y] }
        output "whole" { value = module.a }
        "#,
    );
    stack.module("m", PASS).apply();
    assert_eq!(stack.output("both"), r#"["from b","from a"]"#);
    assert_eq!(stack.output("whole"), r#"[{"x":"from a","y":"from b"}]"#);
}

#[test]
fn a_module_without_outputs_still_has_its_instances() {
    let mut stack =
        Stack::new("module \"m\" {\n source = \"./m\"\n count = 2\n}\noutput \"n\" { value = length(module.m) }");
    stack.module("m", "").apply();
    assert_eq!(stack.output("n"), "2");
}

#[test]
fn depends_on_a_module_waits_for_all_that_is_in_it() {
    let mut stack =
        Stack::new(&config(&[r#"module "outer" { source = "./outer" }"#, &thing("a", "depends_on = [module.outer]")]));
    stack.module("outer", r#"module "inner" { source = "../inner" }"#).module("inner", &thing("deep", ""));
    assert_eq!(stack.apply(), ["create deep", "create a"]);
    assert_eq!(stack.write("").apply(), ["delete a", "delete deep"]);
}

#[test]
fn for_each_values_may_be_unknown_until_apply() {
    let call = "module \"m\" {\n source = \"./m\"\n for_each = { k = cloud_thing.a.id }\n x = each.value\n}";
    let mut stack = Stack::new(&config(&[&thing("a", ""), call, r#"output "x" { value = module.m["k"].x }"#]));
    stack.module("m", PASS).apply();
    assert_eq!(stack.output("x"), r#""a#1""#);
}

#[test]
fn a_long_chain_of_locals_needs_no_stack() {
    let chain: String = (1..=5000).map(|at| format!("l{at} = local.l{} + 1\n", at - 1)).collect();
    let stack = Stack::applied(&format!("locals {{\nl0 = 0\n{chain}}}\noutput \"end\" {{ value = local.l5000 }}"));
    assert_eq!(stack.output("end"), "5000");
}
