//! The part of a plan that lists what cannot be planned yet.

use terrane_addr::Target;
use terrane_plan::{Action, Deferred};
use terrane_review::DeferredEntry;

use super::diff::Page;
use super::{deposed_label, plural};
use crate::escape::one_line;
use crate::style::{Ink, Style};

/// Without the known values, for what is left after an apply.
pub fn remaining(deferred: &[Deferred], style: Style) -> String {
    let mut page = Page::new(style, true);
    page.deferred_heading(deferred.len(), 0);
    for item in deferred {
        page.deferred_as(&DeferredEntry::without_values(item, style.disclosure()), "");
    }
    page.out
}

impl Page {
    pub fn deferred(&mut self, entry: &DeferredEntry<'_>) {
        // Of the deletes, only the second half of a replacement is not among the changes.
        self.deferred_as(entry, if entry.item.is_removal() { " (old object)" } else { "" });
    }

    pub(super) fn deferred_heading(&mut self, all: usize, shown: usize) {
        let above = match shown {
            0 => String::new(),
            1 => " 1 is shown above.".to_owned(),
            _ => format!(" {shown} are shown above."),
        };
        let rest = format!("{all} item{} can be planned only in a later round.{above}", plural(all));
        self.headline(Ink::BOLD_YELLOW, "Deferred:", &rest);
    }

    fn deferred_as(&mut self, DeferredEntry { item, remarks, diff }: &DeferredEntry<'_>, which: &str) {
        let deposed = item.change.as_ref().and_then(|change| change.deposed.as_ref());
        let deposed = if deposed.is_some() { &deposed_label(deposed) } else { which };
        let predicate = match (&item.address, item.change.as_ref().map(|change| change.action)) {
            _ if item.change.as_ref().is_some_and(|change| change.import.is_some()) => "will be imported later",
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
        self.push("\n");
        self.paint(Ink::BOLD, &one_line(&format!("  # {}{deposed}", item.subject())));
        self.out.extend([" ", predicate, "\n"]);
        self.remarks(remarks);
        if let Some((change, diff)) = item.change.as_ref().zip(diff.as_ref()) {
            self.object(change, diff, false);
        }
    }
}
