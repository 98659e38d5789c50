//! The text of a plan, cut into its changes, for a reader that lays them out itself.

use terrane_config::Config;
use terrane_diag::Diagnostics;
use terrane_plan::{Change, Deferred, Plan};
use terrane_provider::Providers;

use super::diff::Page;
use super::plan::{drifted_object, outputs, planned_change, relevant_drift, shown_changes};
use crate::causes::Causes;
use crate::style::Style;

/// Each text is a blank line, a title line and the rest.
#[derive(Default)]
pub(crate) struct Parts<'a> {
    pub changes: Vec<(&'a Change, String)>,
    pub deferred: Vec<(&'a Deferred, String)>,
    pub drift: Vec<(&'a Change, String)>,
    /// Empty if no output changes.
    pub outputs: String,
}

pub(crate) fn parts<'a>(
    plan: &'a Plan,
    config: &Config,
    providers: &Providers,
    style: Style,
) -> Result<Parts<'a>, Diagnostics> {
    let (mut page, mut parts) = (Page::of_plan(plan, config, providers, style), Parts::default());
    let mut causes = Causes::new(plan, config, providers);
    for listed in shown_changes(plan) {
        planned_change(&mut page, listed, &mut causes, providers)?;
        parts.changes.push((listed.change, std::mem::take(&mut page.out)));
    }
    for item in super::deferred::not_shown_as_changes(plan) {
        super::deferred::write_item(&mut page, item, providers)?;
        parts.deferred.push((item, std::mem::take(&mut page.out)));
    }
    for (change, after) in relevant_drift(plan, providers)? {
        drifted_object(&mut page, change, &after, providers)?;
        parts.drift.push((change, std::mem::take(&mut page.out)));
    }
    outputs(&mut page, plan);
    Ok(Parts { outputs: page.out, ..parts })
}
