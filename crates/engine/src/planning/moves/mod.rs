//! Gives objects their new addresses, for `moved` blocks and for a `count` that came or went.

mod pattern;
mod pending;

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use terrane_addr::{InstanceKey, ModuleInstance, ModuleStep, ResourceInstance, Target};
use terrane_config::{Config, ModuleId, Moved, Repetition};
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_state::State;

use self::pattern::{Pattern, first_step};
pub use self::pending::{in_the_way, keep_moves};
use crate::dag::Dag;
use crate::graph::{ROOT, Selection};
use crate::walk::Walk;

#[derive(Clone, Default)]
pub struct Moves {
    /// By new address.
    origins: BTreeMap<ResourceInstance, ResourceInstance>,
    pub warnings: Diagnostics,
    /// The caller takes them back with [`Moves::undo`], so a plan need not show them.
    on_trial: bool,
}

struct Statement<'a> {
    block: &'a Moved,
    module: ModuleId,
    /// How many steps lead to the module that holds the block.
    depth: usize,
    from: Pattern,
    to: Pattern,
}

impl Moves {
    pub fn apply(config: &Config, state: &mut State) -> Result<Moves, Diagnostics> {
        let statements = statements(config);
        let mut moves = Moves::default();
        for at in order(&statements)? {
            let statement = &statements[at];
            let matching = statement.from.covered_in(&state.instances);
            let pairs: Vec<_> = matching.map(|address| (address.clone(), statement.destination(address))).collect();
            // What stands at the destination of a whole resource or module blocks all of it, unless it has just come.
            let holder = |address: &ResourceInstance| address.module[..statement.depth].to_vec();
            let standing = statement
                .to
                .covered_in(&state.instances)
                .filter(|at| !statement.from.covers(at) && !moves.origins.contains_key(at));
            let occupied: FxHashSet<_> = if pairs.is_empty() { continue } else { standing.map(holder).collect() };
            for (from, to) in pairs {
                moves.shift(state, to, occupied.contains(&holder(&from)), from);
            }
        }

        let mentioned = |address: &ResourceInstance, depth: Option<usize>| {
            statements.iter().any(|it| it.from.names(address, depth) || it.to.names(address, depth))
        };
        let implied = state.instances.keys().filter_map(|from| Some((from.clone(), implied(config, from, mentioned)?)));
        for (from, to) in implied.collect::<Vec<_>>() {
            if let Some(rival) = statements.iter().find(|it| it.to.is_entered(&from, &to)) {
                let Moved { from: source, to: module, span, .. } = rival.block;
                let detail = format!(
                    "This moves {source} to {module}. A change of count moves {from} there too. \
                     Add a moved block that says where that goes."
                );
                return Err(Diagnostic::error("Ambiguous moves", detail).at(span).into());
            }
            moves.shift(state, to, false, from);
        }
        Ok(moves)
    }

    pub fn on_trial(&self) -> Moves {
        Moves { on_trial: true, ..self.clone() }
    }

    /// Puts what has moved back as it was in `stored`.
    pub fn undo(&self, state: &mut State, stored: &State) {
        state.instances.retain(|address, _| !self.origins.contains_key(address));
        state.instances.extend(self.origins.values().map(|from| (from.clone(), stored.instances[from].clone())));
    }

    fn shift(&mut self, state: &mut State, to: ResourceInstance, blocked: bool, from: ResourceInstance) {
        if blocked || state.instances.contains_key(&to) {
            let detail = format!("{from} cannot move to {to}, since the state has an object there already.");
            self.warnings.push(Diagnostic::warning("Move not made", detail));
        } else if let Some(instance) = state.instances.remove(&from) {
            let origin = self.origins.remove(&from).unwrap_or(from);
            self.origins.extend((origin != to).then(|| (to.clone(), origin)));
            state.instances.insert(to, instance);
        }
    }

    pub fn origin(&self, address: &ResourceInstance) -> Option<&ResourceInstance> {
        self.origins.get(address)
    }

    /// A move that a partial plan left out would be made without being shown.
    pub fn check_selected(&self, selection: &Selection<'_>) -> Result<(), Diagnostics> {
        let mut left_out: Vec<_> =
            self.origins.iter().flat_map(|(to, from)| [from, to]).filter(|at| !selection.names(at)).collect();
        left_out.sort();
        if left_out.is_empty() || self.on_trial {
            return Ok(());
        }
        let list: String = left_out.iter().map(|address| format!("\n  {address}")).collect();
        let detail =
            format!("A plan with -target or -exclude must cover both ends of every move. It leaves out:\n{list}");
        Err(Diagnostic::error("Moved objects outside the plan", detail).into())
    }
}

/// An error for each `moved` block whose source the configuration still has.
pub fn check_sources(walk: &Walk<'_>) -> Diagnostics {
    let still_there = |statement: &Statement<'_>, holder: &ModuleInstance| {
        let Pattern { modules, resource } = &statement.from;
        let module =
            ModuleInstance(holder.iter().cloned().chain(modules[statement.depth..].iter().map(first_step)).collect());
        let frame = |module: &ModuleInstance| walk.find_frame(module).ok().flatten();
        match (resource, modules.last()) {
            (None, Some((name, None))) => module
                .parent()
                .and_then(|parent| frame(&parent))
                .is_some_and(|parent| walk.graph.names(parent.module).calls.contains_key(name)),
            (None, _) => frame(&module).is_some(),
            (Some((resource, key)), _) => {
                let node = frame(&module).and_then(|frame| walk.graph.names(frame.module).resources.get(resource));
                let instance = |key: &InstanceKey| ResourceInstance {
                    module: module.clone(),
                    resource: resource.clone(),
                    key: key.clone(),
                };
                node.is_some_and(|&node| {
                    key.as_ref().is_none_or(|key| matches!(walk.find_member(node, &instance(key)), Ok(Some(_))))
                })
            }
        }
    };
    let statements = statements(walk.graph.config);
    let faulty =
        statements.iter().filter(|it| walk.frames(it.module).iter().any(|frame| still_there(it, &frame.address)));
    let errors = faulty.map(|Statement { block, .. }| {
        let detail = format!("{} is still declared, so it cannot have moved to {}.", block.from, block.to);
        Diagnostic::error("Moved object still exists", detail).at(&block.span)
    });
    errors.collect()
}

fn statements(config: &Config) -> Vec<Statement<'_>> {
    let mut statements = Vec::new();
    for module in config.ids() {
        let node = config.node(module);
        for block in &node.module.moved {
            // If one end has a key, the other stands for the instance without one.
            let keyed = [&block.from, &block.to].into_iter().any(|end| match end {
                Target::Module(module) => module.last().is_some_and(|step| step.key != InstanceKey::None),
                Target::Resource(_) => false,
                Target::Instance(_) => true,
            });
            let [from, to] = [&block.from, &block.to].map(|end| Pattern::new(&node.path, end, keyed));
            statements.push(Statement { block, module, depth: node.path.len(), from, to });
        }
    }
    statements
}

/// A move comes after those that bring objects to its source, and after those that take a part of its source away.
fn order(statements: &[Statement<'_>]) -> Result<Vec<usize>, Diagnostics> {
    let (mut all, mut chains) = (Dag::with_vertices(statements.len()), Dag::with_vertices(statements.len()));
    let mut errors = Diagnostics::new();
    for (a, first) in statements.iter().enumerate() {
        if first.from == first.to {
            errors.push(Diagnostic::error("Redundant move", "Both ends are the same.").at(&first.block.span));
        }
        for (b, then) in statements.iter().enumerate().filter(|&(b, _)| a != b) {
            if a < b && (first.from == then.from) != (first.to == then.to) {
                let detail = format!("The move at {} has the same source or the same destination.", first.block.span);
                errors.push(Diagnostic::error("Ambiguous moves", detail).at(&then.block.span));
            }
            if first.to == then.from {
                chains.order(a, b);
            }
            let feeds = first.to.contains(&then.from) || then.from.contains(&first.to);
            if feeds || (then.from.contains(&first.from) && then.from != first.from) {
                all.order(a, b);
            }
        }
    }
    for cycle in chains.sorted().1 {
        let list: String = cycle.iter().map(|&at| format!("\n  {}", statements[at].block.span)).collect();
        let error = Diagnostic::error("Cycle of moves", format!("These moves lead back to where they start:\n{list}"));
        errors.push(error.at(&statements[cycle[0]].block.span));
    }
    errors.into_result(all.sorted().0)
}

impl Statement<'_> {
    fn destination(&self, address: &ResourceInstance) -> ResourceInstance {
        let end = self.from.modules.len();
        let kept = |key: &Option<InstanceKey>, old: &InstanceKey| key.as_ref().unwrap_or(old).clone();
        let last_key = address.module[..end].last().map(|step| step.key.clone()).unwrap_or_default();
        let middle = self.to.modules[self.depth..]
            .iter()
            .map(|(name, key)| ModuleStep { name: name.clone(), key: kept(key, &last_key) });
        let steps =
            address.module[..self.depth].iter().cloned().chain(middle).chain(address.module[end..].iter().cloned());
        let module = ModuleInstance(steps.collect());
        match &self.to.resource {
            Some((resource, key)) => {
                ResourceInstance { module, resource: resource.clone(), key: kept(key, &address.key) }
            }
            None => ResourceInstance { module, ..address.clone() },
        }
    }
}

/// Where an instance goes because a block gained or lost `count`, unless a `moved` block speaks of that block.
fn implied(
    config: &Config,
    address: &ResourceInstance,
    mentioned: impl Fn(&ResourceInstance, Option<usize>) -> bool,
) -> Option<ResourceInstance> {
    let new_key = |repetition: &Repetition, key: &InstanceKey, depth| {
        let key = match (repetition, key) {
            (Repetition::Count(_), InstanceKey::None) => InstanceKey::Int(0),
            (Repetition::Single | Repetition::Enabled(_), InstanceKey::Int(0)) => InstanceKey::None,
            _ => return None,
        };
        (!mentioned(address, depth)).then_some(key)
    };
    let (mut moved, mut module) = (None::<ResourceInstance>, ROOT);
    for (depth, step) in address.module.iter().enumerate() {
        let caller = config.node(module);
        let Some(&child) = caller.children.get(&step.name) else { return moved };
        module = child;
        if let Some(key) = new_key(&caller.module.calls[&step.name].repetition, &step.key, Some(depth)) {
            let moved = moved.get_or_insert_with(|| address.clone());
            let mut steps = moved.module.to_vec();
            steps[depth].key = key;
            moved.module = ModuleInstance(steps.into());
        }
    }
    if let Some(resource) = config.node(module).module.resources.get(&address.resource)
        && let Some(key) = new_key(&resource.repetition, &address.key, None)
    {
        moved.get_or_insert_with(|| address.clone()).key = key;
    }
    moved
}
