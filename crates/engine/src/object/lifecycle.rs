//! What the `lifecycle` block of a resource means for the action on an object, and for its form in the state.

use terrane_config as config;
use terrane_plan::Action;
use terrane_state::Object;

use crate::graph::{Graph, Selection};
use crate::ids::NodeId;

#[derive(Clone, Copy)]
pub struct Lifecycle<'a> {
    pub declared: &'a config::Lifecycle,
    /// `create_before_destroy`, which a resource also inherits from those that depend on it.
    creates_first: bool,
}

impl<'a> Lifecycle<'a> {
    pub fn of(graph: &Graph<'a>, selection: &Selection, node: NodeId) -> Lifecycle<'a> {
        let declared = &graph.resource(node).declaration.lifecycle;
        Lifecycle { declared, creates_first: selection.creates_first.contains(node) }
    }

    pub fn replacement(self) -> Action {
        match (self.declared.forget, self.creates_first) {
            (true, _) => Action::ForgetThenCreate,
            (false, true) => Action::CreateThenDelete,
            (false, false) => Action::DeleteThenCreate,
        }
    }

    /// The state keeps these, since they still hold once the block is gone.
    pub fn store_in(self, object: &mut Object) {
        object.create_before_destroy = self.creates_first;
        object.skip_destroy = self.declared.forget;
    }
}
