//! The graph as plain data, for drawing.

use super::model::Graph;
use super::node::Kind;
use super::selection::Selection;
use crate::ids::{IdVec, NodeId, defaults};

pub struct OutlineNode {
    /// Such as `module.a.var.b`.
    pub name: String,
    pub kind: OutlineKind,
    /// Indices of the nodes that it refers to.
    pub needs: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutlineKind {
    Resource,
    Provider,
    /// The start of a module, which everything in it waits for.
    ModuleStart,
    /// The end of a module, which waits for everything in it.
    ModuleEnd,
    /// A variable, local value, output, check or import.
    Value,
}

/// Each node comes after all that it needs. Unused providers are left out.
pub fn outline(graph: &Graph) -> Vec<OutlineNode> {
    let used = Selection::whole(graph).nodes;
    let mut places: IdVec<NodeId, usize> = defaults(graph.nodes.len());
    let mut outline = Vec::new();
    for &node in graph.order.iter().filter(|&&node| used.contains(node)) {
        let kind = match graph.nodes[node].kind {
            Kind::Resource(_) => OutlineKind::Resource,
            Kind::Provider(_) => OutlineKind::Provider,
            Kind::Call(_) => OutlineKind::ModuleStart,
            Kind::CallEnd(_) => OutlineKind::ModuleEnd,
            _ => OutlineKind::Value,
        };
        places[node] = outline.len();
        let needs = graph.dag.waits_of(node).iter().map(|&first| places[first]).collect();
        outline.push(OutlineNode { name: graph.name(node), kind, needs });
    }
    outline
}
