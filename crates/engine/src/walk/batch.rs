//! The instances of one resource block, across all instances of its module.

use std::ops::Range;
use std::sync::OnceLock;

use terrane_addr::{AbsResource, Mode, ResourceInstance, Target};
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_eval::{Evaluator, Memo, span_of_path};
use terrane_plan::PlanMode;
use terrane_value::{Marks, Path, Value};

use super::{Binding, Expansion, Frame, NotExpanded, Phase, Scope, Walk};
use crate::graph::NodeId;
use crate::schedule::{Jobs, Lane};

pub struct Batch {
    /// One for each frame of the module.
    pub groups: Vec<Group>,
    pub members: Vec<Member>,
}

pub struct Group {
    pub expansion: Expansion,
    pub members: Range<usize>,
    memo: Memo,
}

pub struct Member {
    pub address: ResourceInstance,
    /// The index of its frame, and so of its group.
    pub frame: usize,
    pub binding: Binding,
    /// What expressions will see. Never set for an instance that neither exists nor is planned.
    value: OnceLock<Value>,
}

impl Member {
    pub fn value(&self) -> Option<&Value> {
        self.value.get()
    }

    pub fn set(&self, value: Value) {
        self.value.get_or_init(|| value);
    }
}

impl<'w> Walk<'w> {
    pub fn expand_resource(&self, node: NodeId) -> Result<&Batch, Diagnostics> {
        let declaration = self.graph.resource(node).declaration;
        let frames = self.frames_of(node);
        let mut batch = Batch { groups: Vec::with_capacity(frames.len()), members: Vec::with_capacity(frames.len()) };
        for frame in frames {
            let whole = AbsResource { module: frame.address.clone(), resource: declaration.address.clone() };
            let expansion = self.expand(node, frame, &declaration.repetition, || Target::Resource(whole.clone()))?;
            let first = batch.members.len();
            batch.members.extend(self.members_of(&expansion, &declaration.repetition).into_iter().map(
                |(key, binding)| Member {
                    address: whole.instance(key),
                    frame: frame.index,
                    binding,
                    value: OnceLock::new(),
                },
            ));
            batch.groups.push(Group { expansion, members: first..batch.members.len(), memo: Memo::default() });
        }
        self.expect_checks(node, batch.members.iter().map(|member| member.address.to_string()));
        Ok(self.batches[node].get_or_init(|| batch))
    }

    pub fn batch(&self, node: NodeId) -> &Batch {
        self.batches[node].get().expect("a resource is expanded before its instances are worked on")
    }

    /// The place of an instance in its batch, if the configuration has that instance.
    pub fn find_member(&self, node: NodeId, address: &ResourceInstance) -> Result<Option<usize>, NotExpanded> {
        let Some(frame) = self.find_frame(&address.module)? else { return Ok(None) };
        let group = &self.batches[node].get().ok_or(NotExpanded)?.groups[frame.index];
        match group.expansion {
            Expansion::Unknown => Err(NotExpanded),
            _ => Ok(group.expansion.position(&address.key).map(|at| group.members.start + at)),
        }
    }

    pub fn resource_jobs(&self, node: NodeId, count: usize) -> Jobs {
        let resource = self.graph.resource(node);
        let provider = self.engine.pool.any(&self.graph.provider(resource.provider).address.provider);
        let instant = provider.is_ok_and(|provider| provider.is_instant(&resource.address.resource.type_name));
        Jobs { count, lane: if instant { Lane::Compute } else { Lane::Provider } }
    }

    /// Builds the resource's value in each frame, once for all who refer to it.
    pub fn publish_resource(&self, node: NodeId) {
        let (resource, batch) = (self.graph.resource(node), self.batch(node));
        let ty = resource.schema.block.ty();
        for (frame, group) in self.frames_of(node).iter().zip(&batch.groups) {
            let members = &batch.members[group.members.clone()];
            let value_of = |member: &Member| member.value.get().cloned().unwrap_or_else(|| Value::unknown(ty.clone()));
            let exists = |member: &Member| member.value.get().is_some();
            let value = match (self.phase, resource.mode()) {
                (Phase::Validate, Mode::Ephemeral) => Value::dynamic().with_marks(Marks::EPHEMERAL),
                (Phase::Validate, _) => Value::dynamic(),
                // An instance that a partial plan leaves unmade is not there to refer to.
                (Phase::Plan(PlanMode::Normal) | Phase::Apply(PlanMode::Normal), _) => match &group.expansion {
                    Expansion::Count(_) => {
                        let length = members.iter().rposition(exists).map_or(0, |last| last + 1);
                        Value::tuple(members[..length].iter().map(value_of).collect())
                    }
                    Expansion::ForEach(items) => {
                        let made = items.iter().zip(members).filter(|(_, member)| exists(member));
                        Value::object(made.map(|((key, _), member)| (key.clone(), value_of(member))))
                    }
                    other => other.assemble(members.iter().map(value_of), ty.clone()),
                },
                _ => group.expansion.assemble(members.iter().map(value_of), ty.clone()),
            };
            self.publish(node, frame, value);
        }
    }

    pub fn frame_of(&self, node: NodeId, member: &Member) -> &Frame {
        &self.frames_of(node)[member.frame]
    }

    /// Evaluates the expressions of one instance.
    pub fn evaluator_for<'e>(&'e self, node: NodeId, member: &Member, scope: &'e Scope<'e>) -> Evaluator<'e> {
        let group = &self.batch(node).groups[member.frame];
        let evaluator = scope.evaluator_with(&member.binding);
        if group.members.len() > 1 { evaluator.with_memo(&group.memo) } else { evaluator }
    }

    /// The instance's arguments, with their marks.
    pub fn decode_resource(&self, node: NodeId, evaluator: &mut Evaluator<'_>) -> Result<Value, Diagnostics> {
        let resource = self.graph.resource(node);
        let (declaration, block) = (resource.declaration, &resource.schema.block);
        let config = evaluator.decode(&declaration.body, block)?;
        if resource.mode() == Mode::Managed {
            self.engine.note_arguments(block, &config);
        }
        if resource.mode() == Mode::Ephemeral || !config.deep_marks().contains(Marks::EPHEMERAL) {
            return Ok(config);
        }

        let write_only = |path: &Path| {
            let mut prefixes = (1..=path.0.len()).map(|length| Path(path.0[..length].to_vec()));
            prefixes.any(|prefix| block.attribute_at(&prefix).is_some_and(|attribute| attribute.write_only))
        };
        let stored = config.marked_paths(Marks::EPHEMERAL).into_iter().filter(|path| !write_only(path));
        let errors = stored.map(|path| {
            let detail =
                "This argument is stored in the plan and the state. Only a write-only one takes an ephemeral value.";
            let span = span_of_path(&declaration.body, &path).unwrap_or(declaration.span.clone());
            Diagnostic::error("Ephemeral value in a stored argument", detail).at(&span)
        });
        errors.collect::<Diagnostics>().into_result(config)
    }
}
