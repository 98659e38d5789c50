//! The value of a resource whose objects are not the configured ones, and that this run does not make so.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use terrane_addr::{InstanceKey, Mode, ResourceInstance};
use terrane_config::Repetition;
use terrane_state::{Object, State};
use terrane_value::{Type, Value};

use super::repetition::Expansion;
use super::tables::Walk;
use crate::graph::{Graph, Selection};
use crate::ids::{FrameId, IdVec, NodeId, defaults};
use crate::stored::decode_stored;

/// No `count` gives an index beyond this, so a state that has one must not size a tuple.
const MAX_INDEX: i64 = 1 << 20;

/// The current objects that a partial plan leaves out of the resources that it takes.
#[derive(Default)]
pub struct LeftOut<'s>(FxHashMap<NodeId, Vec<(&'s ResourceInstance, &'s Object)>>);

impl<'s> LeftOut<'s> {
    pub fn new(graph: &Graph, selection: &Selection, state: &'s State) -> LeftOut<'s> {
        let mut left_out = LeftOut::default();
        if !selection.is_partial() {
            return left_out;
        }
        for (address, instance) in &state.instances {
            if address.resource.mode == Mode::Managed
                && let Some(object) = &instance.current
                && let Some(node) = graph.block_of(address)
                && !selection.admits(Some(node), address)
            {
                left_out.0.entry(node).or_default().push((address, object));
            }
        }
        left_out
    }

    /// An orphan among them goes on existing, so expressions go on seeing it, as in OpenTofu.
    pub fn publish(&self, walk: &Walk, node: NodeId) {
        let objects = self.0.get(&node).into_iter().flatten().copied();
        let mut orphans =
            objects.filter(|(address, _)| walk.instances.find_member(node, address).is_absent()).peekable();
        if orphans.peek().is_some() {
            publish_existing(walk, node, orphans);
        }
    }
}

/// Publishes the instances that exist and these orphans, wherever those are not the configured instances. Returns
/// whether there was such a place.
pub fn publish_existing<'s>(
    walk: &Walk,
    node: NodeId,
    orphans: impl Iterator<Item = (&'s ResourceInstance, &'s Object)>,
) -> bool {
    let (resource, members) = (walk.graph().resource(node), walk.instances.members(node));
    let (block, mut differs) = (&resource.schema.block, false);
    let mut by_frame: IdVec<FrameId, BTreeMap<&InstanceKey, Value>> = defaults(members.groups.len());
    for (address, object) in orphans {
        if let Some(frame) = walk.instances.find_frame(&address.module).found() {
            by_frame[frame.id].insert(&address.key, decode_stored(block, object));
        }
    }
    for frame in walk.instances.frames_of(node) {
        let (group, mut existing) = (&members.groups[frame.id], std::mem::take(&mut by_frame[frame.id]));
        let (configured, has_orphans) = (members.in_frame(frame.id), !existing.is_empty());
        for member in configured {
            if let Some(value) = member.value.get().filter(|value| value.is_known()) {
                existing.insert(&member.address.key, value.clone());
            }
        }
        if (has_orphans || existing.len() < configured.len()) && !matches!(group.expansion, Expansion::Unknown) {
            differs = true;
            walk.instances.publish(node, frame, assemble(&resource.declaration.repetition, existing, block.ty()));
        }
    }
    differs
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
