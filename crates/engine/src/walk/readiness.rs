//! How far a provider can be trusted while parts of its configuration are unknown.

use terrane_addr::Provider;
use terrane_diag::Diagnostics;
use terrane_provider::Problem;
use terrane_value::Value;

#[derive(Clone)]
pub enum Readiness {
    Ready,
    /// It is asked as OpenTofu asks it. An error may only mean that it cannot answer yet.
    Unsure,
    /// It does not know its cluster, and would ask localhost or the user's own. It may only plan, and not even
    /// that for these types, whose plans come from the cluster.
    Blind(&'static [&'static str]),
    /// It would not be configured at all, with these errors.
    Unusable(Diagnostics),
}

/// The providers that fall back to another cluster, with their arguments that have no part in choosing one.
const CLUSTER_CLIENTS: [(&str, &[&str]); 3] = [
    ("kubernetes", &["experiments", "ignore_annotations", "ignore_labels"]),
    ("kubectl", &["apply_retry_count"]),
    (
        "helm",
        &[
            "burst_limit",
            "debug",
            "experiments",
            "plugins_path",
            "qps",
            "registries",
            "registry",
            "registry_config_path",
            "repository_cache",
            "repository_config_path",
        ],
    ),
];

impl Readiness {
    pub fn of(provider: &Provider, config: &Value) -> Readiness {
        if config.is_wholly_known() {
            return Readiness::Ready;
        }
        let mut unknown = config.entries().unwrap_or_default().iter().filter(|(_, value)| !value.is_wholly_known());
        match CLUSTER_CLIENTS.iter().find(|(name, _)| provider.name == *name) {
            Some((_, harmless)) if unknown.any(|(name, _)| !harmless.contains(&name.as_str())) => {
                Readiness::Blind(planned_by_the_cluster(provider, config))
            }
            _ => Readiness::Unsure,
        }
    }
}

/// Whether a cluster client failed because its kind is not served, as on a new cluster before
/// its CRDs. They have no other way to say so. The object is not taken for gone: it may live under another version.
pub fn lacks_kind(provider: &Provider, problems: &[Problem]) -> bool {
    let says = |phrase| problems.iter().any(|it| it.summary.contains(phrase) || it.detail.contains(phrase));
    CLUSTER_CLIENTS.iter().any(|(name, _)| provider.name == *name)
        && ["no matches for kind", "isn't valid for cluster"].into_iter().any(says)
}

fn planned_by_the_cluster(provider: &Provider, config: &Value) -> &'static [&'static str] {
    // With this experiment helm makes a dry run. It is a block in helm 2, and an attribute in helm 3.
    let experiments = config.get("experiments").map(|it| it.elements().and_then(<[Value]>::first).unwrap_or(it));
    let manifest = experiments.and_then(|it| if it.is_known() { it.get("manifest") } else { Some(it) });
    match provider.name.as_str() {
        "kubernetes" => &["kubernetes_manifest"],
        "helm" if manifest.is_some_and(|flag| !flag.is_known() || flag.as_bool() == Some(true)) => &["helm_release"],
        _ => &[],
    }
}

#[cfg(test)]
mod tests {
    use terrane_value::Type;

    use super::*;

    fn of(provider: &str, config: &[(&str, Value)]) -> Readiness {
        Readiness::of(&provider.parse().unwrap(), &Value::object(config.iter().cloned()))
    }

    #[test]
    fn only_an_unknown_connection_blinds_a_cluster_client() {
        let unknown = || Value::unknown(Type::String);
        assert!(matches!(of("kubernetes", &[("host", unknown())]), Readiness::Blind(["kubernetes_manifest"])));
        assert!(matches!(of("alekc/kubectl", &[("token", unknown())]), Readiness::Blind([])));
        assert!(matches!(of("helm", &[("kubernetes", unknown())]), Readiness::Blind([])));
        assert!(matches!(of("helm", &[("registry", unknown())]), Readiness::Unsure));
        assert!(matches!(of("aws", &[("host", unknown())]), Readiness::Unsure));

        let dry_run = Value::tuple(vec![Value::object([("manifest", Value::bool(true))])]);
        let helm = of("helm", &[("kubernetes", unknown()), ("experiments", dry_run)]);
        assert!(matches!(helm, Readiness::Blind(["helm_release"])));
    }
}
