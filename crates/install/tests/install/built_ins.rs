use terrane_install::{BuiltIn, Located};

use crate::{LOCK_FILE, Machine, outcome, summary, upgrade};

const ASKS_REGISTRY: &str = "Service discovery failed";

/// The built-in `x` reproduces 2.0.0, and knows of 1.0.0 and 3.0.0.
fn with_built_in(mut machine: Machine) -> Machine {
    let versions = |texts: &[&str]| texts.iter().map(|text| text.parse().unwrap()).collect();
    let provider = "x".parse().unwrap();
    machine.built_ins.push(BuiltIn {
        provider,
        reproduced: versions(&["2.0.0"]),
        known: versions(&["1.0.0", "3.0.0"]),
    });
    machine
}

#[test]
fn it_serves_when_the_newest_allowed_release_is_one_that_it_reproduces() {
    for (machine, otherwise) in [(Machine::new(), ASKS_REGISTRY), (Machine::with_mirror(), "Provider not found")] {
        let machine = with_built_in(machine);
        assert_eq!(outcome(machine.init(&[("x", "")])), otherwise);
        assert_eq!(outcome(machine.init(&[("x", "< 2")])), otherwise);
        assert_eq!(summary(machine.locate("x", "< 3")), "Missing required provider");
        assert_eq!(outcome(machine.init(&[("x", "< 3")])), "2.0.0 BuiltIn");
        assert!(machine.read(LOCK_FILE).ends_with("  version     = \"2.0.0\"\n  constraints = \"< 3.0.0\"\n}\n"));
        assert_eq!(machine.names_in("work"), [".terraform.lock.hcl"]);
        assert_eq!(machine.locate("x", "< 3").unwrap(), Located::BuiltIn("2.0.0".parse().unwrap()));
    }
}

#[test]
fn the_releases_of_a_mirror_are_the_available_ones() {
    let machine = with_built_in(Machine::with_mirror());
    machine.unpacked("mirror", "x", "1.0.0");
    assert_eq!(outcome(machine.init_with(&[("x", "< 3")], upgrade())), "1.0.0 Mirror");
    machine.unpacked("mirror", "x", "2.0.0");
    assert_eq!(outcome(machine.init(&[("x", "")])), "1.0.0 AlreadyInstalled");
    assert_eq!(outcome(machine.init_with(&[("x", "")], upgrade())), "2.0.0 BuiltIn");
    assert!(!machine.read(LOCK_FILE).contains("hashes"));
    machine.unpacked("mirror", "x", "2.1.0");
    assert_eq!(outcome(machine.init_with(&[("x", "")], upgrade())), "2.1.0 Mirror");
}

#[test]
fn an_existing_entry_decides_and_is_left_alone() {
    let machine = with_built_in(Machine::new());
    let text = machine.lock("x", "2.0.0", &["h1:a", "zh:b"]);
    assert_eq!(outcome(machine.init(&[("x", "")])), "2.0.0 BuiltIn");
    assert_eq!(machine.read(LOCK_FILE), text);
    machine.lock("x", "1.0.0", &[]);
    assert_eq!(outcome(machine.init(&[("x", "< 3")])), ASKS_REGISTRY);
}

#[test]
fn the_switch_forces_plugins() {
    let mut machine = with_built_in(Machine::with_mirror());
    machine.unpacked("mirror", "x", "2.0.0");
    machine.init(&[("x", "")]).unwrap();
    machine.set("TERRANE_BUILTIN_PROVIDERS", "off");
    assert_eq!(summary(machine.locate("x", "")), "Missing required provider");
    assert_eq!(outcome(machine.init(&[("x", "")])), "2.0.0 Mirror");
    assert!(matches!(machine.locate("x", ""), Ok(Located::Plugin(..))));
    machine.set("TERRANE_BUILTIN_PROVIDERS", "no");
    assert_eq!(summary(machine.locate("x", "")), "Invalid environment variable");
}

#[test]
fn an_upgrade_does_not_go_back_from_a_release_that_is_newer_than_this_build() {
    let mut machine = with_built_in(Machine::new());
    machine.built_ins[0].known.clear();
    let ours = machine.lock("x", "4.0.0", &["h1:a"]);
    for text in [ours.replace("opentofu.org", "terraform.io"), ours] {
        machine.write(LOCK_FILE, &text);
        assert_eq!(outcome(machine.init_with(&[("x", "")], upgrade())), ASKS_REGISTRY);
        assert_eq!(machine.read(LOCK_FILE), text);
    }
    assert_eq!(outcome(machine.init_with(&[("x", "< 4")], upgrade())), "2.0.0 BuiltIn");
}
