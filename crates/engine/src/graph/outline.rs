//! The graph as plain data, for drawing.

use super::{Graph, Kind, Selection};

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

impl Graph<'_> {
    /// Each node comes after all that it needs. Unused providers are left out.
    pub fn outline(&self) -> Vec<OutlineNode> {
        let used = Selection::whole(self).nodes;
        let mut index = vec![0; self.nodes.len()];
        let mut outline = Vec::new();
        for &node in self.order.iter().filter(|&&node| used[node]) {
            let kind = match self.nodes[node].kind {
                Kind::Resource(_) => OutlineKind::Resource,
                Kind::Provider(_) => OutlineKind::Provider,
                Kind::Call(_) => OutlineKind::ModuleStart,
                Kind::CallEnd(_) => OutlineKind::ModuleEnd,
                _ => OutlineKind::Value,
            };
            index[node] = outline.len();
            let needs = self.dag.waits_of(node).iter().map(|&first| index[first]).collect();
            outline.push(OutlineNode { name: self.name(node), kind, needs });
        }
        outline
    }
}
