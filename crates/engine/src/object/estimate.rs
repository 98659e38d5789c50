//! What a change will probably be, for when the provider cannot be asked.

use terrane_config::IgnoreChanges;
use terrane_schema::{Block, Nesting, proposed, without_write_only};
use terrane_value::{Marks, Value};

use super::ignore::revert_paths;
use crate::stored::marked;

/// The stored object with the configuration laid over it. Both have their marks, and so has the result.
///
/// Only the provider knows its defaults. If it `has_defaults`, a block or a simple value that is not set is taken to
/// stay as it is.
pub fn estimate(block: &Block, ignored: &IgnoreChanges, stored: &Value, config: &Value, has_defaults: bool) -> Value {
    let config = match ignored {
        IgnoreChanges::None => config.clone(),
        IgnoreChanges::Paths(paths) => revert_paths(config, stored, paths),
        IgnoreChanges::All => return stored.clone(),
    };
    let merge = if has_defaults { laid_over } else { proposed };
    let plain = without_write_only(block, &merge(block, &stored.unmarked(), &config.unmarked()));
    if plain == stored.unmarked() {
        return stored.clone();
    }
    let secrets = [stored, &config].map(|value| value.marked_paths(Marks::SENSITIVE));
    marked(block, &plain, &secrets.concat())
}

fn laid_over(block: &Block, stored: &Value, config: &Value) -> Value {
    let Some(entries) = config.entries().filter(|_| stored.entries().is_some()) else { return config.clone() };
    let merge = |name: &str, given: &Value| {
        let Some(old) = stored.get(name) else { return given.clone() };
        let nested = block.blocks.get(name).map(|nested| (nested.nesting, &nested.block));
        let has_items =
            old.elements().is_some_and(|it| !it.is_empty()) || old.entries().is_some_and(|it| !it.is_empty());
        let is_dropped = has_items && block.attributes.get(name).is_some_and(|attribute| !attribute.computed);
        match (nested, given.elements(), old.elements()) {
            _ if given.is_null() && !is_dropped => old.clone(),
            (Some(_), Some([]), _) => old.clone(),
            (Some((Nesting::Single | Nesting::Group, inner)), ..) => laid_over(inner, old, given),
            (Some((Nesting::List, inner)), Some(items), Some(olds)) if items.len() == olds.len() => {
                given.with_elements(olds.iter().zip(items).map(|(old, item)| laid_over(inner, old, item)).collect())
            }
            (Some((Nesting::Set, inner)), Some(items), Some(olds)) => {
                let unedited = |item| olds.iter().find(|&old| laid_over(inner, old, item) == *old).unwrap_or(item);
                given.with_elements(items.iter().map(unedited).cloned().collect())
            }
            _ => given.clone(),
        }
    };
    config.with_entries(entries.iter().map(|(name, given)| (name.clone(), merge(name, given))).collect())
}
