//! The meta-arguments that several kinds of block share.

use terrane_diag::{Diagnostic, Diagnostics, Span};
use terrane_syntax::{Attribute, Traversal};

use super::Layer;
use super::chain::static_traversal;
use super::items::{Items, written_list};
use crate::Repetition;

/// Which argument OpenTofu obeys, the strongest first, where an override file adds a second one.
pub const RESOURCE_RANKING: [&str; 3] = ["count", "enabled", "for_each"];
pub const MODULE_RANKING: [&str; 3] = ["count", "for_each", "enabled"];

/// Reads `count` and `for_each`. `enabled` comes from the `lifecycle` block.
pub fn repetition(
    current: &mut Repetition,
    items: &mut Items,
    enabled: Option<Attribute>,
    ranking: [&str; 3],
    layer: Layer,
    diagnostics: &mut Diagnostics,
) {
    let given = [items.attribute("count", diagnostics), items.attribute("for_each", diagnostics), enabled];
    let mut given: Vec<Attribute> = given.into_iter().flatten().collect();
    given.sort_by_key(|attribute| attribute.span.start);
    if let [first, .., last] = &given[..] {
        diagnostics.push(conflict(&first.name.text, &last.name.text, &first.name.span.to(&last.name.span)));
    }
    let Some(Attribute { name, expr, .. }) = given.pop() else { return };
    let new = match name.text.as_str() {
        "count" => Repetition::Count(expr),
        "for_each" => Repetition::ForEach(expr),
        _ if layer == Layer::Override => return diagnostics.push(not_overridden(&name.text, &name.span)),
        _ => Repetition::Enabled(expr),
    };
    match current.argument() {
        Some((base, _)) if name.text != base => {
            let base_wins = ranking.into_iter().find(|&kind| kind == base || name.text == kind) == Some(base);
            let (winner, loser) = if base_wins { (base, &*name.text) } else { (&*name.text, base) };
            let detail = format!("With this override the block has both, so {winner:?} counts and {loser:?} does not.");
            diagnostics.push(Diagnostic::warning("Conflicting meta-arguments", detail).at(&name.span));
            if !base_wins {
                *current = new;
            }
        }
        _ => *current = new,
    }
}

fn conflict(first: &str, second: &str, span: &Span) -> Diagnostic {
    let detail = format!("Both {first:?} and {second:?} say how many instances there are. Keep one of them.");
    Diagnostic::error("Conflicting meta-arguments", detail).at(span)
}

/// For the arguments that OpenTofu accepts in an override file and then drops. Obeying them would change the plan.
pub fn not_overridden(name: &str, span: &Span) -> Diagnostic {
    let detail = format!("As in OpenTofu, {name:?} has no effect in an override file. Set it in the original block.");
    Diagnostic::warning("Override has no effect", detail).at(span)
}

pub fn depends_on(current: &mut Vec<Traversal>, items: &mut Items, layer: Layer, diagnostics: &mut Diagnostics) {
    const FORM: &str = "a reference to a resource or module, such as aws_vpc.main, with no computed part";
    let Some(list) = items.expr("depends_on", diagnostics) else { return };
    let entries = written_list(list, "depends_on", diagnostics);
    let found: Vec<_> = entries.into_iter().filter_map(|entry| static_traversal(entry, FORM, diagnostics)).collect();
    match layer {
        Layer::Base => *current = found,
        Layer::Override => diagnostics.extend(found.first().map(|first| refuse_override("depends_on", &first.span()))),
    }
}

pub fn refuse_override(name: &str, span: &Span) -> Diagnostic {
    let detail = format!("An override file cannot hold {name:?}. Move it to an ordinary file.");
    Diagnostic::error("Invalid override", detail).at(span)
}
