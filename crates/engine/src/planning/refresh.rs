//! What expressions see of a resource in a plan that only refreshes: the instances that exist, as in OpenTofu.
//!
//! A configuration that has not been applied may not evaluate over those, as when it names `a[0]` of a new resource.
//! OpenTofu then fails. Here the plan starts again, with each missing instance as an unknown value.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};

use terrane_addr::InstanceKey;
use terrane_config::Repetition;
use terrane_plan::PlanMode;
use terrane_value::{Type, Value};

use super::Planner;
use crate::graph::NodeId;
use crate::object::decode_stored;
use crate::walk::Expansion;

/// No `count` gives an index beyond this, so a state that has one must not size a tuple.
const MAX_INDEX: i64 = 1 << 20;

pub struct Refresh {
    /// Whether expressions see the configured instances instead.
    pub foresees: bool,
    /// Whether those differ from the ones that were shown.
    differs: AtomicBool,
}

impl Refresh {
    pub fn new(foresees: bool) -> Refresh {
        Refresh { foresees, differs: AtomicBool::new(false) }
    }

    pub fn differs(&self) -> bool {
        self.differs.load(Ordering::Relaxed)
    }
}

impl Planner<'_> {
    pub(super) fn shows_what_exists(&self) -> bool {
        self.mode() == PlanMode::RefreshOnly && !self.refresh.foresees
    }

    /// Gives a managed resource its value wherever its objects are not the configured ones.
    pub(super) fn publish_existing(&self, node: NodeId) {
        let (walk, resource) = (&self.walk, self.walk.graph.resource(node));
        let (batch, block) = (walk.batch(node), &resource.schema.block);
        let mut orphans = vec![BTreeMap::new(); batch.groups.len()];
        for orphan in self.leftovers_of(node).iter().filter(|leftover| leftover.deposed.is_none()) {
            if let (Ok(Some(frame)), Some(object)) =
                (walk.find_frame(&orphan.address.module), self.current(orphan.address))
            {
                orphans[frame.index].insert(&orphan.address.key, decode_stored(block, object));
            }
        }
        for ((frame, group), mut existing) in walk.frames_of(node).iter().zip(&batch.groups).zip(orphans) {
            let (members, has_orphans) = (&batch.members[group.members.clone()], !existing.is_empty());
            let made = members.iter().filter_map(|it| Some((&it.address.key, it.value().filter(|it| it.is_known())?)));
            existing.extend(made.map(|(key, value)| (key, value.clone())));
            if (has_orphans || existing.len() < members.len()) && !matches!(group.expansion, Expansion::Unknown) {
                self.refresh.differs.store(true, Ordering::Relaxed);
                walk.publish(node, frame, assemble(&resource.declaration.repetition, existing, block.ty()));
            }
        }
    }
}

/// An instance whose key is of the wrong kind is left out.
fn assemble(repetition: &Repetition, mut existing: BTreeMap<&InstanceKey, Value>, ty: Type) -> Value {
    let mut take = |key: InstanceKey| existing.remove(&key);
    match repetition {
        Repetition::Single => take(InstanceKey::None).unwrap_or_else(|| Value::unknown(ty)),
        Repetition::Enabled(_) => take(InstanceKey::None).unwrap_or_else(|| Value::null(ty)),
        Repetition::Count(_) => {
            let mut items = Vec::new();
            for (key, value) in existing {
                if let &InstanceKey::Int(index @ 0..MAX_INDEX) = key {
                    items.resize(index as usize, Value::unknown(ty.clone()));
                    items.push(value);
                }
            }
            Value::tuple(items)
        }
        Repetition::ForEach(_) => Value::object(existing.into_iter().filter_map(|(key, value)| match key {
            InstanceKey::String(key) => Some((key.clone(), value)),
            _ => None,
        })),
    }
}
