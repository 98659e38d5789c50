//! The part of a plan that lists what cannot be planned yet.

use terrane_addr::Target;
use terrane_diag::Diagnostics;
use terrane_plan::{Action, DeferralReason, Deferred, Plan};
use terrane_provider::Providers;

use super::diff::Page;
use super::plan::{headline, is_worth_showing, object, remark};
use super::plural;
use crate::escape::one_line;
use crate::style::{Ink, Style};

/// Without the known values, for what is left after an apply.
pub fn remaining(deferred: &[Deferred], style: Style) -> String {
    let mut page = Page::new(style, true);
    heading(&mut page, deferred.len(), 0);
    deferred.iter().for_each(|item| title(&mut page, item, ""));
    page.out
}

pub(super) fn write(page: &mut Page, plan: &Plan, providers: &Providers) -> Result<(), Diagnostics> {
    if plan.deferred.is_empty() || plan.errored {
        return Ok(());
    }
    let rest = not_shown_as_changes(plan);
    heading(page, plan.deferred.len(), plan.deferred.len() - rest.len());
    rest.into_iter().try_for_each(|item| write_item(page, item, providers))
}

pub(super) fn not_shown_as_changes(plan: &Plan) -> Vec<&Deferred> {
    plan.deferred.iter().filter(|item| !plan.errored && !plan.expected_of(item).is_some_and(is_worth_showing)).collect()
}

pub(super) fn write_item(page: &mut Page, item: &Deferred, providers: &Providers) -> Result<(), Diagnostics> {
    // Of the deletes, only the second half of a replacement is not among the changes.
    title(page, item, if item.is_removal() { " (old object)" } else { "" });
    if let Some(change) = item.change.as_ref().filter(|change| change.before.is_null()) {
        object(page, change, &change.after, false, providers)?;
    }
    Ok(())
}

fn heading(page: &mut Page, all: usize, shown: usize) {
    let above = match shown {
        0 => String::new(),
        1 => " 1 is shown above.".to_owned(),
        _ => format!(" {shown} are shown above."),
    };
    let rest = format!("{all} item{} can be planned only in a later round.{above}", plural(all));
    headline(page, Ink::BoldYellow, "Deferred:", &rest);
}

fn title(page: &mut Page, item: &Deferred, which: &str) {
    let import = item.change.as_ref().and_then(|change| page.import_key(change));
    let deposed = item.change.as_ref().and_then(|change| change.deposed.as_ref());
    let deposed = deposed.map_or_else(|| which.to_owned(), |key| format!(" (deposed object {})", key.0));
    let outlook = match (&item.address, item.change.as_ref().map(|change| change.action)) {
        _ if import.is_some() => "will be imported later",
        _ if item.may_be_deleted() => "is at risk: a later round may destroy it",
        (Target::Instance(_), Some(Action::NoOp)) => "will be planned later, and is expected to stay as it is",
        (Target::Instance(_), Some(Action::Update)) => "will be updated later",
        (Target::Instance(_), Some(Action::Create)) => "will be created later",
        (Target::Instance(_), Some(Action::Read)) => "will be read later",
        (Target::Instance(_), Some(Action::Delete)) => "will be destroyed later",
        (Target::Instance(_), Some(Action::Forget)) => "will be forgotten later",
        (Target::Instance(_), Some(action)) if action.is_replace() => "will be replaced later",
        _ => "will be planned later",
    };
    page.push("\n");
    page.paint(Ink::Bold, &one_line(&format!("  # {}{deposed}", item.subject())));
    page.out.extend([" ", outlook, "\n"]);
    import.into_iter().for_each(|id| remark(page, &format!("imported from {id}")));
    remarks(page, item, "");
}

/// Why it is deferred, after `lead`, and what it waits for.
pub(super) fn remarks(page: &mut Page, item: &Deferred, lead: &str) {
    remark(page, &format!("{lead}{}", explain(item)));
    if !item.waits_for.is_empty() {
        remark(page, &format!("waits for {}", item.waits_for.join(", ")));
    }
    if item.may_be_replaced() {
        remark(page, "at risk: if what is unknown turns out to differ, that round replaces it");
    }
}

fn explain(item: &Deferred) -> String {
    match item.reason {
        DeferralReason::InstanceCountUnknown => "because its count or for_each is not known yet".to_owned(),
        DeferralReason::ProviderConfigUnknown => "because its provider's configuration is not known yet".to_owned(),
        DeferralReason::DependencyDeferred => "because it depends on something that is deferred".to_owned(),
        DeferralReason::DependentDeferred => "because a deferred object still depends on it".to_owned(),
        DeferralReason::ChangeUnchecked => "because a deferred change may yet be refused".to_owned(),
        DeferralReason::ResourceConfigUnknown | DeferralReason::AbsentPrerequisite => {
            format!("because its provider cannot plan it yet: {}", item.note)
        }
    }
}
