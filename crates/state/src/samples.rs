//! Small states and records for the tests.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use terrane_addr::{ConfigResource, DeposedKey, ResourceInstance};
use terrane_os::Context;
use terrane_value::{Path, PathStep, Type, Value, json};

use crate::{
    Attributes, CheckKind, CheckObject, CheckResult, CheckStatus, Instance, LocalPaths, Object, Operation, Output,
    Record, State,
};

pub fn context_in(folder: &std::path::Path) -> Context {
    Context::new(folder, [("", ""); 0])
}

pub fn paths_in(folder: &std::path::Path) -> LocalPaths {
    LocalPaths::new(context_in(folder).locate(folder.join("s")))
}

pub fn address(name: &str) -> ResourceInstance {
    format!("box_thing.{name}").parse().unwrap()
}

pub fn instance(id: &str) -> Instance {
    Instance {
        provider: Arc::new(r#"provider["registry.opentofu.org/acme/box"]"#.parse().unwrap()),
        current: Some(Arc::new(Object::new(Attributes::Json(format!(r#"{{"id":"{id}"}}"#).into()), 0))),
        deposed: BTreeMap::new(),
    }
}

/// From pairs of a name and an id.
pub fn state(instances: &[(&str, &str)]) -> State {
    let instances = instances.iter().map(|(name, id)| (address(name), instance(id))).collect();
    State { lineage: "line".into(), serial: 1, instances, ..State::default() }
}

pub fn intent(name: &str) -> Record {
    let planned = Some(r#"{"id":null}"#.into());
    Record::Intent { address: address(name), operation: Operation::Create, deposed: None, planned }
}

pub fn delete_intent(name: &str) -> Record {
    Record::Intent { address: address(name), operation: Operation::Delete, deposed: None, planned: None }
}

/// A change that no provider made: a refresh, a move, an import or a forget.
pub fn edit(name: &str, id: Option<&str>) -> Record {
    Record::Instance { address: address(name), instance: id.map(instance), settles: None }
}

pub fn result(name: &str, id: Option<&str>) -> Record {
    Record::Instance { address: address(name), instance: id.map(instance), settles: Some(None) }
}

fn some<T, C: FromIterator<T>>(random: &mut Rng, most: usize, mut each: impl FnMut(&mut Rng) -> T) -> C {
    (0..random.usize(..=most)).map(|_| each(random)).collect()
}

fn random_text(random: &mut Rng) -> String {
    some(random, 4, |random| random.choice("a \"\\\n\t\0<${é\u{2028}😀".chars().collect::<Vec<_>>()).unwrap())
}

fn random_value(random: &mut Rng, depth: u32) -> Value {
    match random.u8(..if depth == 0 { 4 } else { 8 }) {
        0 => Value::bool(random.bool()),
        1 => Value::int(random.i64(..) >> random.u32(..64)),
        2 => Value::string(random_text(random)),
        3 => Value::null(Type::String),
        kind => {
            let (a, b) = (random_value(random, depth - 1), random_value(random, depth - 1));
            match kind {
                4 => Value::list(a.ty(), vec![a; random.usize(..3)]),
                5 => Value::map(a.ty(), [("k", a)]),
                6 => Value::tuple(vec![a, b]),
                _ => Value::object([("a", a), ("b", b)]),
            }
        }
    }
}

fn random_json(random: &mut Rng) -> Arc<str> {
    let (value, mut text) = (Value::object([("v", random_value(random, 2))]), String::new());
    json::encode(&value, &value.ty(), &mut text).unwrap();
    text.into()
}

fn random_address(random: &mut Rng) -> ResourceInstance {
    let module = random.choice(["", "module.m.", "module.m[2].", "module.m[10].", r#"module.m["a.b"].module.n."#]);
    let resource = random.choice(["box_thing.a", "box_thing.b", "data.box_thing.a"]);
    let key = random.choice(["", "[0]", "[10]", r#"["é\n\"$${"]"#]);
    [module, resource, key].map(Option::unwrap).concat().parse().unwrap()
}

fn random_object(random: &mut Rng) -> Arc<Object> {
    let step = |random: &mut Rng| match random.u8(..3) {
        0 => PathStep::Attribute(random_text(random).into()),
        1 => PathStep::Key(random_text(random).into()),
        _ => PathStep::Index(random.i64(0..99)),
    };
    let dependencies: Vec<ConfigResource> = some(random, 2, |random| random_address(random).config_resource());
    Arc::new(Object {
        attributes: match random.u8(..4) {
            0 => Attributes::Flat(some(random, 2, |random| (random_text(random), random_text(random)))),
            _ => Attributes::Json(random_json(random)),
        },
        schema_version: random.u64(..) >> random.u32(..64),
        sensitive_paths: some(random, 2, |random| Path(some(random, 3, step))),
        private: some(random, 5, |random| random.u8(..)),
        tainted: random.bool(),
        dependencies: dependencies.into(),
        create_before_destroy: random.bool(),
        skip_destroy: random.bool(),
        identity: random.bool().then(|| crate::Identity {
            json: format!(r#"{{"id":{}}}"#, random_json(random)).into(),
            schema_version: random.u64(..3),
        }),
        extra: some(random, 1, |random| ("novelty".into(), random_json(random))),
    })
}

/// With every field that a state can have.
pub fn random_state(random: &mut Rng) -> State {
    let instance = |random: &mut Rng| {
        let key = |random: &mut Rng| DeposedKey(format!("{:08x}", random.u32(..)).into());
        let deposed: BTreeMap<_, _> = some(random, 2, |random| (key(random), random_object(random)));
        let current = (deposed.is_empty() || random.bool()).then(|| random_object(random));
        let key = random.choice(["", r#"["eu"]"#, r#"["us"]"#]).unwrap();
        let provider = format!(r#"provider["registry.opentofu.org/acme/box"].region{key}"#);
        (random_address(random), Instance { provider: Arc::new(provider.parse().unwrap()), current, deposed })
    };
    let output = |random: &mut Rng| Output { value: random_value(random, 3), sensitive: random.bool() };
    let status = |random: &mut Rng| random.choice(CheckStatus::ALL).unwrap();
    let outcome = |random: &mut Rng| CheckObject {
        address: random_text(random),
        status: status(random),
        failures: some(random, 2, random_text),
    };
    State {
        lineage: random_text(random),
        serial: random.u64(..),
        instances: some(random, 6, instance),
        outputs: some(random, 2, |random| (random_text(random).into(), output(random))),
        checks: some(random, 2, |random| CheckResult {
            kind: random.choice(CheckKind::ALL).unwrap(),
            address: random_text(random),
            status: status(random),
            objects: some(random, 2, outcome),
        }),
    }
}
