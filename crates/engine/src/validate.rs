//! Checks a configuration for any values of its variables, without configuring a provider.

use std::collections::BTreeMap;

use terrane_config::IgnoreChanges;
use terrane_diag::{Diagnostic, Diagnostics, did_you_mean};
use terrane_eval::apply_steps;
use terrane_syntax::{StepKind, Traversal};
use terrane_value::{Type, Value};

use crate::graph::{NodeId, ResourceNode, Selection};
use crate::object::{accept_problems, marked};
use crate::schedule::{Jobs, Work};
use crate::walk::{Phase, Setting, Walk};
use crate::{Engine, provision};

pub fn validate(engine: &Engine<'_>) -> Diagnostics {
    let live = Selection::whole(&engine.graph).nodes;
    let inputs = BTreeMap::new();
    let setting = Setting {
        phase: Phase::Validate,
        timestamp: Default::default(),
        inputs: &inputs,
        events: engine.setup.events,
        used_providers: live.clone(),
        creates_first: Vec::new(),
    };
    let validator = Validator { walk: Walk::new(engine, setting) };
    let errors = validator.walk.run(&engine.graph.dag, &live, &validator);
    validator.walk.diagnostics(errors)
}

struct Validator<'w> {
    walk: Walk<'w>,
}

impl Work for Validator<'_> {
    fn start(&self, node: NodeId) -> Result<Jobs, Diagnostics> {
        self.walk.sift(self.walk.graph.nodes[node].faults.iter().cloned())?;
        self.walk.start(node)
    }

    fn job(&self, node: NodeId, index: usize) -> Result<(), Diagnostics> {
        match self.walk.graph.nodes[node].as_resource() {
            Some(resource) => self.resource(node, resource),
            None => self.walk.job(node, index),
        }
    }

    fn finish(&self, node: NodeId) -> Result<(), Diagnostics> {
        self.walk.finish(node)
    }

    fn is_slow(&self, _: NodeId) -> bool {
        false
    }
}

impl Validator<'_> {
    fn resource(&self, node: NodeId, resource: &ResourceNode<'_>) -> Result<(), Diagnostics> {
        let (walk, declaration) = (&self.walk, resource.declaration);
        let member = &walk.batch(node).members[0];
        let scope = walk.scope(walk.frame_of(node, member));
        let mut evaluator = walk.evaluator_for(node, member, &scope);
        let mut found = Diagnostics::new();

        if let Some(config) = found.keep(walk.decode_resource(node, &mut evaluator)) {
            let provider = walk.engine.pool.any(&walk.graph.provider(resource.provider).address.provider)?;
            let reply = provider.validate_resource(resource.mode(), &declaration.address.type_name, &config.unmarked());
            if !reply.problems.is_empty() {
                walk.engine.confide(Some(&member.address), &marked(&resource.schema.block, &config, &[]));
            }
            found.keep(accept_problems(walk, Some(declaration), &resource.address, reply.problems));
        }
        if let IgnoreChanges::Paths(paths) = &declaration.lifecycle.ignore_changes {
            found.extend(paths.iter().flat_map(|path| check_ignored(resource, path)));
        }
        found.keep(walk.check_preconditions(node, member, &mut evaluator));

        let object = Value::unknown(resource.schema.block.ty());
        found.keep(walk.conclude(node, member, &mut evaluator, object.clone()));
        evaluator.bind("self", object);
        for provisioner in &declaration.provisioners {
            found.extend(provision::validate(provisioner, declaration.connection.as_ref(), &mut evaluator));
        }
        walk.sift(found)
    }
}

fn check_ignored(resource: &ResourceNode<'_>, path: &Traversal) -> Diagnostics {
    let (block, root) = (&resource.schema.block, &path.root.text);
    let Some(ty) = block.ty().attribute(root).cloned() else {
        let hint = did_you_mean(root, block.attributes.keys().chain(block.blocks.keys()));
        let detail = format!("{} has no argument or block {root:?}.{hint}", resource.address.resource.type_name);
        return Diagnostic::error("No such attribute", detail).at(&path.root.span).into();
    };
    let mut value = Value::unknown(ty);
    let mut found = Diagnostics::new();
    for step in &path.steps {
        if let (Type::Map(_), StepKind::Attribute(key)) = (value.ty(), &step.kind) {
            let detail = format!("In ignore_changes, a key of a map counts only when it is written as [{key:?}].");
            found.push(Diagnostic::warning("This entry ignores nothing", detail).at(&path.span()));
        }
        match apply_steps(&value, std::slice::from_ref(step)) {
            Ok(next) => value = next,
            Err(errors) => return errors,
        }
    }
    if block.attributes.get(root).is_some_and(|attribute| attribute.computed && !attribute.optional) {
        let detail = format!("Only the provider decides {root:?}, so there is no configured value to ignore.");
        found.push(Diagnostic::warning("This entry ignores nothing", detail).at(&path.span()));
    }
    found
}
