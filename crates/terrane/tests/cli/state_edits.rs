//! `state mv`, `rm`, `push`, `replace-provider` and `show`, `taint`, `untaint` and `force-unlock`.

use serde_json::Value as Json;

use crate::harness::Stack;

const MAIN: &str = r#"
    resource "terraform_data" "a" { count = 2 }
    resource "terraform_data" "b" { input = "text" }
"#;

fn applied() -> Stack {
    let stack = Stack::new(MAIN);
    stack.apply();
    stack
}

fn file(stack: &Stack, name: &str) -> Json {
    serde_json::from_str(&stack.read(name)).unwrap()
}

fn dated_backups(stack: &Stack) -> Vec<String> {
    stack.files().into_iter().filter(|name| name.ends_with(".backup") && name != "terraform.tfstate.backup").collect()
}

#[test]
fn a_moved_resource_is_planned_under_its_new_name_and_each_move_keeps_a_backup() {
    let stack = applied();
    let before = stack.read("terraform.tfstate");
    stack.ok("state mv -dry-run terraform_data.a terraform_data.c").says("Would move terraform_data.a[1]");
    stack.fails("state mv terraform_data.b terraform_data.a[0]").says("something at terraform_data.a[0] already");
    stack.fails("state mv terraform_data.b").says("needs DESTINATION");
    stack.fails("state mv terraform_data.b terraform_data.c[k]").says("quotation marks");
    assert_eq!((stack.read("terraform.tfstate"), dated_backups(&stack)), (before.clone(), vec![]));

    stack.ok("state mv terraform_data.a terraform_data.c");
    stack.ok("state move terraform_data.c terraform_data.d");
    stack.write("main.tf", &MAIN.replace(r#""a""#, r#""d""#)).ok("plan").says("No changes.");
    let names = dated_backups(&stack);
    assert_eq!((names.len(), stack.read(&names[0])), (2, before));
    let (old, new) = (file(&stack, &names[0]), file(&stack, "terraform.tfstate"));
    assert_eq!((&new["lineage"], new["serial"].as_u64()), (&old["lineage"], old["serial"].as_u64().map(|n| n + 2)));
}

#[test]
fn a_move_into_another_file_leaves_each_object_in_one_state() {
    let stack = applied();
    stack.ok("state mv -dry-run -state-out=other.tfstate terraform_data.b terraform_data.b");
    assert!(!stack.exists("other.tfstate"));
    stack.ok("state mv -state-out=other.tfstate terraform_data.b terraform_data.b");
    stack.fails("state mv -state-out=other.tfstate terraform_data.a[0] terraform_data.b");
    stack.fails("state mv -state-out=other.tfstate -backup=other.tfstate terraform_data.a terraform_data.a");
    stack.fails("state mv -state-out=other.tfstate -backup=x -backup-out=./x terraform_data.a terraform_data.a");
    assert_eq!(stack.ok("state ls -state=other.tfstate").stdout, "terraform_data.b\n");
    assert_ne!(file(&stack, "other.tfstate")["lineage"], file(&stack, "terraform.tfstate")["lineage"]);

    stack.ok("state mv -state-out=./terraform.tfstate terraform_data.a[1] terraform_data.c");
    assert_eq!(stack.instances(), ["terraform_data.a[0]", "terraform_data.c"]);
}

#[test]
fn removal_needs_one_match_and_names_the_addresses_without_one() {
    let stack = applied();
    stack.ok("state rm -dry-run terraform_data.a").says("Would remove terraform_data.a[0]");
    stack.ok("state rm -dry-run terraform_data.x");
    stack.fails("state rm terraform_data.x");
    stack.fails("state rm terraform_data.a -dryrun");
    assert_eq!(stack.instances().len(), 3);
    stack
        .ok("state remove -backup=kept terraform_data.a terraform_data.x")
        .says("nothing to remove at terraform_data.x");
    assert_eq!(stack.instances(), ["terraform_data.b"]);
    assert_eq!(stack.ok("state list -state=kept").stdout.lines().count(), 3);
}

#[test]
fn a_push_needs_force_unless_it_continues_the_state() {
    let stack = applied();
    let first = stack.read("terraform.tfstate");
    stack.write("first.json", &first).ok("state push first.json");
    stack.ok("state rm terraform_data.b");
    stack.fails("state push first.json").says("may lack later changes");
    stack.run_with_input("state push -force -", "").exits(1).says("is empty");
    stack.write("cut.json", &first[..first.len() / 2]).fails("state push -force cut.json").says("cut.json");
    assert_eq!(stack.instances().len(), 2);

    let mut other = file(&stack, "first.json");
    (other["lineage"], other["serial"]) = ("other".into(), 40.into());
    stack.run_with_input("state push -", &other.to_string()).exits(1).says("different stacks");
    stack.run_with_input("state push -force -", &other.to_string()).exits(0);
    let pushed = file(&stack, "terraform.tfstate");
    assert_eq!((&pushed["lineage"], &pushed["serial"]), (&"other".into(), &41.into()));
    assert_eq!(stack.ok("state list -state=terraform.tfstate.backup").stdout.lines().count(), 2);
    stack.ok("plan").says("No changes.");
}

#[test]
fn a_provider_is_replaced_only_with_approval() {
    let stack = applied();
    let replace = "state replace-provider terraform.io/builtin/terraform acme/box";
    stack.fails(replace).says("No answer came");
    stack.run_with_input(replace, "no\n").exits(0).says("terraform_data.a[1]");
    stack.ok("state replace-provider acme/other acme/box").says("No instance has");
    assert!(!stack.read("terraform.tfstate").contains("acme"));
    stack.run_with_input(replace, "yes\n").exits(0);
    let provider = &file(&stack, "terraform.tfstate")["resources"][1]["provider"];
    assert_eq!(provider, r#"provider["registry.opentofu.org/acme/box"]"#);
}

#[test]
fn a_tainted_instance_is_replaced_until_it_is_untainted() {
    let stack = applied();
    stack.fails("taint terraform_data.a").says("It has terraform_data.a[0]");
    stack.ok("taint -allow-missing terraform_data.x");
    stack.fails("taint data.a.b").says("not a managed resource");
    stack.fails("untaint -allow-missing terraform_data.b").says("not tainted");
    stack.ok("taint terraform_data.b");
    stack.ok("state show terraform_data.b").says("(tainted)").says(r#"input  = "text""#);
    stack.ok("plan").says("1 to add, 0 to change, 1 to destroy");
    stack.ok("untaint terraform_data.b");
    stack.ok("plan").says("No changes.");
}

#[test]
fn no_edit_gets_past_the_lock() {
    let stack = applied();
    stack.write("copy.json", &stack.read("terraform.tfstate"));
    stack.fails("force-unlock -force 1").says("is not locked");
    let mut holder = stack.start("destroy");
    holder.wait_for_line("Delete these objects?");
    stack.fails("force-unlock -force 1").says("OperationTypeApply");
    for edit in [
        "state mv terraform_data.b terraform_data.c",
        "state rm terraform_data.b",
        "state push -force copy.json",
        "state replace-provider -auto-approve a/b c/d",
        "taint terraform_data.b",
        "import terraform_data.a[2] id",
    ] {
        stack.fails(edit).says("Error acquiring the state lock");
    }
}
