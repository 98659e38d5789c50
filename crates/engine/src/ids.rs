//! Ids, and the vectors and sets that they index. An id of the wrong kind is a compile error.

use std::hash::Hash;
use std::marker::PhantomData;
use std::ops::Index;

use terrane_plan::Change;
pub use typed_index_collections::TiVec as IdVec;

/// The ids of one kind count up from zero.
pub trait Id: Copy + Ord + Hash + Send + Sync + From<usize> + Into<usize> + 'static {
    fn index(self) -> usize {
        self.into()
    }
}

macro_rules! ids {
    ($(#[$doc:meta] $name:ident,)*) => {$(
        #[$doc]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);

        impl Id for $name {}

        impl From<usize> for $name {
            fn from(index: usize) -> $name {
                $name(u32::try_from(index).expect("the limits on files and instances keep ids within 32 bits"))
            }
        }

        impl From<$name> for usize {
            fn from(id: $name) -> usize {
                id.0 as usize
            }
        }
    )*};
}

ids! {
    /// A declaration in the graph.
    NodeId,
    /// A resource block, by its place in the order in which a state lists dependencies.
    ResourceId,
    /// Where each instance of a module keeps the value of one of its nodes.
    ValueSlot,
    /// Where it keeps the instances that one of its calls has made.
    CallSlot,
    /// An instance of one module.
    FrameId,
    /// An instance of one resource block, in any instance of its module.
    MemberId,
    /// A resource that has instances in the state.
    StoredId,
    /// A `moved` block at one place in the tree of modules.
    MoveId,
    /// One of a plan's changes.
    ChangeId,
    /// A step of a plan or an apply. The first are the graph's nodes, in their order.
    VertexId,
}

impl From<NodeId> for VertexId {
    fn from(node: NodeId) -> VertexId {
        VertexId(node.0)
    }
}

impl Index<ChangeId> for Vec<Change> {
    type Output = Change;

    fn index(&self, id: ChangeId) -> &Change {
        &self.as_slice()[id.index()]
    }
}

/// Gives each item its id.
pub fn with_ids<I: Id, T>(items: impl IntoIterator<Item = T>) -> impl Iterator<Item = (I, T)> {
    items.into_iter().enumerate().map(|(index, item)| (I::from(index), item))
}

/// A table with the default for each of the first `count` ids.
pub fn defaults<I, T: Default>(count: usize) -> IdVec<I, T> {
    std::iter::repeat_with(T::default).take(count).collect()
}

/// A set of ids. It grows as they are added, so an empty one costs nothing.
#[derive(Clone)]
pub struct IdSet<I>(Vec<bool>, PhantomData<I>);

impl<I: Id> IdSet<I> {
    pub fn contains(&self, id: I) -> bool {
        self.0.get(id.index()) == Some(&true)
    }

    /// Returns whether the id is new.
    pub fn insert(&mut self, id: I) -> bool {
        if self.0.len() <= id.index() {
            self.0.resize(id.index() + 1, false);
        }
        !std::mem::replace(&mut self.0[id.index()], true)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// In ascending order.
    pub fn iter(&self) -> impl Iterator<Item = I> {
        with_ids(&self.0).filter_map(|(id, &is_member)| is_member.then_some(id))
    }
}

impl<I> Default for IdSet<I> {
    fn default() -> Self {
        IdSet(Vec::new(), PhantomData)
    }
}

impl<I: Id> Extend<I> for IdSet<I> {
    fn extend<Ids: IntoIterator<Item = I>>(&mut self, ids: Ids) {
        for id in ids {
            self.insert(id);
        }
    }
}

impl<I: Id> FromIterator<I> for IdSet<I> {
    fn from_iter<Ids: IntoIterator<Item = I>>(ids: Ids) -> Self {
        let mut set = IdSet::default();
        set.extend(ids);
        set
    }
}
