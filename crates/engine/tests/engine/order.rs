//! The order of operations.

use terrane_plan::PlanMode;

use crate::stack::{NOTHING, Stack, config, thing};

const CREATE_FIRST: &str = "lifecycle { create_before_destroy = true }";

#[test]
fn a_chain_is_taken_down_from_its_end_and_rebuilt_from_its_start() {
    let mut stack =
        Stack::applied(&config(&[&thing("a", r#"name = "a${var.v}""#), &thing("b", "parents = [cloud_thing.a.id]")]));
    assert_eq!(stack.set("v", "2").apply(), ["delete b", "delete a1", "create a2", "create b"]);
}

#[test]
fn create_before_destroy_lets_the_dependent_switch_over() {
    let a = thing("a", &format!(r#"name = "a${{var.v}}"; {CREATE_FIRST}"#));
    let mut stack = Stack::applied(&config(&[&a, &thing("b", "uses = [cloud_thing.a.id]")]));
    assert_eq!(stack.set("v", "2").apply(), ["create a2", "update b", "delete a1"]);
}

#[test]
fn create_before_destroy_spreads_to_dependencies_through_locals() {
    let b = thing("b", &format!("parents = [local.a]; {CREATE_FIRST}"));
    let mut stack =
        Stack::applied(&config(&[&thing("a", r#"name = "a${var.v}""#), "locals { a = cloud_thing.a.id }", &b]));
    assert_eq!(stack.set("v", "2").apply(), ["create a2", "create b", "delete b", "delete a1"]);
}

#[test]
fn the_saved_flag_governs_a_plain_delete() {
    let mut stack = Stack::applied(&[thing("a", CREATE_FIRST), thing("b", "uses = [cloud_thing.a.id]")].concat());
    assert_eq!(stack.write(&thing("b", "")).apply(), ["update b", "delete a"]);
}

#[test]
fn a_dependency_may_be_reversed_while_both_are_replaced() {
    let mut stack = Stack::applied(&[thing("a", ""), thing("b", "parents = [cloud_thing.a.id]")].concat());
    stack.write(&[thing("a", "parents = [cloud_thing.b.id]"), thing("b", "")].concat());
    assert_eq!(stack.apply(), ["delete b", "delete a", "create b", "create a"]);
}

#[test]
fn a_new_depends_on_orders_a_destroy() {
    let mut stack = Stack::applied(&[thing("a", ""), thing("b", "")].concat());
    stack.write(&[thing("a", ""), thing("b", "depends_on = [cloud_thing.a]")].concat());
    assert_eq!(stack.mode(PlanMode::Destroy).apply(), ["delete b", "delete a"]);
}

/// Some of eight resources, each with a random count and some of the earlier ones as its parents.
fn random_module(random: &mut fastrand::Rng, create_first: bool) -> String {
    let mut names: Vec<String> = (0..8).filter(|_| random.u8(..5) > 0).map(|at| format!("r{at}")).collect();
    if !create_first {
        random.shuffle(&mut names);
    }
    let blocks = names.iter().enumerate().map(|(at, name)| {
        let chosen = names[..at].iter().filter(|_| random.u8(..4) == 0);
        let parents: Vec<_> = chosen.map(|parent| format!("cloud_thing.{parent}[*].id")).collect();
        let (argument, lifecycle) = if create_first { ("uses", CREATE_FIRST) } else { ("parents", "") };
        let (count, version) = (random.u8(..3), random.u8(..2));
        let body =
            format!(r#"count = {count}; name = "{name}.{version}"; {argument} = flatten([{}])"#, parents.join(", "));
        thing(name, &format!("{body}; {lifecycle}"))
    });
    blocks.collect()
}

#[test]
fn no_edit_of_a_random_graph_breaks_a_reference() {
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut stack = Stack::new("module \"m\" {\n source = \"./m\"\n count = 2\n}");
        for _ in 0..4 {
            stack.module("m", &random_module(&mut random, seed % 2 == 0)).apply();
            assert_eq!(stack.plan(), NOTHING, "seed {seed}");
            assert_eq!(stack.objects().len(), stack.world.lock().objects.len(), "seed {seed}");
        }
        stack.mode(PlanMode::Destroy).apply();
        assert!(stack.world.lock().objects.is_empty(), "seed {seed}");
    }
}

#[test]
fn what_waits_for_a_module_goes_before_what_was_taken_out_of_it() {
    let call = "module \"m\" { source = \"./m\" }\n";
    let follower = thing("c", "parents = [cloud_thing.b.id]");
    let mut stack = Stack::new(&[call, &thing("b", ""), &follower].concat());
    stack.module("m", &thing("a", "")).apply();
    stack.module("m", "").write(&[call, &thing("b", "name = 2; depends_on = [module.m]"), &follower].concat());
    assert_eq!(stack.apply(), ["delete c", "delete b", "delete a", "create 2", "create c"]);
}
