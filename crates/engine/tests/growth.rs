//! The engine's work grows linearly. Allocations stand for work here; the benchmark counts instructions.
//!
//! The count is that of the whole process, so this program has only one test.

#![allow(dead_code, reason = "the other tests use the rest of the shared modules")]

#[path = "engine/cloud.rs"]
mod cloud;
#[path = "engine/stack.rs"]
mod stack;

use std::alloc::System;

use stack::{Stack, config, thing};
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};
use terrane_plan::PlanMode;

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

fn pairs(size: usize) -> Stack {
    let volume = format!(r#"count = {size}; name = "v${{count.index}}-${{var.v}}""#);
    let claim = format!(
        r#"count = {size}; name = "c${{count.index}}"; parents = [element(cloud_thing.volume[*].id, count.index)]"#
    );
    Stack::new(&config(&[&thing("volume", &volume), &thing("claim", &claim)]))
}

fn keyed(size: usize) -> Stack {
    let body = format!(r#"for_each = {{ for i in range({size}) : "k${{i}}" => i }}; name = each.key; value = var.v"#);
    Stack::new(&config(&[&thing("node", &body)]))
}

fn modules(size: usize) -> Stack {
    let call = |name, rest| format!("module \"{name}\" {{\nsource = \"./m\"\ncount = {size}\n{rest}\n}}");
    let first = call("first", r#"v = "${var.v}-${count.index}""#);
    let second = call("second", "v = module.first[count.index].id\ndepends_on = [module.first]");
    let mut stack = Stack::new(&config(&[&first, &second]));
    stack.module("m", &config(&[&thing("app", "name = var.v"), "output \"id\" { value = cloud_thing.app.id }"]));
    stack
}

fn blocks(size: usize) -> Stack {
    let leaves: String = (0..size).map(|at| thing(&format!("b{at}"), "parents = [cloud_thing.root.id]")).collect();
    Stack::new(&config(&[&thing("root", "name = var.v"), &leaves]))
}

/// The bytes allocated to create, to plan again, to change and to destroy.
fn work(mut stack: Stack) -> [usize; 4] {
    let phases: [fn(&mut Stack) -> Vec<String>; 4] =
        [Stack::apply, Stack::plan, |it| it.set("v", "2").apply(), |it| it.mode(PlanMode::Destroy).apply()];
    phases.map(|phase| {
        let region = Region::new(ALLOCATOR);
        phase(&mut stack);
        region.change().bytes_allocated
    })
}

#[test]
fn four_times_the_instances_take_about_four_times_the_work() {
    for (name, shape) in [("pairs", pairs as fn(_) -> _), ("keyed", keyed), ("modules", modules), ("blocks", blocks)] {
        let (small, large) = (work(shape(128)), work(shape(512)));
        let growth = [0, 1, 2, 3].map(|phase| large[phase] as f64 / small[phase] as f64);
        assert!(growth.iter().all(|growth| (3.0..4.4).contains(growth)), "{name}: {growth:?}");
    }
}
