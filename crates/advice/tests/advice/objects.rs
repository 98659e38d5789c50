//! Removed APIs and network policies.

use serde_json::{Value as Json, json};
use terrane_plan::{Action, DeferralReason, Deferred, Plan};
use terrane_value::Value;

use crate::fixture::*;

#[test]
fn a_typed_resource_is_judged_by_the_api_that_its_provider_calls() {
    let plan = &mut Plan::default();
    for index in 0..3 {
        add(plan, &format!("kubernetes_pod_security_policy.a[{index}]"), Action::NoOp, json!({}));
    }
    add(plan, "kubernetes_cron_job.a", Action::Create, json!({}));
    add(plan, "kubernetes_horizontal_pod_autoscaler.a", Action::Update, json!({"spec": [{"metric": [{}]}]}));
    add(plan, "kubernetes_horizontal_pod_autoscaler.plain", Action::Create, json!({"spec": [{"metric": []}]}));
    add(plan, "kubernetes_cron_job_v1.new", Action::Create, json!({}));
    add(plan, "kubernetes_deployment.new", Action::Create, json!({}));
    add(plan, "kubernetes_ingress.leaving", Action::Delete, json!({}));
    check(
        plan,
        "
kubernetes_pod_security_policy.a[0]: Removed Kubernetes API: policy/v1beta1 PodSecurityPolicy
This resource uses PodSecurityPolicy from policy/v1beta1, which Kubernetes 1.25 and later do not serve. \
Its successor is Pod Security Admission, which labels on a namespace turn on.
This also goes for 2 more instances of the block.
kubernetes_cron_job.a: Removed Kubernetes API: batch/v1beta1 CronJob
This resource uses CronJob from batch/v1beta1, which Kubernetes 1.25 and later do not serve. \
Its successor is batch/v1, which kubernetes_cron_job_v1 uses.
kubernetes_horizontal_pod_autoscaler.a: Removed Kubernetes API: autoscaling/v2beta2 HorizontalPodAutoscaler
This resource uses HorizontalPodAutoscaler from autoscaling/v2beta2, which Kubernetes 1.26 and later do not serve. \
Its successor is autoscaling/v2, which kubernetes_horizontal_pod_autoscaler_v2 uses.
",
    );
}

#[test]
fn manifests_are_read_as_objects_and_as_yaml_also_when_deferred() {
    let plan = &mut Plan::default();
    let yaml = "apiVersion: v1\nkind: Pod\n---\n---\nkind: List\nitems: [{apiVersion: apps/v1beta2, kind: Deployment}]";
    add(plan, "kubectl_manifest.a", Action::Create, json!({"yaml_body": yaml}));
    add(plan, "kubectl_manifest.broken", Action::Create, json!({"yaml_body": "a: ["}));
    let manifest = json!({"manifest": {"apiVersion": "extensions/v1beta1", "kind": "Ingress"}});
    add(plan, "kubernetes_manifest.a", Action::Create, manifest);
    let change = plan.changes.pop().unwrap();
    plan.deferred.push(Deferred {
        address: terrane_addr::Target::Instance(change.address.clone()),
        reason: DeferralReason::ProviderConfigUnknown,
        waits_for: Vec::new(),
        note: String::new(),
        change: Some(change),
    });
    check(
        plan,
        "
kubectl_manifest.a: Removed Kubernetes API: apps/v1beta2 Deployment
A manifest uses Deployment from apps/v1beta2, which Kubernetes 1.16 and later do not serve. Its successor is apps/v1.
kubernetes_manifest.a: Removed Kubernetes API: extensions/v1beta1 Ingress
A manifest uses Ingress from extensions/v1beta1, which Kubernetes 1.22 and later do not serve. \
Its successor is networking.k8s.io/v1.
",
    );
}

#[test]
fn a_sensitive_api_is_named_only_if_the_plan_shows_it_anyway() {
    let yaml = "{apiVersion: batch/v1beta1, kind: CronJob}";
    let manifest = json!({"manifest": {"apiVersion": "batch/v1beta1", "kind": "CronJob"}});
    let shown = json!({"yaml_body": yaml, "api_version": "batch/v1beta1", "kind": "CronJob"});
    for (address, object, secret, is_named) in [
        ("kubernetes_manifest.a", manifest.clone(), "manifest", false),
        ("kubernetes_manifest.a", manifest, "manifest.kind", false),
        ("kubectl_manifest.a", json!({"yaml_body": yaml}), "yaml_body", false),
        ("kubectl_manifest.a", shown, "yaml_body", true),
    ] {
        let plan = &mut Plan::default();
        sensitive(add(plan, address, Action::Create, object), secret);
        let text = warnings(plan);
        assert!(text.contains("Removed Kubernetes API"));
        assert_eq!([text.contains("CronJob"), text.contains("batch")], [is_named; 2], "{text}");
    }
}

fn policy(api: &str, spec: Json) -> Plan {
    let mut plan = Plan::default();
    let manifest = json!({"manifest": {"apiVersion": api, "kind": "NetworkPolicy", "spec": spec}});
    add(&mut plan, "kubernetes_manifest.a", Action::Create, manifest);
    plan
}

#[test]
fn only_a_rule_in_force_without_peers_and_ports_allows_everything() {
    for (spec, traffic) in [
        (json!({"ingress": [{}]}), Some("to the")),
        (json!({"ingress": [null]}), Some("to the")),
        (json!({"ingress": [{"ports": [{"port": 1}]}, {"from": [], "ports": null}]}), Some("to the")),
        (json!({"egress": [{}]}), Some("from the")),
        (json!({"ingress": [{}], "egress": [{}]}), Some("to and from the")),
        (json!({"ingress": [{}], "egress": [{}], "policyTypes": ["Egress"]}), Some("from the")),
        (json!({"egress": [{}], "policyTypes": ["Ingress"]}), None),
        (json!({"policyTypes": ["Ingress", "Egress"]}), None),
        (json!({"ingress": [], "egress": null}), None),
        (json!({"ingress": [{"from": [{"podSelector": {}}]}], "egress": [{"ports": [{"port": 53}]}]}), None),
    ] {
        let text = warnings(&policy("networking.k8s.io/v1", spec.clone()));
        let said = text.split("That allows all traffic ").nth(1).and_then(|rest| rest.split(" pods").next());
        assert_eq!(said, traffic, "{spec}");
    }
    check(&policy("projectcalico.org/v3", json!({"ingress": [{}]})), "\n");
}

#[test]
fn an_unknown_rule_is_not_empty() {
    for rule in [Value::dynamic(), Value::object([("from", Value::dynamic())])] {
        let plan = &mut Plan::default();
        let spec = Value::tuple(vec![Value::object([("ingress", Value::tuple(vec![rule]))])]);
        add(plan, "kubernetes_network_policy.a", Action::Create, json!({})).after = Value::object([("spec", spec)]);
        check(plan, "\n");
    }
}

#[test]
fn a_warning_points_at_the_line_at_fault() {
    let main = r#"
resource "kubernetes_network_policy_v1" "a" {
  spec {
    egress {
      ports { port = 53 }
    }
    egress {}
  }
}
resource "kubernetes_manifest" "a" {
  manifest = {
    kind       = "CronJob"
    apiVersion = "batch/v1beta1"
  }
}
resource "kubernetes_manifest" "b" {
  manifest = { kind = "CronJob", apiVersion = "batch/v1beta1", token = sensitive("hunter2") }
}"#;
    let plan = &mut Plan::default();
    let rules = json!([{"ports": [{"port": "53"}], "to": []}, {"ports": [], "to": []}]);
    add(plan, "kubernetes_network_policy_v1.a", Action::Create, json!({"spec": [{"egress": rules}]}));
    let manifest = json!({"manifest": {"apiVersion": "batch/v1beta1", "kind": "CronJob", "token": "hunter2"}});
    add(plan, "kubernetes_manifest.a", Action::Create, manifest.clone());
    sensitive(add(plan, "kubernetes_manifest.b", Action::Create, manifest), "manifest.token");
    let warnings = warnings_in(plan, main);
    let lines: Vec<_> = warnings.iter().map(|it| it.subject.as_ref().unwrap().start_position().line).collect();
    assert_eq!(lines, [7, 13, 16]);
    assert!(warnings[0].detail.ends_with("\n\n-no-warn=open-network-policy hides this warning."));
}
