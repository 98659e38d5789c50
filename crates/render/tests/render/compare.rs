//! Pairs of plans that differ in one way each.

use terrane_config::Module;
use terrane_render::{Style, text};
use terrane_review::compare::{Comparison, Facts, Reading};

fn read(json: &str) -> Result<Facts, String> {
    Facts::read(json, Reading { root: &Module::default(), is_refresh_only: false, with_ephemeral: true })
}

/// With these members in the change of one instance.
fn plan(change: &str, time: &str) -> Facts {
    let change = format!(r#"{{"address":"a.b","change":{{"actions":["update"],{change}}}}}"#);
    let rest = format!(r#""format_version":"1.2","planned_values":{{}},"timestamp":"{time}""#);
    read(&format!(r#"{{"resource_changes":[{change}],{rest}}}"#)).unwrap()
}

/// The list on one line. Empty where they agree.
fn differences(ours: &str, theirs: &str) -> String {
    let (ours, theirs) = (plan(ours, "T1"), plan(theirs, "T2"));
    let comparison = Comparison::of(&ours, &theirs);
    let list = text::differences(&comparison, ["A", "B"], Style::PLAIN);
    assert_eq!(comparison.is_agreement(), list.is_empty());
    list.split_whitespace().skip(1).collect::<Vec<_>>().join(" ")
}

#[test]
fn each_kind_of_difference_is_found() {
    for (ours, theirs, expected) in [
        (r#""after":{"x":null}"#, r#""after":{}"#, "after.x A: null B: (absent)"),
        (r#""before":{"k.8s":[1,2]}"#, r#""before":{"k.8s":[1]}"#, r#"before["k.8s"][1] A: 2 B: (absent)"#),
        (r#""after":1"#, r#""after":"1""#, r#"after A: 1 B: "1""#),
        (
            r#""after":18446744073709551617"#,
            r#""after":18446744073709551616"#,
            "after A: 18446744073709551617 B: 18446744073709551616",
        ),
        (r#""after":[null],"after_unknown":[true]"#, r#""after":[null]"#, "after[0] A: (known after apply) B: null"),
        (r#""after_unknown":{"x":true}"#, r#""after":{}"#, "after.x A: (known after apply) B: (absent)"),
        (r#""replace_paths":[["x",0]]"#, r#""replace_paths":[["x"]]"#, r#"replace_paths A: "x[0]" B: "x""#),
        (r#""importing":{"id":"i"}"#, r#""after":null"#, r#"importing A: {"id":"i"} B: (absent)"#),
        (r#""after":1"#, r#""after":1,"novelty":true"#, "novelty A: (absent) B: true"),
    ] {
        assert_eq!(differences(ours, theirs), expected);
    }
}

#[test]
fn other_spellings_of_one_plan_agree() {
    let ours = r#""after":{"x":1.0,"y":[]},"after_unknown":{"y":[],"z":false},"replace_paths":[["x"],["y"]]"#;
    let theirs = r#""after":{"y":[],"x":1},"after_sensitive":{"x":false},"replace_paths":[["y"],["x"]]"#;
    assert_eq!(differences(ours, theirs), "");
}

#[test]
fn a_secret_is_hidden_wherever_either_plan_marks_it() {
    let hidden = "A: (sensitive value) B: (sensitive value)";
    assert_eq!(
        differences(r#""after":{"x":"s"},"after_sensitive":{"x":true}"#, r#""after":{"x":"s"}"#),
        "after.x (the same value, but not equally sensitive) A: (sensitive value) B: (hidden, but not marked sensitive)"
    );
    let with_copy = |key| format!(r#""after":{{"x":{{"{key}":1}},"y":{{"{key}":1}}}},"after_sensitive":{{"x":true}}"#);
    assert_eq!(differences(&with_copy("a"), &with_copy("b")), format!("after.x {hidden} after.y {hidden}"));
    let marked_later = |old| format!(r#""before":{{"x":{old}}},"after":{{"x":0}},"after_sensitive":{{"x":true}}"#);
    assert_eq!(differences(&marked_later(1), &marked_later(2)), format!("before.x {hidden}"));
    let keyed = |key| format!(r#""after":{{"x":{{}}}},"after_sensitive":{{"x":true}},"replace_paths":[["x","{key}"]]"#);
    assert_eq!(differences(&keyed("a"), &keyed("b")), format!("replace_paths {hidden}"));
}

#[test]
fn a_long_value_is_shown_where_it_differs() {
    let long = |middle| format!(r#""after":"{0}{middle}{0}""#, "é".repeat(500));
    let excerpt = |middle| format!("...{}{middle}{}...", "é".repeat(30), "é".repeat(89));
    assert_eq!(differences(&long(1), &long(2)), format!("after A: {} B: {}", excerpt(1), excerpt(2)));
}

#[test]
fn only_the_plans_own_time_is_excused_and_it_is_still_listed() {
    let (ours, theirs) = (plan(r#""after":"at T1""#, "T1"), plan(r#""after":"at T2""#, "T2"));
    let comparison = Comparison::of(&ours, &theirs);
    assert!(
        comparison.is_agreement()
            && text::differences(&comparison, ["A", "B"], Style::PLAIN).contains("time of each plan")
    );
    assert_eq!(differences(r#""after":"at T1""#, r#""after":"on T2""#), r#"after A: "at T1" B: "on T2""#);

    let [ours, theirs, second] = ["1,1", "2,2", "3,1"].map(|items| plan(&format!(r#""after":[{items}]"#), "T"));
    let mut comparison = Comparison::of(&ours, &theirs);
    comparison.set_against(&second);
    let list = text::differences(&comparison, ["A", "B"], Style::PLAIN);
    assert!(list.contains("after[0] (also differs between two plans by A)\n") && list.contains("after[1]\n"), "{list}");
    assert!(!comparison.is_agreement());
}

#[test]
fn what_is_not_a_whole_plan_is_refused() {
    for json in [
        "",
        "{}",
        r#"{"format_version":"1.0","values":{}}"#,
        r#"{"format_version":"2.0","planned_values":{}}"#,
        r#"{"format_version":"1.2","planned_values":{},"errored":true}"#,
    ] {
        assert!(read(json).is_err(), "{json}");
    }
}
