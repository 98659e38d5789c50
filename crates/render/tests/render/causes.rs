//! The causes of replacements that need drift or nested blocks. The binary's tests have the others.

use terrane_config::Config;
use terrane_diag::Source;
use terrane_plan::{Action, Change, Plan, Reason};
use terrane_render::{Style, text};
use terrane_review::PlanReview;

use crate::fixture::*;

fn replaced(before: &str, after: &str, forcing: &[&str]) -> Change {
    Change {
        reason: Some(Reason::ReplaceBecauseCannotUpdate),
        replace_paths: forcing.iter().map(|it| path(it)).collect(),
        ..change("test_thing.z", Action::DeleteThenCreate, thing(before), thing(after))
    }
}

fn updated(address: &str, before: &str, after: &str) -> Change {
    let action = if before == after { Action::NoOp } else { Action::Update };
    change(address, action, thing(before), thing(after))
}

/// The lines under the heading of the replaced instance.
fn causes(file: &str, configuration: &str, changes: Vec<Change>, drift: Vec<Change>) -> String {
    let (module, diagnostics) = terrane_config::load_module(".", vec![Source::new(file, configuration)]);
    assert!(diagnostics.is_empty(), "{diagnostics}");
    let plan = Plan { changes, drift, ..Plan::default() };
    let text = text::plan(&PlanReview::new(&plan, &Config::of_root(module), &providers()), Style::PLAIN).unwrap();
    let lines = text.lines().skip_while(|line| !line.ends_with("must be replaced")).skip(1);
    lines.map_while(|line| line.strip_prefix("  # ")).map(|line| format!("{line}\n")).collect()
}

const OLD: &str = r#"{"text": "old"}"#;
const NEW: &str = r#"{"text": "new"}"#;

#[test]
fn drift_in_the_object_itself() {
    let main = r#"resource "test_thing" "z" { text = "old" }"#;
    let drift = || vec![updated("test_thing.z", OLD, NEW)];
    let restored = causes("main.tf", main, vec![replaced(NEW, OLD, &["text"])], drift());
    check(&restored, "\n(because text was changed outside of terrane)\n");
    let both = causes("main.tf", main, vec![replaced(NEW, r#"{"text": "third"}"#, &["text"])], drift());
    check(&both, "\n(because text gets another value from the configuration, and was changed outside of terrane)\n");
}

#[test]
fn drift_upstream_counts_unless_the_plan_undoes_it() {
    let main = "resource \"test_thing\" \"a\" {}\nresource \"test_thing\" \"z\" { text = test_thing.a.text }";
    let with = |upstream| {
        causes("main.tf", main, vec![upstream, replaced(OLD, NEW, &["text"])], vec![updated("test_thing.a", OLD, NEW)])
    };
    check(
        &with(updated("test_thing.a", NEW, NEW)),
        "\n(because text changes: it uses test_thing.a.text)\n  test_thing.a has changed outside of terrane\n",
    );
    check(
        &with(updated("test_thing.a", NEW, OLD)),
        "\n(because text gets another value from the configuration or an earlier change of test_thing.a)\n",
    );
}

#[test]
fn each_forcing_argument_is_found_in_its_own_block() {
    let native = r#"
resource "test_thing" "a" { text = "new" }
resource "test_thing" "z" {
  item { a = "edited" }
  item { a = test_thing.a.text }
}"#;
    let json = r#"{"resource": {"test_thing": {
        "a": {"text": "new"},
        "z": {"item": [{"a": "edited"}, {"a": "${test_thing.a.text}"}]}
    }}}"#;
    let (before, after) = (r#"{"item": [{"a": "1"}, {"a": "old"}]}"#, r#"{"item": [{"a": "edited"}, {"a": "new"}]}"#);
    for (file, configuration) in [("main.tf", native), ("main.tf.json", json)] {
        let changes = vec![updated("test_thing.a", OLD, NEW), replaced(before, after, &["item.0.a", "item.1"])];
        check(
            &causes(file, configuration, changes, Vec::new()),
            "
(because item[0].a gets another value from the configuration)
(because item[1].a changes: it uses test_thing.a.text)
  test_thing.a.text gets another value from the configuration
",
        );
    }
}

#[test]
fn a_dynamic_block_leads_to_its_collection() {
    let main = r#"
resource "test_thing" "a" { text = "new" }
resource "test_thing" "z" {
  dynamic "item" {
    for_each = [test_thing.a]
    content { a = item.value.text }
  }
}"#;
    let forced = replaced(r#"{"item": [{"a": "old"}]}"#, r#"{"item": [{"a": "new"}]}"#, &["item"]);
    let text = causes("main.tf", main, vec![updated("test_thing.a", OLD, NEW), forced], Vec::new());
    assert!(text.starts_with("(because item[0].a changes: it may come from test_thing.a.text)\n"), "{text}");
}

#[test]
fn a_path_of_this_machine_may_be_the_cause() {
    for (call, input) in [("abspath(path.module)", "working"), ("pathexpand(\"~\")", "home")] {
        let main = format!("resource \"test_thing\" \"z\" {{ text = {call} }}");
        check(
            &causes("main.tf", &main, vec![replaced(OLD, NEW, &["text"])], Vec::new()),
            &format!("\n(because text gets another value from the configuration or the {input} directory)\n"),
        );
    }
}

#[test]
fn a_search_that_was_cut_short_blames_nothing() {
    let items = vec!["1"; 30_000].join(",");
    let main = format!("resource \"test_thing\" \"z\" {{ text = join(\"\", [{items}]) }}");
    check(&causes("main.tf", &main, vec![replaced(OLD, NEW, &["text"])], Vec::new()), "\n(because text changes)\n");
}
