//! HCL's JSON form: properties as arguments and as blocks, and strings as templates and as expressions.

#![no_main]

use terrane_diag::Diagnostics;
use terrane_fuzz::{check_errors, check_span, check_spans_in};
use terrane_syntax::{Body, Expr, ExprKind, decode_text, parse_json_file};

/// Every level is read in three ways, so the work grows fast with this.
const BLOCK_DEPTH: usize = 3;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut errors = Diagnostics::new();
    if let Some(source) = &errors.keep(decode_text("main.tf.json", bytes.to_vec())) {
        let (body, faults) = parse_json_file(source);
        errors.extend(faults);
        for attribute in &body.attributes {
            check_spans_in(&attribute.expr);
            strings(&attribute.expr, &mut errors);
        }
        blocks(&body, BLOCK_DEPTH, &mut errors);
    }
    check_errors(&errors);
});

fn blocks(body: &Body, depth: usize, errors: &mut Diagnostics) {
    check_span(&body.span);
    for attribute in body.attributes.iter().filter(|_| depth > 0) {
        for labels in 0..3 {
            for block in errors.keep(attribute.as_blocks(labels)).unwrap_or_default() {
                assert_eq!(block.labels.len(), labels);
                check_span(&block.header);
                check_span(&block.span);
                blocks(&block.body, depth - 1, errors);
            }
        }
    }
}

fn strings(expr: &Expr, errors: &mut Diagnostics) {
    let ExprKind::JsonString(string) = &expr.kind else {
        return expr.children(&mut |child| strings(child, errors));
    };
    errors.keep(string.template());
    errors.keep(string.expression()).into_iter().for_each(check_spans_in);
}
