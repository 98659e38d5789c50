//! Naming the top-level block around a place in a file, for diagnostics.

use terrane_diag::{Outline, Source, Span};

use crate::text::is_native_file;
use crate::{Block, parse_file, parse_json_file, quote};

/// The heading of the top-level block that holds `span`, such as `resource "a" "b"`.
pub fn enclosing_block(span: &Span) -> Option<String> {
    let blocks = span.source.outline(outline);
    let (range, heading) = blocks.get(blocks.partition_point(|(range, _)| range.end <= span.start))?;
    range.contains(&span.start).then(|| heading.clone())
}

fn outline(source: &Source) -> Outline {
    let entry = |block: &Block| {
        let labels = block.labels.iter().map(|label| format!(" {}", quote(&label.text)));
        (block.span.start..block.span.end, format!("{}{}", block.kind.text, labels.collect::<String>()))
    };
    if is_native_file(source.name()) {
        return parse_file(source).0.blocks.iter().map(entry).collect();
    }
    if !source.name().ends_with(".tf.json") && !source.name().ends_with(".tofu.json") {
        return Vec::new();
    }
    let (body, _) = parse_json_file(source);
    let blocks = body.attributes.iter().flat_map(|attribute| {
        let labels = match attribute.name.text.as_str() {
            "resource" | "data" | "ephemeral" => 2,
            "variable" | "output" | "module" | "provider" | "check" => 1,
            _ => 0,
        };
        attribute.as_blocks(labels).unwrap_or_default()
    });
    blocks.map(entry).collect()
}
