//! The lines inside one changed resource, with strings in their plain form.

use terrane_plan::{Action, Change, Plan};
use terrane_render::{Style, text};
use terrane_review::{DiffForm, PlanReview};
use terrane_value::{Marks, Value};

use crate::fixture::*;

fn diff(before: Value, after: Value) -> String {
    forced(before, after, &[])
}

fn forced(before: Value, after: Value, paths: &[&str]) -> String {
    let replace_paths = paths.iter().map(|text| path(text)).collect();
    let change = Change { replace_paths, ..change("test_thing.a", Action::Update, before, after) };
    let plan = Plan { changes: vec![change], ..Plan::default() };
    let text =
        text::plan(&PlanReview::new(&plan, &no_config(), &providers()), Style { diff: DiffForm::Text, ..Style::PLAIN })
            .unwrap();
    let inside =
        text.lines().skip_while(|line| !line.contains("resource \"")).skip(1).take_while(|line| *line != "    }");
    inside.map(|line| format!("{}\n", line.get(4..).unwrap_or(""))).collect()
}

#[test]
fn unchanged_attributes_are_hidden_except_for_the_id() {
    let before =
        thing(r#"{"id": "i", "text": "a", "list": [1], "input": 1, "labels": {"a": "1", "b": "2", "c": "3"}}"#);
    let after =
        thing(r#"{"id": "i", "set": [], "list": [1], "input": "1", "labels": {"a": "1", "b": "x", "d d": "4"}}"#);
    check(
        &diff(before, after),
        r#"
    id     = "i"
  ~ input  = 1 -> "1"
  ~ labels = {
      ~ "b"   = "2" -> "x"
      - "c"   = "3" -> null
      + "d d" = "4"
        # (1 unchanged element hidden)
    }
  + set    = []
  - text   = "a" -> null
    # (1 unchanged attribute hidden)
"#,
    );
}

#[test]
fn a_list_shows_the_neighbours_of_a_change_and_a_set_does_not() {
    let before = thing(r#"{"list": [1, 2, 3, 4, 5, 6, 7], "set": ["a", "b", "c"]}"#);
    let after = thing(r#"{"list": [1, 2, 3, 9, 4, 5, 6, 7], "set": ["a", "c", "d"]}"#);
    check(
        &diff(before, after),
        r#"
  ~ list = [
        # (2 unchanged elements hidden)
        3,
      + 9,
        4,
        # (3 unchanged elements hidden)
    ]
  ~ set  = [
      - "b",
      + "d",
        # (2 unchanged elements hidden)
    ]
"#,
    );
}

#[test]
fn blocks_are_matched_by_content_and_then_by_position() {
    let before =
        thing(r#"{"item": [{"a": "1"}, {"a": "2", "b": "x"}], "member": [{"a": "1"}], "named": {"k": {"a": "1"}}}"#);
    let after = thing(
        r#"{"item": [{"a": "0"}, {"a": "1"}, {"a": "2", "b": "y"}], "member": [{"a": "2"}], "named": {"k": {}}}"#,
    );
    check(
        &diff(before, after),
        r#"
  + item {
      + a = "0"
    }
  ~ item {
      ~ b = "x" -> "y"
        # (1 unchanged attribute hidden)
    }

  - member {
      - a = "1" -> null
    }
  + member {
      + a = "2"
    }

  ~ named "k" {
      - a = "1" -> null
    }

    # (1 unchanged block hidden)
"#,
    );
}

#[test]
fn nested_attributes_leave_out_what_is_unset() {
    check(
        &diff(thing(r#"{"routes": [{"a": "1"}]}"#), thing(r#"{"routes": [{"a": "2"}]}"#)),
        r#"
  ~ routes = [
      ~ {
          ~ a = "1" -> "2"
        },
    ]
"#,
    );
}

#[test]
fn strings_are_compared_by_line_and_as_json() {
    let before = thing(r#"{"text": "a\nb\nc\n", "input": "{\"a\":1,\"b\":[2]}", "labels": {"f": "[1]", "n": "a\n"}}"#);
    let after = thing(r#"{"text": "a\nx\nc\n", "input": "{\"a\":2,\"b\":[2]}", "labels": {"f": "[ 1 ]", "n": "a"}}"#);
    check(
        &diff(before, after).replace("- \n", "-\n"),
        r#"
  ~ input  = jsonencode(
      ~ {
          ~ a = 1 -> 2
            # (1 unchanged attribute hidden)
        }
    )
  ~ labels = {
      ~ "f" = jsonencode( # only the formatting changes
            [
                # (1 unchanged element hidden)
            ]
        )
      ~ "n" = <<-EOT
            a
          -
        EOT
    }
  ~ text   = <<-EOT
        a
      - b
      + x
        c
    EOT
"#,
    );
}

#[test]
fn documents_in_a_list_are_compared_with_each_other() {
    check(
        &diff(thing(r#"{"input": ["a: 1\nb: 2\n"]}"#), thing(r#"{"input": ["a: 1\nb: 3\n"]}"#)),
        "
  ~ input = [
      ~ <<-EOT
            a: 1
          - b: 2
          + b: 3
        EOT,
    ]
",
    );
}

#[test]
fn unknown_values_and_blocks() {
    let before = thing(r#"{"id": "i", "list": [1], "item": [{"a": "1"}]}"#);
    let after = ["id", "list", "text", "item"].into_iter().fold(thing("{}"), unknown);
    check(
        &diff(before, after),
        r#"
  ~ id   = "i" -> (known after apply)
  ~ list = [
      - 1,
    ] -> (known after apply)
  + text = (known after apply)

  - item {
      - a = "1" -> null
    }
  + item (known after apply)
"#,
    );
}

#[test]
fn what_forces_a_replacement_is_marked_where_the_diff_can_show_it() {
    let before = thing(r#"{"list": [1, 2], "set": ["a"], "text": "a", "item": [{"a": "1"}], "member": [{"a": "1"}]}"#);
    let after = thing(r#"{"list": [1, 3], "set": ["b"], "item": [{"a": "2"}]}"#);
    check(
        &forced(before, after, &["list.1", "set.a", "text", "token", "item.0.a", "member"]),
        r#"
  ~ list  = [
        1,
      ~ 2 -> 3, # forces replacement
    ]
  ~ set   = [ # forces replacement
      - "a",
      + "b",
    ]
  - text  = "a" -> null # forces replacement
  ~ token = (write-only attribute) # forces replacement

  ~ item {
      ~ a = "1" -> "2" # forces replacement
    }

  - member { # forces replacement
      - a = "1" -> null
    }
"#,
    );
}

#[test]
fn an_empty_string_differs_from_null_only_if_nothing_else_changes() {
    check(&diff(thing(r#"{"text": "", "input": 1}"#), thing(r#"{"input": 2}"#)), "\n  ~ input = 1 -> 2\n");
    check(&diff(thing(r#"{"text": ""}"#), thing("{}")), "\n  - text = \"\" -> null\n");
}

#[test]
fn sensitive_values_are_hidden_at_every_depth() {
    let before = thing(r#"{"secret": "s1", "input": {"a": ["s2"], "b": "s3"}, "member": [{"a": "s4"}], "text": "s5"}"#);
    let after = thing(r#"{"secret": "s6", "input": {"a": ["s7"], "b": "s3"}, "member": [{"a": "s8"}], "text": "s9"}"#);
    let before = ["input.a.0", "text", "member"].into_iter().fold(before, sensitive);
    let after = ["input.a.0", "input.b"].into_iter().fold(after, sensitive);
    check(
        &diff(before, after),
        r#"
  ~ input  = {
      ~ a = [
          - (sensitive value),
          + (sensitive value),
        ]
        # (becomes sensitive; the value stays the same)
      ~ b = (sensitive value)
    }
  ~ secret = (sensitive value)
    # (stops being sensitive)
  ~ text   = (sensitive value)

  - member {
        # (hidden: this block holds a sensitive value)
    }
  + member {
        # (hidden: this block holds a sensitive value)
    }
"#,
    );
}

#[test]
fn a_secret_that_the_provider_copies_is_hidden() {
    let before = thing(
        r#"{"id": "x/long-secret", "input": {"a": "long-secret", "b": 7, "c": "open"},
                           "output": {"a": "long-secret", "b": 7, "c": "open"}}"#,
    );
    let before = ["input.a", "input.b"].into_iter().fold(before, sensitive);
    let after = unknown(before.clone(), "output");
    check(
        &diff(before, after),
        r#"
    id     = (sensitive value)
  ~ output = {
      - a = (sensitive value)
      - b = (sensitive value)
      - c = "open"
    } -> (known after apply)
    # (1 unchanged attribute hidden)
"#,
    );
}

#[test]
fn a_copy_of_one_among_many_secrets_is_hidden() {
    let secrets = Value::tuple((0..100).map(|n| Value::string(format!("password-{n:03}"))).collect());
    let object =
        Value::object([("input", secrets.with_marks(Marks::SENSITIVE)), ("id", Value::string("a:password-042"))]);
    check(&diff(nothing(), object), "\n  + id    = (sensitive value)\n  + input = (sensitive value)\n");
}

#[test]
fn values_cannot_steer_the_terminal() {
    let after = thing(r#"{"text": "a\u001b[2J\nb\r", "input": {"\u001b": "\u009b"}}"#);
    check(
        &diff(nothing(), after),
        r#"
  + input = {
      + "\x1b" = "\u009b"
    }
  + text  = <<-EOT
        a\x1b[2J
        b\r
    EOT
"#,
    );
}

/// The expected texts are those of GNU diff.
#[test]
fn a_unified_diff_has_the_hunks_of_diff_u() {
    let hunks = |old, new| text::unified_diff("f", old, new).replace("--- old/f\n+++ new/f\n", "").replace('\n', "|");
    assert_eq!(hunks("a", "a\n"), "@@ -1 +1 @@|-a|\\ No newline at end of file|+a|");
    assert_eq!(hunks(" \n", ""), "@@ -1 +0,0 @@|- |");
    assert_eq!(
        hunks("a\n1\n2\n3\n4\n5\n6\nb\n", "A\n1\n2\n3\n4\n5\n6\nB\n"),
        "@@ -1,8 +1,8 @@|-a|+A| 1| 2| 3| 4| 5| 6|-b|+B|"
    );
    assert_eq!(
        hunks("a\n1\n2\n3\n4\n5\n6\n7\nb\n8\n", "1\n2\n3\n4\n5\n6\n7\nB\n8\n"),
        "@@ -1,4 +1,3 @@|-a| 1| 2| 3|@@ -6,5 +5,5 @@| 5| 6| 7|-b|+B| 8|"
    );
}
