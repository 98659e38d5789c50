//! What varies neither by instance nor by loop turn is evaluated once. Work is counted at two sizes.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;

use terrane_eval::Memo;
use terrane_schema::{Attribute, Block, NestedBlock, Nesting};
use terrane_value::{Type, Value};

use crate::fixture::{Fixture, body, content, expr, places};

const SIZES: [usize; 2] = [10, 40];

fn with_items(size: usize) -> Fixture {
    let fixture = Fixture::new().with("items", &format!(r#"[for i in range({size}) : {{ id = "i${{i}}" }}]"#));
    fixture.lookups.store(0, Relaxed);
    fixture
}

fn for_instances(fixture: &Fixture, count: usize, text: &str) -> Vec<String> {
    let (expr, memo) = (expr(text), Memo::default());
    let instance = |index: usize| {
        let mut evaluator = fixture.evaluator().with_memo(&memo);
        evaluator.bind("count", Value::object([("index", Value::int(index as i64))]));
        evaluator.evaluate(&expr).map_or_else(|errors| places(&errors).join("; "), |value| content(&value))
    };
    (0..count).map(instance).collect()
}

fn ticks(size: usize, text: &str) -> usize {
    let fixture = with_items(size);
    fixture.evaluate(&text.replace("tick", "provider::test::tick")).unwrap();
    fixture.ticks.into_inner()
}

#[test]
fn instances_share_a_splat() {
    for size in SIZES {
        let fixture = with_items(size);
        let results = for_instances(&fixture, size, "element(items[*].id, count.index)");
        assert_eq!(results, (0..size).map(|i| format!("\"i{i}\"")).collect::<Vec<_>>());
        assert_eq!(fixture.lookups.into_inner(), 1);
    }
}

#[test]
fn instances_share_a_failure_that_try_discards() {
    for size in SIZES {
        let fixture = with_items(size);
        let results = for_instances(&fixture, size, "try(element(items[*].nope, count.index), count.index)");
        assert_eq!(results, (0..size).map(|i| i.to_string()).collect::<Vec<_>>());
        assert_eq!(fixture.lookups.into_inner(), 1);
    }
}

#[test]
fn a_failure_is_reported_even_if_an_earlier_instance_discarded_it() {
    let results = for_instances(&with_items(1), 3, r#"count.index == 0 ? "" : upper(items.nope)"#);
    assert_eq!(results, ["\"\"", "Value has no attributes @ .nope", "Value has no attributes @ .nope"]);
}

#[test]
fn a_wrong_reference_fails_every_instance() {
    assert_eq!(for_instances(&Fixture::new(), 2, "try(upper(nope), 1)"), ["Undeclared @ nope"; 2]);
}

#[test]
fn a_result_that_contains_a_shared_one_still_varies() {
    let text = r#"[for n in [1, 2] : join("-", [for m in [n] : format("%d", count.index)])]"#;
    assert_eq!(for_instances(&Fixture::new(), 2, text), [r#"["0", "0"]"#, r#"["1", "1"]"#]);
}

#[test]
fn an_inner_collection_that_ignores_the_outer_loop_is_built_once() {
    for size in SIZES {
        assert_eq!(ticks(size, "[for a in items : [for b in [for c in items : tick(c.id)] : b if b == a.id]]"), size);
        assert_eq!(ticks(size, r#""%{for a in items}%{for b in tick(items)}${a.id}${b.id}%{endfor}%{endfor}""#), 1);
    }
}

#[test]
fn what_uses_only_the_outer_loop_is_evaluated_once_per_outer_turn() {
    for size in SIZES {
        assert_eq!(ticks(size, "[for a in items : [for b in items : [tick(a.id), b.id]]]"), size);
        assert_eq!(ticks(size, "[for a in items : [for b in items : tick([a.id, b.id])]]"), size * size);
    }
}

#[test]
fn a_dynamic_block_is_a_loop_too() {
    let rule = Block::of_attributes([("id", Attribute::optional(Type::String))]);
    let schema = Block::new(Vec::<(&str, Attribute)>::new(), [("rule", NestedBlock::new(Nesting::List, rule))]);
    let text = "dynamic \"rule\" {\nfor_each = items\ncontent { id = provider::test::tick(items)[rule.key].id }\n}";
    for size in SIZES {
        let fixture = with_items(size);
        let decoded = fixture.evaluator().decode(&body(text), &schema).unwrap();
        assert_eq!(decoded.get("rule").unwrap().elements(), fixture.names["items"].elements());
        assert_eq!(fixture.ticks.into_inner(), 1);
    }
}

#[test]
fn impure_functions_run_every_time() {
    for call in ["upper(uuid())", r#"upper(templatestring("$${uuid()}", {}))"#] {
        let fixture = Fixture::new();
        assert_eq!(BTreeSet::from_iter(for_instances(&fixture, 3, call)).len(), 3);
        let distinct = fixture.evaluate(&format!("length(toset([for i in range(3) : {call}]))")).unwrap();
        assert_eq!(distinct.as_i64(), Some(3));
    }
}

#[test]
fn indexing_shares_the_element() {
    let fixture = with_items(40);
    let mut evaluator = fixture.evaluator();
    evaluator.bind("count", Value::object([("index", Value::int(7))]));
    let picked = evaluator.evaluate(&expr("items[count.index]")).unwrap();
    let original = &fixture.names["items"].elements().unwrap()[7];
    assert!(std::ptr::eq(picked.entries().unwrap(), original.entries().unwrap()));
}

#[test]
fn binding_a_name_again_replaces_it() {
    let (fixture, memo, expr) = (Fixture::new(), Memo::default(), expr("[for n in [1] : upper(self)]"));
    let mut evaluator = fixture.evaluator().with_memo(&memo);
    for (name, expected) in [("a", r#"["A"]"#), ("b", r#"["B"]"#)] {
        evaluator.bind("self", Value::string(name));
        assert_eq!(content(&evaluator.evaluate(&expr).unwrap()), expected);
    }
}

#[test]
fn loops_nested_beyond_the_tracked_levels_are_still_right() {
    crate::fixture::on_large_stack(|| {
        let text = format!(
            "{}[for n in [1, 2] : [for m in [0] : max(n, 0)]]{}",
            "[for x in [0] : ".repeat(70),
            "]".repeat(70)
        );
        assert_eq!(content(&Fixture::new().evaluate(&format!("flatten({text})")).unwrap()), "[1, 2]");
    });
}
