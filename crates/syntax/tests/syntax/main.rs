//! Small texts and what they parse to. Expected strings and formatted text were recorded from OpenTofu 1.11.5.

mod bodies;
mod expressions;
mod formatting;
mod hostile;
mod json;
mod random_files;
mod shapes;
mod templates;

use terrane_diag::{Diagnostics, Source};
use terrane_syntax::{Body, Expr, parse_file};

use shapes::shape;

fn source(text: &str) -> Source {
    Source::new("main.tf", text)
}

fn body(text: &str) -> Body {
    let (body, diagnostics) = parse_file(&source(text));
    assert!(diagnostics.is_empty(), "{text}\n{diagnostics}");
    body
}

/// The expression as the value of an argument, where line breaks matter.
fn value(text: &str) -> Expr {
    body(&format!("v = {text}\n")).attributes.remove(0).expr
}

/// The summary of each error and the text that it points at.
fn faults(diagnostics: &Diagnostics) -> Vec<(&str, &str)> {
    diagnostics
        .iter()
        .map(|fault| (fault.summary.as_str(), fault.subject.as_ref().map_or("", |span| span.text())))
        .collect()
}

#[track_caller]
fn assert_refused(text: &str, summary: &str, at: &str) {
    assert_eq!(faults(&parse_file(&source(text)).1), [(summary, at)], "{text}");
}

#[track_caller]
fn assert_shapes(cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        assert_eq!(shape(&value(text)), *expected, "{text}");
    }
}
