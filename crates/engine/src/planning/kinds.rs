//! The kinds of Kubernetes objects, and which changes could make a cluster serve a new one.

use terrane_addr::{ConfigResource, Provider};
use terrane_functions::yaml;
use terrane_value::{Name, Path, PathStep, Type, Value};

/// The API groups of Kubernetes itself. Others under `k8s.io`, such as that of the Gateway API, come as CRDs.
const OWN_GROUPS: [&str; 24] = [
    "",
    "admissionregistration.k8s.io",
    "apiextensions.k8s.io",
    "apiregistration.k8s.io",
    "apps",
    "authentication.k8s.io",
    "authorization.k8s.io",
    "autoscaling",
    "batch",
    "certificates.k8s.io",
    "coordination.k8s.io",
    "discovery.k8s.io",
    "events.k8s.io",
    "extensions",
    "flowcontrol.apiserver.k8s.io",
    "internal.apiserver.k8s.io",
    "networking.k8s.io",
    "node.k8s.io",
    "policy",
    "rbac.authorization.k8s.io",
    "resource.k8s.io",
    "scheduling.k8s.io",
    "storage.k8s.io",
    "storagemigration.k8s.io",
];

/// The own kinds that add an API, or run a program that may. In lower case, as they stand in the names of types too.
const ACTIVE_KINDS: [&str; 9] = [
    "apiservice",
    "cronjob",
    "daemonset",
    "deployment",
    "job",
    "pod",
    "replicaset",
    "replicationcontroller",
    "statefulset",
];

/// The providers whose objects are values or local files.
const CLOSED_PROVIDERS: [&str; 10] =
    ["archive", "cloudinit", "ignition", "local", "null", "random", "template", "terraform", "time", "tls"];

const MANIFEST: &str = "kubernetes_manifest";

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Kind {
    group: Name,
    name: Name,
}

impl Kind {
    /// The kind that an object of a cluster client names, if that is known.
    pub fn of(object: &Value) -> Option<Kind> {
        let document = document(object);
        let version = document.get("apiVersion").or(document.get("api_version"))?.as_str()?;
        let group = version.split_once('/').map_or("", |(group, _)| group);
        Some(Kind { group: group.into(), name: document.get("kind")?.as_name()?.clone() })
    }

    pub fn is_own(&self) -> bool {
        OWN_GROUPS.contains(&self.group.as_str())
    }
}

/// What writing an object could make a cluster serve.
pub enum Installs {
    Nothing,
    Only(Kind),
    Anything,
}

impl Installs {
    pub fn by(provider: &Provider, type_name: &str, object: &Value) -> Installs {
        let is_active = |kind: &str| ACTIVE_KINDS.contains(&kind.to_lowercase().as_str());
        let could = match (provider.name.as_str(), type_name.strip_prefix("kubernetes_")) {
            _ if [MANIFEST, "kubectl_manifest"].contains(&type_name) => match Kind::of(object) {
                Some(kind) if kind.name == "CustomResourceDefinition" => {
                    return defined_by(&document(object)).map_or(Installs::Anything, Installs::Only);
                }
                // An operator may answer a custom resource with CRDs.
                kind => kind.is_none_or(|kind| !kind.is_own() || is_active(&kind.name)),
            },
            ("kubernetes", Some(kind)) => is_active(&kind.trim_end_matches("_v1").replace('_', "")),
            (provider, _) => !CLOSED_PROVIDERS.contains(&provider),
        };
        if could { Installs::Anything } else { Installs::Nothing }
    }
}

/// The manifest of an object that has one. Otherwise the object itself.
pub fn document(object: &Value) -> Value {
    // That of a Helm release is text.
    let manifest = object.get("manifest").filter(|it| it.ty() != Type::String);
    match (manifest, object.get("yaml_body").and_then(Value::as_str)) {
        (Some(manifest), _) => manifest.clone(),
        (None, Some(text)) => yaml::decode(text).unwrap_or_else(|_| Value::dynamic()),
        (None, None) => object.clone(),
    }
}

fn defined_by(definition: &Value) -> Option<Kind> {
    let spec = definition.get("spec")?;
    Some(Kind {
        group: spec.get("group")?.as_name()?.clone(),
        name: spec.get("names")?.get("kind")?.as_name()?.clone(),
    })
}

/// Whether its provider checks the kind with the cluster when it plans.
pub fn needs_kind(resource: &ConfigResource) -> bool {
    resource.resource.type_name == MANIFEST
}

/// What forces a replacement of an object of a cluster client, for when its provider cannot be asked.
pub fn naming_paths(resource: &ConfigResource) -> Vec<Path> {
    let paths: &[&str] = match resource.resource.type_name.as_str() {
        MANIFEST => &["manifest.apiVersion", "manifest.kind", "manifest.metadata.name", "manifest.metadata.namespace"],
        "helm_release" => &["name", "namespace"],
        name if name.starts_with("kubernetes_") => &["metadata.0.name", "metadata.0.namespace"],
        _ => &[],
    };
    let step = |step: &str| step.parse().map_or_else(|_| PathStep::Attribute(step.into()), PathStep::Index);
    paths.iter().map(|path| Path(path.split('.').map(step).collect())).collect()
}

#[cfg(test)]
mod tests {
    use terrane_value::json::decode_implied;

    use super::*;

    fn manifest(document: &str) -> Value {
        Value::object([("manifest", decode_implied(document).unwrap())])
    }

    fn of_kind(version: &str, kind: &str) -> Value {
        manifest(&format!(r#"{{"apiVersion": "{version}", "kind": "{kind}"}}"#))
    }

    #[test]
    fn only_the_groups_of_kubernetes_itself_are_its_own() {
        let versions = ["v1", "apps/v1", "networking.k8s.io/v1", "gateway.networking.k8s.io/v1", "example.com/v1"];
        let own = versions.map(|version| Kind::of(&of_kind(version, "Any")).unwrap().is_own());
        assert_eq!(own, [true, true, true, false, false]);
    }

    #[test]
    fn a_definition_installs_its_own_kind_alone() {
        let text = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, \
                    spec: {group: example.com, names: {kind: Backup}}}";
        let object = Value::object([("yaml_body", Value::string(text))]);
        let installs = Installs::by(&"alekc/kubectl".parse().unwrap(), "kubectl_manifest", &object);
        assert!(
            matches!(installs, Installs::Only(kind) if Some(&kind) == Kind::of(&of_kind("example.com/v2", "Backup")).as_ref())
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
            assert_eq!(matches!(Installs::by(&provider, type_name, &object), Installs::Anything), could, "{type_name}");
        }
    }
}
