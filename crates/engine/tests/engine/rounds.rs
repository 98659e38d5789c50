//! Deferred work, and the rounds that resolve it.

use terrane_plan::{Action, PlanMode};
use terrane_value::Value;

use crate::stack::{NOTHING, Stack, config, thing};

pub fn stack(blocks: &[&str]) -> Stack {
    let mut stack = Stack::new(&config(blocks));
    stack.defers = true;
    stack
}

/// A cluster, and a provider of this name that is configured from it.
pub fn cluster(provider: &str) -> String {
    let block = format!("provider \"{provider}\" {{\n alias = \"in\"\n endpoint = cloud_thing.cluster.id\n}}\n");
    thing("cluster", r#"name = "c${var.v}""#) + &block
}

pub const SEED: &str = r#"resource "cloud_thing" "a" { name = "a${var.v}" }"#;

#[test]
fn an_unknown_for_each_is_deferred_with_everything_downstream() {
    let mut stack = stack(&[
        SEED,
        &thing("b", "for_each = toset([cloud_thing.a.id]); value = 5"),
        &thing("c", "uses = values(cloud_thing.b)[*].id"),
        r#"output "keys" { value = keys(cloud_thing.b) }"#,
    ]);
    assert_eq!(stack.plan(), ["Create a"]);
    assert_eq!(stack.deferred(), ["b[*] waits for a", "c waits for b"]);
    assert_eq!(stack.full_plan().deferred[0].change.as_ref().unwrap().after.get("value"), Some(&Value::string("5")));
    assert_eq!(stack.apply(), ["create a1", "create b", "create c"]);
    assert_eq!((stack.rounds, stack.output("keys").as_str()), (2, r#"["a1#1"]"#));
    assert!(!stack.full_plan().has_changes());
}

#[test]
fn without_deferral_an_unknown_count_is_refused() {
    let mut stack =
        stack(&[SEED, &thing("b", "count = length(cloud_thing.a.id)"), &thing("c", "depends_on = [cloud_thing.b]")]);
    stack.defers = false;
    assert_eq!(stack.plan_errors(), ["5: Invalid count argument"]);
}

#[test]
fn an_unknown_enabled_stays_an_error() {
    let mut stack = stack(&[SEED, &thing("b", r#"lifecycle { enabled = cloud_thing.a.id != "" }"#)]);
    assert_eq!(stack.plan_errors(), ["5: Invalid enabled argument"]);
}

#[test]
fn the_instances_of_a_deferred_module_are_no_orphans_until_it_is_known() {
    let mut stack =
        stack(&[SEED, "module \"m\" {\n source = \"./m\"\n for_each = toset([cloud_thing.a.id, \"k\"])\n}"]);
    stack.module("m", &thing("b", "")).apply();
    assert_eq!(stack.set("v", "2").plan(), ["DeleteThenCreate a"]);
    let at_risk = ["module.m[\"a1#1\"].b waits for a", "module.m[\"k\"].b waits for a"];
    assert_eq!(stack.deferred(), ["module.m[*] waits for a", at_risk[0], at_risk[1]]);
    stack.apply();
    assert_eq!(stack.objects(), ["a", "module.m[\"a2#4\"].b", "module.m[\"k\"].b"]);
}

#[test]
fn a_cluster_its_kind_and_a_resource_of_that_kind_take_three_rounds() {
    let mut stack = stack(&[
        &cluster("kubernetes"),
        &thing("plain", "provider = kubernetes.in"),
        &thing("crd", r#"provider = kubernetes.in; kind = "c1""#),
        &thing("custom", r#"provider = kubernetes.in; kind = "crd""#),
    ]);
    assert_eq!(stack.plan(), ["Create cluster", "Create plain"]);
    assert_eq!(stack.deferred(), ["crd waits for cluster", "custom waits for cluster"]);
    assert_eq!(stack.apply(), ["create c1", "create plain at c1#1", "create crd at c1#1", "create custom at c1#1"]);
    assert_eq!(stack.rounds, 3);
    assert_eq!(stack.mode(PlanMode::Destroy).apply().last().unwrap(), "delete c1");
}

#[test]
fn a_round_that_resolves_nothing_names_what_waits() {
    let mut stack = stack(&[SEED, &thing("b", r#"kind = "misspelt""#), &thing("c", "uses = [cloud_thing.b.id]")]);
    let diagnostics = stack.run(true).1;
    assert_eq!((diagnostics[0].summary.as_str(), stack.objects()), ("No such kind", vec!["a".to_owned()]));
    assert!(diagnostics[0].detail.ends_with("cloud_thing.c waits for cloud_thing.b"), "{diagnostics}");
}

#[test]
fn a_count_that_no_change_will_make_known_is_refused_at_once() {
    assert_eq!(stack(&[SEED, &thing("b", "count = length(uuid())")]).apply_errors(), ["5: Invalid count argument"]);
}

#[test]
fn nothing_is_read_through_a_provider_that_does_not_know_its_cluster() {
    let data = "data \"cloud_thing\" \"d\" {\n provider = kubernetes.in\n name = \"c${var.v}\"\n}";
    let mut stack = stack(&[&cluster("kubernetes"), &thing("workload", "provider = kubernetes.in"), data]);
    stack.apply();
    assert_eq!(stack.set("v", "2").deferred(), ["workload waits for cluster", "data.d waits for cluster"]);
    assert_eq!(stack.world.lock().calls, NOTHING);
    stack.defers = false;
    assert_eq!(stack.plan_errors().len(), 2);

    // The workload goes down with its cluster.
    stack.defers = true;
    stack.world.lock().objects.retain(|id, _| !id.starts_with("workload"));
    let mut calls = stack.apply();
    calls.sort();
    assert_eq!(calls, ["create c2", "create workload at c2#3", "delete c1", "read c2 at c2#3"]);
}

#[test]
fn any_other_provider_is_asked_as_opentofu_asks_it() {
    let mut stack = stack(&[&cluster("cloud"), &thing("workload", "provider = cloud.in")]);
    stack.apply();
    assert_eq!(stack.set("v", "2").deferred(), NOTHING);
}

#[test]
fn a_later_round_changes_nothing_a_second_time() {
    let mut stack = stack(&[&thing("a", "value = uuid()"), &thing("b", "count = length(cloud_thing.a.value) - 35")]);
    stack.apply();
    stack.options.replace = ["cloud_thing.a", "cloud_thing.b[0]"].map(|address| address.parse().unwrap()).into();
    assert_eq!(stack.apply(), ["delete a", "create a", "delete b", "create b"]);
}

#[test]
fn a_change_of_an_earlier_round_still_triggers_a_replacement() {
    let b =
        thing("b", "count = length(cloud_thing.a.id) - 3; lifecycle { replace_triggered_by = [cloud_thing.a.name] }");
    let mut stack = stack(&[SEED, &b]);
    stack.apply();
    assert_eq!(stack.set("v", "2").apply(), ["delete a1", "create a2", "delete b", "create b"]);
}

#[test]
fn a_delete_waits_for_the_deferred_objects_that_depend_on_it() {
    let b = |more| thing("b", &format!("count = length(cloud_thing.a.id) - 3; name = \"b${{var.v}}\"; {more}"));
    let mut stack = stack(&[SEED, &thing("old", ""), &b("parents = [cloud_thing.old.id]")]);
    stack.apply();
    stack.write(&config(&[SEED, &b("")])).set("v", "2");
    assert_eq!(stack.deferred(), ["b[*] waits for a", "b[0] waits for a", "old waits for b[0]"]);
    let calls = stack.apply();
    let at = |call| calls.iter().position(|made| made == call).unwrap();
    assert!(at("delete b1") < at("delete old"), "{calls:?}");
}

#[test]
fn create_before_destroy_keeps_the_old_object_until_deferred_dependents_have_switched() {
    let a = thing("a", r#"name = "a${var.v}"; lifecycle { create_before_destroy = true }"#);
    let mut stack = stack(&[&a, &thing("b", "count = length(cloud_thing.a.id) - 3; uses = [cloud_thing.a.id]")]);
    stack.apply();
    assert_eq!(stack.set("v", "2").apply(), ["create a2", "update b", "delete a1"]);
}

#[test]
fn a_deferred_object_moves_in_the_round_that_plans_it() {
    let mut stack = stack(&[&thing("old", r#"name = "b"; count = 1"#)]);
    stack.apply();
    let moved = "moved {\n from = cloud_thing.old\n to = cloud_thing.b\n}";
    stack.write(&config(&[SEED, &thing("b", "count = length(cloud_thing.a.id) - 3"), moved]));
    let plan = stack.full_plan();
    assert_eq!(plan.prior_state.instances.keys().next().unwrap().to_string(), "cloud_thing.old[0]");
    assert!(plan.changes.iter().all(|change| change.action == Action::Create));
    assert_eq!(stack.apply(), ["create a1"]);
    assert_eq!(stack.objects(), ["a", "b[0]"]);
}

#[test]
fn each_round_reads_again_what_configures_a_provider() {
    let token = "data \"cloud_thing\" \"token\" { name = cloud_thing.a.name }";
    let provider = "provider \"cloud\" {\n alias = \"in\"\n endpoint = data.cloud_thing.token.name\n}";
    let mut stack =
        stack(&[SEED, token, provider, &thing("b", "provider = cloud.in; count = length(cloud_thing.a.id) - 3")]);
    assert_eq!(stack.apply(), ["create a1", "read a1", "read a1", "create b at a1"]);
}

#[test]
fn a_stored_custom_resource_waits_for_its_kind_to_come_back() {
    let mut stack = stack(&[&thing("crd", ""), &thing("custom", r#"provider = kubernetes; kind = "crd""#)]);
    stack.apply();
    stack.world.lock().objects.clear();
    assert_eq!(stack.apply(), ["create crd", "create custom"]);
}

#[test]
fn a_replacement_that_nothing_deferred_needs_waits_for_its_deferred_dependents() {
    let vm = thing("vm", "count = length(cloud_thing.a.id) - 3; parents = [cloud_thing.net.id]");
    let mut stack = stack(&[SEED, &thing("net", r#"name = "net${var.v}""#), &vm]);
    stack.apply();
    assert_eq!(stack.set("v", "2").deferred(), ["net waits for vm[0]", "vm[*] waits for a", "vm[0] waits for a"]);
    assert_eq!(stack.apply(), ["delete a1", "create a2", "delete vm", "delete net1", "create net2", "create vm"]);
}

/// `b[0]` is tainted, and its good object is deposed. The next plan defers `b`.
fn stack_with_deposed_object() -> Stack {
    let b = r#"count = 1 - length(regexall("^a4", cloud_thing.a.id)); name = "b${var.v}"; fail = var.v == "2" ? "partly" : null"#;
    let mut stack = stack(&[SEED, &thing("b", &format!("{b}; lifecycle {{ create_before_destroy = true }}"))]);
    stack.apply();
    assert_eq!(stack.set("v", "2").apply_errors(), ["3: Half made"]);
    stack
}

#[test]
fn a_deposed_object_outlives_the_wait_for_its_successor() {
    let calls = stack_with_deposed_object().set("v", "3").apply();
    let at = |call| calls.iter().position(|made| made == call).unwrap();
    assert!(at("create b3") < at("delete b1"), "{calls:?}");
}

#[test]
fn the_shown_delete_of_a_deposed_object_does_not_approve_that_of_the_current_one() {
    let mut stack = stack_with_deposed_object();
    let approved = stack.set("v", "4").full_plan();
    stack.target("cloud_thing.a").apply();
    let next = stack.full_plan();
    let beyond = next.beyond(&approved).into_iter().filter(|change| change.address.resource.name == "b");
    assert_eq!(beyond.map(|change| change.deposed.is_some()).collect::<Vec<_>>(), [false]);
}

#[test]
fn rounds_end_although_a_data_source_is_never_known_while_planning() {
    let token = "data \"cloud_thing\" \"token\" { name = uuid() != \"\" ? cloud_thing.a.name : \"\" }";
    let provider = "provider \"kubernetes\" { endpoint = data.cloud_thing.token.name }";
    let data = "data \"cloud_thing\" \"d\" {\n provider = kubernetes\n name = \"a1\"\n}";
    let mut stack = stack(&[SEED, token, provider, data]);
    assert_eq!(stack.apply(), ["create a1", "read a1", "read a1 at a1"]);
}

#[test]
fn an_orphan_waits_for_the_deferred_work_that_configures_its_provider() {
    let b = thing("b", "count = length(cloud_thing.a.id) - 3");
    let provider = |endpoint| format!("provider \"cloud\" {{\n alias = \"in\"\n endpoint = {endpoint}\n}}");
    let mut stack = stack(&[&provider("1"), &thing("old", "provider = cloud.in")]);
    stack.apply();
    stack.write(&config(&[SEED, &b, &provider("cloud_thing.b[0].name")]));
    assert_eq!(stack.apply(), ["create a1", "create b", "delete old at b"]);
}

#[test]
fn a_deferred_import_is_shown_as_one() {
    let mut stack = stack(&[&thing("c", "")]);
    stack.apply();
    stack.state = Default::default();
    let (b, c) = (thing("b", "count = length(cloud_thing.a.id) - 3"), thing("c", "depends_on = [cloud_thing.b]"));
    stack.write(&config(&[SEED, &b, &c, "import {\n to = cloud_thing.c\n id = \"c#1\"\n}"]));
    assert_eq!(
        stack.full_plan().deferred[1].change.as_ref().unwrap().import,
        Some(terrane_plan::ImportKey::Id("c#1".into()))
    );
    assert_eq!(stack.apply(), ["create a1", "create b"]);
}
