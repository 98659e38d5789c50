//! Keeps a schema from an earlier run from being the reason for an error.
//!
//! What a plugin says of itself can depend on its environment: in the plugin SDK, a required argument is optional while
//! the variable with its default is set. So a schema that a resource block does not fit is asked for again.

use std::collections::BTreeSet;

use terrane_provider::Providers;
use terrane_schema::{Block, Nesting};
use terrane_syntax::Body;
use terrane_value::Type;

use super::model::Graph;

/// Returns whether any schema has been replaced, so that the graph must be built again.
pub fn refresh_doubtful_schemas(graph: &Graph, providers: &Providers) -> bool {
    let mut doubtful = BTreeSet::new();
    for node in graph.resources() {
        let resource = graph.resource(node);
        let block = &resource.schema.block;
        let is_unknown_type = block.attributes.is_empty() && block.blocks.is_empty();
        if is_unknown_type || !fits(&resource.declaration.body, block) {
            doubtful.insert(&graph.provider_of(node).provider);
        }
    }
    let refreshed =
        doubtful.into_iter().filter(|&provider| providers.get(provider).is_some_and(|it| it.refresh_schemas()));
    refreshed.count() > 0
}

/// By the names alone. What no schema could mend is left to decoding.
fn fits(body: &Body, schema: &Block) -> bool {
    // A list or a set has no default, and may be written as blocks.
    let mut required =
        schema.attributes.iter().filter(|(_, it)| it.required && !matches!(it.ty, Type::List(_) | Type::Set(_)));
    let has_required = required.all(|(name, _)| body.attribute(name).is_some());

    let all_fit = |name: &str, mut bodies: &mut dyn Iterator<Item = &Body>| match schema.blocks.get(name) {
        Some(nested) => Iterator::all(&mut bodies, |body| fits(body, &nested.block)),
        None => schema.attributes.contains_key(name),
    };
    // In JSON, blocks look like arguments.
    let arguments_fit = body.attributes.iter().all(|argument| {
        let nested = schema.blocks.get(&argument.name.text);
        let blocks = nested.and_then(|nested| argument.as_blocks(usize::from(nested.nesting == Nesting::Map)).ok());
        all_fit(&argument.name.text, &mut blocks.unwrap_or_default().iter().map(|block| &block.body))
    });
    let blocks_fit = body.blocks.iter().all(|block| match block.labels.as_slice() {
        [name] if block.kind.text == "dynamic" => {
            let contents = block.body.blocks_of("content", 0).unwrap_or_default();
            all_fit(&name.text, &mut contents.iter().map(|content| &content.body))
        }
        _ => all_fit(&block.kind.text, &mut std::iter::once(&block.body)),
    });
    has_required && arguments_fit && blocks_fit
}
