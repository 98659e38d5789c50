//! The existing instances under a `count` or `for_each` that is not known. A later round may delete any of them.

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_addr::{AbsResource, InstanceKey, Mode, ModuleInstance, ModuleStep, ResourceInstance, Target};
use terrane_plan::{Action, Change, DeferralReason, Deferred, Reason};

use crate::planning::decisions::DeferredItem;
use crate::planning::extent::Extent;
use crate::stored::decode_stored;

/// By the address of the block. Their change approves nothing.
pub fn at_risk(extent: &Extent, items: &[DeferredItem]) -> FxHashMap<Target, Vec<Deferred>> {
    let graph = extent.graph();
    let unexpanded = items.iter().map(|item| &item.deferred);
    let unexpanded = unexpanded.filter(|item| item.reason == DeferralReason::InstanceCountUnknown);
    let unexpanded: FxHashMap<_, _> = unexpanded.map(|item| (&item.address, item)).collect();
    let mut found: FxHashMap<Target, Vec<Deferred>> = FxHashMap::default();
    if unexpanded.is_empty() {
        return found;
    }
    let requested: FxHashSet<_> = extent.request.options.replace.iter().collect();
    for (address, instance) in extent.stored.state.instances.iter().filter(|(it, _)| it.resource.mode == Mode::Managed)
    {
        let Some(&block) = blocks_around(address).find_map(|block| unexpanded.get(&block)) else { continue };
        let (Some(object), Some(node)) = (&instance.current, graph.block_of(address)) else {
            continue;
        };
        if !extent.selection.covers_leftover(Some(node), address) {
            continue;
        }
        let value = decode_stored(&graph.resource(node).schema.block, object);
        let change = Change::new(address.clone(), instance.provider.clone(), Action::NoOp, value.clone(), value);
        // The round that plans it may run without the flag.
        let reason = requested.contains(address).then_some(Reason::ReplaceByRequest);
        found.entry(block.address.clone()).or_default().push(Deferred {
            address: Target::Instance(address.clone()),
            reason: block.reason,
            waits_for: block.waits_for.clone(),
            note: String::new(),
            change: Some(Change { reason, ..change }),
        });
    }
    found
}

/// The instance's resource and each module call around it, as a deferral names them.
fn blocks_around(address: &ResourceInstance) -> impl Iterator<Item = Target> {
    let module = &address.module;
    let call = |depth: usize| {
        let step = ModuleStep { name: module[depth].name.clone(), key: InstanceKey::None };
        Target::Module(ModuleInstance(module[..depth].iter().cloned().chain([step]).collect()))
    };
    let whole = AbsResource { module: module.clone(), resource: address.resource.clone() };
    (0..module.len()).map(call).chain([Target::Resource(whole)])
}
