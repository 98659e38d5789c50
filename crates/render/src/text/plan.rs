//! A plan: drift, changes, the summary line and outputs.

use rustc_hash::FxHashMap;
use terrane_addr::{InstanceKey, Mode, ModuleInstance, Name, Resource};
use terrane_config::Config;
use terrane_diag::Diagnostics;
use terrane_plan::{Action, Change, Counts, Listed, Plan, PlanMode, Reason};
use terrane_provider::Providers;
use terrane_secrets::Secrets;
use terrane_value::{PathStep, Value};

use super::diff::{Keys, Page, Position};
use super::wording::Wording;
use crate::causes::Causes;
use crate::diff::{self, Diff};
use crate::escape::one_line;
use crate::objects;
use crate::style::{Ink, Style};

/// In the order of the legend.
const ACTIONS: [Action; 8] = [
    Action::Create,
    Action::Update,
    Action::Delete,
    Action::DeleteThenCreate,
    Action::CreateThenDelete,
    Action::Read,
    Action::Forget,
    Action::ForgetThenCreate,
];

pub fn plan(plan: &Plan, config: &Config, providers: &Providers, style: Style) -> Result<String, Diagnostics> {
    let mut page = Page::of_plan(plan, config, providers, style);
    let drifted = drift(&mut page, plan, providers)?;

    let (changes, wording) = (shown_changes(plan), Wording::of(style));
    if !changes.is_empty() {
        paragraph(&mut page, wording.legend);
        legend(&mut page, &changes);
        paragraph(&mut page, if plan.errored { wording.actions_before_error } else { wording.actions });
        let mut causes = Causes::new(plan, config, providers);
        for &change in &changes {
            planned_change(&mut page, change, &mut causes, providers)?;
        }
        page.push("\n");
        page.paint(Ink::Bold, "Plan:");
        page.push(&planned_line(plan.counts())["Plan:".len()..]);
        page.push("\n");
    }
    super::deferred::write(&mut page, plan, providers)?;
    let outputs_change = outputs(&mut page, plan);

    if !changes.is_empty() || (!plan.deferred.is_empty() && !plan.errored) {
        return Ok(page.out);
    }
    if plan.errored {
        headline(&mut page, Ink::BoldRed, "Planning failed.", "This plan is incomplete and cannot be applied.");
    } else if outputs_change || (drifted && plan.mode == PlanMode::RefreshOnly) {
        paragraph(&mut page, wording.only_outputs);
    } else {
        let verdict = match plan.mode {
            PlanMode::Normal => "Your infrastructure matches the configuration.",
            PlanMode::RefreshOnly => "Your infrastructure still matches the configuration.",
            PlanMode::Destroy => "No objects need to be destroyed.",
        };
        headline(&mut page, Ink::BoldGreen, "No changes.", verdict);
    }
    Ok(page.out)
}

/// The line that ends an apply, after a blank one.
pub fn applied(counts: Counts, destroy: bool, style: Style) -> String {
    format!("\n{}\n", style.success(&applied_line(counts, destroy)))
}

pub(crate) fn planned_line(Counts { add, change, destroy, import, forget }: Counts) -> String {
    let import = if import > 0 { format!("{import} to import, ") } else { String::new() };
    let forget = if forget > 0 { format!(", {forget} to forget") } else { String::new() };
    format!("Plan: {import}{add} to add, {change} to change, {destroy} to destroy{forget}.")
}

pub(crate) fn applied_line(Counts { add, change, destroy, import, forget }: Counts, destroying: bool) -> String {
    if destroying {
        return format!("Destroy complete! Resources: {destroy} destroyed.");
    }
    let import = if import > 0 { format!("{import} imported, ") } else { String::new() };
    let forget = if forget > 0 { format!(", {forget} forgotten") } else { String::new() };
    format!("Apply complete! Resources: {import}{add} added, {change} changed, {destroy} destroyed{forget}.")
}

pub(crate) fn is_worth_showing(change: &Change) -> bool {
    match change.action {
        Action::NoOp => change.moved_from.is_some() || change.import.is_some(),
        // Dropping a data source from the state does nothing to anything.
        Action::Delete => change.address.resource.mode == Mode::Managed,
        _ => change.address.resource.mode != Mode::Ephemeral,
    }
}

/// In the order of OpenTofu's plans, and of our JSON: shallower modules first.
pub(super) fn shown_changes(plan: &Plan) -> Vec<Listed<'_>> {
    let mut changes = plan.listed();
    changes.retain(|it| is_worth_showing(it.change));
    changes.sort_by_key(|it| it.change.address.module.len());
    changes
}

fn paragraph(page: &mut Page, text: &str) {
    page.push("\n");
    page.style.wrap(text, 0, &mut page.out);
}

pub(super) fn headline(page: &mut Page, ink: Ink, lead: &str, rest: &str) {
    page.push("\n");
    page.paint(ink, lead);
    page.push(" ");
    page.paint(Ink::Bold, rest);
    page.push("\n");
}

/// The symbol of an action and a space, in four columns.
fn symbol(page: &mut Page, action: Action) {
    let symbol = match action {
        Action::NoOp => "    ",
        Action::Create => "  + ",
        Action::Read => " <= ",
        Action::Update => "  ~ ",
        Action::DeleteThenCreate => "-/+ ",
        Action::CreateThenDelete => "+/- ",
        Action::Delete => "  - ",
        Action::Forget => "  . ",
        Action::ForgetThenCreate => "./+ ",
    };
    for piece in symbol.split_inclusive(|_| true) {
        match piece {
            "+" => page.paint(Ink::Green, piece),
            "-" | "." => page.paint(Ink::Red, piece),
            "~" => page.paint(Ink::Yellow, piece),
            "<" | "=" => page.paint(Ink::Cyan, piece),
            _ => page.push(piece),
        }
    }
}

fn legend(page: &mut Page, changes: &[Listed<'_>]) {
    for action in ACTIONS.into_iter().filter(|action| changes.iter().any(|it| it.change.action == *action)) {
        symbol(page, action);
        page.push(match action {
            Action::NoOp => "leave as it is\n",
            Action::Create => "create\n",
            Action::Read => "read during apply\n",
            Action::Update => "update in-place\n",
            Action::DeleteThenCreate => "destroy, then create a replacement\n",
            Action::CreateThenDelete => "create a replacement, then destroy\n",
            Action::Delete => "destroy\n",
            Action::Forget => "forget, without destroying\n",
            Action::ForgetThenCreate => "forget, then create a replacement\n",
        });
    }
}

/// The comment that opens a change.
fn title(page: &mut Page, change: &Change, predicate: &str) {
    let subject = match (&change.moved_from, &change.deposed) {
        (Some(from), _) if change.action == Action::NoOp && change.import.is_none() => format!("  # {from}"),
        (_, Some(key)) => format!("  # {} (deposed object {})", change.address, key.0),
        _ => format!("  # {}", change.address),
    };
    page.push("\n");
    page.paint(Ink::Bold, &one_line(&subject));
    page.push(" ");
    if change.action.deletes() {
        page.paint(Ink::BoldRed, predicate);
    } else {
        page.push(&one_line(predicate));
    }
    page.push("\n");
}

pub(super) fn remark(page: &mut Page, text: &str) {
    page.out.extend(["  # (", &one_line(&page.scrubbed(text)), ")\n"]);
}

pub(super) fn planned_change(
    page: &mut Page,
    Listed { change, deferred }: Listed<'_>,
    causes: &mut Causes<'_>,
    providers: &Providers,
) -> Result<(), Diagnostics> {
    let only_moves = change.action == Action::NoOp && change.import.is_none();
    match change.action {
        Action::NoOp if only_moves => title(page, change, &format!("has moved to {}", change.address)),
        Action::NoOp => title(page, change, "will be imported"),
        Action::Create => title(page, change, "will be created"),
        Action::Read => title(page, change, "will be read during apply"),
        Action::Update => title(page, change, "will be updated in-place"),
        Action::Delete => title(page, change, "will be destroyed"),
        Action::Forget => title(page, change, "will be forgotten: it leaves the state and is not destroyed"),
        Action::ForgetThenCreate => title(page, change, "must be replaced; the old object is forgotten, not destroyed"),
        Action::DeleteThenCreate | Action::CreateThenDelete => title(page, change, "must be replaced"),
    }
    // tfcmt looks for these two directly under the title.
    if let Some(from) = change.moved_from.as_ref().filter(|_| !only_moves) {
        remark(page, &format!("moved from {from}"));
    }
    if let Some(key) = page.import_key(change) {
        remark(page, &format!("imported from {key}"));
        if change.action.deletes() {
            remark(page, "warning: the imported object will be destroyed");
        }
    }
    if change.deposed.is_some() {
        remark(page, "left behind by a replacement that did not finish");
    }
    let causes = causes.of(change);
    let is_told = change.reason == Some(Reason::ReplaceByTriggers) && !causes.is_empty();
    if let Some(reason) = change.reason.filter(|_| !is_told).and_then(|reason| explain(reason, change)) {
        remark(page, &reason);
    }
    for cause in causes {
        remark(page, &format!("because {}", cause.clause));
        cause.chain.iter().for_each(|it| page.out.extend(["  #   ", &one_line(&page.scrubbed(it)), "\n"]));
    }
    if change.generated_config.is_some() {
        remark(page, "its configuration will be generated");
    }
    if let Some(item) = deferred {
        super::deferred::remarks(page, item, "in a later round, ");
    }
    let forgets = change.action == Action::Forget;
    let after = if forgets { &change.before } else { &change.after };
    object(page, change, after, forgets || change.import.is_some(), providers)
}

pub(super) fn object(
    page: &mut Page,
    change: &Change,
    after: &Value,
    whole: bool,
    providers: &Providers,
) -> Result<(), Diagnostics> {
    let resource = &change.address.resource;
    let schema = objects::schema(providers, &change.provider.config.provider, resource)?;
    symbol(page, change.action);
    page.resource(
        resource,
        &page.diff(&change.address, &schema.block, &change.before, after, &change.replace_paths),
        whole,
    );
    Ok(())
}

fn explain(reason: Reason, change: &Change) -> Option<String> {
    let address = &change.address;
    let key = &address.key;
    Some(match reason {
        // The causes name the attributes at fault.
        Reason::ReplaceBecauseCannotUpdate => return None,
        Reason::ReplaceBecauseTainted => "because it is tainted".to_owned(),
        Reason::ReplaceByRequest => "because -replace names it".to_owned(),
        Reason::ReplaceByTriggers => "because something in its replace_triggered_by changes".to_owned(),
        Reason::DeleteBecauseNoResourceConfig => format!("because the configuration has no {}", address.resource),
        Reason::DeleteBecauseNoModule => format!("because the configuration has no {}", address.module),
        Reason::DeleteBecauseNoMoveTarget => format!("because it was moved to {address}, which is not configured"),
        Reason::DeleteBecauseCountIndex => format!("because count no longer reaches {key}"),
        Reason::DeleteBecauseEachKey => format!("because for_each no longer has the key {key}"),
        Reason::DeleteBecauseEnabledFalse => "because enabled is false".to_owned(),
        Reason::DeleteBecauseWrongRepetition => match key {
            InstanceKey::None => "because the resource now has count or for_each".to_owned(),
            InstanceKey::Int(_) => "because the resource no longer has count".to_owned(),
            InstanceKey::String(_) => "because the resource no longer has for_each".to_owned(),
        },
        Reason::ReadBecauseConfigUnknown => "because its arguments are not known yet".to_owned(),
        Reason::ReadBecauseDependencyPending => "because something that it depends on will change".to_owned(),
        Reason::ReadBecauseCheckNested => "because a check block reads it again after the changes".to_owned(),
        Reason::ForgetBecauseDeclared => "because its block has destroy = false".to_owned(),
        Reason::ForgetBecauseStored => "because its block had destroy = false when it was last applied".to_owned(),
    })
}

/// Shows what changed outside: all of it in a refresh-only plan, and otherwise what the changes refer to. Returns
/// whether there was any.
fn drift(page: &mut Page, plan: &Plan, providers: &Providers) -> Result<bool, Diagnostics> {
    let shown = relevant_drift(plan, providers)?;
    if shown.is_empty() {
        return Ok(false);
    }
    let wording = Wording::of(page.style);
    headline(page, Ink::Cyan, "Note:", wording.drift);
    for (change, after) in &shown {
        drifted_object(page, change, after, providers)?;
    }
    let end = if plan.mode == PlanMode::RefreshOnly { wording.drift_ends_refresh } else { Some(wording.drift_ends) };
    if let Some(end) = end {
        paragraph(page, end);
        page.push("\n");
        page.paint(Ink::Faint, &"─".repeat(if page.style.width == 0 { 77 } else { page.style.width - 1 }));
        page.push("\n");
    }
    Ok(true)
}

/// The drift to show, each with as much of its new value as matters.
pub(super) fn relevant_drift<'a>(
    plan: &'a Plan,
    providers: &Providers,
) -> Result<Vec<(&'a Change, Value)>, Diagnostics> {
    if plan.drift.is_empty() {
        return Ok(Vec::new());
    }
    type Referent<'a> = (&'a ModuleInstance, &'a Resource, Option<&'a InstanceKey>);
    let mut relevant: FxHashMap<Referent<'_>, Vec<&[PathStep]>> = FxHashMap::default();
    for attribute in &plan.relevant {
        let referent = (&attribute.resource.module, &attribute.resource.resource, attribute.key.as_ref());
        relevant.entry(referent).or_default().push(&attribute.path.0);
    }

    let (mut drift, mut shown) = (Vec::from_iter(&plan.drift), Vec::new());
    drift.sort_by_key(|change| change.address.module.len());
    for change in drift {
        let address = &change.address;
        let after = if plan.mode == PlanMode::RefreshOnly {
            change.after.clone()
        } else {
            let referents = [None, Some(&address.key)].map(|key| (&address.module, &address.resource, key));
            let paths: Vec<_> = referents.iter().filter_map(|key| relevant.get(key)).flatten().copied().collect();
            if paths.is_empty() {
                continue;
            }
            // Narrowing may drop a new secret and keep its copy, so the copy is marked first.
            let schema = objects::schema(providers, &change.provider.config.provider, &address.resource)?;
            let after = Secrets::with_echoes_marked(&schema.block, &change.after);
            let after = diff::keep_relevant(&change.before, &after, &paths);
            if after == change.before && change.action != Action::Delete {
                continue;
            }
            after
        };
        shown.push((change, after));
    }
    Ok(shown)
}

pub(super) fn drifted_object(
    page: &mut Page,
    change: &Change,
    after: &Value,
    providers: &Providers,
) -> Result<(), Diagnostics> {
    match change.action {
        Action::NoOp => title(page, change, &format!("has moved to {}", change.address)),
        Action::Delete => title(page, change, "has been deleted"),
        _ => title(page, change, "has changed"),
    }
    if let Some(from) = change.moved_from.as_ref().filter(|_| change.action != Action::NoOp) {
        remark(page, &format!("moved from {from}"));
    }
    object(page, change, after, false, providers)
}

/// Returns whether any output changes.
pub(super) fn outputs(page: &mut Page, plan: &Plan) -> bool {
    let changed = plan.outputs.iter().filter(|(_, change)| change.action != Action::NoOp);
    let diffs: Vec<(Name, Diff)> = changed
        .map(|(name, change)| {
            let side =
                |value, sensitive, absent_in| (change.action != absent_in).then(|| page.output(value, sensitive));
            let before = side(&change.before, change.before_sensitive, Action::Create);
            let after = side(&change.after, change.after_sensitive, Action::Delete);
            let mut diff = page.output_diff(before.as_ref(), after.as_ref());
            if diff.edit == diff::Edit::Keep {
                // Only the type has changed, as from a tuple to a list.
                diff.edit = diff::Edit::Update;
            }
            (name.clone(), diff)
        })
        .collect();
    if !diffs.is_empty() {
        paragraph(page, "Changes to Outputs:");
        page.entries(&diffs, Keys::Attributes, Position { depth: 0, whole: false }, true);
    }
    !diffs.is_empty()
}
