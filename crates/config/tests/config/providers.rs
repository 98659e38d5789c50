//! Which provider configuration serves each resource. The addresses are those in OpenTofu's state.

use terrane_config::Config;

use crate::load;

fn bindings(config: &Config) -> Vec<String> {
    let mut found = Vec::new();
    for id in config.ids() {
        let node = config.node(id);
        for resource in node.module.resources.values() {
            let served = config.bind_provider(id, &resource.provider).map_or("error".to_owned(), |binding| {
                assert_eq!(config.provider_block(&binding.config).is_some(), binding.block.is_some());
                let key = binding.key.map_or(String::new(), |(module, place, expr)| {
                    format!(" [{} in {place:?} {}]", expr.span.text(), config.node(module).path)
                });
                binding.config.to_string().replace("registry.opentofu.org/hashicorp/", "") + &key
            });
            found.push(format!("{}/{}: {served}", node.path.join("/"), resource.address.name));
        }
    }
    found
}

#[test]
fn default_configurations_are_inherited_by_source_address() {
    let config = load(
        r#"provider "null" { alias = "a" }
        resource "null_resource" "r" {}
        module "m" { source = "./m" }
        --- m/main.tf
        terraform {
          required_providers {
            other = { source = "hashicorp/null" }
          }
        }
        resource "null_resource" "aliased" { provider = other.a }
        resource "null_resource" "renamed" { provider = other }"#,
    );
    assert_eq!(bindings(&config), [r#"/r: provider["null"]"#, "m/aliased: error", r#"m/renamed: provider["null"]"#]);
}

#[test]
fn an_empty_block_gives_way_only_to_what_is_passed() {
    let config = load(
        r#"provider "null" { alias = "a" }
        module "own" { source = "./m" }
        module "passed" {
          source = "./m"
          providers = { null = null.a }
        }
        --- m/main.tf
        provider "null" {}
        module "n" { source = "../n" }
        --- n/main.tf
        resource "null_resource" "r" {}
        resource "random_id" "s" {}"#,
    );
    let expected = [
        r#"own/n/r: module.own.provider["null"]"#,
        r#"own/n/s: provider["random"]"#,
        r#"passed/n/r: provider["null"].a"#,
        r#"passed/n/s: provider["random"]"#,
    ];
    assert_eq!(bindings(&config), expected);
}

#[test]
fn a_key_belongs_to_the_resource_or_to_the_call_that_wrote_it() {
    let config = load(
        r#"provider "null" {
          alias = "a"
          for_each = { k = 1 }
        }
        resource "null_resource" "r" { provider = null.a[local.key] }
        module "m" {
          source = "./m"
          for_each = { k = 1 }
          providers = { null = null.a[each.key] }
        }
        --- m/main.tf
        module "n" { source = "../n" }
        --- n/main.tf
        resource "null_resource" "r" {}"#,
    );
    let expected = [
        r#"/r: provider["null"].a [local.key in Resource ]"#,
        r#"m/n/r: provider["null"].a [each.key in Call module.m]"#,
    ];
    assert_eq!(bindings(&config), expected);
}

#[test]
fn an_alias_that_the_root_expects_is_valid_but_cannot_be_planned() {
    let text = r#"terraform {
          required_providers {
            null = { configuration_aliases = [null.a] }
          }
        }
        resource "null_resource" "r" { provider = null.a }"#;
    assert_eq!(bindings(&load(text)), [r#"/r: provider["null"].a"#]);
    assert!(load(text).check_for_plan().has_errors());
    assert!(load(&format!("{text}\nprovider \"null\" {{ alias = \"a\" }}")).check_for_plan().is_empty());
}

#[test]
fn requirements_gather_every_constraint_and_every_use() {
    let config = load(
        r#"terraform {
          required_providers {
            cloud = { source = "Example/Cloud", version = ">= 1" }
          }
        }
        provider "cloud" { version = "< 3" }
        data "tls_public_key" "a" {}
        module "m" { source = "./m" }
        import {
          to = random_id.generated
          id = "a"
        }
        --- m/main.tf
        terraform {
          required_providers {
            other = { source = "example/cloud", version = "~> 2.1" }
          }
        }
        resource "terraform_data" "a" {}"#,
    );
    let found: Vec<_> =
        config.requirements().iter().map(|(provider, all)| format!("{} {all}", provider.short())).collect();
    let expected = [
        "example/cloud >= 1.0.0, ~> 2.1, < 3.0.0",
        "hashicorp/random ",
        "hashicorp/tls ",
        "terraform.io/builtin/terraform ",
    ];
    assert_eq!(found, expected);
}
