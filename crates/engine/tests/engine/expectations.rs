//! What a plan says of its later rounds, and which deletes wait for them.

use terrane_plan::Counts;

use crate::rounds::{SEED, stack};
use crate::stack::{Later, NOTHING, Stack, config, thing};

/// `v` updates the cluster and makes its endpoint unknown, so everything in it is deferred.
fn platform(blocks: &[&str]) -> Stack {
    let endpoint = "provider \"kubernetes\" { endpoint = cloud_thing.seed.id != \"\" ? \"here\" : null }";
    let base = thing("seed", r#"name = "s${var.v}"; lifecycle { create_before_destroy = true }"#) + endpoint;
    let mut stack = stack(&[&[&base[..]], blocks].concat());
    stack.apply();
    stack.set("v", "2").later = Later::Converge;
    stack
}

fn workload(name: &str, body: &str) -> String {
    thing(name, &format!("provider = kubernetes; {body}"))
}

#[test]
fn deferred_deletes_replacements_and_edits_are_listed_and_so_approved() {
    let mut stack = platform(&[
        &workload("gone", "count = 2 - var.v"),
        &workload("renamed", r#"name = "r${var.v}""#),
        &workload("edited", "value = var.v"),
        &workload("follows", "lifecycle { replace_triggered_by = [cloud_thing.edited] }"),
    ]);
    let expected = ["Update edited", "DeleteThenCreate follows", "Delete gone[0]", "DeleteThenCreate renamed"];
    assert_eq!(stack.expected(), expected);
    assert_eq!(stack.full_plan().counts(), Counts { add: 3, change: 1, destroy: 4, ..Counts::default() });
    stack.apply();
    assert!(!stack.stopped && !stack.full_plan().has_changes());
}

#[test]
fn what_is_not_edited_is_no_change_however_it_is_linked() {
    let mut stack = platform(&[
        &workload("a", "value = 1"),
        &workload("b", "parents = [cloud_thing.a.id]"),
        &thing("c", r#"name = "c${cloud_thing.b.id}""#),
        &workload("custom", r#"kind = "a"; depends_on = [cloud_thing.a]"#),
    ]);
    assert_eq!(stack.deferred().len(), 5);
    assert_eq!(stack.expected(), NOTHING);
    assert_eq!(stack.world.lock().calls, NOTHING);
}

#[test]
fn instances_at_risk_approve_no_delete() {
    let mut stack = stack(&[SEED, &thing("b", "for_each = toset([cloud_thing.a.id])")]);
    stack.apply();
    stack.set("v", "2").later = Later::Converge;
    assert_eq!(stack.full_plan().deferred.iter().filter(|item| item.may_be_deleted()).count(), 1);
    assert_eq!(stack.apply(), ["delete a1", "create a2"]);
    assert!(stack.stopped);
}

#[test]
fn a_replacement_that_hangs_on_unknown_instances_is_not_approved() {
    let b = thing("b", "for_each = toset([substr(cloud_thing.a.id, 0, 2)])");
    let mut stack = stack(&[SEED, &b, &thing("c", "name = keys(cloud_thing.b)[0]")]);
    stack.apply();
    assert_eq!(stack.set("v", "2").expected(), ["Update c"]);
    assert!(stack.full_plan().deferred.last().unwrap().may_be_replaced());
}

#[test]
fn instances_that_follow_from_an_expected_value_are_decided_in_the_later_round() {
    let mut stack = platform(&[
        &workload("a", "value = 1; lifecycle { ignore_changes = [value] }"),
        &thing("b", "count = cloud_thing.a.value"),
    ]);
    for object in stack.world.lock().objects.values_mut().filter(|it| it.get("value").unwrap().as_str() == Some("1")) {
        *object = crate::cloud::with(object, "value", terrane_value::Value::string("2"));
    }
    assert_eq!(stack.expected(), NOTHING);
    stack.apply();
    assert_eq!(stack.objects(), ["a", "b[0]", "b[1]", "seed"]);
}

#[test]
fn an_orphan_by_an_expected_value_waits_for_the_real_one() {
    let mut stack = platform(&[&workload("a", "value = 2 - var.v"), &thing("b", "count = cloud_thing.a.value")]);
    assert_eq!(stack.plan(), ["CreateThenDelete seed"]);
    assert_eq!(stack.expected(), ["Update a", "Delete b[0]"]);
}

#[test]
fn nothing_is_deleted_on_the_way_to_a_kind_that_never_comes() {
    let mut stack = stack(&[&thing("old", ""), &thing("other", r#"name = "o${var.v}"; provider = kubernetes"#)]);
    stack.apply();
    stack.write(&config(&[&thing("crd", ""), &thing("custom", r#"kind = "misspelt""#)]));
    assert_eq!(stack.plan(), ["Create crd"]);
    assert_eq!(stack.expected(), ["Create custom", "Delete old", "Delete other"]);
    assert_eq!(stack.apply_errors().len(), 1);
    assert_eq!(stack.objects(), ["crd", "old", "other"]);

    stack.write(&config(&[&thing("crd", ""), &thing("crd2", ""), &thing("custom", r#"kind = "crd2""#)])).apply();
    assert_eq!(stack.objects(), ["crd", "crd2", "custom"]);
}

#[test]
fn deletes_alone_install_no_kind() {
    let mut stack = stack(&[&thing("old", "")]);
    stack.apply();
    assert_eq!(stack.write(&thing("custom", r#"kind = "misspelt""#)).plan_errors(), ["1: No such kind"]);
}

#[test]
fn a_delete_that_an_installer_needs_first_goes_ahead() {
    let crd = thing("crd", r#"name = "crd${var.v}""#);
    let mut stack = stack(&[&crd, &thing("old", "parents = [cloud_thing.crd.id]"), &thing("unrelated", "")]);
    stack.apply();
    stack.write(&config(&[&crd, &thing("custom", r#"kind = "crd2""#)])).set("v", "2");
    assert_eq!(stack.plan(), ["DeleteThenCreate crd", "Delete old"]);
    stack.apply();
    assert_eq!(stack.objects(), ["crd", "custom"]);
}

#[test]
fn a_stored_value_that_is_out_of_date_fails_no_plan_and_shows_in_no_output() {
    let mut stack = platform(&[
        &workload("a", r#"value = "old"; lifecycle { ignore_changes = [value] }"#),
        &thing("b", r#"value = var.v == "1" ? "" : { new = "fine" }[cloud_thing.a.value]"#),
        "output \"o\" { value = cloud_thing.a.value }",
    ]);
    for object in stack.world.lock().objects.values_mut().filter(|it| it.get("value").unwrap().as_str() == Some("old"))
    {
        *object = crate::cloud::with(object, "value", terrane_value::Value::string("new"));
    }
    assert!(!stack.full_plan().outputs["o"].after.is_known());
    assert!(stack.apply().contains(&"update b".to_owned()));
    assert_eq!(stack.output("o"), "\"new\"");
}

#[test]
fn instances_that_follow_from_a_deferred_read_are_at_risk() {
    let data = "data \"cloud_thing\" \"d\" {\n provider = kubernetes\n name = cloud_thing.a.name\n}";
    let mut stack = platform(&[&workload("a", "value = 1"), data, &thing("b", "count = data.cloud_thing.d.value")]);
    let plan = stack.full_plan();
    let at_risk = plan.deferred.iter().filter(|item| item.may_be_deleted());
    assert_eq!(at_risk.map(|item| item.subject()).collect::<Vec<_>>(), ["cloud_thing.b[0]"]);
}

#[test]
fn an_update_needs_no_delete_first() {
    let crd = thing("crd", "value = var.v");
    let mut stack = stack(&[&crd, &thing("old", "depends_on = [cloud_thing.crd]")]);
    stack.apply();
    stack.write(&config(&[&crd, &thing("custom", r#"kind = "misspelt""#)])).set("v", "2");
    assert_eq!(stack.apply_errors().len(), 1);
    assert_eq!(stack.objects(), ["crd", "old"]);
}

#[test]
fn a_new_object_does_not_get_ahead_of_the_waiting_delete_of_its_namesake() {
    let mut stack = platform(&[&workload("old", r#"name = "same""#)]);
    stack.rewrite("\"old\"", "\"new\"");
    assert_eq!(stack.expected(), ["Create new", "Delete old"]);
    assert_eq!(stack.apply()[1..3], ["delete same at here", "create same at here"]);
}

#[test]
fn an_installer_takes_the_place_of_its_namesake_at_once() {
    let mut stack = stack(&[&thing("old", r#"name = "crd""#), &thing("other", "")]);
    stack.apply();
    let installer = thing("new", r#"name = "crd""#) + &thing("crd2", "");
    stack.write(&config(&[&installer, &thing("custom", r#"kind = "crd2""#)]));
    assert_eq!(stack.plan(), ["Create crd2", "Create new", "Delete old"]);
    let calls = stack.apply();
    let at = |call| calls.iter().position(|made| made == call).unwrap();
    assert!(at("delete crd") < at("create crd"), "{calls:?}");
}
