//! What a valid configuration turns into.

use terrane_config::{Config, IgnoreChanges, Inputs, Reference, Resource};
use terrane_diag::Source;
use terrane_syntax::{Body, Expr, parse_expression};
use terrane_value::Value;

use crate::{Folders, load, outside};

fn resource<'a>(config: &'a Config, name: &str) -> &'a Resource {
    config.root().resources.values().find(|resource| resource.address.name == name).unwrap()
}

fn items(body: &Body) -> Vec<&str> {
    let mut items: Vec<_> = body.attributes.iter().map(|attribute| attribute.span.text()).collect();
    items.extend(body.blocks.iter().map(|block| block.span.text()));
    items.sort();
    items
}

fn text(expr: &Expr) -> String {
    match terrane_eval::constant(expr) {
        Ok(value) => value.as_str().map_or_else(|| value.as_i64().unwrap().to_string(), str::to_owned),
        Err(_) => expr.span.text().to_owned(),
    }
}

#[test]
fn a_body_loses_its_meta_arguments_and_gains_the_escaped_ones() {
    let config = load(
        r#"resource "a_b" "r" {
          count = 2
          size = 1
          disk {}
          lifecycle { destroy = false }
          _ { count = 3 }
        }"#,
    );
    let found = resource(&config, "r");
    assert_eq!(items(&found.body), ["count = 3", "disk {}", "size = 1"]);
    assert_eq!(found.repetition.argument().map(|(name, expr)| (name, text(expr))), Some(("count", "2".into())));
    assert_eq!(found.provider.name, "a");
    assert!(found.lifecycle.forget);
}

#[test]
fn overrides_apply_in_order_and_keep_what_they_do_not_name() {
    let config = load(
        r#"--- z.tf
        variable "v" {
          type = number
          default = "05"
          sensitive = true
        }
        resource "a_b" "r" {
          kept = 1
          size = 1
          disk { n = 1 }
          disk { n = 2 }
          provisioner "file" {}
          lifecycle {
            create_before_destroy = true
            ignore_changes = [kept]
          }
        }
        --- b_override.tf
        resource "a_b" "r" { size = 3 }
        --- a_override.tf
        variable "v" { type = string }
        resource "a_b" "r" {
          size = 2
          disk { n = 3 }
          provisioner "local-exec" {}
          lifecycle { ignore_changes = [size] }
        }"#,
    );
    let found = resource(&config, "r");
    assert_eq!(items(&found.body), ["disk { n = 3 }", "kept = 1", "size = 3"]);
    assert!(matches!(&found.provisioners[..], [only] if only.kind == "local-exec"));
    assert!(found.lifecycle.create_before_destroy);
    assert!(matches!(&found.lifecycle.ignore_changes, IgnoreChanges::Paths(paths) if paths[0].root.text == "size"));
    let variable = &config.root().variables["v"];
    assert_eq!(variable.default, Some(Value::string("5")));
    assert!(variable.sensitive);
}

#[test]
fn addresses_keep_their_computed_keys() {
    let config = load(
        r#"resource "a_b" "r" {
          lifecycle { replace_triggered_by = [a_b.s[each.key].tags["k"][0]] }
        }
        import {
          to = module.m["x"].module.n.a_b.c[each.value.name]
          id = "1"
        }"#,
    );
    let trigger = &resource(&config, "r").lifecycle.replace_triggered_by[0];
    assert_eq!(trigger.resource.to_string(), "a_b.s");
    assert_eq!(trigger.key.iter().chain(&trigger.path).map(text).collect::<Vec<_>>(), ["each.key", "tags", "k", "0"]);
    let import = &config.root().imports[0];
    assert_eq!(import.to.to_string(), "module.m.module.n.a_b.c");
    let keys: Vec<_> = import.keys.iter().map(|key| key.as_ref().map(text)).collect();
    assert_eq!(keys, [Some("x".into()), None, Some("each.value.name".into())]);
}

#[test]
fn a_folder_is_read_once_but_each_call_chooses_its_own_children() {
    let folders = Folders::new(
        r#"module "a" {
          source = "./m"
          next = "x"
        }
        module "b" {
          source = "./m"
          next = terraform.workspace
        }
        --- m/main.tf
        variable "next" {}
        module "n" { source = "../${var.next}" }"#,
    );
    let config = Config::load(&folders, outside(&Inputs::default(), "y")).0.unwrap();
    let tree: Vec<_> = config.modules.iter().map(|node| format!("{} {}", node.path, node.module.dir)).collect();
    assert_eq!(tree, [" .", "module.a m", "module.a.module.n x", "module.b m", "module.b.module.n y"]);
    assert_eq!(*folders.read.borrow(), [".", "m", "x", "y"]);
    assert_eq!(config.node(config.find(&"module.b.module.n".parse().unwrap()).unwrap()).source, "../y");
}

#[test]
fn init_accepts_a_call_that_lacks_arguments() {
    let folders = Folders::new("module \"m\" { source = \"./m\" }\n--- m/main.tf\nvariable \"v\" {}");
    assert!(Config::load_for_init(&folders, outside(&Inputs::default(), "default")).0.is_some());
    assert!(Config::load(&folders, outside(&Inputs::default(), "default")).0.is_none());
}

#[test]
fn files_parsed_on_several_threads_keep_their_order() {
    let padding = "# padding\n".repeat(5_000);
    let overrides: String = (0..8).map(|n| format!("--- {n}_override.tf\n{padding}locals {{ a = {n} }}\n")).collect();
    let config = load(&format!("locals {{ a = -1 }}\n{overrides}"));
    assert_eq!(text(&config.root().locals["a"].expr), "7");
    assert!(config.root().sources[1..].is_sorted_by_key(|source| source.name()));
}

#[test]
fn early_evaluation_computes_each_local_once() {
    let doubling: String = (0..60).map(|n| format!("n{} = max(local.n{n}, local.n{n})\n", n + 1)).collect();
    let config = load(&format!("locals {{\nn0 = 1\n{doubling}}}\nmodule \"m\" {{ source = \"./${{local.n60}}\" }}"));
    assert_eq!(config.modules[1].module.dir, "1");
}

#[test]
fn an_overlong_chain_of_locals_is_an_error() {
    let chain: String = (0..10_001).map(|n| format!("n{n} = local.n{}\n", n + 1)).collect();
    let text = format!("locals {{\n{chain}n10001 = \"./m\"\n}}\nmodule \"m\" {{ source = local.n0 }}");
    let work = move || Config::load(&Folders::new(&text), outside(&Inputs::default(), "default")).1;
    let diagnostics = std::thread::Builder::new().stack_size(256 << 20).spawn(work).unwrap().join().unwrap();
    assert!(diagnostics.iter().any(|diagnostic| diagnostic.summary == "Too many dependencies"));
}

#[test]
fn removing_what_is_still_declared_stops_only_a_plan() {
    let config = load(
        r#"module "m" { source = "./m" }
        removed { from = module.m }
        removed { from = module.m.a_b.kept }
        removed { from = module.m.a_b.gone }
        removed { from = module.gone }
        --- m/main.tf
        resource "a_b" "kept" {}"#,
    );
    let lines: Vec<_> =
        config.check_for_plan().iter().map(|error| error.subject.as_ref().unwrap().start_position().line).collect();
    assert_eq!(lines, [2, 3]);
}

#[test]
fn importing_a_data_source_stops_only_a_plan() {
    let config = load("data \"a\" \"b\" {}\nimport {\nto = data.a.b\nid = 1\n}");
    assert_eq!(config.check_for_plan()[0].summary, "Invalid import target");
}

#[test]
fn references_use_only_the_steps_that_name_something() {
    let parse = |text: &str| {
        let expr = parse_expression(&Source::new("test", text)).unwrap();
        Reference::parse(expr.as_traversal().unwrap()).ok().map(|(reference, steps)| match reference {
            Reference::Resource(resource) => format!("{resource} {steps}"),
            other => format!("{other:?} {steps}"),
        })
    };
    for (text, expected) in [
        ("var.a.b", "Variable(\"a\") 1"),
        ("module.m[0].out", "Module(\"m\") 1"),
        ("tofu.workspace", "Terraform(\"workspace\") 1"),
        ("self.id", "SelfObject 0"),
        ("a_b.c[0].id", "a_b.c 1"),
        ("data.a.b.id", "data.a.b 2"),
        ("resource.template.b", "template.b 2"),
    ] {
        assert_eq!(parse(text).as_deref(), Some(expected));
    }
    for text in ["var", "var[\"a\"]", "data.a", "a_b", "a_b[0]", "template.b"] {
        assert_eq!(parse(text), None, "{text}");
    }
}

#[test]
fn of_two_ways_to_repeat_the_stronger_counts_whichever_file_has_it() {
    let config = load(
        r#"resource "a_b" "first" { count = 1 }
        resource "a_b" "second" { for_each = {} }
        resource "a_b" "third" {
          lifecycle { enabled = true }
        }
        module "m" {
          source = "./m"
          lifecycle { enabled = true }
        }
        --- m/main.tf
        --- override.tf
        resource "a_b" "first" { for_each = {} }
        resource "a_b" "second" { count = 2 }
        resource "a_b" "third" { for_each = {} }
        module "m" { for_each = {} }"#,
    );
    let argument = |name| resource(&config, name).repetition.argument().unwrap().0;
    assert_eq!(["first", "second", "third"].map(argument), ["count", "count", "enabled"]);
    assert_eq!(config.root().calls["m"].repetition.argument().unwrap().0, "for_each");
}

#[test]
fn an_override_changes_a_type_but_not_the_defaults_within_it() {
    let config = load(
        r#"variable "retyped" {
          type    = object({ x = optional(string, "old") })
          default = {}
        }
        variable "new_default" { type = object({ x = optional(string, "old") }) }
        variable "both" {}
        output "o" {
          value       = 1
          description = "kept"
        }
        --- override.tf
        variable "retyped" { type = object({ x = optional(string, "new"), y = optional(number, 1) }) }
        variable "new_default" { default = {} }
        variable "both" {
          type    = object({ x = optional(string, "new") })
          default = {}
        }
        output "o" { description = "" }"#,
    );
    let empty = Value::object(Vec::<(&str, Value)>::new());
    let part = |name: &str, given, attribute| {
        config.root().variables[name].prepare(given).unwrap().get(attribute).unwrap().clone()
    };
    for given in [None, Some(&empty)] {
        assert_eq!(part("retyped", given, "x"), Value::string("old"));
        assert!(part("retyped", given, "y").is_null());
        assert_eq!(part("new_default", given, "x"), Value::string("old"));
    }
    assert_eq!(part("both", None, "x"), Value::string("new"));
    assert!(part("both", Some(&empty), "x").is_null());
    assert_eq!(config.root().outputs["o"].description.as_deref(), Some("kept"));
}
