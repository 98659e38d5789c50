//! Edits of one small state. The expected results are those of OpenTofu 1.11.5.

use terrane_addr::DeposedKey;

use super::*;
use crate::samples;

const ADDRESSES: [&str; 9] = [
    "t.one",
    "t.many[0]",
    "t.many[1]",
    "module.m.t.a",
    "module.m.module.n.t.b[0]",
    "module.k[0].t.a",
    "module.k[0].module.n.t.b",
    "module.k[1].t.a",
    "module.only.module.deep.t.b",
];

fn at(address: &str) -> ResourceInstance {
    address.parse().unwrap()
}

/// Each object's id is its first address.
fn sample() -> State {
    let instances = ADDRESSES.iter().map(|address| (at(address), samples::instance(address))).collect();
    State { instances, ..samples::state(&[]) }
}

fn moved(state: &mut State, from: &str, to: &str) -> Result<Vec<Move>, MoveError> {
    move_within(state, &from.parse().unwrap(), &to.parse().unwrap())
}

#[test]
fn objects_arrive_at_their_new_addresses_and_all_else_stays() {
    for (from, to, expected) in [
        ("t.one", "t.new", &[("t.one", "t.new")][..]),
        ("t.one", "t.one[0]", &[("t.one", "t.one[0]")]),
        ("t.one", "t.many", &[("t.one", "t.many")]),
        ("t.one", r#"module.x.t.y["k"]"#, &[("t.one", r#"module.x.t.y["k"]"#)]),
        ("t.many[1]", "t.many", &[("t.many[1]", "t.many")]),
        ("t.many", "t.new", &[("t.many[0]", "t.new[0]"), ("t.many[1]", "t.new[1]")]),
        ("module.m.module.n", "module.n", &[("module.m.module.n.t.b[0]", "module.n.t.b[0]")]),
        ("module.only.module.deep", "module.only", &[("module.only.module.deep.t.b", "module.only.t.b")]),
        (
            "module.k[0]",
            "module.k",
            &[("module.k[0].t.a", "module.k.t.a"), ("module.k[0].module.n.t.b", "module.k.module.n.t.b")],
        ),
        (
            "module.m",
            "module.m.module.in",
            &[
                ("module.m.t.a", "module.m.module.in.t.a"),
                ("module.m.module.n.t.b[0]", "module.m.module.in.module.n.t.b[0]"),
            ],
        ),
    ] {
        let (mut state, mut wanted) = (sample(), sample());
        moved(&mut state, from, to).unwrap();
        for (old, new) in expected {
            wanted.instances.remove(&at(old));
            wanted.instances.insert(at(new), samples::instance(old));
        }
        assert_eq!(state.instances, wanted.instances, "{from} to {to}");
    }
}

#[test]
fn a_refused_move_changes_nothing() {
    for (from, to, cause) in [
        ("t.one", "t.one", "something at t.one already"),
        ("t.one", "t.many[0]", "something at t.many[0] already"),
        ("t.many[1]", "t.one", "something at t.one already"),
        ("t.many", "t.one", "something at t.one already"),
        ("t.many", "t.new[0]", "cannot become one instance"),
        ("t.many[7]", "t.new", "nothing at t.many[7]"),
        ("t.one", "u.one", "cannot change the type"),
        ("t.one", "data.t.one", "cannot change the type"),
        ("t.one", "module.x", "only to a resource"),
        ("module.m", "t.x", "only to a module"),
        ("module.m", "module.m", "something at module.m already"),
        ("module.m", "module.k[1]", "something at module.k[1] already"),
        ("module.m.module.n", "module.m", "something at module.m already"),
        ("module.k", "module.x", "as in module.k[0]"),
        ("module.k.t.a", "t.a", "nothing at module.k.t.a"),
    ] {
        let mut state = sample();
        let error = moved(&mut state, from, to).unwrap_err().to_string();
        assert!(error.contains(cause), "{from} to {to}: {error}");
        assert!(state.same_content(&sample()));
    }
}

#[test]
fn deposed_objects_move_along_and_occupy_an_address() {
    let mut state = sample();
    let instance = state.instances.get_mut(&at("t.one")).unwrap();
    instance.deposed.insert(DeposedKey("0000beef".into()), instance.current.take().unwrap());
    let instance = instance.clone();
    assert!(matches!(moved(&mut state, "t.many[0]", "t.one"), Err(MoveError::Occupied(_))));
    assert_eq!(set_tainted(&mut state, &at("t.one"), true), Err(TaintError::OnlyDeposed(at("t.one"))));
    moved(&mut state, "t.one", "t.new").unwrap();
    assert_eq!(state.instances[&at("t.new")], instance);
}

#[test]
fn an_instance_takes_the_provider_configuration_of_the_resource_that_it_joins() {
    let mut state = sample();
    Arc::make_mut(&mut state.instances.get_mut(&at("t.one")).unwrap().provider).config.alias = Some("other".into());
    moved(&mut state, "t.one", "t.new").unwrap();
    assert_eq!(state.instances[&at("t.new")].provider.config.alias.as_deref(), Some("other"));
    moved(&mut state, "t.new", r#"t.many["first"]"#).unwrap();
    assert_eq!(state.instances[&at(r#"t.many["first"]"#)].provider.config.alias, None);
}

#[test]
fn a_dependent_of_what_moved_loses_all_its_dependencies() {
    for (dependency, from, to, is_cleared) in [
        ("t.many", "t.many[0]", "t.new", true),
        ("t.many", "module.m", "module.x", false),
        ("module.m.module.n.t.b", "module.m", "module.x", true),
        ("module.m.t.a", "module.m.module.n", "module.x", false),
        ("module.k.t.a", "module.k[0]", "module.x", false),
        ("module.k.t.a", "module.k[0].t.a", "t.a", true),
    ] {
        let mut state = sample();
        let object = state.instances.get_mut(&at("t.one")).unwrap().current.as_mut().unwrap();
        Arc::make_mut(object).dependencies = [dependency, "t.other"].map(|text| at(text).config_resource()).into();
        moved(&mut state, from, to).unwrap();
        let left = state.instances[&at("t.one")].current.as_ref().unwrap().dependencies.len();
        assert_eq!(left, if is_cleared { 0 } else { 2 }, "{dependency} after {from}");
    }
}

#[test]
fn a_move_to_another_state_may_keep_its_address() {
    let (mut source, mut destination, module) = (sample(), State::default(), "module.m".parse().unwrap());
    move_between(&mut source, &mut destination, &module, &module).unwrap();
    assert_eq!((source.instances.len(), destination.instances.len()), (ADDRESSES.len() - 2, 2));
    let again = move_between(&mut sample(), &mut destination, &module, &module);
    assert_eq!(again, Err(MoveError::Occupied(module)));
}

#[test]
fn removal_takes_every_key_of_the_last_step() {
    let mut state = sample();
    let targets = ["module.k", "t.many[1]", "t.many", "t.absent"].map(|text| text.parse().unwrap());
    let counts: Vec<_> = remove(&mut state, &targets).iter().map(Vec::len).collect();
    assert_eq!((counts, state.instances.len()), (vec![3, 1, 1, 0], 4));
}

#[test]
fn a_push_must_continue_the_present_state() {
    let with = |lineage: &str, serial, state: State| State { lineage: lineage.into(), serial, ..state };
    let (present, other) = (with("a", 5, sample()), samples::state(&[("x", "1")]));
    for (pushed, expected) in [
        (with("a", 5, sample()), Ok(())),
        (with("a", 6, other.clone()), Ok(())),
        (with("", 1, other.clone()), Ok(())),
        (with("a", 5, other.clone()), Err(PushError::Diverged(5))),
        (with("a", 4, sample()), Err(PushError::Older { pushed: 4, present: 5 })),
        (with("b", 9, sample()), Err(PushError::Lineage { pushed: "b".into(), present: "a".into() })),
    ] {
        assert_eq!(check_push(&present, &pushed), expected);
        assert_eq!(check_push(&with("a", 5, State::default()), &pushed), Ok(()));
    }
}
