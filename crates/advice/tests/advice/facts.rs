use terrane_advice::FACTS;
use terrane_provider::facts::{Installs, Need};
use terrane_value::Value;
use terrane_value::json::decode_implied;

fn needs(object: &Value) -> Need {
    (FACTS.needs)(&"kubernetes_manifest.a".parse().unwrap(), object)
}

fn manifest(document: &str) -> Value {
    Value::object([("manifest", decode_implied(document).unwrap())])
}

fn of_kind(version: &str, kind: &str) -> Value {
    manifest(&format!(r#"{{"apiVersion": "{version}", "kind": "{kind}"}}"#))
}

#[test]
fn only_the_groups_of_kubernetes_itself_are_its_own() {
    let versions = ["v1", "apps/v1", "networking.k8s.io/v1", "gateway.networking.k8s.io/v1", "example.com/v1"];
    let own = versions.map(|version| matches!(needs(&of_kind(version, "Any")), Need::Unattainable(_)));
    assert_eq!(own, [true, true, true, false, false]);
}

#[test]
fn a_definition_installs_its_own_kind_alone() {
    let text = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, \
                spec: {group: example.com, names: {kind: Backup}}}";
    let object = Value::object([("yaml_body", Value::string(text))]);
    let installs = (FACTS.installs)(&"alekc/kubectl".parse().unwrap(), "kubectl_manifest", &object);
    assert!(
        matches!(installs, Installs::Only(kind) if Need::Kind(kind.clone()) == needs(&of_kind("example.com/v2", "Backup")))
    );
}

#[test]
fn what_runs_programs_or_reaches_outside_could_install_anything() {
    for (type_name, object, could) in [
        ("helm_release", Value::dynamic(), true),
        ("aws_eks_addon", Value::dynamic(), true),
        ("kubernetes_stateful_set_v1", Value::dynamic(), true),
        ("kubernetes_manifest", Value::dynamic(), true),
        ("kubernetes_manifest", of_kind("apps/v1", "Deployment"), true),
        ("kubernetes_manifest", of_kind("operators.coreos.com/v1alpha1", "Subscription"), true),
        ("kubernetes_manifest", of_kind("v1", "ConfigMap"), false),
        ("kubernetes_pod_disruption_budget_v1", Value::dynamic(), false),
        ("local_file", Value::dynamic(), false),
    ] {
        let provider = type_name.split('_').next().unwrap().parse().unwrap();
        assert_eq!(matches!((FACTS.installs)(&provider, type_name, &object), Installs::Anything), could, "{type_name}");
    }
}
