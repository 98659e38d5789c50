//! Signals, closed output and damaged files.

use rustix::process::Signal;

use crate::harness::{Running, Stack};

/// The second resource is held up until the file `go` exists, or the folder is gone.
const HELD: &str = r#"
resource "terraform_data" "first" {}
resource "terraform_data" "second" {
  input = terraform_data.first.id
  provisioner "local-exec" {
    command = "touch held; while [ -e held -a ! -e go ]; do sleep 0.01; done"
  }
}
resource "terraform_data" "third" { input = terraform_data.second.id }
"#;

fn held() -> (Stack, Running) {
    let stack = Stack::new(HELD);
    let running = stack.start("apply -auto-approve");
    stack.wait_for("held");
    (stack, running)
}

#[test]
fn a_kill_loses_nothing_that_was_reported() {
    let (stack, mut running) = held();
    running.wait_for_line("terraform_data.first: Creation complete");
    running.signal(Signal::KILL);
    assert_eq!(running.wait(), None);
    stack.write("go", "");
    assert_eq!(stack.instances(), ["terraform_data.first", "terraform_data.second"]);
    stack.apply().never_says("terraform_data.first: Creating");
    assert_eq!(stack.instances().len(), 3);
    assert!(!stack.exists("terraform.tfstate.journal"));
}

#[test]
fn a_signal_saves_the_state_and_starts_nothing_more() {
    for signal in [Signal::INT, Signal::TERM] {
        let (stack, running) = held();
        running.signal(signal);
        running.finish().exits(1).says("Interrupted");
        let state = stack.read("terraform.tfstate");
        assert!(state.contains("\"first\"") && !state.contains("\"third\""), "{state}");
        assert!(!stack.exists("terraform.tfstate.journal") && !stack.exists(".terraform.tfstate.lock.info"));
    }
}

#[test]
fn a_signal_ends_a_prompt() {
    let stack = Stack::new(HELD);
    let mut running = stack.start("apply");
    running.wait_for_line("Make these changes?");
    running.signal(Signal::INT);
    assert_eq!(running.wait(), Some(1));
    assert_eq!(stack.files(), ["main.tf"]);
}

#[test]
fn a_closed_stdout_does_not_stop_an_apply() {
    let (stack, mut running) = held();
    running.close_stdout();
    stack.write("go", "");
    running.finish().exits(0);
    assert_eq!(stack.instances().len(), 3);
}

#[test]
fn an_unfinished_create_is_named_until_an_apply_follows() {
    let stack = Stack::new(r#"resource "terraform_data" "a" {}"#);
    let entries = [
        r#"{"snapshot":{"lineage":"l","serial":0,"checksum":0,"covers":0}}"#,
        r#"{"intent":{"address":"cloud_server.web","operation":"create","planned":"{\"size\":3}","n":1}}"#,
    ];
    let lines = entries.map(|json| format!("{:08x} {} {json}\n", crc32fast::hash(json.as_bytes()), json.len()));
    stack.write("terraform.tfstate.journal", &format!("terrane journal 1\n{}", lines.concat()));
    for line in ["plan", "output -json", "refresh", "apply -auto-approve"] {
        stack.ok(line).says("Unfinished create of cloud_server.web").says("{\"size\":3}").says("import {");
    }
    stack.ok("plan").never_says("Unfinished");
}

#[test]
fn a_damaged_state_names_its_backup() {
    let stack = Stack::new(r#"resource "terraform_data" "a" {}"#);
    stack.apply();
    stack.ok("apply -auto-approve -replace=terraform_data.a");
    let whole = stack.read("terraform.tfstate");
    for (text, cause) in [("", "is empty"), (&whole[..100], "truncated")] {
        stack.write("terraform.tfstate", text);
        for line in ["apply -auto-approve", "state list"] {
            stack.fails(line).says(cause).says("terraform.tfstate.backup");
        }
        assert_eq!(stack.read("terraform.tfstate"), text);
    }
}

#[test]
fn a_plan_without_the_lock_leaves_a_live_journal_alone() {
    let (stack, running) = held();
    stack.ok("plan -lock=false").says("terraform_data.first: Refreshing").never_says("Unfinished");
    assert!(stack.exists("terraform.tfstate.journal"));
    stack.write("go", "");
    running.finish().exits(0);
}

#[test]
fn a_second_signal_ends_a_run_that_is_stuck() {
    // The saved plan is more than a pipe holds, and nothing reads it.
    let stack = Stack::new(&format!("# {}", "x".repeat(1 << 21)));
    assert!(std::process::Command::new("mkfifo").arg(stack.path("pipe")).status().unwrap().success());
    let mut running = stack.start("plan -out=pipe");
    let _unread = std::fs::File::open(stack.path("pipe")).unwrap();
    running.signal(Signal::INT);
    running.wait_for_line("a second interrupt");
    running.signal(Signal::TERM);
    assert_eq!(running.wait(), Some(1));
    stack.ok("plan");
}

#[test]
fn if_the_state_file_cannot_be_written_the_journal_has_it_all() {
    let stack = Stack::new(HELD);
    stack.write("go", "").write("terraform.tfstate.next.tmp/in-the-way", "");
    stack.fails("apply -auto-approve").says("Nothing is lost").never_says("Apply complete");
    std::fs::remove_dir_all(stack.path("terraform.tfstate.next.tmp")).unwrap();
    stack.ok("plan -detailed-exitcode");
    assert!(stack.read("terraform.tfstate").contains("\"third\""));
}

#[test]
fn if_the_journal_cannot_be_written_either_the_state_is_saved_elsewhere() {
    let stack = Stack::new(HELD);
    stack.write("terraform.tfstate.next.tmp/in-the-way", "").write("terraform.tfstate.journal.tmp/in-the-way", "");
    let ran = stack.write("go", "").fails("apply -auto-approve").never_says("third: Creating");
    let rescued = stack.files().into_iter().find(|name| name.starts_with("errored-")).unwrap();
    ran.says(&rescued);
    stack.ok(&format!("state list -state={rescued}")).says("terraform_data.first");
}
