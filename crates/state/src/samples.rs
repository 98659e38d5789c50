//! Small states and records for the tests.

use std::collections::BTreeMap;
use std::sync::Arc;

use terrane_addr::ResourceInstance;

use crate::{Attributes, Instance, Object, Operation, Record, State};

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

pub fn result(name: &str, id: Option<&str>) -> Record {
    Record::Instance { address: address(name), instance: id.map(instance), settles: Some(None) }
}
