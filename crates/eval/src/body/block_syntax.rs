//! Lists and sets of objects that may be written as if they were nested blocks.

use terrane_schema::{Attribute, Block, NestedBlock, Nesting};
use terrane_value::Type;

/// Whether an attribute of the schema `root`, at any depth, may be written as blocks.
///
/// That is a leftover of the legacy SDK. It holds for lists and sets of objects, in a schema that the SDK could
/// have produced.
pub(super) fn allows_block_syntax(attribute: &Attribute, root: &Block) -> bool {
    matches!(&attribute.ty, Type::List(element) | Type::Set(element) if matches!(**element, Type::Object(_)))
        && is_legacy_block(root)
}

fn is_legacy_block(block: &Block) -> bool {
    block.attributes.values().all(|attribute| attribute.nested.is_none() && is_legacy_type(&attribute.ty))
        && block.blocks.values().all(|nested| is_legacy_block(&nested.block))
}

fn is_legacy_type(ty: &Type) -> bool {
    match (ty, ty.element()) {
        (Type::Tuple(_) | Type::Object(_), _) | (Type::Map(_), Some(Type::Object(_))) => false,
        _ => ty.element().and_then(Type::element).is_none_or(Type::is_primitive),
    }
}

/// The blocks that stand for a list or set of objects. The provider is left to say which arguments it requires.
pub(super) fn as_nested_block(ty: &Type) -> NestedBlock {
    let attributes = match ty.element() {
        Some(Type::Object(object)) => {
            object.iter().map(|(name, ty)| (name.clone(), Attribute::optional(ty.clone()))).collect()
        }
        _ => Vec::new(),
    };
    let nesting = if matches!(ty, Type::Set(_)) { Nesting::Set } else { Nesting::List };
    NestedBlock::new(nesting, Block::of_attributes(attributes))
}
