//! An `-exclude` that misses what it was meant to keep.

use crate::harness::Stack;

#[test]
fn no_command_deletes_past_a_misspelt_exclusion() {
    let stack = Stack::new(r#"resource "terraform_data" "db" { for_each = toset(["prod"]) }"#);
    stack.apply();
    stack.write("main.tf", "").write("keep", "# Ours\r\nterraform_data.db[\"prd\"]\r\n");
    for command in ["plan -out=saved", "apply -auto-approve", "destroy -auto-approve"] {
        for flag in ["-exclude-file=keep", "-exclude=terraform_data.db[prod]"] {
            stack.fails(&format!("{command} {flag}")).says(r#"terraform_data.db["prod"]"#).says("mean");
        }
    }
    stack.fails("apply saved");
    assert_eq!(stack.instances().len(), 1);
    stack.ok("plan -target-file=keep").says("Address matches nothing");
}
