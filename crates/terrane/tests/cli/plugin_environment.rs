//! What a plugin takes from its environment: defaults that change its schema, and the folder for sockets.

use std::fs;

use rustix::process::Signal;

use crate::harness::Stack;
use crate::plugins::{count, stack};

const DEFAULTS: &str = "TESTPROVIDER_DIR=. TESTPROVIDER_TAG=k";

#[test]
fn a_schema_from_another_environment_causes_no_error() {
    let plain = r#"resource "test_object" "a" { name = "a" }"#;
    let dynamic = "resource \"test_object\" \"a\" {\nname = \"a\"\ndynamic \"tag\" {\nfor_each = [1]\ncontent {}\n}\n}";
    let json = r#"{"resource": {"test_object": {"a": {"name": "a", "tag": [{}]}}}}"#;
    let full = "provider \"test\" { dir = \".\" }";
    for (provider, file, resource) in [
        ("", "main.tf", plain),
        ("provider \"test\" {}", "main.tf", plain),
        (full, "main.tf", "resource \"test_object\" \"a\" {\nname = \"a\"\ntag {}\n}"),
        (full, "main.tf", dynamic),
        (full, "main.tf.json", json),
    ] {
        let (stack, launcher) = stack("");
        stack.write("settings.tf", &stack.read("settings.tf").replace(full, provider)).write(file, resource);
        for line in ["validate", "plan -out=saved", "apply saved"] {
            stack.ok("providers schema -json");
            stack.ok(&format!("{DEFAULTS} {line}"));
        }
        let asked = count(&launcher, "GetProviderSchema");
        stack.ok(&format!("{DEFAULTS} JOB=2 plan -detailed-exitcode"));
        assert_eq!(count(&launcher, "GetProviderSchema"), asked);
    }
}

#[test]
fn an_argument_that_is_really_missing_is_still_an_error() {
    let (stack, _) = stack("resource \"test_object\" \"a\" {}");
    for _ in ["cold", "warm"] {
        stack.fails("validate").says("This block must set \"name\"");
    }
}

#[test]
fn a_feature_switch_has_schemas_of_its_own() {
    let (stack, launcher) = stack(r#"resource "test_object" "a" { name = "a" }"#);
    for (environment, asked) in [("", 1), ("BETA=true", 2), ("BETA=false TF_VAR_a=true", 2), ("BETA=TRUE", 2)] {
        stack.ok(&format!("{environment} validate"));
        assert_eq!(count(&launcher, "GetProviderSchema"), asked);
    }
}

#[test]
fn the_socket_folder_lasts_as_long_as_its_plugin_and_a_kill_leaves_it_to_the_next_run() {
    let (stack, launcher) = stack("resource \"test_object\" \"a\" {\nname = \"a\"\nfail = \"hang\"\n}");
    let (temp, (other, _)) = (Stack::empty(), self::stack(r#"resource "test_object" "a" { name = "a" }"#));
    let with_temp = |line: &str| format!("TMPDIR={} {line}", temp.path("").display());
    let running = stack.start(&with_temp("apply -auto-approve"));
    stack.wait_for("a.hanging");
    other.ok(&with_temp("plan"));
    let (_, socket) = launcher.processes().pop().unwrap();
    assert!(fs::metadata(socket.parent().unwrap()).unwrap().is_dir());
    assert_eq!(temp.files().len(), 1);

    running.signal(Signal::KILL);
    running.finish();
    other.ok(&with_temp("plan"));
    assert_eq!(temp.files(), [""; 0]);
}
