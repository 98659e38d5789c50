//! Corners of the language in which `validate`, `plan` and `show -json` follow OpenTofu.

use serde_json::json;

use crate::harness::Stack;

fn error_places(stack: &Stack) -> Vec<String> {
    let events = stack.run("plan -json").exits(1).events();
    let ranges =
        events.iter().filter(|it| it["diagnostic"]["severity"] == "error").map(|it| &it["diagnostic"]["range"]);
    let mut places: Vec<_> =
        ranges.map(|range| format!("{}:{}", range["filename"].as_str().unwrap(), range["start"]["line"])).collect();
    places.sort();
    places
}

fn variable(rules: &[(&str, &str)]) -> String {
    let rule = |(condition, message): &(&str, &str)| {
        format!("validation {{\n condition = {condition}\n error_message = {message}\n}}\n")
    };
    format!("variable \"v\" {{\n default = null\n{}}}", rules.iter().map(rule).collect::<String>())
}

#[test]
fn the_rules_of_a_variable_stop_at_the_first_that_fails() {
    let stack = Stack::new(&variable(&[("var.v != null", r#""is unset""#), ("length(var.v) > 1", r#""is short""#)]));
    assert_eq!(error_places(&stack), ["main.tf:1"]);
    stack.run("plan -var=v=a").exits(1).says("is short").never_says("is unset");
}

#[test]
fn the_message_of_a_variable_must_be_text_only_when_it_is_shown() {
    let stack = Stack::new(&variable(&[("var.v == null", "[var.v]")]));
    stack.ok("plan");
    stack.run("plan -var=v=a").exits(1).says("Invalid error message");
}

#[test]
fn a_failed_rule_whose_message_is_unknown_is_reported_at_the_message() {
    let rule = variable(&[("var.v != null", "terraform_data.a.id")]);
    let stack = Stack::new(&format!("{rule}\nresource \"terraform_data\" \"a\" {{}}"));
    assert_eq!(error_places(&stack), ["main.tf:5"]);
}

#[test]
fn a_message_in_json_that_is_no_template_is_plain_text() {
    let stack = Stack::empty();
    let validation = json!({ "condition": "${var.v == \"a\"}", "error_message": "not ${ closed" });
    stack.write("main.tf.json", &json!({ "variable": { "v": { "validation": validation } } }).to_string());
    stack.ok("plan -var=v=a").says("taken as plain text");
    stack.run("plan -var=v=b").exits(1).says("not ${ closed\n");
}

#[test]
fn a_forbidden_null_is_reported_where_it_is_written() {
    let required = "variable \"v\" { nullable = false }\n";
    let stack = Stack::new(required);
    stack.write("terraform.tfvars", "\nv = null\n");
    assert_eq!(error_places(&stack), ["terraform.tfvars:2"]);

    let stack = Stack::new("module \"m\" {\n source = \"./m\"\n v = null\n}");
    stack.write("m/main.tf", required).ok("init");
    assert_eq!(error_places(&stack), ["main.tf:3"]);
}

#[test]
fn a_root_output_cannot_be_ephemeral_whatever_its_value() {
    let stack = Stack::new("output \"o\" {\n value = 1\n ephemeral = true\n}");
    stack.run("validate").exits(1).says("Ephemeral root output");
}

#[test]
fn the_types_within_a_lifecycle_block_are_left_to_the_plan() {
    let precondition = "precondition {\n error_message = []\n condition = path.root != \"\"\n}";
    for (content, line) in [("enabled = null", 3), ("enabled = sensitive(true)", 3), (precondition, 4)] {
        let stack = Stack::new(&format!("resource \"terraform_data\" \"a\" {{\n lifecycle {{\n{content}\n}}\n}}"));
        stack.ok("validate");
        assert_eq!(error_places(&stack), [format!("main.tf:{line}")]);
    }
}

#[test]
fn the_configuration_lists_provider_functions_and_empty_provider_blocks() {
    let stack = Stack::new(
        r#"terraform {
          required_providers { terraform = { source = "terraform.io/builtin/terraform" } }
        }
        provider "null" { alias = "b" }
        module "m" {
          source    = "./m"
          providers = { null = null.b }
        }
        output "o" { value = provider::terraform::encode_expr(path.root) }"#,
    );
    stack.write("m/main.tf", "provider \"null\" {}\nresource \"null_resource\" \"a\" {}").ok("init");
    stack.ok("plan -out=saved");
    let shown = stack.ok("show -json saved").json()["configuration"].clone();
    let keys: Vec<_> = shown["provider_config"].as_object().unwrap().keys().collect();
    assert_eq!(keys, ["module.m:null", "null", "null.b", "terraform"]);
    let root = &shown["root_module"];
    assert_eq!(root["module_calls"]["m"]["module"]["resources"][0]["provider_config_key"], "module.m:null");
    assert_eq!(
        root["outputs"]["o"]["expression"]["references"],
        json!(["path.root", "provider::terraform::encode_expr"])
    );
}
