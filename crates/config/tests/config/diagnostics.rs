//! Runs the files in `cases/`. A line `=== TITLE` starts a case, and `<- SUMMARY` marks each line that must be reported.
//!
//! OpenTofu 1.11.5 reports errors on the same lines, where it gives a line, unless the title says otherwise.

use std::collections::BTreeSet;

use terrane_config::{Config, Inputs};

use crate::{Folders, split_files};

fn run(cases: &str) {
    let mut failures = Vec::new();
    for case in cases.split("=== ").skip(1) {
        let (title, text) = case.split_once('\n').unwrap();
        let mut expected = BTreeSet::new();
        for (name, lines) in split_files(text) {
            for (number, line) in (1..).zip(lines) {
                let summaries = line.split_once(" <- ").into_iter().flat_map(|(_, marks)| marks.split(", "));
                expected.extend(summaries.map(|summary| format!("{name}:{number}: {summary}")));
            }
        }
        let unmarked: Vec<_> = text.lines().filter_map(|line| line.split(" <- ").next()).collect();
        let (config, diagnostics) = Config::load(&Folders::new(&unmarked.join("\n")), &Inputs::default(), "default");
        assert_eq!(config.is_none(), diagnostics.has_errors(), "{title}");
        let found = diagnostics.iter().map(|diagnostic| {
            let span = diagnostic.subject.unwrap();
            let severity = if diagnostic.is_error() { "" } else { "warning: " };
            format!("{}:{}: {severity}{}", span.source.name(), span.start_position().line, diagnostic.summary)
        });
        if found.collect::<BTreeSet<_>>() != expected {
            failures.push(format!("{title}\nexpected: {expected:#?}\nfound:\n{diagnostics}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

#[test]
fn blocks() {
    run(include_str!("cases/blocks.txt"));
}

#[test]
fn resources() {
    run(include_str!("cases/resources.txt"));
}

#[test]
fn overrides() {
    run(include_str!("cases/overrides.txt"));
}

#[test]
fn modules() {
    run(include_str!("cases/modules.txt"));
}

#[test]
fn providers() {
    run(include_str!("cases/providers.txt"));
}

#[test]
fn refactoring() {
    run(include_str!("cases/refactoring.txt"));
}
