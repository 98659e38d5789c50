//! The differences between the plans of two engines.

use terrane_review::compare::{Cause, Comparison, Side};

use super::plural;
use crate::escape::one_line;
use crate::style::{Ink, Style};

/// How many characters of a long value are shown, and how many of those come before the first that differs.
const EXCERPT: usize = 120;
const LEAD: usize = 30;

/// `engines` are their names, ours first.
pub fn differences(comparison: &Comparison<'_>, engines: [&str; 2], style: Style) -> String {
    let (mut out, width) = (String::new(), engines[0].len().max(engines[1].len()) + 1);
    for group in comparison.differences.chunk_by(|a, b| a.subject == b.subject) {
        out += &format!("\n{}\n", style.bold(&one_line(group[0].subject)));
        for difference in group {
            out += &format!("  {}", one_line(&difference.place()));
            let remark = match difference.cause {
                Cause::PlanTime => " (the same but for the time of each plan)",
                Cause::Volatile => &format!(" (also differs between two plans by {})", engines[0]),
                Cause::Unexplained if difference.is_only_in_marks() => " (the same value, but not equally sensitive)",
                Cause::Unexplained => "",
            };
            if !remark.is_empty() {
                style.paint(Ink::FAINT, remark, &mut out);
            }
            for (engine, text) in engines.iter().zip(excerpts(difference.sides().map(spelt))) {
                out += &format!("\n    {:width$} {}", format!("{engine}:"), one_line(&text));
            }
            out.push('\n');
        }
    }
    out
}

pub fn verdict(comparison: &Comparison<'_>, style: Style) -> String {
    let volatile = comparison.count(Cause::Volatile);
    let count = comparison.count(Cause::Unexplained) + volatile;
    if count == 0 {
        let but = if comparison.differences.is_empty() { "" } else { ", but for the time of each plan" };
        let heading = style.success(&format!("The plans agree{but}."));
        return format!("{heading} Instances, outputs and variables compared: {}.\n", comparison.compared);
    }
    let heading = style.failure(&format!("The plans differ in {count} place{}.", plural(count)));
    match volatile {
        0 => format!("{heading}\n"),
        _ => format!("{heading} In {volatile} the value changes from plan to plan, so it cannot be compared.\n"),
    }
}

fn spelt(side: Side<'_>) -> String {
    match side {
        Side::Words(words) => words.to_owned(),
        Side::Value(value) => {
            let rest = if value.is_wholly_known() { "" } else { " (partly known after apply)" };
            format!("{}{rest}", crate::json::value(value).trim_end())
        }
    }
}

/// Of long texts, the part where they begin to differ.
fn excerpts(texts: [String; 2]) -> [String; 2] {
    if texts.iter().all(|text| text.chars().count() <= EXCERPT) {
        return texts;
    }
    let skipped = texts[0].chars().zip(texts[1].chars()).take_while(|(a, b)| a == b).count().saturating_sub(LEAD);
    texts.map(|text| {
        let mut rest = text.chars().skip(skipped);
        let part: String = rest.by_ref().take(EXCERPT).collect();
        let dots = |is_cut| if is_cut { "..." } else { "" };
        format!("{}{part}{}", dots(skipped > 0), dots(rest.next().is_some()))
    })
}
