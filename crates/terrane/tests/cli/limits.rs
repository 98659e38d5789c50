//! Asking for something huge ends in an error that names the limit, and what is merely large works.

use std::fmt::Write;
use std::fs::File;

use serde_json::json;

use crate::harness::Stack;

/// Locals from `l0`, which is `first`, to `last`. In `step`, `X` stands for the one before.
fn chain(first: &str, step: &str, length: usize) -> String {
    let mut text = format!("locals {{\nl0 = {first}\n");
    for at in 1..=length {
        writeln!(text, "l{at} = {}", step.replace('X', &format!("local.l{}", at - 1))).unwrap();
    }
    text + &format!("last = local.l{length}\n}}\n")
}

/// `local.last` has a million bytes.
fn megabyte() -> String {
    chain(r#""aaaaaaaaaa""#, r#""${X}${X}${X}${X}${X}${X}${X}${X}${X}${X}""#, 5)
}

#[test]
fn a_value_counts_its_shared_parts_each_time() {
    for step in ["[X, X]", "{ a = X, b = X }", "[for i in [1, 2] : X]", "try([X, X], 0)"] {
        let stack = Stack::new(&(chain("1", step, 80) + r#"output "o" { value = local.last }"#));
        let ran = stack.fails("plan").says("limit of 20000000 elements");
        assert_eq!(ran.stderr.matches("Error:").count(), 1, "{}", ran.stderr);
    }
    let many = r#"output "o" { value = [for a in range(1000) : [local.last, local.last]] }"#;
    Stack::new(&(megabyte() + many)).fails("plan").says("limit of 1 GiB of text");
}

#[test]
fn the_type_of_a_null_counts_too() {
    let wide = format!("true ? null : [{}]", ["X"; 300].join(", "));
    Stack::new(&chain("[1]", &wide, 6)).fails("validate").says("limit of 20000000 elements");
}

#[test]
fn nesting_through_locals_is_limited_to_what_the_state_can_hold() {
    let keep = "resource \"terraform_data\" \"a\" { input = sensitive(local.last) }";
    Stack::new(&(chain("1", "[X]", 4_001) + keep)).fails("validate").says("limit of 4000 levels");
    let stack = Stack::new(&(chain("1", "[X]", 3_999) + "output \"o\" {\n value = local.last\n sensitive = true\n}"));
    stack.apply();
    stack.ok("plan -detailed-exitcode");
}

#[test]
fn a_string_that_would_be_too_long_is_refused_even_within_try() {
    for expr in [
        "join(local.last, range(1000))",
        r#"replace(local.last, "a", local.last)"#,
        r#"indent(1e9, "\n")"#,
        "jsonencode([for i in range(500) : local.last])",
        r#""%{ for a in range(1000) }%{ for b in range(1000) }${local.last}%{ endfor }%{ endfor }""#,
    ] {
        let stack = Stack::new(&format!("{}output \"o\" {{ value = try({expr}, 0) }}", megabyte()));
        stack.fails("validate").says("limit of 256 MiB for one string");
    }
}

#[test]
fn products_are_limited() {
    let fails = |expr: &str| Stack::new(&format!("locals {{\n r = range(1000)\n x = {expr}\n}}")).fails("validate");
    fails("[for a in local.r : [for b in local.r : [for c in local.r : c]]]").says("limit of 20000000 elements");
    fails("setproduct(local.r, local.r, local.r)").says("limit of 5000000 combinations");
    fails("setproduct(local.r, local.r, [for i in local.r : [i]]...)").says("limit of 20000000 elements");
}

#[test]
fn the_instances_of_nested_modules_count_together() {
    let stack = Stack::new("module \"a\" {\n source = \"./a\"\n count = 1000\n}");
    stack.write("a/main.tf", "module \"b\" {\n source = \"../b\"\n count = 1000\n}").write("b/main.tf", "");
    stack.fails("plan -init").says("module.a.module.b").says("limit of 1000000 instances");
    Stack::new(r#"resource "terraform_data" "a" { count = 1e9 }"#).fails("plan").says("limit of 1000000 instances");
}

#[test]
fn a_file_beyond_the_limit_is_not_read() {
    let stack = Stack::new("");
    // Sparse, so it takes no room.
    File::create(stack.path("huge")).unwrap().set_len(3 << 30).unwrap();
    stack.fails("plan -var-file=huge").says("limit of 256 MiB");
    stack.fails("apply huge").says("limit of 2000 MiB");
    stack.fails("state push huge").says("limit of 2000 MiB");
    for expr in [r#"file("huge")"#, r#"templatefile("huge", {})"#, r#"filemd5("/dev/zero")"#] {
        stack.write("main.tf", &format!("locals {{ x = {expr} }}")).fails("validate").says("limit of 256 MiB");
    }
}

#[test]
fn deep_text_is_refused() {
    let nested = |open: &str, close: &str| format!("{}1{}", open.repeat(200_000), close.repeat(200_000));
    let stack = Stack::new(&format!("locals {{ x = {} }}", nested("(", ")")));
    stack.fails("validate").says("5000");
    stack.write("deep.json", &nested("[", "]"));
    stack.write("main.tf", r#"locals { x = jsondecode(file("deep.json")) }"#).fails("validate").says("10000");
    stack.write("main.tf", r#"locals { x = yamldecode(file("deep.json")) }"#).fails("validate").says("limit of 500 ");
    stack.write("main.tf", "").fails("plan -var-file=deep.json").says("1000");
}

#[test]
fn long_chains_and_conditions_work() {
    let terms: Vec<_> = (0..2_000).map(|at| format!("local.last != {at}")).collect();
    let output = format!("output \"o\" {{ value = [local.last, {}] }}", terms.join(" && "));
    let stack = Stack::new(&(chain("0", "X + 1", 20_000) + &output));
    stack.apply();
    assert_eq!(stack.output("o"), json!([20_000, true]));
}
