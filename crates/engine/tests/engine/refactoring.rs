//! `moved`, `removed` and `import` blocks.

use terrane_plan::PlanMode;

use crate::stack::{NOTHING, Stack, thing};

fn moved(from: &str, to: &str) -> String {
    format!("moved {{\n from = {from}\n to = {to}\n}}\n")
}

#[test]
fn moves_chain_whatever_their_order_in_the_file() {
    let mut stack = Stack::applied(&thing("a", r#"name = "n"; count = 2"#));
    let moves = [moved("cloud_thing.b", "cloud_thing.c"), moved("cloud_thing.a", "cloud_thing.b")].concat();
    assert_eq!(stack.write(&(moves + &thing("c", r#"name = "n"; count = 2"#))).apply(), NOTHING);
    assert_eq!(stack.objects(), ["c[0]", "c[1]"]);
}

#[test]
fn a_module_is_renamed_while_things_move_within_it_and_out_of_it() {
    let mut stack = Stack::new(r#"module "old" { source = "./m" }"#);
    stack.module("m", &[thing("a", ""), thing("b", "")].concat()).apply();
    stack.module("m", &[thing("c", r#"name = "a""#), moved("cloud_thing.a", "cloud_thing.c")].concat());
    let call = "module \"new\" {\n source = \"./m\"\n for_each = toset([\"k\"])\n}\n".to_owned();
    let moves = [moved("module.old", "module.new[\"k\"]"), moved("module.old.cloud_thing.b", "cloud_thing.b")].concat();
    assert_eq!(stack.write(&[call, moves, thing("b", "")].concat()).apply(), NOTHING);
    assert_eq!(stack.objects(), ["b", "module.new[\"k\"].c"]);
}

#[test]
fn count_may_come_and_go_without_a_block() {
    let text = |count| format!("module \"m\" {{\n source = \"./m\"\n {count}\n}}\n{}", thing("a", count));
    let mut stack = Stack::new(&text(""));
    stack.module("m", &thing("b", "")).apply();
    assert_eq!(stack.write(&text("count = 1")).apply(), NOTHING);
    assert_eq!(stack.objects(), ["a[0]", "module.m[0].b"]);
    assert_eq!(stack.write(&text("")).apply(), NOTHING);
}

#[test]
fn a_move_never_overwrites_an_object() {
    let mut stack = Stack::applied(&[thing("a", ""), thing("b", "")].concat());
    assert_eq!(stack.write(&(thing("b", "") + &moved("cloud_thing.a", "cloud_thing.b"))).plan(), ["Delete a"]);
}

#[test]
fn moves_that_make_no_sense_are_refused() {
    let (a_to_b, b_to_a) = (moved("cloud_thing.a", "cloud_thing.b"), moved("cloud_thing.b", "cloud_thing.a"));
    assert_eq!(Stack::new(&(a_to_b.clone() + &thing("a", ""))).plan_errors(), ["1: Moved object still exists"]);
    assert_eq!(Stack::new(&(a_to_b.clone() + &b_to_a)).plan_errors(), ["1: Cycle of moves"]);
    assert_eq!(Stack::new(&(a_to_b + &moved("cloud_thing.a", "cloud_thing.c"))).plan_errors(), ["5: Ambiguous moves"]);
}

#[test]
fn a_removed_block_forgets() {
    let mut stack = Stack::applied(&thing("a", ""));
    assert_eq!(stack.write("removed {\n from = cloud_thing.a\n lifecycle { destroy = false }\n}").apply(), NOTHING);
    assert_eq!((stack.objects().len(), stack.world.lock().objects.len()), (0, 1));
}

#[test]
fn an_import_happens_once_and_needs_a_resource() {
    let mut stack = Stack::applied(&thing("a", ""));
    stack.state = Default::default();
    let import = "import {\n for_each = [\"a#1\"]\n to = cloud_thing.a[each.key]\n id = each.value\n}\n";
    assert_eq!(stack.write(import).plan_errors(), ["1: Import target does not exist"]);
    assert_eq!(stack.write(&(import.to_owned() + &thing("a", "count = 1; value = 1"))).apply(), ["update a"]);
    assert!(!stack.full_plan().has_changes());
}

#[test]
fn a_move_into_a_module_switches_its_implied_move_off() {
    let mut stack = Stack::new(r#"module "m" { source = "./m" }"#);
    stack.module("m", &thing("b", "")).apply();
    let call = "module \"m\" {\n source = \"./m\"\n count = 1\n}\n".to_owned();
    stack.write(&(call + &moved("cloud_thing.x", "module.m.cloud_thing.x")));
    assert_eq!(stack.plan(), ["Delete module.m.b", "Create module.m[0].b"]);
}

#[test]
fn a_resource_may_move_into_a_module_that_moves_too() {
    let mut stack = Stack::new(&(thing("x", "") + r#"module "m" { source = "./m" }"#));
    stack.module("m", &thing("y", "")).apply();
    let call = "module \"m\" {\n source = \"./m\"\n count = 1\n}\n".to_owned();
    let moves = [moved("cloud_thing.x", "module.m[0].cloud_thing.x"), moved("module.m", "module.m[0]")].concat();
    assert_eq!(stack.module("m", &[thing("x", ""), thing("y", "")].concat()).write(&(call + &moves)).plan(), NOTHING);
}

#[test]
fn the_move_of_another_instance_leaves_an_implied_move_on() {
    let mut stack = Stack::new(r#"module "m" { source = "./m" }"#);
    stack.module("m", &thing("b", "")).apply();
    let call = "module \"m\" {\n source = \"./m\"\n count = 2\n}\n".to_owned();
    assert_eq!(
        stack.write(&(call.clone() + &moved("module.m[\"x\"]", "module.m[1]"))).plan(),
        ["Create module.m[1].b"]
    );
    assert_eq!(stack.write(&(call + &moved("module.m[\"x\"]", "module.m[0]"))).plan_errors(), ["5: Ambiguous moves"]);
}

fn import(to: &str) -> String {
    format!("import {{\n to = {to}\n id = \"x\"\n}}\n")
}

#[test]
fn an_import_block_keeps_a_stored_object_whose_block_is_gone_from_being_deleted() {
    let refused = ["1: Import target does not exist"];
    let call = "module \"m\" { source = \"./m\" }\n";
    let mut stack = Stack::new(&[thing("a", ""), thing("b", "count = 1"), call.into()].concat());
    stack.module("m", &thing("c", "")).apply();
    stack.module("m", "");
    let none = "import {\n for_each = []\n to = cloud_thing.b[each.key]\n id = each.value\n}\n".to_owned();
    let inner = import("module.m.cloud_thing.c");
    for text in [import("cloud_thing.a"), import("cloud_thing.b[0]"), none, inner.clone() + call, inner] {
        assert_eq!(stack.write(&text).plan_errors(), refused);
        assert_eq!(stack.mode(PlanMode::Destroy).plan_errors(), refused);
        assert_eq!(stack.target("cloud_thing.a").plan_errors(), refused);
        assert_eq!(stack.mode(PlanMode::RefreshOnly).plan_errors(), NOTHING);
        stack.options.generate_config = true;
        assert_eq!(stack.target("cloud_thing.a").plan_errors(), ["1: Cannot generate configuration"]);
    }
}

#[test]
fn and_one_whose_instance_is_gone() {
    let call = |count| format!("module \"m\" {{\n source = \"./m\"\n count = {count}\n}}\n");
    let mut stack = Stack::new(&(thing("a", "count = 2") + &call(1)));
    stack.module("m", &thing("c", "")).apply();
    for to in ["cloud_thing.a[1]", "module.m[0].cloud_thing.c"] {
        stack.write(&[import(to), thing("a", "count = 1"), call(0)].concat());
        assert_eq!(stack.plan_errors(), ["1: Import target does not exist"]);
        assert_eq!(stack.mode(PlanMode::Destroy).plan().len(), 3);
    }
}

#[test]
fn an_object_is_not_forgotten_while_a_failure_holds_its_module_back() {
    let call = "module \"m\" {\n source = \"./m\"\n depends_on = [cloud_thing.a]\n}\n";
    let mut stack = Stack::new(&(thing("a", "") + call));
    stack.module("m", &thing("b", "")).apply();
    stack.module("m", "removed {\n from = cloud_thing.b\n lifecycle { destroy = false }\n}");
    let check = "lifecycle {;postcondition {;condition = self.id == \"\";error_message = \"No.\";};}";
    assert_eq!(stack.write(&(thing("a", &format!("name = 2;{check}")) + call)).apply_errors().len(), 1);
    assert_eq!(stack.objects(), ["a", "module.m.b"]);
}
