//! Defers an instance or a block, with what a later round is expected to do to it.
//!
//! That is the plan for the object as it was stored, with no refresh. The provider makes it if it can be asked without
//! reading anything. Otherwise it is estimated from the configuration. A replacement is expected only where it is
//! known to come, because the plan lists it, and so approves it.

use std::sync::Arc;

use terrane_addr::{InstanceKey, Mode, ProviderInstance, ResourceInstance, Target};
use terrane_diag::Result;
use terrane_plan::{Action, Change, DeferralReason, ImportKey, Reason};
use terrane_schema::{planned_data, without_write_only};
use terrane_value::{Marks, Value};

use super::deferrals::DeferredWork;
use super::pass::Pass;
use super::triggers::forced_replacement;
use crate::graph::Graph;
use crate::ids::NodeId;
use crate::object::{Answer, ChangeRequest, Deferral, Unready, decide, estimate, reach};
use crate::planning::decisions::Doubt;
use crate::planning::reads::upgrade;
use crate::stored::{decode_stored, marked};
use crate::walk::{InstanceBody, Member, Scope, Unexpanded, client_of_member, decode_arguments, unknown_binding};

/// `import` is given only if the state has no object for the instance.
pub fn defer_managed(pass: &Pass, member: &Member, import: Option<ImportKey>, mut deferral: Deferral) -> Result<()> {
    let (node, address) = (member.node, &member.address);
    let scope = Scope::of_member(pass.walk, member);
    let mut body = InstanceBody::new(&scope, member);
    body.check_preconditions()?;
    let config = &body.arguments()?;

    if import.is_some() {
        // Nothing is known of the object, not even whether it differs from its configuration.
        let preview = share_preview(pass, member, config);
        let known = preview.after.unknown_as_null();
        let change = Change { action: Action::NoOp, before: known.clone(), after: known, import, ..preview };
        defer_instance(pass, node, change, deferral, Some(Doubt::Unchecked));
        return Ok(());
    }

    let tainted = pass.extent.stored.current(address).is_some_and(|object| object.tainted);
    // A trigger whose instances are not known is looked at again in the next round.
    let forced = forced_replacement(pass, &mut body, tainted).ok().flatten();
    let request = ChangeRequest { config, lifecycle: pass.extent.lifecycle(node), prior: None, tainted, forced };
    let may_ask = pass.extent.is_in_rounds() && !deferral.is_lacking();
    let (change, doubt) = match may_ask.then(|| ask_early(pass, member, request)) {
        Some(Ok(change)) => (change, None),
        // An error here proves little, since what the instance waits for does not exist yet.
        unready => {
            let change = estimated(pass, member, config, forced);
            let doubt = match unready {
                _ if change.action == Action::NoOp => None,
                Some(Err(Unready::Deferred(early))) if early.is_lacking() => {
                    deferral.refusal = early.refusal;
                    Some(Doubt::Lacking)
                }
                _ => Some(Doubt::Unchecked),
            };
            (change, doubt)
        }
    };
    let change =
        Change { moved_from: pass.extent.stored.moved_from(address), ..if_certain(pass, node, change, config) };
    pass.share(member, &change.after);
    defer_instance(pass, node, pass.changes.expect(member, change).clone(), deferral, doubt);
    Ok(())
}

pub fn defer_read(pass: &Pass, member: &Member, deferral: Deferral) -> Result<()> {
    let config = InstanceBody::new(&Scope::of_member(pass.walk, member), member).arguments()?;
    defer_instance(pass, member.node, share_preview(pass, member, &config), deferral, None);
    Ok(())
}

/// Defers a resource or a module call in a frame where its `count` or `for_each` came out unknown.
pub fn defer_unexpanded(pass: &Pass, node: NodeId, Unexpanded { address, frame, refusal }: Unexpanded) {
    let (walk, graph) = (pass.walk, pass.walk.graph());
    let expected = match (&address, graph.nodes[node].as_resource()) {
        (Target::Resource(whole), Some(resource)) if resource.mode() != Mode::Ephemeral => {
            let scope = Scope::new(walk, walk.instances.frame(node, frame));
            let mut evaluator = scope.evaluator_with(&unknown_binding(&resource.declaration.repetition));
            let config = decode_arguments(walk, node, &mut evaluator).ok();
            config.map(|config| preview(graph, node, &whole.instance(InstanceKey::None), &config))
        }
        _ => None,
    };
    // A manifest among them may turn out to have a kind that the cluster does not serve.
    let is_manifest = |it: NodeId| walk.engine.setup.facts.manifest(graph.resource(it).type_name()).is_some();
    let doubt = graph.resources_in(&address).into_iter().any(is_manifest).then_some(Doubt::Unchecked);
    pass.deferrals.set_deferred(node);
    pass.deferrals.set_vague(node);
    let deferral = Deferral { reason: DeferralReason::InstanceCountUnknown, refusal };
    pass.defer(DeferredWork { address, needs: &graph.nodes[node].references.expansion, expected, deferral, doubt });
}

fn defer_instance(pass: &Pass, node: NodeId, change: Change, deferral: Deferral, doubt: Option<Doubt>) {
    let graph = pass.walk.graph();
    let needs = match deferral.reason {
        DeferralReason::ProviderConfigUnknown => std::slice::from_ref(&graph.resource(node).provider),
        _ => graph.dag.waits_of(node),
    };
    let address = Target::Instance(change.address.clone());
    pass.defer(DeferredWork { address, needs, expected: Some(change), deferral, doubt });
}

/// Has the provider plan against the stored object.
fn ask_early(pass: &Pass, member: &Member, request: ChangeRequest<'_>) -> Answer<Change> {
    let client = client_of_member(pass.walk, member)?;
    client.may_ask(false)?;
    let stored = pass.extent.stored.current(&member.address);
    let prior = stored.map(|object| upgrade(pass.extent, &client, object)).transpose()?;
    Ok(decide(&client, ChangeRequest { prior: prior.as_ref(), ..request })?.change)
}

/// The change as far as the configuration, the stored object and the facts on its type tell it.
fn estimated(pass: &Pass, member: &Member, config: &Value, forced: Option<Reason>) -> Change {
    let (graph, node) = (pass.walk.graph(), member.node);
    let new = preview(graph, node, &member.address, config);
    let Some(object) = pass.extent.stored.current(&member.address) else { return new };
    let before = decode_stored(&graph.resource(node).schema.block, object);
    let after = estimated_update(pass, node, &before, config);
    let mut replace_paths = pass.walk.engine.setup.facts.naming_paths(graph.resource(node).type_name());
    replace_paths.retain(|path| before.is_known() && reach(&before, path) != reach(&after, path));
    // Where a whole manifest is unknown, its name may well be the old one.
    let is_certain = |path| after.at(path).is_some() || reach(&after, path).is_none();
    if forced.is_some() || replace_paths.iter().any(is_certain) {
        let reason = forced.or(Some(Reason::ReplaceBecauseCannotUpdate));
        return Change { action: pass.extent.lifecycle(node).replacement(), reason, before, replace_paths, ..new };
    }
    let action = if after == before { Action::NoOp } else { Action::Update };
    Change { action, before, after, replace_paths, ..new }
}

fn estimated_update(pass: &Pass, node: NodeId, before: &Value, config: &Value) -> Value {
    let resource = pass.walk.graph().resource(node);
    let (ignored, block) = (&resource.declaration.lifecycle.ignore_changes, &resource.schema.block);
    let manifest = pass.walk.engine.setup.facts.manifest(resource.type_name());
    let after = estimate(block, ignored, before, config, manifest.is_none());
    match manifest {
        Some(manifest) if after.get(manifest.argument) != before.get(manifest.argument) => {
            pass.deferrals.set_vague(node);
            after.with_entry(manifest.result, Value::dynamic())
        }
        _ => after,
    }
}

/// A replacement that only vague values force is an update until its round knows better. It keeps its paths.
fn if_certain(pass: &Pass, node: NodeId, change: Change, config: &Value) -> Change {
    let is_open = |path| reach(&change.after, path).is_some_and(|value| !value.is_wholly_known());
    let is_forced = change.reason == Some(Reason::ReplaceBecauseCannotUpdate);
    if !is_forced || !pass.deferrals.draws_on_vague(node) || !change.replace_paths.iter().all(is_open) {
        return change;
    }
    let after = estimated_update(pass, node, &change.before, config);
    Change { action: Action::Update, reason: None, after, ..change }
}

/// For an instance of which only its configuration is known, so that whatever is unknown of it may be as before.
fn share_preview(pass: &Pass, member: &Member, config: &Value) -> Change {
    let preview = preview(pass.walk.graph(), member.node, &member.address, config);
    pass.share(member, &preview.after);
    pass.deferrals.set_vague(member.node);
    preview
}

/// A new object or a read, as far as the configuration alone tells it.
fn preview(graph: &Graph, node: NodeId, address: &ResourceInstance, config: &Value) -> Change {
    let (resource, block) = (graph.resource(node), &graph.resource(node).schema.block);
    let known = without_write_only(block, &planned_data(block, &config.unmarked()));
    let provider = ProviderInstance { config: graph.provider_of(node).clone(), key: InstanceKey::None };
    let action = if resource.mode() == Mode::Managed { Action::Create } else { Action::Read };
    let after = marked(block, &known, &config.marked_paths(Marks::SENSITIVE));
    Change::new(address.clone(), Arc::new(provider), action, Value::null(block.ty()), after)
}
