//! Provider source addresses: their defaults and the rules for each part.

use std::str::FromStr;
use std::sync::LazyLock;

use crate::{AddrError, Name, Provider};

pub const DEFAULT_REGISTRY: &str = "registry.opentofu.org";

impl Provider {
    /// The provider that a local name means when `required_providers` gives it no source.
    pub fn implied(local_name: &str) -> Self {
        if local_name == "terraform" {
            return Self::terraform();
        }
        // One copy, since each resource asks and the name is too long to be held inline.
        static HOST: LazyLock<Name> = LazyLock::new(|| DEFAULT_REGISTRY.into());
        Provider { host: HOST.clone(), namespace: "hashicorp".into(), name: local_name.to_lowercase().into() }
    }

    /// The built-in provider of `terraform_data` and `terraform_remote_state`.
    pub fn terraform() -> Self {
        Provider { host: "terraform.io".into(), namespace: "builtin".into(), name: "terraform".into() }
    }

    pub fn is_builtin(&self) -> bool {
        self.host == "terraform.io" && self.namespace == "builtin"
    }

    /// The source address as people write it: without the default registry.
    pub fn short(&self) -> String {
        match self.host == DEFAULT_REGISTRY {
            true => format!("{}/{}", self.namespace, self.name),
            false => self.to_string(),
        }
    }

    /// Checks a namespace, a provider type or a local name, and returns it in lower case.
    pub fn normalize_part(part: &str) -> Result<Name, AddrError> {
        let fault = if part.is_empty() {
            "is empty"
        } else if !part.chars().all(is_name_character) {
            "may hold only letters, digits and dashes"
        } else if part.starts_with('-') || part.ends_with('-') || part.contains("--") {
            "may have a dash only between two letters or digits"
        } else {
            return Ok(Name::from(part).to_lowercase());
        };
        Err(AddrError(format!("the name {part:?} {fault}")))
    }
}

/// Names are stored in lower case and must read back. That of `İ` has a combining mark.
fn is_name_character(c: char) -> bool {
    c.to_lowercase().all(|c| c.is_alphanumeric() || c == '-')
}

fn normalize_host(text: &str) -> Result<Name, AddrError> {
    let (host, port) = match text.split_once(':') {
        Some((host, port)) => (host, port.parse::<u16>().ok()),
        None => (text, Some(443)),
    };
    let is_label = |label: &str| {
        !label.is_empty() && !label.starts_with('-') && !label.ends_with('-') && label.chars().all(is_name_character)
    };
    match port.filter(|_| host.split('.').all(is_label)) {
        Some(443) => Ok(host.to_lowercase().into()),
        Some(port) => Ok(format!("{}:{port}", host.to_lowercase()).into()),
        None => Err(AddrError(format!("{text:?} is not a host name"))),
    }
}

impl FromStr for Provider {
    type Err = AddrError;

    fn from_str(text: &str) -> Result<Self, AddrError> {
        let invalid = |why: &str| AddrError(format!("{text:?} is not a provider source address: {why}"));
        let (host, namespace, name) = match text.split('/').collect::<Vec<_>>()[..] {
            [name] => (DEFAULT_REGISTRY, "hashicorp", name),
            [namespace, name] => (DEFAULT_REGISTRY, namespace, name),
            [host, namespace, name] => (host, namespace, name),
            _ => return Err(invalid("the form is [HOST/]NAMESPACE/NAME")),
        };
        let host = normalize_host(host).map_err(|error| invalid(&error.0))?;
        let name = Self::normalize_part(name).map_err(|error| invalid(&error.0))?;
        // Old state files have `-` for "namespace not known".
        let namespace = match namespace {
            "-" if host == DEFAULT_REGISTRY => "-".into(),
            _ => Self::normalize_part(namespace).map_err(|error| invalid(&error.0))?,
        };
        if name.starts_with("terraform-") || name.starts_with("opentofu-") {
            return Err(invalid("write the provider's name without a prefix such as \"terraform-provider-\""));
        }
        Ok(Provider { host, namespace, name })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sources_get_defaults_and_lower_case() {
        for (source, expected) in [
            ("aws", "registry.opentofu.org/hashicorp/aws"),
            ("DataDog/DataDog", "registry.opentofu.org/datadog/datadog"),
            ("Example.com:443/a/b-c", "example.com/a/b-c"),
            ("localhost:8443/a/b", "localhost:8443/a/b"),
            ("-/aws", "registry.opentofu.org/-/aws"),
        ] {
            assert_eq!(source.parse::<Provider>().unwrap().to_string(), expected);
        }
    }

    #[test]
    fn a_name_whose_lower_case_would_not_read_back_is_refused() {
        assert_eq!("É.com/É/É".parse::<Provider>().unwrap().to_string(), "é.com/é/é");
        for source in ["İ", "İ/b", "İ.com/a/b"] {
            assert!(source.parse::<Provider>().is_err(), "{source}");
        }
    }

    #[test]
    fn malformed_sources_are_refused() {
        for source in ["", "a/", "a/b/c/d", "a_b/c", "a/b--c", "a.b/c", "../a/b", "h:x/a/b", "a/terraform-provider-b"] {
            assert!(source.parse::<Provider>().is_err(), "{source}");
        }
    }
}
