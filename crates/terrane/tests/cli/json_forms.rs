//! Corners of `show -json` and of the event stream, as OpenTofu gives them.

use serde_json::json;

use crate::harness::Stack;

#[test]
fn an_ephemeral_resource_is_listed_without_values() {
    let stack = Stack::new(r#"ephemeral "random_password" "a" { length = 4 }"#);
    let events = stack.ok("plan -init -json -out=saved").events();
    let of_type = |kind: &str| events.iter().find(|event| event["type"] == kind).unwrap();
    assert_eq!(of_type("planned_change")["change"]["action"], "open");
    assert_eq!(of_type("ephemeral_action_started")["hook"]["Msg"], "Opening...");

    let plan = stack.ok("show -json saved").json();
    let change = json!({
        "actions": ["open"], "before": null, "after": null, "after_unknown": {},
        "before_sensitive": false, "after_sensitive": false,
    });
    assert_eq!(plan["resource_changes"][0]["change"], change);
    let planned = json!([{
        "address": "ephemeral.random_password.a", "mode": "ephemeral", "type": "random_password", "name": "a",
        "provider_name": "registry.opentofu.org/hashicorp/random", "schema_version": 0, "sensitive_values": false,
    }]);
    assert_eq!(plan["planned_values"]["root_module"]["resources"], planned);
}

#[test]
fn an_output_that_stays_null_has_no_type() {
    let stack = Stack::new(r#"output "a" { value = tostring(null) }"#);
    stack.ok("plan -out=saved");
    let expected = json!({"sensitive": false, "type": "dynamic", "value": null});
    assert_eq!(stack.ok("show -json saved").json()["planned_values"]["outputs"]["a"], expected);
}

#[test]
fn a_saved_destroy_plan_is_reported_as_an_apply() {
    let stack = Stack::new(r#"resource "terraform_data" "a" {}"#);
    stack.apply();
    stack.ok("plan -destroy -out=saved");
    stack.ok("apply saved").says("Apply complete! Resources: 0 added, 0 changed, 1 destroyed.");
}

#[test]
fn changes_and_planned_values_have_orders_of_their_own() {
    let stack = Stack::new(
        r#"
        resource "null_resource" "a" { count = 11 }
        ephemeral "random_password" "a" { length = 4 }
        data "null_data_source" "a" { inputs = { id = null_resource.a[0].id } }"#,
    );
    stack.ok("plan -init -out=saved");
    let plan = stack.ok("show -json saved").json();
    let first = |list: &serde_json::Value| json!([0, 1, 2, 3].map(|at| &list[at]["address"]));
    let (data, ephemeral, zero) = ("data.null_data_source.a", "ephemeral.random_password.a", "null_resource.a[0]");
    assert_eq!(first(&plan["resource_changes"]), json!([ephemeral, data, zero, "null_resource.a[1]"]));
    let planned = &plan["planned_values"]["root_module"]["resources"];
    assert_eq!(first(planned), json!([data, ephemeral, zero, "null_resource.a[10]"]));
}
