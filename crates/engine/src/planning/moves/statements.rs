//! The `moved` blocks of a configuration, and the order in which they apply.

use terrane_addr::{InstanceKey, ModuleInstance, ModuleStep, ResourceInstance, Target};
use terrane_config::{Config, ModuleId, Moved};
use terrane_diag::{Diagnostic, Diagnostics, Result};

use super::pattern::Pattern;
use crate::dag::Dag;
use crate::ids::{IdVec, MoveId};

pub struct Statement<'a> {
    pub block: &'a Moved,
    pub module: ModuleId,
    /// How many steps lead to the module that holds the block.
    pub depth: usize,
    pub from: Pattern,
    pub to: Pattern,
}

pub fn statements(config: &Config) -> IdVec<MoveId, Statement<'_>> {
    let mut statements = IdVec::default();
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
pub fn order(statements: &IdVec<MoveId, Statement<'_>>) -> Result<Vec<MoveId>> {
    let (mut all, mut chains) = (Dag::with_vertices(statements.len()), Dag::with_vertices(statements.len()));
    let mut errors = Diagnostics::new();
    for (a, first) in statements.iter_enumerated() {
        if first.from == first.to {
            errors.push(Diagnostic::error("Redundant move", "Both ends are the same.").at(&first.block.span));
        }
        for (b, then) in statements.iter_enumerated().filter(|&(b, _)| a != b) {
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
    for cycle in chains.sorted().cycles {
        let list: String = cycle.iter().map(|&at| format!("\n  {}", statements[at].block.span)).collect();
        let error = Diagnostic::error("Cycle of moves", format!("These moves lead back to where they start:\n{list}"));
        errors.push(error.at(&statements[cycle[0]].block.span));
    }
    errors.into_result(all.sorted().order)
}

impl Statement<'_> {
    pub fn destination(&self, address: &ResourceInstance) -> ResourceInstance {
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
