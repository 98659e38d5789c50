//! Over random graphs with unknowns and rounds, a saved plan destroys only what it listed.

use std::collections::BTreeSet;

use fastrand::Rng;
use terrane_addr::{DeposedKey, ResourceInstance};
use terrane_state::{Attributes, State};
use terrane_value::Value;

use crate::cloud::with;
use crate::rounds::{cluster, stack};
use crate::stack::{Later, Stack, config, thing};

const BLOCKS: usize = 7;

/// A block that may refer to those before it. `v` changes from one plan to the next.
fn block(random: &mut Rng, at: usize) -> String {
    let other = |random: &mut Rng| format!("cloud_thing.r{}", random.usize(..at.max(1)));
    let ids = |random: &mut Rng| if at == 0 { "[]".to_owned() } else { format!("{}[*].id", other(random)) };
    let count = match random.u8(..6) {
        0 => "var.v % 3".to_owned(),
        1 => "length(cloud_thing.cluster.id) * 0 + 1 + var.v % 2".to_owned(),
        2 => format!("length(join(\"\", {})) % 3", ids(random)),
        3 if at > 0 => format!("length(compact({}[*].value))", other(random)),
        _ => "1".to_owned(),
    };
    let suffix = match random.u8(..5) {
        0 => "${var.v}".to_owned(),
        1 => format!("${{length(join(\"\", {}))}}", ids(random)),
        2 => "${data.cloud_thing.inside.name}".to_owned(),
        _ => String::new(),
    };
    let mut lines = vec![format!("count = {count}"), format!("name = \"r{at}{suffix}\"")];
    let mut maybe = |odds: u8, line: &dyn Fn(&mut Rng) -> String| {
        if random.u8(..odds) == 0 {
            lines.push(line(random));
        }
    };
    maybe(2, &|_| "provider = kubernetes.in".into());
    maybe(3, &|_| "value = var.v".into());
    maybe(4, &|random| format!("parents = {}", ids(random)));
    maybe(8, &|random| format!("kind = \"r{}\"", random.usize(..BLOCKS)));
    maybe(3, &|random| match random.u8(..3) {
        0 if at > 0 => format!("lifecycle {{ replace_triggered_by = [{}] }}", other(random)),
        1 => "lifecycle { ignore_changes = [value] }".into(),
        _ => "lifecycle { create_before_destroy = true }".into(),
    });
    thing(&format!("r{at}"), &lines.join(";"))
}

fn text(blocks: &[String]) -> String {
    let data = "data \"cloud_thing\" \"inside\" {\n provider = kubernetes.in\n name = cloud_thing.cluster.name\n}\n";
    config(&[&cluster("kubernetes"), data, &blocks.concat()])
}

/// The place in the state of each object, by its id.
fn places(state: &State) -> Vec<(String, ResourceInstance, Option<DeposedKey>)> {
    let mut places = Vec::new();
    for (address, instance) in &state.instances {
        for (deposed, object) in instance.objects() {
            let Attributes::Json(json) = &object.attributes else { panic!("flat state") };
            let value = terrane_value::json::decode_implied(json).unwrap();
            places.extend(value.get("id").map(|id| (id.as_str().unwrap().into(), address.clone(), deposed.cloned())));
        }
    }
    places
}

/// What a plan cannot see in a deferred object.
fn drift(random: &mut Rng, stack: &Stack) {
    for object in stack.world.lock().objects.values_mut().filter(|it| it.get("name").unwrap().as_str().unwrap() > "r") {
        match random.u8(..12) {
            0 => *object = with(object, "name", Value::string("renamed")),
            1 => *object = with(object, "value", Value::string("")),
            _ => {}
        }
    }
}

#[test]
fn an_apply_destroys_only_what_its_plan_listed() {
    let (mut late_deletes, mut stops) = (0, 0);
    for seed in 0..100 {
        let random = &mut Rng::with_seed(seed);
        let mut blocks: Vec<_> = (0..BLOCKS).map(|at| block(random, at)).collect();
        let mut stack = stack(&[]);
        stack.write(&text(&blocks)).run(true);
        for v in 2..5 {
            let at = random.usize(..BLOCKS);
            blocks[at] = block(random, at);
            stack.write(&text(&blocks[..BLOCKS - random.usize(..2)]));
            if random.u8(..4) > 0 {
                stack.set("v", &v.to_string());
            }
            drift(random, &stack);
            stack.later = if random.u8(..4) == 0 { Later::Refused } else { Later::Converge };

            let (before, made_before) = (places(&stack.state), stack.world.lock().objects.clone());
            let Some(plan) = stack.run(true).0 else { continue };
            let listed = plan.listed().into_iter().filter(|it| it.change.action.deletes());
            let listed: Vec<_> = listed.map(|it| ((&it.change.address, &it.change.deposed), it.deferred)).collect();
            let world = stack.world.lock();
            let deleted: BTreeSet<_> = made_before.keys().filter(|id| !world.objects.contains_key(*id)).collect();
            for (id, address, deposed) in before.iter().filter(|(id, ..)| deleted.contains(id)) {
                let entry = listed.iter().find(|(place, _)| *place == (address, deposed));
                let (_, deferred) = entry.unwrap_or_else(|| panic!("seed {seed}, v = {v}: {id} at {address}"));
                late_deletes += usize::from(deferred.is_some());
            }
            // Nor does it delete what it has made itself.
            let calls = world.calls.iter().filter(|call| call.starts_with("delete")).count();
            assert!(calls <= listed.len(), "seed {seed}, v = {v}: {:?}", world.calls);
            stops += usize::from(stack.stopped && matches!(stack.later, Later::Converge));
        }
    }
    assert!(late_deletes > 60 && stops > 20, "too few rounds to tell: {late_deletes} deletes, {stops} stops");
}
