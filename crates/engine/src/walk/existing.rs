//! The value of a resource whose objects are not the configured ones, and that this run does not make so.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use terrane_addr::{InstanceKey, Mode, ResourceInstance};
use terrane_config::Repetition;
use terrane_state::{Object, State};
use terrane_value::{Type, Value};

use super::{Expansion, Walk};
use crate::graph::{Graph, NodeId, Selection};
use crate::object::decode_stored;

/// No `count` gives an index beyond this, so a state that has one must not size a tuple.
const MAX_INDEX: i64 = 1 << 20;

/// The current objects that a partial plan leaves out of the resources that it takes.
#[derive(Default)]
pub struct LeftOut<'s>(FxHashMap<NodeId, Vec<(&'s ResourceInstance, &'s Object)>>);

impl<'s> LeftOut<'s> {
    pub fn new(graph: &Graph<'_>, selection: &Selection<'_>, state: &'s State) -> LeftOut<'s> {
        let mut left_out = LeftOut::default();
        for (address, instance) in state.instances.iter().take_while(|_| selection.is_partial()) {
            if address.resource.mode == Mode::Managed
                && let Some(object) = &instance.current
                && let Some(node) = graph.find_resource(&address.config_resource())
                && !selection.admits(Some(node), address)
            {
                left_out.0.entry(node).or_default().push((address, object));
            }
        }
        left_out
    }

    /// An orphan among them goes on existing, so expressions go on seeing it, as in OpenTofu.
    pub fn publish(&self, walk: &Walk<'_>, node: NodeId) {
        let objects = self.0.get(&node).into_iter().flatten().copied();
        let mut orphans = objects.filter(|(address, _)| matches!(walk.find_member(node, address), Ok(None))).peekable();
        if orphans.peek().is_some() {
            walk.publish_existing(node, orphans);
        }
    }
}

impl Walk<'_> {
    /// Publishes the instances that exist and these orphans, wherever those are not the configured instances. Returns
    /// whether there was such a place.
    pub fn publish_existing<'s>(
        &self,
        node: NodeId,
        orphans: impl Iterator<Item = (&'s ResourceInstance, &'s Object)>,
    ) -> bool {
        let (resource, batch) = (self.graph.resource(node), self.batch(node));
        let (block, mut differs) = (&resource.schema.block, false);
        let mut by_frame = vec![BTreeMap::new(); batch.groups.len()];
        for (address, object) in orphans {
            if let Ok(Some(frame)) = self.find_frame(&address.module) {
                by_frame[frame.index].insert(&address.key, decode_stored(block, object));
            }
        }
        for ((frame, group), mut existing) in self.frames_of(node).iter().zip(&batch.groups).zip(by_frame) {
            let (members, has_orphans) = (&batch.members[group.members.clone()], !existing.is_empty());
            let made = members.iter().filter_map(|it| Some((&it.address.key, it.value().filter(|it| it.is_known())?)));
            existing.extend(made.map(|(key, value)| (key, value.clone())));
            if (has_orphans || existing.len() < members.len()) && !matches!(group.expansion, Expansion::Unknown) {
                differs = true;
                self.publish(node, frame, assemble(&resource.declaration.repetition, existing, block.ty()));
            }
        }
        differs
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
