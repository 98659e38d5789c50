//! Which releases of which providers the built-ins stand in for.

use std::sync::Arc;

use terrane_addr::{Provider, Version};
use terrane_os::Context;

use crate::host::serve;
use crate::{ignition, local, null, random, template, time};

/// A provider of the same name on any other host may be anything.
const REGISTRIES: [&str; 2] = ["registry.opentofu.org", "registry.terraform.io"];

pub(crate) struct Releases {
    namespace: &'static str,
    name: &'static str,
    pub serve: fn(Context) -> Arc<dyn terrane_provider::Provider>,
    pub reproduced: &'static str,
    pub known: &'static str,
}

static ALL: [Releases; 6] = [
    Releases {
        namespace: "community-terraform-providers",
        name: "ignition",
        serve: |_| serve(ignition::catalog),
        reproduced: "2.1.2",
        known: "1.3.0 2.0.0 2.1.0 2.1.1 2.1.2 2.1.3 2.1.4 2.2.0 2.4.0 2.5.0 2.6.1",
    },
    Releases {
        namespace: "hashicorp",
        name: "local",
        serve: |context| serve(|| local::catalog(context)),
        reproduced: "2.9.0",
        known: "0.1.0 1.0.0 1.1.0 1.2.0 1.2.1 1.2.2 1.3.0 1.4.0 2.0.0 2.1.0 2.2.0 2.2.1 2.2.2 2.2.3 2.3.0 2.4.0 2.4.1 \
                2.5.0 2.5.1 2.5.2 2.5.3 2.6.0 2.6.1 2.6.2 2.7.0 2.8.0 2.9.0",
    },
    Releases {
        namespace: "hashicorp",
        name: "null",
        serve: |_| serve(null::catalog),
        reproduced: "3.3.0",
        known: "0.1.0 1.0.0 2.0.0 2.1.0 2.1.1 2.1.2 3.0.0 3.1.0 3.1.1 3.2.0 3.2.1 3.2.2 3.2.3 3.2.4 3.3.0",
    },
    Releases {
        namespace: "hashicorp",
        name: "random",
        serve: |_| serve(random::catalog),
        reproduced: "3.9.0",
        known: "0.1.0 1.0.0 1.1.0 1.2.0 1.3.0 1.3.1 2.0.0 2.1.0 2.1.1 2.1.2 2.2.0 2.2.1 2.3.0 2.3.1 3.0.0 3.0.1 3.1.0 \
                3.1.1 3.1.2 3.1.3 3.2.0 3.3.0 3.3.1 3.3.2 3.4.0 3.4.1 3.4.2 3.4.3 3.5.0 3.5.1 3.6.0 3.6.1 3.6.2 3.6.3 \
                3.7.0 3.7.1 3.7.2 3.8.0 3.8.1 3.9.0",
    },
    Releases {
        namespace: "hashicorp",
        name: "template",
        serve: |context| serve(|| template::catalog(context)),
        reproduced: "2.2.0",
        known: "0.1.0 0.1.1 1.0.0 2.0.0 2.1.0 2.1.1 2.1.2 2.2.0",
    },
    Releases {
        namespace: "hashicorp",
        name: "time",
        serve: |_| serve(time::catalog),
        reproduced: "0.14.0",
        known: "0.1.0 0.2.0 0.3.0 0.4.0 0.5.0 0.6.0 0.7.0 0.7.1 0.7.2 0.8.0 0.9.0 0.9.1 0.9.2 0.10.0 0.11.0 0.11.1 \
                0.11.2 0.12.0 0.12.1 0.13.0 0.13.1 0.14.0",
    },
];

pub(crate) fn find(address: &Provider) -> Option<&'static Releases> {
    let found = ALL.iter().find(|releases| address.namespace == releases.namespace && address.name == releases.name);
    found.filter(|_| REGISTRIES.contains(&address.host.as_str()))
}

pub(crate) fn versions_in(list: &str) -> Vec<Version> {
    list.split_whitespace().map(|version| version.parse().expect("the table holds valid versions")).collect()
}
