//! Naming the top-level block around a place in a file, for diagnostics.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use terrane_diag::{Source, Span};

use crate::text::is_native_file;
use crate::{Block, parse_file, parse_json_file, quote};

/// The range and heading of each top-level block of a file, in order.
type Outline = Vec<(std::ops::Range<u32>, String)>;

/// By the address of the source, which is never freed. A file with many errors is thus parsed again only once.
static OUTLINES: Mutex<BTreeMap<usize, Outline>> = Mutex::new(BTreeMap::new());

/// The heading of the top-level block that holds `span`, such as `resource "a" "b"`.
pub fn enclosing_block(span: Span) -> Option<String> {
    let mut outlines = OUTLINES.lock().unwrap_or_else(PoisonError::into_inner);
    let blocks = outlines.entry(std::ptr::from_ref(span.source).addr()).or_insert_with(|| outline(span.source));
    let (range, heading) = blocks.get(blocks.partition_point(|(range, _)| range.end <= span.start))?;
    range.contains(&span.start).then(|| heading.clone())
}

fn outline(source: &'static Source) -> Outline {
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
