//! Each way in which a secret loses its mark, and what must stay readable beside it.

use crate::harness::Stack;
use crate::plugins;

const SECRET: &str = "plum-ostrich-42";
const CORE: &str = "ostrich";

fn with_key(main: &str) -> Stack {
    let stack = Stack::new(&format!("variable \"key\" {{ sensitive = true }}\n{main}"));
    stack.write("terraform.tfvars", &format!("key = \"{SECRET}\""));
    stack
}

#[test]
fn an_echo_is_hidden_wherever_it_goes_and_json_keeps_it() {
    let stack = with_key(
        r#"
        resource "terraform_data" "a" { input = { login = var.key, size = "large" } }
        resource "null_resource" "b" { triggers = terraform_data.a.output }
        output "copy" { value = terraform_data.a.output.login }
        output "size" { value = terraform_data.a.output.size }
        "#,
    );
    stack.apply().never_says(CORE).says("copy = <sensitive>").says("size = \"large\"");
    stack.ok("output").says("copy = <sensitive>").says("size = \"large\"");
    stack.ok("output -show-sensitive").says(SECRET);
    stack.ok("state show null_resource.b").never_says(CORE).says("\"size\"  = \"large\"");
    assert_eq!(stack.ok("show -json").json()["values"]["outputs"]["copy"]["sensitive"], false);
    assert_eq!(stack.ok("output -raw copy").stdout, SECRET);
    stack.ok("state show -show-sensitive null_resource.b").says(SECRET);
    stack.write("main.tf", "").write("terraform.tfvars", "");
    stack.ok("plan").never_says(CORE).says("\"large\"");
}

#[test]
fn what_has_been_through_nonsensitive_is_shown() {
    let stack = with_key(r#"resource "terraform_data" "a" { input = nonsensitive(var.key) }"#);
    stack.apply().says(SECRET);
    stack.ok("show").says(&format!("output = \"{SECRET}\""));
}

#[test]
fn a_value_that_was_stored_before_it_became_sensitive_is_hidden_in_its_delete() {
    let stack = with_key(&format!("resource \"null_resource\" \"a\" {{ triggers = {{ login = \"{SECRET}\" }} }}"));
    stack.apply();
    stack.write("main.tf", "variable \"key\" { sensitive = true }").ok("plan").says("login").never_says(CORE);
}

#[test]
fn a_move_to_another_type_keeps_a_secret_hidden() {
    let stack = with_key(r#"resource "null_resource" "a" { triggers = { login = var.key } }"#);
    stack.apply();
    let moved = "moved {\n from = null_resource.a\n to = terraform_data.a\n}\n";
    stack.write("terraform.tfvars", "");
    for block in ["", "resource \"terraform_data\" \"a\" { triggers_replace = 1 }"] {
        stack.write("main.tf", &format!("{moved}{block}"));
        stack.run("plan").never_says(CORE);
        stack.run("plan -refresh-only").never_says(CORE);
    }
    stack.ok("plan").says("login = (sensitive value)");
}

#[test]
fn an_import_id_is_hidden_if_it_is_a_secret() {
    let block = "resource \"random_password\" \"a\" { length = 15 }\n";
    let imports = format!(
        "import {{\n to = random_password.a\n id = \"{SECRET}\"\n}}\n\
         import {{\n to = random_string.b\n id = \"open-text\"\n}}\nresource \"random_string\" \"b\" {{ length = 9 }}\n"
    );
    let stack = Stack::new(&format!("{block}{imports}"));
    stack.ok("init");
    for line in ["plan -out=saved", "plan -json", "show saved", "show -html saved"] {
        stack.ok(line).never_says(CORE).says("open-text");
    }
    stack.write("main.tf", &imports).ok("plan -generate-config-out=generated.tf").never_says(CORE);
    assert!(!stack.read("generated.tf").contains(CORE));
    std::fs::remove_file(stack.path("generated.tf")).unwrap();
    stack.write("main.tf", block).ok(&format!("import random_password.a {SECRET}")).never_says(CORE);
}

#[test]
fn drift_in_an_echo_is_hidden() {
    let (stack, _) = plugins::stack(
        r#"
        variable "key" { sensitive = true }
        resource "test_object" "a" {
          name = "a"
          text = var.key
        }
        data "test_object" "back" { name = test_object.a.name }
        output "back" { value = data.test_object.back.text }
        "#,
    );
    stack.write("terraform.tfvars", &format!("key = \"{SECRET}\"")).ok("apply -auto-approve").never_says(CORE);
    stack.write("a.json", &stack.read("a.json").replace(SECRET, "fig-ostrich-43"));
    stack.ok("plan -refresh-only").says("has changed").never_says(CORE);
    stack.ok("plan").never_says(CORE);
}

#[test]
fn a_sensitive_output_of_another_state_is_hidden_and_the_others_are_shown() {
    let other = with_key(
        "output \"login\" {\n value = var.key\n sensitive = true\n}\noutput \"host\" { value = \"db.example\" }",
    );
    other.apply();
    let path = other.path("terraform.tfstate");
    let stack = Stack::new(&format!(
        "data \"terraform_remote_state\" \"o\" {{\n backend = \"local\"\n config = {{ path = {path:?} }}\n}}\n\
         resource \"null_resource\" \"a\" {{ triggers = data.terraform_remote_state.o.outputs }}\n\
         resource \"random_pet\" \"b\" {{ prefix = data.terraform_remote_state.o.outputs.login }}\n"
    ));
    stack.apply().never_says(CORE).says("db.example");
    assert!(!stack.read("terraform.tfstate").contains("\"get_attr\""), "the state has no more marks than tofu's");
    other.ok("apply -auto-approve -var key=fig-ostrich-43");
    for line in ["show", "state show data.terraform_remote_state.o", "plan -destroy", "plan -target=null_resource.a"] {
        let ran = stack.ok(line).never_says(CORE);
        assert!(line.contains("target") || ran.stdout.contains("db.example"), "{line}: {}", ran.stdout);
    }
    stack.write("main.tf", "").ok("plan -out=saved").never_says(CORE).says("db.example");
    std::fs::remove_file(path).unwrap();
    stack.ok("show saved").never_says(CORE).says("db.example");
    // Nothing tells any more which output was sensitive.
    stack.ok("show").never_says(CORE).never_says("db.example");
    stack.ok("apply saved").never_says(CORE);
}

#[test]
fn what_the_configuration_takes_out_of_a_borrowed_secret_is_hidden() {
    let other = Stack::new(
        r#"
        variable "n" { default = 1 }
        output "all" {
          sensitive = true
          value = {
            json  = jsonencode({ login = "json-ostrich-${var.n}" })
            url   = "pg://app:url-ostrich-${var.n}@db/x"
            short = "emu42x${var.n}"
            pair  = "app:kestrel${var.n}"
          }
        }
        "#,
    );
    other.apply();
    let stack = Stack::new(&format!(
        r#"
        data "terraform_remote_state" "o" {{
          backend = "local"
          config  = {{ path = {:?} }}
        }}
        locals {{ all = data.terraform_remote_state.o.outputs.all }}
        resource "null_resource" "a" {{
          triggers = {{
            json   = jsondecode(local.all.json).login
            url    = regex("app:(.*)@", local.all.url)[0]
            short  = local.all.short
            script = base64gzip("run ${{split(":", local.all.pair)[1]}} now")
          }}
        }}
        "#,
        other.path("terraform.tfstate")
    ));
    stack.apply().never_says(CORE).never_says("emu42");
    other.ok("apply -auto-approve -var n=2");
    stack.ok("plan").says("must be replaced").never_says(CORE).never_says("emu42").never_says("kestrel");
}

/// A stack with the outputs of another as `local.other`.
fn borrowing(other: &Stack, main: &str) -> Stack {
    other.apply();
    Stack::new(&format!(
        "data \"terraform_remote_state\" \"o\" {{\n backend = \"local\"\n config = {{ path = {:?} }}\n}}\n\
         locals {{ other = data.terraform_remote_state.o.outputs }}\n{main}",
        other.path("terraform.tfstate")
    ))
}

#[test]
fn what_draws_on_a_borrowed_secret_is_hidden_though_no_search_finds_it() {
    let other = with_key(
        r#"
        output "host" { value = "db.example" }
        output "all" {
          sensitive = true
          value     = { login = var.key, users = { ann = "emu" } }
        }
        "#,
    );
    let stack = borrowing(
        &other,
        r#"
        resource "null_resource" "cut" {
          triggers = { piece = split("-", local.other.all.login)[1], ann = local.other.all.users.ann, host = local.other.host }
        }
        resource "null_resource" "stale" {
          triggers = { login = local.other.all.login }
          lifecycle { ignore_changes = all }
        }
        resource "terraform_data" "whole" { input = yamldecode("login: ${local.other.all.login}\nsize: large") }
        "#,
    );
    stack.apply().never_says(CORE).never_says("emu").says("db.example").says("\"large\"");
    stack.ok("show").never_says(CORE).never_says("emu").says("db.example");
    other.ok("apply -auto-approve -var key=fig-kestrel-43");
    stack.apply().never_says(CORE).never_says("kestrel");
    stack.ok("plan -destroy").says("null_resource.stale will be destroyed").never_says(CORE).never_says("kestrel");
}

#[test]
fn a_weak_secret_is_hidden_only_where_it_can_have_been_copied() {
    let other = Stack::new(
        "output \"db\" {\n value = { user = \"postgres\", password = \"admin\" }\n sensitive = true\n}\n\
         output \"flag\" {\n value = \"true\"\n sensitive = true\n}\noutput \"zone\" { value = \"west\" }",
    );
    let stack = borrowing(
        &other,
        r#"
        resource "terraform_data" "copy" { input = "is ${local.other.db.password}" }
        resource "null_resource" "second" { triggers = { copy = terraform_data.copy.output } }
        resource "null_resource" "zoned" { triggers = { name = "admin-${local.other.zone}", flag = "on: true" } }
        resource "null_resource" "apart" { triggers = { role = "cluster-admin", image = "postgres:16", on = "true" } }
        "#,
    );
    stack.apply().never_says("is admin").says("admin-west").says("cluster-admin").says("postgres:16").says("\"true\"");
    stack.ok("plan -replace=null_resource.second -out=saved").never_says("is admin");
    stack.ok("show").never_says("is admin").says("cluster-admin").says("on: true");
    let main = stack.read("main.tf").replace("copy = terraform_data.copy.output", "role = \"an admin\"");
    stack.write("main.tf", &main).ok("plan").says("null_resource.second must be").never_says("is admin");
    stack.write("main.tf", "").ok("plan").never_says("is admin").says("cluster-admin");
}

#[test]
fn a_test_run_keeps_the_short_members_of_a_secret() {
    let stack = Stack::new("variable \"all\" {}\nresource \"null_resource\" \"a\" { triggers = var.all }");
    stack.write("setup/main.tf", &format!("output \"all\" {{\n value = {{ ann = \"{CORE}\" }}\n sensitive = true\n}}"));
    let runs =
        "run \"setup\" {\n module { source = \"./setup\" }\n}\nrun \"a\" {\n variables { all = run.setup.all }\n}";
    stack.write("a.tftest.hcl", runs).ok("init");
    stack.ok("test -verbose").says("\"ann\" = (sensitive value)").never_says(CORE);
    stack.write("a.tftest.hcl", &runs.replace("run.setup.all", "tonumber(run.setup.all.ann)"));
    stack.fails("test").says("run.setup.all.ann is sensitive").never_says(CORE);
}

#[test]
fn a_test_run_keeps_the_secrets_of_earlier_ones() {
    let stack = Stack::new(
        "variable \"login\" {}\nresource \"null_resource\" \"a\" { triggers = { login = var.login } }\noutput \"o\" { value = var.login }",
    );
    stack.write("setup/main.tf", &format!("output \"login\" {{\n value = \"{SECRET}\"\n sensitive = true\n}}"));
    let run = |name, command| {
        format!(
            "run \"{name}\" {{\n command = {command}\n variables {{ login = run.setup.login }}\n\
             assert {{\n condition = output.o == \"\"\n error_message = \"It is ${{var.login}}.\"\n }}\n}}\n"
        )
    };
    let setup = "run \"setup\" {\n module { source = \"./setup\" }\n}\n";
    stack.write("a.tftest.hcl", &[setup, &run("plans", "plan"), &run("applies", "apply")].concat()).ok("init");
    for line in ["test -verbose", "test -json"] {
        stack.fails(line).says("It is (sensitive value).").says("1 passed, 2 failed.").never_says(CORE);
    }
}

#[test]
fn in_text_that_a_template_made_from_a_secret_only_proven_pieces_are_shown() {
    let stack = with_key(
        r#"
        variable "level" { default = 1 }
        data "template_file" "a" {
          template = "login: $${substr(key, 5, 7)}\nargs: [--v=$${level}]\nboth: $${level} $${md5(key)}\n"
          vars     = { key = var.key, level = var.level }
        }
        resource "null_resource" "a" { triggers = { data = base64gzip(data.template_file.a.rendered) } }
        resource "null_resource" "b" { triggers = { data = base64gzip("size: {other: ${var.level * 100}}\n") } }
        "#,
    );
    stack.apply();
    stack
        .ok("plan -var level=2 -var key=fig-ostrich-43")
        .says("~ login = (sensitive value)")
        .says("~ args[0]: \"--v=1\" -> \"--v=2\"")
        .says("~ both = (sensitive value)")
        .says("~ size.other: 100 -> 200")
        .never_says(CORE);
}

#[test]
fn a_switch_under_the_name_of_a_credential_is_shown_in_decoded_text() {
    let stack = Stack::new(
        r#"
        variable "on" { default = "false" }
        locals { text = "ssh_pwauth: ${var.on}\nargs: [--anonymous-auth=${var.on}]\nauthkey: ostrich-${var.on}\n" }
        resource "null_resource" "a" { triggers = { data = base64gzip(local.text) } }
        "#,
    );
    stack.apply();
    stack.ok("plan -var on=true").says("false -> true").says("\"--anonymous-auth=true\"").never_says(CORE);
}

#[test]
fn short_secrets_numbers_and_bools_are_hidden_in_their_echo() {
    let stack = Stack::new(
        r#"
        resource "terraform_data" "a" { input = { a = sensitive("q"), b = sensitive(true), c = sensitive(7319), d = "open" } }
        resource "null_resource" "b" { triggers = { pin = "pin ${terraform_data.a.output.c}" } }
        "#,
    );
    stack.apply();
    stack.ok("plan -destroy").says("\"open\"").never_says("\"q\"").never_says("true").never_says("pin 7319");
}

#[test]
fn the_warning_after_a_crash_has_no_copy() {
    let (stack, _) = plugins::stack(
        r#"
        variable "key" { sensitive = true }
        resource "terraform_data" "a" { input = var.key }
        resource "test_object" "b" {
          name = "b"
          text = terraform_data.a.output
          fail = "crash"
        }
        "#,
    );
    stack.write("terraform.tfvars", &format!("key = \"{SECRET}\"")).fails("apply -auto-approve").never_says(CORE);
    stack.ok("plan").says("Its planned values were").never_says(CORE);
}

#[test]
fn an_excerpt_of_the_source_has_stars_for_a_secret() {
    let stack = Stack::new(&format!(
        "variable \"key\" {{\n default = \"{SECRET}\"\n sensitive = true\n}}\n\
         resource \"random_integer\" \"a\" {{\n max = 1\n min = var.key == \"{SECRET}\" ? tonumber(\"x\") : 0\n}}"
    ));
    stack.ok("init");
    for line in ["plan", "plan -json"] {
        stack.fails(line).says("***************").never_says(CORE);
    }
}

#[test]
fn a_suite_without_tests_ends_with_the_line_that_actions_match() {
    assert!(Stack::new("").ok("test").stdout.lines().any(|line| line == "Success! 0 passed, 0 failed."));
}
