//! Runs the files in `cases/`. A line `=== TITLE` starts a case, and `<- SUMMARY` marks each line that must be reported.
//!
//! OpenTofu 1.11.5 reports errors on the same lines, where it gives a line, unless the title says otherwise.

use std::collections::BTreeSet;

use terrane_config::{Config, Inputs};

use crate::{Folders, outside, split_files};

const CASES: [&str; 6] = [
    include_str!("cases/blocks.txt"),
    include_str!("cases/modules.txt"),
    include_str!("cases/overrides.txt"),
    include_str!("cases/providers.txt"),
    include_str!("cases/refactoring.txt"),
    include_str!("cases/resources.txt"),
];

fn cases() -> impl Iterator<Item = (&'static str, &'static str)> {
    CASES.iter().flat_map(|file| file.split("=== ").skip(1)).map(|case| case.split_once('\n').unwrap())
}

fn unmarked(text: &str) -> String {
    text.lines().filter_map(|line| line.split(" <- ").next()).collect::<Vec<_>>().join("\n")
}

#[test]
fn faults_are_reported_on_their_lines() {
    let mut failures = Vec::new();
    for (title, text) in cases() {
        let mut expected = BTreeSet::new();
        for (name, lines) in split_files(text) {
            for (number, line) in (1..).zip(lines) {
                let summaries = line.split_once(" <- ").into_iter().flat_map(|(_, marks)| marks.split(", "));
                expected.extend(summaries.map(|summary| format!("{name}:{number}: {summary}")));
            }
        }
        let (config, diagnostics) =
            Config::load(&Folders::new(&unmarked(text)), outside(&Inputs::default(), "default"));
        assert_eq!(config.is_none(), diagnostics.has_errors(), "{title}");
        let found = diagnostics.iter().map(|diagnostic| {
            let span = diagnostic.subject.as_ref().unwrap();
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
fn damaged_text_gives_a_configuration_or_an_error_with_a_place() {
    const NOISE: [&str; 12] = ["", "null", "[]", "{}", "\"\"", "1", "var.a", "module", "a[0]", "\n", "{", "\"${a}\""];
    let mut random = fastrand::Rng::with_seed(1);
    for (_, text) in cases() {
        let text = unmarked(text);
        let words: Vec<_> = text.split(' ').collect();
        for _ in 0..40 {
            let mut damaged = words.clone();
            damaged[random.usize(..words.len())] = NOISE[random.usize(..NOISE.len())];
            let damaged = damaged.join(" ");
            let (config, diagnostics) = Config::load(&Folders::new(&damaged), outside(&Inputs::default(), "default"));
            assert_eq!(config.is_none(), diagnostics.has_errors(), "{damaged}");
            assert!(diagnostics.iter().all(|diagnostic| diagnostic.subject.is_some()), "{damaged}");
        }
    }
}
