//! Real plugin processes, played by the test provider. It keeps each object as `NAME.json` in the stack's folder.

use std::env::consts::{ARCH, OS};
use std::fs;

use rustix::process::{Pid, Signal, test_kill_process};
use serde_json::{Value as Json, json};
use terrane_testprovider::{Launcher, Protocol, Quirk};

use crate::harness::Stack;

const SETTINGS: &str = r#"
terraform {
  required_providers {
    test = { source = "example.com/terrane/test" }
  }
  provider_meta "test" { label = "root" }
}
provider "test" { dir = "." }
"#;

/// An initialised stack, with the provider in its local mirror.
pub fn stack_with(protocol: Protocol, quirks: &[Quirk], main: &str) -> (Stack, Launcher) {
    let stack = Stack::new(main);
    stack.write("settings.tf", SETTINGS);
    let os = OS.replace("macos", "darwin");
    let arch = ARCH.replace("x86_64", "amd64").replace("aarch64", "arm64");
    let path = format!("terraform.d/plugins/example.com/terrane/test/1.0.0/{os}_{arch}/terraform-provider-test_v1.0.0");
    let launcher =
        terrane_testprovider::install("cli-testprovider", &stack.path(&path), &stack.path("trace"), protocol, quirks);
    stack.ok("init");
    (stack, launcher)
}

pub fn stack(main: &str) -> (Stack, Launcher) {
    stack_with(Protocol::V6, &[], main)
}

pub fn state(stack: &Stack) -> Json {
    serde_json::from_str(&stack.read("terraform.tfstate")).unwrap()
}

pub fn count(launcher: &Launcher, call: &str) -> usize {
    launcher.calls().iter().filter(|made| *made == call).count()
}

#[test]
fn an_object_lives_and_dies_in_each_protocol() {
    let main = r#"
        variable "name" { default = "a" }
        variable "text" { default = "one" }
        resource "test_object" "a" {
          name   = var.name
          text   = var.text
          secret = "hunter2"
          rule { port = 80 }
          tag { key = "k" }
        }
        data "test_object" "a" { name = test_object.a.id }
        output "seen" { value = [data.test_object.a.text, test_object.a.revision, test_object.a.label] }
    "#;
    for (protocol, quirks) in [(Protocol::V5, &[Quirk::Old][..]), (Protocol::V5, &[]), (Protocol::V6, &[Quirk::Json])] {
        let (stack, launcher) = stack_with(protocol, quirks, main);
        stack.apply().says("1 added").never_says("hunter2");
        assert_eq!(stack.output("seen"), json!(["one", 1, "root"]));
        stack.ok("plan -detailed-exitcode");

        // The revision is counted in private data, which must survive the state and the saved plan.
        stack.ok("plan -var text=two -out=saved").says("0 to add, 1 to change");
        stack.ok("apply saved");
        assert_eq!(stack.output("seen"), json!(["two", 2, "root"]));

        stack.ok("apply -auto-approve -var name=b").says("forces replacement").says("1 added, 0 changed, 1 destroyed");
        assert!(stack.exists("b.json") && !stack.exists("a.json"));
        stack.ok("destroy -auto-approve -var name=b");
        assert!(!stack.exists("b.json"));

        assert_eq!(count(&launcher, "Shutdown"), launcher.processes().len());
        for (id, socket) in launcher.processes() {
            assert!(test_kill_process(Pid::from_raw(id as i32).unwrap()).is_err() && !socket.exists());
        }
    }
}

#[test]
fn drift_is_found_and_mended() {
    let (stack, _) = stack("resource \"test_object\" \"a\" {\n name = \"a\"\n text = \"one\"\n}");
    stack.apply();
    stack.write("a.json", &stack.read("a.json").replace("one", "drifted"));
    stack.apply().says("\"drifted\" -> \"one\"").says("0 added, 1 changed");
    fs::remove_file(stack.path("a.json")).unwrap();
    stack.apply().says("1 added, 0 changed, 0 destroyed");
}

#[test]
fn nested_attributes_keep_their_computed_parts() {
    let (stack, _) = stack(
        r#"
        resource "test_object" "a" {
          name      = "a"
          endpoints = { web = { host = "h" } }
        }
        output "url" { value = test_object.a.endpoints["web"].url }
        "#,
    );
    stack.apply();
    assert_eq!(stack.output("url"), "https://h");
    stack.ok("plan -detailed-exitcode");
}

#[test]
fn a_legacy_resource_may_stray_from_its_plan() {
    let (stack, _) =
        stack_with(Protocol::V5, &[], "resource \"test_legacy\" \"a\" {\n name = \"a\"\n text = \"UP\"\n}");
    stack.apply();
    assert_eq!(state(&stack)["resources"][0]["instances"][0]["attributes"]["text"], "up");
    stack.ok("plan -detailed-exitcode");
}

#[test]
fn an_ephemeral_value_reaches_the_provider_and_no_file_of_ours() {
    let (stack, launcher) = stack(
        r#"
        ephemeral "test_token" "t" { name = "t" }
        resource "test_object" "a" {
          name     = "a"
          password = ephemeral.test_token.t.value
        }
        "#,
    );
    stack.ok("plan -out=saved").never_says("token for t");
    stack.ok("apply saved").never_says("token for t");
    assert_eq!(stack.read("a.password"), "token for t");
    for file in ["saved", "terraform.tfstate"] {
        assert!(!String::from_utf8_lossy(&fs::read(stack.path(file)).unwrap()).contains("token for t"), "{file}");
    }
    assert_eq!(count(&launcher, "OpenEphemeralResource"), count(&launcher, "CloseEphemeralResource"));
    stack.ok("plan -detailed-exitcode");
}

#[test]
fn provider_functions_are_called() {
    let (stack, _) = stack(
        r#"
        variable "part" { default = "b" }
        output "o" { value = provider::test::join("-", "a", var.part) }
        "#,
    );
    stack.apply();
    assert_eq!(stack.output("o"), "a-b");
    stack.fails("plan -var part=").says("a part is empty");
    // This one exists only once the provider is configured.
    stack.write("main.tf", r#"output "o" { value = provider::test::dir() }"#);
    stack.apply();
    assert_eq!(stack.output("o"), ".");
}

#[test]
fn an_object_is_imported_and_moved_to_another_type() {
    let (stack, _) = stack(
        r#"
        import {
          to = test_legacy.a
          id = "a"
        }
        resource "test_legacy" "a" { name = "a" }
        "#,
    );
    stack.write("a.json", r#"{"id":"a","name":"a","text":""}"#);
    stack.apply().says("1 imported, 0 added, 0 changed");
    stack.write("a.json", r#"{"id":"a","name":"a","size":1,"rule":[],"tag":[]}"#);
    stack.write(
        "main.tf",
        "moved {\n from = test_legacy.a\n to = test_object.a\n}\nresource \"test_object\" \"a\" { name = \"a\" }",
    );
    stack.apply().says("0 added, 0 changed, 0 destroyed");
    assert_eq!(stack.instances(), ["test_object.a"]);
}

#[test]
fn a_state_of_an_older_schema_is_upgraded() {
    let (stack, _) = stack("resource \"test_object\" \"a\" {\n name = \"a\"\n text = \"one\"\n}");
    stack.apply();
    let mut old = state(&stack);
    old["resources"][0]["instances"][0]["schema_version"] = json!(0);
    stack.write("terraform.tfstate", &old.to_string().replace("\"text\"", "\"title\""));
    stack.ok("apply -auto-approve -refresh=false").says("0 added, 0 changed");
    let new = &state(&stack)["resources"][0]["instances"][0];
    assert_eq!((&new["schema_version"], &new["attributes"]["text"]), (&json!(1), &json!("one")));
}

#[test]
fn a_providers_complaint_points_at_the_argument() {
    let (stack, _) = stack("resource \"test_object\" \"a\" {\n\n  name = \"a/b\"\n}");
    stack.fails("validate").says("A name has no slash").says("main.tf line 3");
}

/// `b` fails in the given way once `a` is made.
fn failing(how: &str) -> (Stack, Launcher) {
    stack(&format!(
        r#"
        resource "test_object" "a" {{ name = "a" }}
        resource "test_object" "b" {{
          name = "b"
          text = test_object.a.id
          fail = "{how}"
        }}
        "#
    ))
}

#[test]
fn a_partial_object_is_saved_as_tainted() {
    let (stack, _) = failing("create");
    stack.fails("apply -auto-approve").says("The object is only half made");
    assert_eq!(state(&stack)["resources"][1]["instances"][0]["status"], "tainted");
    stack.ok("plan").says("1 to add, 0 to change, 1 to destroy");
}

#[test]
fn an_object_that_cannot_be_deleted_stays_with_what_it_needs() {
    let (stack, _) = failing("delete");
    stack.apply();
    stack.fails("destroy -auto-approve").says("The object cannot be deleted");
    assert_eq!(stack.instances(), ["test_object.a", "test_object.b"]);
}

#[test]
fn a_broken_plugin_is_explained_and_finished_work_is_kept() {
    for (how, cause) in [("crash", "panic: told to crash"), ("nonsense", "Invalid answer from the provider")] {
        let (stack, _) = failing(how);
        stack.fails("apply -auto-approve").says(cause).says("test_object.b");
        assert_eq!(stack.instances(), ["test_object.a"]);
        stack.ok("plan").says("Unfinished create of test_object.b");
    }
    let (stack, _) = stack_with(Protocol::V6, &[Quirk::Exit], "resource \"test_object\" \"a\" { name = \"a\" }");
    stack.fails("plan").says("Cannot start the provider plugin").says("the licence has expired");
}

#[test]
fn an_interrupt_stops_the_call_in_progress() {
    let (stack, launcher) = failing("hang");
    let running = stack.start("apply -auto-approve");
    stack.wait_for("b.hanging");
    running.signal(Signal::INT);
    running.finish().exits(1).says("The change was stopped");
    assert_eq!(stack.instances(), ["test_object.a"]);
    assert_eq!(count(&launcher, "Shutdown"), launcher.processes().len());
}

#[test]
fn a_kill_during_a_create_names_it() {
    let (stack, _) = failing("hang");
    let mut running = stack.start("apply -auto-approve");
    stack.wait_for("b.hanging");
    running.signal(Signal::KILL);
    running.wait();
    stack.ok("plan").says("Unfinished create of test_object.b").says(r#""name":"b""#).says("1 to add");

    // The create had got as far as making the object, so a second one is refused.
    stack.write("b.json", &stack.read("a.json").replace("\"a\"", "\"b\""));
    stack.write("main.tf", &stack.read("main.tf").replace(r#"fail = "hang""#, ""));
    stack.fails("apply -auto-approve").says("exists already");
    stack.ok("plan").says("Unfinished create of test_object.b").says("to = test_object.b");
    stack.write("import.tf", "import {\n  to = test_object.b\n  id = \"b\"\n}\n");
    stack.ok("apply -auto-approve").says("1 imported, 0 added");
    stack.ok("plan -detailed-exitcode").never_says("Unfinished");
}

#[test]
#[cfg(target_os = "linux")]
fn no_plugin_outlives_a_kill() {
    let (stack, launcher) = failing("hang");
    let mut running = stack.start("apply -auto-approve");
    stack.wait_for("b.hanging");
    running.signal(Signal::KILL);
    running.wait();
    for (id, _) in launcher.processes() {
        // One that has ended, but that nobody has waited for, has no program any more.
        crate::harness::wait_until("the plugin's end", || fs::read_link(format!("/proc/{id}/exe")).is_err());
    }
}

#[test]
fn schemas_are_fetched_once_across_runs() {
    let (stack, launcher) = stack("resource \"test_object\" \"a\" { name = \"a\" }");
    stack.apply();
    stack.ok("plan");
    let processes = launcher.processes().len();
    stack.ok("show").says("test_object.a");
    assert_eq!((count(&launcher, "GetProviderSchema"), launcher.processes().len()), (1, processes));
}

#[test]
fn a_plugins_output_is_shown_only_under_tf_log() {
    let (stack, _) = failing("crash");
    stack.fails("apply -auto-approve").never_says("about to crash");
    stack.fails("TF_LOG=info apply -auto-approve").never_says("about to crash");
    stack.fails("TF_LOG=debug apply -auto-approve").says("provider.test: {").says("about to crash");
    stack.fails("TF_LOG=debug TF_LOG_PATH=log apply -auto-approve").never_says("about to crash");
    assert!(stack.read("log").contains("about to crash"));
}
