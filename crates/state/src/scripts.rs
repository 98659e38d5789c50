//! Random sessions for the crash tests, and what may be found after each step of one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fastrand::Rng;
use terrane_value::Value;

use crate::samples::{address, delete_intent, instance, intent};
use crate::*;

const NAMES: [&str; 3] = ["a", "b", "c"];

#[derive(Debug)]
pub enum Action {
    Lock,
    Append(Record),
    Sync,
    Checkpoint,
    Finish,
    /// The process ends, and the machine goes on.
    Kill,
}

/// Ids are long and alike, so that two texts often meet inside a string. They repeat, so that a change is often undone.
fn random_change(random: &mut Rng, name: &str) -> Record {
    let mut instance = instance(&random.choice(["x", "y"]).unwrap().repeat(random.choice([150, 200]).unwrap()));
    Arc::make_mut(instance.current.as_mut().unwrap()).private = vec![random.u8(..2)];
    Record::Instance { address: address(name), instance: (random.u8(..4) > 0).then_some(instance), settles: Some(None) }
}

/// Three sessions. One of the first two is killed, so the next begins with a recovery.
pub fn random_script(random: &mut Rng) -> Vec<Action> {
    let (mut script, killed) = (Vec::new(), random.usize(..2));
    for session in 0..3 {
        script.push(Action::Lock);
        for _ in 0..3 {
            let name = random.choice(NAMES).unwrap();
            if random.bool() {
                let intent = if name == "b" { delete_intent(name) } else { intent(name) };
                script.extend([Action::Append(intent), Action::Sync]);
            }
            let output = Output { value: Value::int(random.i64(0..3)), sensitive: false };
            match random.u8(..6) {
                0 => script.push(Action::Append(Record::Outputs(BTreeMap::from([("o".into(), output)])))),
                _ => script.push(Action::Append(random_change(random, name))),
            }
            match random.u8(..4) {
                0 => script.push(Action::Checkpoint),
                1 => {}
                _ => script.push(Action::Sync),
            }
        }
        script.push(if session == killed { Action::Kill } else { Action::Finish });
    }
    script
}

/// What a correct disk may hold: the last moment that was acknowledged, and every moment since.
pub struct Allowed {
    pub moments: Vec<(State, Vec<Unfinished>)>,
    /// After a failure the state file may be ahead of the journal, which looks like the work of another program.
    pub conflicts: bool,
    pub case: String,
}

impl Allowed {
    pub fn acknowledge(&mut self) {
        self.moments.drain(..self.moments.len() - 1);
    }

    pub fn check(&self, found: &Snapshot) {
        let case = &self.case;
        let moments = self.moments.iter().map(|(state, _)| state);
        let addresses: BTreeSet<_> = moments.chain([&found.state]).flat_map(|state| state.instances.keys()).collect();
        for address in addresses.into_iter().chain(&NAMES.map(address)) {
            let names_it = |intents: &[Unfinished]| intents.iter().any(|intent| intent.address == *address);
            let fits = |(state, intents): &(State, Vec<Unfinished>)| {
                state.instances.get(address) == found.state.instances.get(address)
                    && (names_it(&found.unfinished) || !names_it(intents))
            };
            assert!(self.moments.iter().any(fits), "{case}: {address} is wrong in {found:?}");
        }
        assert!(self.moments.iter().any(|(state, _)| state.outputs == found.state.outputs), "{case}: {found:?}");
        let is_conflict = |notice: &Notice| matches!(notice, Notice::Conflict { .. });
        assert!(self.conflicts || !found.notices.iter().any(is_conflict), "{case}: {found:?}");
    }
}
