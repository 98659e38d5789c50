//! The options that choose what is shown: `-show-sensitive`, `-deprecation` and `show -module`.

use serde_json::json;

use crate::harness::Stack;

#[test]
fn sensitive_values_are_shown_only_on_request() {
    let stack = Stack::new(
        r#"
        resource "terraform_data" "a" { input = sensitive("inner-secret") }
        output "o" {
          value     = "outer-secret"
          sensitive = true
        }"#,
    );
    for command in ["plan -out=saved", "show -plan=saved", "apply -auto-approve -replace=terraform_data.a", "show"] {
        stack.ok(command).never_says("-secret");
        stack.ok(&format!("{command} -show-sensitive")).says("inner-secret").says("outer-secret");
    }
    stack.ok("state show terraform_data.a").never_says("-secret");
    stack.ok("state show -show-sensitive terraform_data.a").says("inner-secret");
}

#[test]
fn deprecation_warnings_are_chosen_by_where_the_module_comes_from() {
    let stack = Stack::empty();
    let module = |name: &str| format!("variable \"v\" {{ deprecated = \"{name} is old\" }}");
    let call = |name: &str, source: &str| format!("module {name:?} {{\n  source = {source:?}\n  v = 1\n}}\n");
    stack.write("near/main.tf", &module("near")).write("far/main.tf", &module("far"));
    stack.write("main.tf", &(call("near", "./near") + &call("far", stack.path("far").to_str().unwrap())));
    stack.ok("init");
    let plan = |which: &str| stack.run(&format!("plan -consolidate-warnings=false -deprecation=module:{which}"));
    plan("all").exits(0).says("near is old").says("far is old");
    plan("local").exits(0).says("near is old").never_says("far is old");
    plan("none").exits(0).never_says("is old");
    plan("some").exits(1).says("module:local");
}

#[test]
fn a_plan_warns_of_each_use_of_what_is_deprecated_and_validate_of_none() {
    let stack = Stack::new(
        r#"module "m" {
          source = "./m"
          count  = 1
          v      = null
        }
        output "splat" { value = module.m[*].old }
        output "computed" { value = [for i in [0] : module.m[i].old] }
        output "literal" { value = module.m[0].old }
        output "other" { value = module.m[*].new }"#,
    );
    let outputs = "output \"old\" {\n value = 1\n deprecated = \"gone\"\n}\noutput \"new\" { value = 1 }";
    stack.write("m/main.tf", &format!("variable \"v\" {{ deprecated = \"gone\" }}\n{outputs}"));
    stack.ok("init");
    let events = stack.ok("plan -json").events();
    let mut lines: Vec<_> =
        events.iter().filter_map(|it| it["diagnostic"]["range"]["start"]["line"].as_u64()).collect();
    lines.sort_unstable();
    assert_eq!(lines, [4, 6, 7, 8]);
    stack.ok("validate").never_says("gone");
}

#[test]
fn one_module_is_described_with_nothing_installed() {
    let stack = Stack::empty();
    stack.write("m/main.tf", "module \"c\" { source = \"a/b/c\" }\noutput \"o\" { value = module.c.x }");
    let expected = json!({ "outputs": { "o": {} }, "module_calls": { "c": { "source": "a/b/c" } } });
    assert_eq!(stack.ok("show -json -module=m").json()["root_module"], expected);
}
