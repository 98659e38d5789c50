//! Ids, and the vectors and sets that they index. An id of the wrong kind is a compile error.

use std::hash::Hash;
use std::marker::PhantomData;
use std::ops::{Index, IndexMut, Range};

use terrane_config::ModuleId;
use terrane_plan::Change;

/// The ids of one kind count up from zero.
pub trait Id: Copy + Ord + Hash + Send + Sync + 'static {
    fn new(index: usize) -> Self;
    fn index(self) -> usize;
}

macro_rules! impl_id {
    ($name:ident) => {
        impl Id for $name {
            fn new(index: usize) -> Self {
                $name(u32::try_from(index).expect("the limits on files and instances keep ids within 32 bits"))
            }

            fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

macro_rules! ids {
    ($(#[$doc:meta] $name:ident,)*) => {$(
        #[$doc]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);
        impl_id!($name);
    )*};
}

impl_id!(ModuleId);

ids! {
    /// A declaration in the graph.
    NodeId,
    /// A resource block, by its place in the order in which a state lists dependencies.
    ResourceId,
    /// Where each instance of a module keeps what belongs to one of its nodes.
    Slot,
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
    items.into_iter().enumerate().map(|(index, item)| (I::new(index), item))
}

/// One item for each id.
#[derive(Clone)]
pub struct IdVec<I, T>(Vec<T>, PhantomData<I>);

impl<I: Id, T> IdVec<I, T> {
    pub fn with_capacity(count: usize) -> Self {
        IdVec(Vec::with_capacity(count), PhantomData)
    }

    pub fn of_defaults(count: usize) -> Self
    where
        T: Default,
    {
        std::iter::repeat_with(T::default).take(count).collect()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The id that the next item will get.
    pub fn next_id(&self) -> I {
        I::new(self.len())
    }

    pub fn push(&mut self, item: T) -> I {
        self.0.push(item);
        I::new(self.len() - 1)
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = I> + Clone + use<I, T> {
        (0..self.len()).map(I::new)
    }

    pub fn iter(&self) -> impl Iterator<Item = (I, &T)> {
        with_ids(&self.0)
    }

    pub fn values(&self) -> &[T] {
        &self.0
    }

    pub fn range(&self, ids: &Range<I>) -> &[T] {
        &self.0[ids.start.index()..ids.end.index()]
    }

    pub fn into_values(self) -> Vec<T> {
        self.0
    }
}

impl<I, T> Default for IdVec<I, T> {
    fn default() -> Self {
        IdVec(Vec::new(), PhantomData)
    }
}

impl<I, T> FromIterator<T> for IdVec<I, T> {
    fn from_iter<Items: IntoIterator<Item = T>>(items: Items) -> Self {
        IdVec(Vec::from_iter(items), PhantomData)
    }
}

impl<I: Id, T> Index<I> for IdVec<I, T> {
    type Output = T;

    fn index(&self, id: I) -> &T {
        &self.0[id.index()]
    }
}

impl<I: Id, T> IndexMut<I> for IdVec<I, T> {
    fn index_mut(&mut self, id: I) -> &mut T {
        &mut self.0[id.index()]
    }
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
