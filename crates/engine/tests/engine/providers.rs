//! Provider configurations.

use terrane_plan::PlanMode;

use crate::stack::{NOTHING, Stack, config, thing};

fn platform() -> String {
    config(&[
        &thing("cluster", r#"name = "c${var.v}""#),
        "provider \"cloud\" {\n alias = \"inner\"\n endpoint = cloud_thing.cluster.id\n}",
        &thing("workload", "provider = cloud.inner"),
    ])
}

#[test]
fn a_provider_is_configured_from_a_resource_on_the_way_up_and_down() {
    let mut stack = Stack::new(&platform());
    assert_eq!(stack.apply(), ["create c1", "create workload at c1#1"]);
    assert_eq!(stack.mode(PlanMode::Destroy).apply(), ["delete workload at c1#1", "delete c1"]);
}

#[test]
fn replacing_both_a_cluster_and_its_workload_is_no_cycle() {
    let mut stack = Stack::applied(&platform());
    stack.set("v", "2").options.replace = vec!["cloud_thing.workload".parse().unwrap()];
    assert_eq!(stack.apply()[1..], ["delete c1", "create c2", "delete workload at c2#3", "create workload at c2#3"]);
}

#[test]
fn a_known_configuration_serves_both_plan_and_apply() {
    let stack = Stack::applied(&thing("a", ""));
    assert_eq!(stack.world.lock().configurations, 1);
}

#[test]
fn a_provider_instance_must_outlive_its_objects() {
    let text = |regions, used| {
        let provider =
            format!("provider \"cloud\" {{\n alias = \"in\"\n for_each = toset({regions})\n endpoint = each.key\n}}\n");
        provider + &thing("a", &format!("for_each = toset({used}); provider = cloud.in[each.key]"))
    };
    let mut stack = Stack::new(&text(r#"["east", "west"]"#, r#"["west"]"#));
    assert_eq!(stack.apply(), ["create a at west"]);
    assert_eq!(stack.write(&text(r#"["east"]"#, "[]")).plan_errors(), ["0: Provider configuration not present"]);
    assert_eq!(stack.write(&text(r#"["west"]"#, "[]")).apply(), ["delete a at west"]);
}

#[test]
fn a_provider_block_that_nothing_uses_is_not_evaluated() {
    assert_eq!(Stack::new(r#"provider "cloud" { endpoint = var.absent }"#).plan(), NOTHING);
}

#[test]
fn a_provider_starts_anew_if_what_it_depends_on_changes() {
    let provider = "provider \"cloud\" {\n alias = \"inner\"\n endpoint = cloud_thing.file.name\n}";
    let blocks = [thing("file", "value = var.v"), thing("workload", "provider = cloud.inner; value = var.v")];
    let mut stack = Stack::applied(&config(&[provider, &blocks.concat()]));
    stack.set("v", "2").apply();
    assert_eq!(stack.world.lock().configurations, 3);
}
