//! What several fuzz targets share.

use std::path::Path;
use std::sync::LazyLock;

use tempfile::TempDir;
use terrane_diag::{Diagnostics, Span};
use terrane_syntax::Expr;

/// A folder for the readers that take only files. It is never removed: `run` sets `TMPDIR` to one that is.
pub fn scratch() -> &'static Path {
    static FOLDER: LazyLock<TempDir> = LazyLock::new(|| TempDir::new().expect("TMPDIR is writable"));
    FOLDER.path()
}

/// A span lies within its source and cuts no character.
pub fn check_span(span: &Span) {
    let range = span.start as usize..span.end as usize;
    assert!(span.source.text().get(range.clone()).is_some(), "the span {range:?} is not in its source");
}

pub fn check_spans_in(expr: &Expr) {
    check_span(&expr.span);
    expr.children(&mut check_spans_in);
}

/// Each error has a summary, and any place that it names can be shown.
pub fn check_errors(errors: &Diagnostics) {
    for error in errors.iter() {
        assert!(!error.summary.is_empty());
        if let Some(span) = &error.subject {
            check_span(span);
            assert!(span.start_position().line <= span.end_position().line);
        }
    }
}
