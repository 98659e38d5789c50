//! A `moved` block whose source the configuration still has.

use terrane_addr::{ModuleInstance, ResourceInstance};
use terrane_diag::{Diagnostic, Diagnostics};

use crate::planning::moves::{Pattern, Statement, first_step, statements};
use crate::walk::Walk;

pub fn check_sources(walk: &Walk) -> Diagnostics {
    let mut errors = Diagnostics::new();
    for statement @ Statement { block, module, .. } in &statements(walk.graph().config) {
        if walk.instances.frames(*module).iter().any(|holder| is_declared(walk, statement, &holder.address)) {
            let detail = format!("{} is still declared, so it cannot have moved to {}.", block.from, block.to);
            errors.push(Diagnostic::error("Moved object still exists", detail).at(&block.span));
        }
    }
    errors
}

/// `holder` is an instance of the module that has the block.
fn is_declared(walk: &Walk, statement: &Statement, holder: &ModuleInstance) -> bool {
    let Pattern { modules, resource } = &statement.from;
    let module =
        ModuleInstance(holder.iter().cloned().chain(modules[statement.depth..].iter().map(first_step)).collect());
    let names_in =
        |module: &ModuleInstance| Some(&walk.graph().names[walk.instances.find_frame(module).found()?.module]);
    match (resource, modules.last()) {
        (None, Some((name, None))) => {
            module.parent().and_then(|parent| names_in(&parent)).is_some_and(|names| names.calls.contains_key(name))
        }
        (None, _) => names_in(&module).is_some(),
        (Some((resource, key)), _) => {
            let Some(&node) = names_in(&module).and_then(|names| names.resources.get(resource)) else { return false };
            let Some(key) = key.clone() else { return true };
            let instance = ResourceInstance { module, resource: resource.clone(), key };
            walk.instances.find_member(node, &instance).found().is_some()
        }
    }
}
