//! `graph`, `providers`, `providers schema` and `metadata functions`.

use crate::harness::Stack;

fn stack() -> Stack {
    let stack = Stack::new(
        r#"
        resource "terraform_data" "a" { for_each = toset(["k"]) }
        module "m" {
          source = "./m"
          in     = terraform_data.a["k"].id
        }"#,
    );
    stack.write(
        "m/main.tf",
        r#"
        terraform {
          required_providers { null = { version = ">= 3.0" } }
        }
        variable "in" {}
        resource "null_resource" "b" { triggers = { a = var.in } }"#,
    );
    stack.ok("init");
    stack
}

fn edge(from: &str, to: &str) -> String {
    format!("\t\t{:?} -> {:?}\n", format!("[root] {from}"), format!("[root] {to}"))
}

#[test]
fn the_graph_leads_from_each_node_to_what_it_needs() {
    let stack = stack();
    (stack.ok("graph"))
        .says(r#""[root] terraform_data.a (expand)" [label = "terraform_data.a", shape = "box"]"#)
        .says(&edge("module.m.null_resource.b (expand)", "module.m.var.in (expand)"))
        .says(&edge("module.m.var.in (expand)", "terraform_data.a (expand)"))
        .says(&edge("terraform_data.a (expand)", r#"provider["terraform.io/builtin/terraform"]"#));
    stack.fails("graph -type=validate").says("plan-destroy");
    stack.write("cycle.tf", "locals {\n a = local.b\n b = local.a\n}").fails("graph -draw-cycles").says("local.b");
}

#[test]
fn the_graphs_of_changes_have_instances() {
    let stack = stack();
    stack.ok("plan -out=saved");
    (stack.ok("graph -plan=saved"))
        .says(&edge("module.m.var.in (expand)", "terraform_data.a (close)"))
        .says(&edge("terraform_data.a (close)", r#"terraform_data.a["k"]"#));
    stack.ok("apply saved");
    (stack.ok("graph -type=plan-destroy"))
        .says(&edge(r#"terraform_data.a["k"] (destroy)"#, "terraform_data.a (unused)"))
        .says(&edge("terraform_data.a (unused)", "module.m.null_resource.b (destroyed)"));
    stack.ok("plan -out=saved -replace=module.m.null_resource.b");
    stack.ok("graph -plan=saved").says(&edge("module.m.null_resource.b", "module.m.null_resource.b (destroy)"));
}

#[test]
fn providers_are_listed_by_module_and_for_the_state() {
    let stack = stack();
    stack.apply();
    let expected = "
Providers required by configuration:
.
├── provider[terraform.io/builtin/terraform]
└── module.m
    └── provider[registry.opentofu.org/hashicorp/null] >= 3.0.0

Providers required by state:

    provider[registry.opentofu.org/hashicorp/null]

    provider[terraform.io/builtin/terraform]

";
    assert_eq!(stack.ok("providers").stdout, expected);
    stack.write("checks/a.tftest.hcl", r#"provider "time" {}"#);
    let branch = "└── test checks/a.tftest.hcl\n    └── provider[registry.opentofu.org/hashicorp/time]\n";
    stack.ok("providers -test-directory=checks").says(branch);
    Stack::empty().fails("providers").says("No configuration files");
}

#[test]
fn schemas_are_those_of_the_providers_in_use() {
    let stack = Stack::new(r#"resource "null_resource" "a" {}"#);
    stack.ok("init");
    let schemas = stack.ok("providers schema -json").json()["provider_schemas"].take();
    assert_eq!(schemas.as_object().unwrap().len(), 1);
    let resource = &schemas["registry.opentofu.org/hashicorp/null"]["resource_schemas"]["null_resource"];
    assert_eq!(resource["block"]["attributes"]["triggers"]["type"], serde_json::json!(["map", "string"]));
    stack.fails("providers schema").says("-json is required");
}

#[test]
fn function_signatures_need_no_configuration() {
    let stack = Stack::empty();
    assert_eq!(stack.ok("metadata functions -json").json()["function_signatures"]["upper"]["return_type"], "string");
    for (name, signature) in stack.ok("metadata functions -json").json()["function_signatures"].as_object().unwrap() {
        let text = signature["description"].as_str().unwrap_or_default();
        assert!(text.starts_with(char::is_uppercase) && text.ends_with('.'), "{name} needs a description");
    }
    stack.fails("metadata functions").says("-json is required");
}
