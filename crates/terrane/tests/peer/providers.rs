//! Both engines install the real `null` plugin from one registry, one cache and each other's mirrors.

use std::fs;
use std::path::Path;

use serde_json::json;
use terrane_install::platform;
use terrane_loopback::provider_registry::{ProviderRegistry, SigningKey, package, serve_folder};
use terrane_loopback::{Server, isolated, oci};

use crate::harness::{Ran, Stack};
use crate::tofu::tofu;

const LOCK_FILE: &str = ".terraform.lock.hcl";
const NULL: &str = "registry.opentofu.org/hashicorp/null";
const PLUGIN: &str = "terraform-provider-null_v3.3.0";

const MAIN: &str = r#"
terraform {
  required_providers {
    null = { source = "hashicorp/null", version = ">= 3, < 4.0, ~> 3.1" }
  }
}
resource "null_resource" "a" {}
"#;

type Engine = fn(&Stack, &str) -> Ran;

const TERRANE: Engine = |stack, line| stack.run(&format!("TERRANE_BUILTIN_PROVIDERS=off {line}"));
const ENGINES: [Engine; 2] = [TERRANE, tofu];
const PAIRS: [[Engine; 2]; 2] = [[TERRANE, tofu], [tofu, TERRANE]];

fn real_plugin() -> Vec<u8> {
    let rig = std::env::var("RIG").expect("these tests need real plugins in $RIG/plugins");
    fs::read(Path::new(&rig).join(format!("plugins/{NULL}/3.3.0/{}/{PLUGIN}", platform()))).unwrap()
}

/// One archive has an entry for a folder, which gives it two `h1:` checksums.
fn registry(key: SigningKey, plugin: &[u8]) -> ProviderRegistry {
    let mut registry = ProviderRegistry::new(key);
    for version in ["3.1.0", "3.3.0", "3.4.0-beta1", "4.0.0"] {
        let plugin = if version == "3.3.0" { plugin } else { version.as_bytes() };
        let archives = [
            (&*platform(), package(&[(PLUGIN, plugin), ("LICENSE.txt", b"free\n")])),
            ("plan9_mips", package(&[("docs/", b""), ("docs/a.md", b"a"), (PLUGIN, b"mips")])),
        ];
        registry.publish("hashicorp/null", version, &archives);
    }
    registry
}

fn stack(server: &Server) -> Stack {
    let stack = Stack::new(MAIN);
    let services = format!("services = {{ \"providers.v1\" = \"{}/v1/providers/\" }}", server.url());
    stack.write(".tofurc", &format!("host \"registry.opentofu.org\" {{\n  {services}\n}}\n"));
    stack
}

fn online(server: &Server, line: &str) -> String {
    format!("SSL_CERT_FILE={} {line}", server.ca_file().display())
}

fn both_platforms() -> String {
    format!("-platform={} -platform=plan9_mips", platform())
}

/// The lock file below its header.
fn entries(stack: &Stack) -> String {
    let text = fs::read_to_string(stack.path(LOCK_FILE)).unwrap_or_default();
    text.split_inclusive('\n').skip_while(|line| line.starts_with('#')).collect()
}

/// Runs the lines with each engine in a stack of its own. After each, both must have the same lock file.
#[track_caller]
fn agree(server: &Server, prepare: impl Fn() -> Stack, lines: &[&str]) -> [Stack; 2] {
    let stacks = [prepare(), prepare()];
    for line in lines {
        for (engine, stack) in ENGINES.iter().zip(&stacks) {
            engine(stack, &online(server, line)).exits(0);
        }
        assert_eq!(entries(&stacks[0]), entries(&stacks[1]), "after {line}");
    }
    stacks
}

#[test]
fn both_write_one_lock_file_and_each_applies_in_the_others_folder() {
    isolated(|| {
        let server = registry(SigningKey::generate(), &real_plugin()).serve();
        let [ours, theirs] = agree(&server, || stack(&server), &["init"]);
        assert_eq!((entries(&ours).matches("zh:").count(), entries(&ours).contains("\"3.3.0\"")), (3, true));
        tofu(&ours, "apply -auto-approve").exits(0).says("1 added");
        TERRANE(&theirs, "apply -auto-approve").exits(0).says("1 added");
        let committed = theirs.read(LOCK_FILE);
        TERRANE(&theirs, "init").exits(0).says("already installed");
        assert_eq!(theirs.read(LOCK_FILE), committed);
        tofu(&ours, &online(&server, "init")).exits(0).says("previously-installed");

        // What terrane locked for its built-in, tofu completes.
        let built_in = stack(&server);
        built_in.write("main.tf", &MAIN.replace("~> 3.1", "~> 3.1, <= 3.3.0")).ok("init").says("built in");
        tofu(&built_in, &online(&server, "init")).exits(0);
        assert_eq!(entries(&built_in).replace("<= 3.3.0, ", ""), entries(&theirs));
    });
}

#[test]
fn both_lock_platforms_upgrade_and_take_over_from_terraform_alike() {
    isolated(|| {
        let server = registry(SigningKey::generate(), b"plugin").serve();
        let all = format!("providers lock {}", both_platforms());
        let [ours, _] = agree(&server, || stack(&server), &["providers lock -platform=plan9_mips", "init", &all]);
        assert_eq!(entries(&ours).matches("h1:").count(), 2);

        let from_terraform = || {
            let stack = stack(&server);
            let entry = "provider \"registry.terraform.io/hashicorp/null\" {\n  version = \"3.1.0\"\n  hashes = [\"zh:0\"]\n}\n";
            stack.write(LOCK_FILE, entry);
            stack
        };
        let [ours, _] = agree(&server, from_terraform, &[&all, "init"]);
        assert!(entries(&ours).contains("\"3.1.0\""));
        agree(&server, from_terraform, &["init", "init -upgrade"]);

        let private = || Stack::new(&MAIN.replace("hashicorp/", &format!("{}/hashicorp/", server.host())));
        agree(&server, private, &["init", &all]);
    });
}

#[test]
fn a_hit_in_terranes_cache_gives_tofus_lock_file() {
    isolated(|| {
        let (server, user) = (registry(SigningKey::generate(), b"plugin").serve(), Stack::empty());
        let init = format!("XDG_CACHE_HOME={} init", user.path("").display());
        let [first, _] = agree(&server, || stack(&server), &[&init]);
        for dropped in ["\"zh:", "\"h1:", ""] {
            let partly_locked = || {
                let stack = stack(&server);
                let text = entries(&first);
                stack.write(
                    LOCK_FILE,
                    &String::from_iter(text.split_inclusive('\n').filter(|it| !it.contains(dropped))),
                );
                stack
            };
            agree(&server, partly_locked, &[&init]);
        }
    });
}

#[test]
fn each_uses_the_plugin_cache_that_the_other_filled() {
    isolated(|| {
        for [filler, user] in PAIRS {
            let (server, cache) = (registry(SigningKey::generate(), b"plugin").serve(), Stack::empty());
            let init = online(&server, &format!("TF_PLUGIN_CACHE_DIR={} init", cache.path("").display()));
            let (first, second) = (stack(&server), stack(&server));
            filler(&first, &init).exits(0);
            user(second.write(LOCK_FILE, &first.read(LOCK_FILE)), &init).exits(0);
            assert_eq!(server.paths().iter().filter(|path| path.ends_with(".zip")).count(), 1);
            assert_eq!(second.read(&format!(".terraform/providers/{NULL}/3.3.0/{}/{PLUGIN}", platform())), "plugin");
        }
    });
}

#[test]
fn both_write_one_mirror_and_use_it_from_a_folder_and_from_the_network() {
    isolated(|| {
        let server = registry(SigningKey::generate(), &real_plugin()).serve();
        let [ours, theirs] = agree(&server, || stack(&server), &[&format!("providers mirror {} m", both_platforms())]);
        for index in ["index.json", "3.3.0.json"].map(|name| format!("m/{NULL}/{name}")) {
            assert_eq!(ours.read(&index), theirs.read(&index));
        }
        let (dir, mirror) = (ours.path("m"), serve_folder(&ours.path("m")));
        for (method, flag) in [
            (format!("network_mirror {{ url = \"{}/\" }}", mirror.url()), format!("-net-mirror={}/", mirror.url())),
            (format!("filesystem_mirror {{ path = {dir:?} }}"), format!("-fs-mirror={}", dir.display())),
        ] {
            let prepare = || {
                let stack = Stack::new(MAIN);
                stack.write(".tofurc", &format!("provider_installation {{\n  {method}\n}}\n"));
                stack
            };
            let [ours, theirs] =
                agree(&mirror, prepare, &["init", &format!("providers lock {flag} -platform=plan9_mips")]);
            tofu(&ours, "apply -auto-approve").exits(0).says("1 added");
            TERRANE(&theirs, "apply -auto-approve").exits(0).says("1 added");
        }
    });
}

#[test]
fn both_judge_keys_and_changed_packages_alike() {
    isolated(|| {
        let expired = registry(SigningKey::expired(), b"plugin").serve();
        let mut keyless = registry(SigningKey::generate(), b"plugin");
        keyless.set("/download/", "signing_keys", json!({ "gpg_public_keys": [] }));
        let keyless = keyless.serve();
        agree(&expired, || stack(&expired), &["init"]);
        agree(&keyless, || stack(&keyless), &["init"]);

        let [forged, changed] = ["SHA256SUMS.sig".into(), format!("{}.zip", platform())].map(|file: String| {
            let mut registry = registry(SigningKey::generate(), b"plugin");
            let of_another_release = registry.files[&format!("/files/terraform-provider-null_3.1.0_{file}")].clone();
            registry.files.insert(format!("/files/terraform-provider-null_3.3.0_{file}"), of_another_release);
            registry.serve()
        });
        for (server, line) in [
            (&expired, "OPENTOFU_ENFORCE_GPG_EXPIRATION=true init"),
            (&keyless, "OPENTOFU_ENFORCE_GPG_VALIDATION=true init"),
            (&forged, "init"),
            (&changed, "init"),
        ] {
            for engine in ENGINES {
                let ran = engine(&stack(server), &online(server, line)).exits(1);
                assert!(ran.stderr.contains("sign") || ran.stderr.contains("checksum"), "{ran:?}");
            }
        }
    });
}

#[test]
fn both_install_from_an_oci_mirror() {
    isolated(|| {
        let mut registry = oci::Registry::default();
        registry.add_provider("hashicorp/null", "3.3.0", &[(&platform(), &package(&[(PLUGIN, b"plugin")]))]);
        let server = registry.serve(oci::Access::Open);
        let prepare = || {
            let stack = Stack::new(MAIN);
            let template = format!("{}/${{namespace}}/${{type}}", server.host());
            let method = format!("repository_template = \"{template}\"\ninclude = [\"*/*\"]");
            stack.write(".tofurc", &format!("provider_installation {{\noci_mirror {{\n{method}\n}}\n}}\n"));
            stack
        };
        let [ours, _] = agree(&server, prepare, &["init"]);
        assert!(entries(&ours).contains("h1:"));
    });
}
