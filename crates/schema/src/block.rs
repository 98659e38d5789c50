//! The shape of a block, as a provider declares it.

use std::collections::BTreeMap;

use terrane_value::{Name, Type};

/// The schema of one resource type, data source or provider configuration.
#[derive(Clone, Debug, Default)]
pub struct Schema {
    pub version: u64,
    pub block: Block,
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub attributes: BTreeMap<Name, Attribute>,
    pub blocks: BTreeMap<Name, NestedBlock>,
    pub description: Description,
    pub deprecated: bool,
}

#[derive(Clone, Debug)]
pub struct Attribute {
    /// With `nested`, the type that it implies.
    pub ty: Type,
    pub nested: Option<NestedType>,
    pub required: bool,
    pub optional: bool,
    pub computed: bool,
    pub sensitive: bool,
    pub write_only: bool,
    pub deprecated: bool,
    pub description: Description,
}

/// Attributes within an attribute, in protocol 6.
#[derive(Clone, Debug)]
pub struct NestedType {
    pub nesting: Nesting,
    pub attributes: BTreeMap<Name, Attribute>,
}

#[derive(Clone, Debug)]
pub struct NestedBlock {
    pub nesting: Nesting,
    pub block: Block,
    pub min_items: usize,
    /// Zero for no limit.
    pub max_items: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nesting {
    Single,
    /// Like `Single`, but an absent block is an empty object, not null.
    Group,
    List,
    Set,
    Map,
}

#[derive(Clone, Debug, Default)]
pub struct Description {
    pub text: String,
    pub markdown: bool,
}
