//! Gathers findings into warnings, and gives each its place in the configuration.

use rustc_hash::FxHashMap;
use terrane_addr::{ConfigResource, ResourceInstance};
use terrane_config::Config;
use terrane_diag::{Diagnostic, Span};
use terrane_value::Path;

use crate::Topic;

/// How many items a warning lists. It counts the rest.
const MAX_LISTED: usize = 10;

pub struct Finding {
    pub topic: Topic,
    /// Warnings with the same summary are shown as one, so it holds whatever must not be lost that way.
    pub summary: String,
    pub detail: String,
    /// The argument at fault. Empty for the block's header, which is right where an excerpt could show a secret.
    pub path: Path,
}

pub struct Report<'a> {
    config: &'a Config,
    off: &'a [Topic],
    warnings: Vec<Warning<'a>>,
    by_block: FxHashMap<(ConfigResource, String), usize>,
}

struct Warning<'a> {
    finding: Finding,
    first: &'a ResourceInstance,
    last: &'a ResourceInstance,
    others: usize,
}

impl<'a> Report<'a> {
    pub fn new(config: &'a Config, off: &'a [Topic]) -> Report<'a> {
        Report { config, off, warnings: Vec::new(), by_block: FxHashMap::default() }
    }

    pub fn wants(&self, topic: Topic) -> bool {
        !self.off.contains(&topic)
    }

    /// The findings of one instance must come together.
    pub fn add(&mut self, address: &'a ResourceInstance, finding: Finding) {
        if !self.wants(finding.topic) {
            return;
        }
        let key = (address.config_resource(), finding.summary.clone());
        let index = *self.by_block.entry(key).or_insert(self.warnings.len());
        match self.warnings.get_mut(index) {
            Some(warning) => warning.others += usize::from(std::mem::replace(&mut warning.last, address) != address),
            None => self.warnings.push(Warning { finding, first: address, last: address, others: 0 }),
        }
    }

    pub fn finish(self) -> Vec<Diagnostic> {
        let diagnostics = self.warnings.into_iter().map(|Warning { finding, first, others, .. }| {
            let others = match others {
                0 => String::new(),
                _ => format!("This also goes for {} of the block. ", counted(others, "more instance")),
            };
            let detail = format!("{}\n\n{others}-no-warn={} hides this warning.", finding.detail, finding.topic.name());
            Diagnostic::warning(finding.summary, detail)
                .at(place(self.config, first, &finding.path).as_ref())
                .about(first)
        });
        diagnostics.collect()
    }
}

/// An object that has lost its block has no place.
fn place(config: &Config, address: &ResourceInstance, path: &Path) -> Option<Span> {
    let block = config.node(config.find(&address.module.path())?).module.resources.get(&address.resource)?;
    let argument = terrane_eval::span_of_path(&block.body, path);
    Some(argument.filter(|span| *span != block.body.span && !span.text().contains('\n')).unwrap_or(block.span.clone()))
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// An indented line for each of the first items, each after a line break.
pub fn list(items: impl ExactSizeIterator<Item = String>) -> String {
    let rest = items.len().checked_sub(MAX_LISTED).filter(|&rest| rest > 0).map(|rest| format!("and {rest} more"));
    items.take(MAX_LISTED).chain(rest).map(|item| format!("\n  {item}")).collect()
}
