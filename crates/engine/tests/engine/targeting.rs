//! `-target` and `-exclude`.

use terrane_plan::PlanMode;

use crate::stack::{Stack, config, thing};

fn chain() -> String {
    let links = [thing("b", "uses = [cloud_thing.a.id]"), thing("c", "uses = [cloud_thing.b.id]")].concat();
    [thing("a", ""), links, thing("z", "count = 2")].concat()
}

#[test]
fn a_target_brings_its_dependencies_and_an_exclusion_takes_its_dependents() {
    let mut stack = Stack::new(&chain());
    assert_eq!(
        stack.target("cloud_thing.b").target("cloud_thing.z[1]").plan(),
        ["Create a", "Create b", "Create z[1]"]
    );
    assert_eq!(stack.exclude("cloud_thing.b").exclude("cloud_thing.z[1]").plan(), ["Create a", "Create z[0]"]);
}

#[test]
fn when_destroying_both_are_the_other_way_round() {
    let mut stack = Stack::applied(&chain());
    assert_eq!(stack.mode(PlanMode::Destroy).target("cloud_thing.b").plan(), ["Delete b", "Delete c"]);
    assert_eq!(
        stack.mode(PlanMode::Destroy).exclude("cloud_thing.b").plan(),
        ["Delete c", "Delete z[0]", "Delete z[1]"]
    );
}

#[test]
fn a_targeted_destroy_stays_within_its_module_instance() {
    let mut stack = Stack::new("module \"m\" {\n source = \"./m\"\n count = 2\n}");
    stack.module("m", &[thing("a", ""), thing("b", "uses = [cloud_thing.a.id]")].concat()).apply();
    let plan = stack.mode(PlanMode::Destroy).target("module.m[1].cloud_thing.a").plan();
    assert_eq!(plan, ["Delete module.m[1].a", "Delete module.m[1].b"]);
}

#[test]
fn an_orphan_outside_the_target_is_left_alone() {
    let mut stack = Stack::applied(&chain());
    assert_eq!(stack.write("").target("cloud_thing.z[0]").apply(), ["delete z"]);
    assert_eq!(stack.objects(), ["a", "b", "c", "z[1]"]);
}

#[test]
fn create_before_destroy_spreads_only_from_what_is_selected() {
    let text = |name| {
        [
            thing("a", &format!("name = {name}")),
            thing("b", "depends_on = [cloud_thing.a]; lifecycle { create_before_destroy = true }"),
        ]
        .concat()
    };
    let mut stack = Stack::applied(&text(1));
    assert_eq!(stack.write(&text(2)).plan(), ["CreateThenDelete a"]);
    assert_eq!(stack.target("cloud_thing.a").plan(), ["DeleteThenCreate a"]);
}

#[test]
fn a_partial_plan_leaves_out_an_output_that_needs_no_resource() {
    let mut stack =
        Stack::new(&(chain() + "output \"fixed\" { value = 1 }\noutput \"a\" { value = cloud_thing.a.id }"));
    assert_eq!(stack.exclude("cloud_thing.b").full_plan().outputs.into_keys().collect::<Vec<_>>(), ["a"]);
}

#[test]
fn a_targeted_destroy_spares_what_does_not_depend_on_it_yet() {
    let mut stack = Stack::applied(&[thing("a", ""), thing("b", "")].concat());
    stack.write(&[thing("a", ""), thing("b", "uses = [cloud_thing.a.id]")].concat());
    assert_eq!(stack.mode(PlanMode::Destroy).target("cloud_thing.a").plan(), ["Delete a"]);
}

#[test]
fn an_instance_that_is_left_unmade_is_not_in_its_resource() {
    let mut stack = Stack::new(&(chain() + "output \"names\" { value = cloud_thing.z[*].name }"));
    stack.target("cloud_thing.z[0]").apply();
    assert_eq!(stack.output("names"), r#"["z"]"#);
}

#[test]
fn a_module_as_a_target_brings_its_depends_on_only_for_an_object_inside() {
    let call = |rest| format!("module \"m\" {{\n source = \"./m\"\n {rest}\n}}\n");
    let waiting = chain() + &call("x = cloud_thing.c.id\n depends_on = [cloud_thing.a]");
    let mut stack = Stack::new(&waiting);
    assert!(stack.module("m", "variable \"x\" {}").target("module.m").plan().is_empty());

    stack.write(&call("")).module("m", &thing("old", "")).apply();
    stack.write(&waiting).module("m", "variable \"x\" {}");
    assert_eq!(stack.target("module.m").plan(), ["Create a", "Delete module.m.old"]);
}

#[test]
fn an_output_of_a_whole_module_goes_with_that_module_s_orphans() {
    let root =
        thing("a", "") + "module \"m\" { source = \"./m\" }\noutput \"o\" { value = [cloud_thing.a.id, module.m] }";
    let mut stack = Stack::new(&root);
    stack.module("m", &thing("old", "")).apply();
    assert!(stack.module("m", "").target("cloud_thing.a").full_plan().outputs.is_empty());
    assert_eq!(stack.target("cloud_thing.a").target("module.m").full_plan().outputs.len(), 1);
}

#[test]
fn and_with_a_target_that_uses_that_module() {
    let root = thing("a", "value = jsonencode(module.m)") + "module \"m\" { source = \"./m\" }\n";
    let mut stack = Stack::new(&(root + "output \"o\" { value = module.m }"));
    stack.module("m", &thing("old", "")).apply();
    assert_eq!(stack.module("m", "").target("cloud_thing.a").full_plan().outputs.len(), 1);
}

#[test]
fn a_target_leaves_the_deposed_objects_of_its_dependencies() {
    let mut stack = Stack::applied(&chain());
    let (_, a) = stack.state.instances.iter_mut().next().unwrap();
    a.deposed.insert(terrane_addr::DeposedKey("00000001".into()), a.current.clone().unwrap());
    assert!(stack.target("cloud_thing.b").plan().is_empty());
    assert_eq!(stack.target("cloud_thing.a").plan().len(), 1);
}

#[test]
fn an_exclusion_spares_the_orphans_of_a_module_that_waits_for_it() {
    let mut stack = Stack::new(&(chain() + "module \"m\" {\n source = \"./m\"\n depends_on = [cloud_thing.a]\n}"));
    stack.module("m", &thing("old", "")).apply();
    assert!(stack.module("m", "").exclude("cloud_thing.a").plan().is_empty());
    assert_eq!(stack.exclude("cloud_thing.b").plan(), ["Delete module.m.old"]);
}

fn with_keys() -> Stack {
    let blocks = [
        thing("database", ""),
        thing("disk", "count = 2"),
        thing("zone", r#"for_each = toset(["prod", "10"])"#),
        thing("off", "count = 0"),
        "module \"storage\" {\n source = \"./m\"\n for_each = toset([\"blue\"])\n}\n".into(),
    ];
    let mut stack = Stack::new(&blocks.concat());
    stack.module("m", &thing("bucket", "")).apply();
    stack
}

/// The text of each diagnostic about an address that matches nothing, after `true` for an error.
fn complaints(stack: &mut Stack) -> Vec<(bool, String)> {
    let found = stack.run(false).1.into_iter().filter(|it| it.summary.contains("matches nothing"));
    found.map(|it| (it.is_error(), it.detail)).collect()
}

#[test]
fn an_exclusion_that_nearly_names_what_is_deleted_is_an_error() {
    let bucket = r#"module.storage["blue"].cloud_thing.bucket"#;
    let misses = [
        ("cloud_thing.databse", "cloud_thing.database"),
        ("cloud_thing.DATABASE", "cloud_thing.database"),
        ("clod_thing.database", "cloud_thing.database"),
        ("cloud_thing_v1.database", "cloud_thing.database"),
        ("data.cloud_thing.database", "cloud_thing.database"),
        ("cloud_thing.database[0]", "cloud_thing.database"),
        ("module.storage.cloud_thing.database", "cloud_thing.database"),
        ("cloud_thing.disks", "cloud_thing.disk"),
        (r#"cloud_thing.disk["1"]"#, "cloud_thing.disk[1]"),
        (r#"cloud_thing.zone["prdo"]"#, r#"cloud_thing.zone["prod"]"#),
        ("cloud_thing.zone[10]", r#"cloud_thing.zone["10"]"#),
        ("module.storge", "module.storage"),
        ("modules.storage", "module.storage"),
        (r#"module.storage["bleu"]"#, r#"module.storage["blue"]"#),
        ("module.storage.cloud_thing.bucket", bucket),
        ("cloud_thing.bucket", bucket),
        ("cloud_thing.buckt", bucket),
    ];
    for (mode, emptied) in [(PlanMode::Destroy, false), (PlanMode::Normal, true)] {
        let mut stack = with_keys();
        if emptied {
            stack.write("");
        }
        for (given, meant) in misses {
            let found = complaints(stack.mode(mode).exclude(given));
            let suggests = |detail: &str| detail.contains(&format!("Did you mean {meant}?"));
            assert!(matches!(&found[..], [(true, detail)] if suggests(detail)), "{given}: {found:?}");
        }
    }
}

#[test]
fn and_so_is_one_that_nearly_names_what_is_replaced() {
    let mut stack = with_keys();
    stack.options.replace.push(r#"cloud_thing.zone["prod"]"#.parse().unwrap());
    assert_eq!(stack.exclude(r#"cloud_thing.zone["prd"]"#).plan_errors(), ["0: Exclusion matches nothing"]);
}

#[test]
fn any_other_address_that_matches_nothing_gets_a_warning() {
    let mut stack = with_keys();
    let is_warning = |found: Vec<(bool, String)>| matches!(found[..], [(false, _)]);
    for given in ["cloud_thing.databse", "cloud_thing.disk[2]", r#"module.storage["green"]"#, "module.other"] {
        assert!(is_warning(complaints(stack.target(given))), "{given}");
        assert!(is_warning(complaints(stack.mode(PlanMode::Destroy).target(given))), "{given}");
        assert!(is_warning(complaints(stack.exclude(given))), "{given}");
    }
    assert!(complaints(stack.target("cloud_thing.databse"))[0].1.ends_with("Did you mean cloud_thing.database?"));
    assert!(is_warning(complaints(stack.target("module.storage.cloud_thing.bucket"))));
    for given in ["cloud_thing.queue", r#"cloud_thing.zone["staging"]"#, "other_kind.database"] {
        assert!(is_warning(complaints(stack.mode(PlanMode::Destroy).exclude(given))), "{given}");
    }
}

#[test]
fn an_address_matches_what_is_only_declared_or_only_stored() {
    let (mut declared, mut stored) = (with_keys(), with_keys());
    declared.state = Default::default();
    stored.write("");
    for given in ["cloud_thing.database", "cloud_thing.disk[1]", "module.storage", r#"module.storage["blue"]"#] {
        for stack in [&mut declared, &mut stored] {
            assert_eq!(complaints(stack.target(given)), []);
            assert_eq!(complaints(stack.exclude(given)), []);
        }
    }
    assert_eq!(complaints(with_keys().mode(PlanMode::Destroy).exclude("cloud_thing.off")), []);
}

#[test]
fn an_exclusion_raises_no_alarm_over_rounds() {
    let later = thing("later", "for_each = toset([for key in [\"a\", \"b\"] : key if cloud_thing.first.id != \"\"])");
    let mut stack = Stack::applied(&[thing("old1", ""), thing("old2", "")].concat());
    stack.write(&(thing("first", "") + &later)).defers = true;
    let found = stack.exclude("cloud_thing.old1").exclude(r#"cloud_thing.later["a"]"#).run(true).1;
    assert!(!found.to_string().contains("matches nothing"), "{found}");
    assert_eq!((stack.rounds, stack.objects().join(" ")), (2, r#"first later["b"] old1"#.into()));
}

#[test]
fn an_instance_that_was_never_made_is_no_near_miss_of_another_resource() {
    let mut stack = Stack::applied(&thing("node1", "count = 1"));
    stack.write(&[thing("node1", "count = 1"), thing("node2", "count = 1")].concat());
    assert_eq!(stack.mode(PlanMode::Destroy).exclude("cloud_thing.node2[0]").plan(), ["Delete node1[0]"]);
}

#[test]
fn the_orphans_of_a_module_go_with_what_refers_to_all_of_it() {
    let root = thing("a", "depends_on = [module.m]") + &thing("b", "") + "module \"m\" { source = \"./m\" }\n";
    let mut stack = Stack::new(&root);
    stack.module("m", &thing("old", "")).apply();
    stack.module("m", "").write(&root.replace("depends_on", "value = 2\ndepends_on"));
    assert_eq!(stack.target("cloud_thing.a").plan(), ["Update a", "Delete module.m.old"]);
    assert!(stack.target("cloud_thing.b").plan().is_empty());
    assert!(stack.exclude("module.m.cloud_thing.old").plan().is_empty());
}

#[test]
fn a_variable_that_needs_only_what_is_selected_is_validated() {
    let call = "module \"m\" {\n source = \"./m\"\n x = cloud_thing.a.name\n}\n";
    let mut stack = Stack::new(&(chain() + call));
    stack.module("m", "variable \"x\" {\n validation {\n condition = var.x != \"a\"\n error_message = \"No.\"\n}\n}");
    assert_eq!(stack.target("cloud_thing.a").plan_errors().len(), 1);
    assert!(stack.target("cloud_thing.z").plan_errors().is_empty());
}

#[test]
fn the_validation_of_a_module_s_variable_stops_a_destroy() {
    let call = "variable \"v\" {}\nmodule \"m\" {\n source = \"./m\"\n x = var.v\n}\n";
    let mut stack = Stack::new(call);
    let guard = "variable \"x\" {\n validation {\n condition = var.x == \"1\"\n error_message = \"No.\"\n}\n}\n";
    stack.module("m", &(thing("a", "") + guard)).set("v", "1").apply();
    assert_eq!(stack.mode(PlanMode::Destroy).plan(), ["Delete module.m.a"]);
    assert_eq!(stack.set("v", "2").mode(PlanMode::Destroy).plan_errors().len(), 1);
}

#[test]
fn a_targeted_destroy_takes_a_deposed_dependent_and_leaves_its_successor() {
    let mut stack = Stack::applied(&[thing("a", ""), thing("b", "uses = [cloud_thing.a.id]")].concat());
    let old = stack.state.instances.values().last().unwrap().current.clone().unwrap();
    stack.write(&[thing("a", ""), thing("b", "")].concat()).apply();
    stack.state.instances.values_mut().last().unwrap().deposed.insert(terrane_addr::DeposedKey("00000001".into()), old);
    let changes = stack.mode(PlanMode::Destroy).target("cloud_thing.a").full_plan().changes;
    let deleted: Vec<_> = changes.iter().map(|it| (it.address.resource.name.as_str(), it.deposed.is_some())).collect();
    assert_eq!(deleted, [("a", false), ("b", true)]);
}

#[test]
fn a_destroy_keeps_the_orphans_of_a_module_that_an_excluded_resource_waits_for() {
    let root = thing("a", "depends_on = [module.m]") + &thing("b", "") + "module \"m\" { source = \"./m\" }\n";
    let mut stack = Stack::new(&root);
    stack.module("m", &thing("old", "")).apply();
    stack.module("m", "moved {\n from = cloud_thing.old\n to = cloud_thing.older\n}");
    assert_eq!(stack.mode(PlanMode::Destroy).exclude("cloud_thing.a").plan(), ["Delete b"]);
}

#[test]
fn an_orphan_that_a_target_leaves_in_the_state_stays_in_outputs() {
    let a = |keys| thing("a", &format!("for_each = toset([{keys}]); value = var.v"));
    let output = "output \"o\" { value = { for key, it in cloud_thing.a : key => [it.value, it.id][0] } }";
    let mut stack = Stack::applied(&config(&[&a(r#""x", "y""#), output]));
    stack.write(&config(&[&a(r#""x""#), output])).set("v", "2").target(r#"cloud_thing.a["x"]"#).apply();
    assert_eq!(stack.output("o"), r#"{"x":"2","y":"1"}"#);
}

#[test]
fn a_targeted_destroy_spares_what_its_target_has_come_to_depend_on() {
    let mut stack = Stack::applied(&(thing("a", "") + &thing("b", "depends_on = [cloud_thing.a]")));
    stack.write(&(thing("a", "depends_on = [cloud_thing.b]") + &thing("b", "")));
    assert_eq!(stack.mode(PlanMode::Destroy).target("cloud_thing.a").plan(), ["Delete a"]);
}
