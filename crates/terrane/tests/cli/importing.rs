//! `import` and `plan -generate-config-out`.

use crate::harness::Stack;

#[test]
fn an_import_needs_a_block_and_a_free_address_and_keeps_the_rest() {
    let stack = Stack::new(
        r#"
        resource "terraform_data" "old" {}
        output "o" { value = 1 }"#,
    );
    stack.apply();
    stack.fails("import terraform_data.new x");
    stack.write("new.tf", r#"resource "terraform_data" "new" {}"#);
    stack.ok("import terraform_data.new -id");
    stack.fails("import terraform_data.new x").says("already");
    stack.ok("state show terraform_data.new").says(r#"id = "-id""#);
    stack.ok("plan").says("No changes.");
}

#[test]
fn the_configuration_may_be_in_another_folder() {
    let stack = Stack::empty();
    stack.write("code/main.tf", r#"resource "terraform_data" "a" {}"#);
    stack.ok("import -config=code terraform_data.a x");
    assert_eq!(stack.instances(), ["terraform_data.a"]);
}

#[test]
fn generated_configuration_goes_only_to_a_new_file() {
    let main = "import {\n  to = terraform_data.a\n  id = \"x\"\n}\n";
    let stack = Stack::new(main);
    stack.fails("plan -generate-config-out=main.tf").says("never overwritten");
    assert_eq!(stack.read("main.tf"), main);
    stack.ok("plan -generate-config-out=new.tf").says("1 to import");
    assert!(stack.read("new.tf").contains(r#"resource "terraform_data" "a" {"#));
    stack.ok("plan -generate-config-out=more.tf");
    assert!(!stack.exists("more.tf"));
    stack.apply().says("1 imported, 0 added, 0 changed");
}

fn importing(to: &str, id: &str) -> String {
    format!("import {{\n  to = {to}\n  id = {id:?}\n}}\n")
}

#[test]
fn generated_configuration_plans_no_change_and_no_warning() {
    for (kind, id, written, absent) in [
        ("random_password", "hunter2hunter2", "numeric", "number"),
        ("random_password", "hunter2hunter2", "length", "hunter2"),
        ("random_integer", "0,0,9", "min = 0", "seed"),
        ("time_offset", "2020-02-12T06:36:13Z,0,0,7,0,0,0", "offset_days", "null"),
        // Its zeros are refused, and to leave them out is a change.
        ("time_rotating", "2020-02-12T06:36:13Z,100,0,0,0,0", "ignore_changes", "= 0"),
    ] {
        let stack = Stack::new(&importing(&format!("{kind}.a"), id));
        stack.ok("plan -init -generate-config-out=new.tf");
        let text = stack.read("new.tf");
        assert!(text.contains(written) && !text.contains(absent), "{text}");
        stack.ok("plan").says("1 to import, 0 to add, 0 to change, 0 to destroy").never_says("Warning");
    }
}

/// With the object `a` made from these arguments, and then forgotten.
fn unmanaged(arguments: &str) -> Stack {
    let (stack, _) = crate::plugins::stack(&format!("resource \"test_object\" \"a\" {{\n{arguments}\n}}"));
    stack.apply();
    stack.ok("state rm test_object.a");
    stack.write("main.tf", &importing("test_object.a", "a"));
    stack
}

#[test]
fn no_copy_of_a_secret_is_generated_and_the_object_keeps_it() {
    let stack =
        unmanaged("name = \"a\"\nsecret = \"hunter2hunter2\"\ntext = \"key=hunter2hunter2\"\nrule { port = 0 }");
    stack.ok("plan -generate-config-out=new.tf").says("ignores changes to secret, text");
    let text = stack.read("new.tf");
    assert!(!text.contains("hunter2") && text.contains("port = 0"), "{text}");
    stack.apply().says("1 imported, 0 added, 0 changed");
    assert!(stack.read("a.json").contains("key=hunter2hunter2"));
}

#[test]
fn a_block_that_cannot_plan_is_written_and_is_a_failure() {
    let stack = unmanaged("name = \"a\"");
    stack.write("a.json", &stack.read("a.json").replace(r#""name":"a""#, r#""name":"./a""#));
    stack.fails("plan -generate-config-out=new.tf").says("A name has no slash").says("does not plan cleanly");
    assert!(stack.read("new.tf").contains("\"./a\""));
}
