//! The commands that only read the state.

use serde_json::json;

use crate::harness::Stack;

fn applied() -> Stack {
    let stack = Stack::new(
        r#"
        resource "terraform_data" "a" { count = 11 }
        module "m" { source = "./m" }
        output "list" { value = [1, "x"] }
        output "secret" {
          value     = "hunter2"
          sensitive = true
        }
        "#,
    );
    stack.write("m/main.tf", r#"resource "terraform_data" "b" {}"#).apply().never_says("hunter2");
    stack
}

#[test]
fn output_hides_a_secret_only_in_the_list() {
    let stack = applied();
    stack.ok("output").says("secret = <sensitive>");
    stack.ok("output -show-sensitive").says("secret = \"hunter2\"");
    assert_eq!(stack.ok("output secret").stdout, "\"hunter2\"\n");
    assert_eq!(stack.ok("output -raw secret").stdout, "hunter2");
    assert_eq!(
        stack.ok("output -json").json()["secret"],
        json!({"sensitive": true, "type": "string", "value": "hunter2"})
    );
    stack.fails("output -raw list");
    stack.fails("output lst").says("Did you mean \"list\"?");
}

#[test]
fn state_list_orders_and_filters() {
    let stack = applied();
    assert_eq!(stack.instances()[9..], ["terraform_data.a[9]", "terraform_data.a[10]", "module.m.terraform_data.b"]);
    let listed = stack.ok("state list module.m terraform_data.a[1]").stdout;
    assert_eq!(listed, "module.m.terraform_data.b\nterraform_data.a[1]\n");
    let state = stack.ok("state pull").json();
    let id = state["resources"][0]["instances"][3]["attributes"]["id"].as_str().unwrap();
    assert_eq!(stack.ok(&format!("state list -id={id}")).stdout, "terraform_data.a[3]\n");
    stack.fails("state list module.absent").says("nothing at module.absent");
}

#[test]
fn show_reads_the_state_or_a_copy() {
    let stack = applied();
    stack.write("copy", &stack.ok("state pull").stdout);
    let shown = stack.ok("show").says("module.m.terraform_data.b").never_says("hunter2").stdout;
    assert_eq!(stack.ok("show copy").stdout, shown);
    assert_eq!(stack.ok("show -json").json()["values"]["outputs"]["list"]["value"], json!([1, "x"]));
}

#[test]
fn without_a_state_only_state_list_fails() {
    let stack = Stack::empty();
    assert_eq!(stack.ok("output").says("No outputs").stdout, "");
    assert_eq!(stack.ok("output -json").json(), json!({}));
    assert_eq!(stack.ok("state pull").stdout, "");
    assert_eq!(stack.ok("show -json").json(), json!({"format_version": "1.0"}));
    stack.fails("state list").says("No state");
    assert_eq!(stack.files(), [""; 0]);
}
