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
