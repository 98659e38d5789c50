//! Errors and warnings in each form.

use serde_json::json;
use terrane_diag::{Diagnostic, Source, Span, ValueNote};
use terrane_render::{Style, text};

use crate::fixture::check;

/// As the program prints them by default.
fn all_shown(diagnostics: &[Diagnostic], style: Style) -> String {
    let consolidated = text::consolidate(diagnostics, terrane_diag::Severity::Warning);
    consolidated.iter().map(|each| text::diagnostic(each, style)).collect()
}

fn find(text: &str, subject: &str) -> Span {
    let start = text.find(subject).unwrap();
    Source::new("main.tf", text).span(start, start + subject.len())
}

fn failure() -> Diagnostic {
    let subject = find("resource \"a\" \"b\" {\n\tx = \"é\" + var.v\n}\n", "var.v");
    let values = vec![ValueNote { traversal: "var.v".into(), statement: "is \"a\"".into() }];
    Diagnostic { values, ..Diagnostic::error("Bad operand", "A number is needed.").at(&subject).about("a.b") }
}

#[test]
fn text_shows_the_place_the_source_and_the_values() {
    check(
        &all_shown(&[failure()], Style::PLAIN),
        r#"

Error: Bad operand

  with a.b,
  on main.tf line 2, in resource "a" "b":
   2:     x = "é" + var.v
                    ^^^^^
    ├────────────────
    │ var.v is "a"

A number is needed.
"#,
    );
    assert!(
        all_shown(&[failure()], Style { color: true, width: 80, ..Style::PLAIN }).contains("+ \x1b[4mvar.v\x1b[0m\n")
    );
}

#[test]
fn json_has_the_range_and_the_snippet() {
    let report: serde_json::Value = serde_json::from_str(&terrane_render::json::validation(&[failure()])).unwrap();
    let diagnostic = json!({
        "severity": "error", "summary": "Bad operand", "detail": "A number is needed.", "address": "a.b",
        "range": {
            "filename": "main.tf",
            "start": {"line": 2, "column": 12, "byte": 31}, "end": {"line": 2, "column": 17, "byte": 36},
        },
        "snippet": {
            "context": "resource \"a\" \"b\"", "code": "\tx = \"é\" + var.v", "start_line": 2,
            "highlight_start_offset": 12, "highlight_end_offset": 17,
            "values": [{"traversal": "var.v", "statement": "is \"a\""}],
        },
    });
    let expected = json!({"format_version": "1.0", "valid": false, "error_count": 1, "warning_count": 0, "diagnostics": [diagnostic]});
    assert_eq!(report, expected);
}

#[test]
fn repeated_warnings_are_counted_and_errors_are_not() {
    let warning = |subject| Diagnostic::warning("Old", "Use the new one.").at(&find("a = 1\nb = 2\n", subject));
    let warnings = [warning("a"), warning("b"), Diagnostic::warning("Elsewhere", ""), warning("2")];
    let full = all_shown(&warnings, Style::PLAIN);
    assert_eq!(full.matches("Warning: Old").count(), 1);
    assert!(full.contains("Use the new one.\n\n(and 2 more warnings like this)\n"));
    assert!(
        text::compact_warnings(&warnings, Style::PLAIN)
            .contains("- Old\n  on main.tf line 1 (and 2 more)\n- Elsewhere\n")
    );
    assert_eq!(all_shown(&[failure(), failure()], Style::PLAIN).matches("Error:").count(), 2);
}

#[test]
fn huge_subjects_are_cut() {
    let source = format!("a = [{}{}]", "1, ".repeat(9000), "\n2,".repeat(9000));
    let shown = text::diagnostic(&Diagnostic::error("Big", "").at(&find(&source, &source[4..])), Style::PLAIN);
    assert!(shown.len() < 1000 && shown.ends_with("(8989 more lines)\n"), "{shown}");
}

#[test]
fn any_range_is_shown_and_no_control_character_passes() {
    let source = Source::new("\x1b.tf", "é = \"\x1b[2J\"\r\n\n# 界\u{9b}");
    for start in 0..source.text().len() + 3 {
        for end in 0..source.text().len() + 3 {
            let error = Diagnostic::error("a\x1b", "b\x07").at(&source.span(start, end)).about("c\r");
            let shown = text::diagnostic(&error, Style::PLAIN);
            assert!(shown.contains('^') && !shown.contains(|c: char| c.is_control() && c != '\n'), "{shown:?}");
            assert!(serde_json::from_str::<serde_json::Value>(&terrane_render::json::validation(&[error])).is_ok());
        }
    }
}
