//! Small texts and what they parse to. Expected strings and formatted text were recorded from OpenTofu 1.11.5.

mod bodies;
mod expressions;
mod formatting;
mod hostile;
mod json;
mod templates;

use terrane_diag::{Diagnostics, Source};
use terrane_syntax::{Body, Expr, ExprKind, NumberLiteral, TemplatePart, parse_file};

fn source(text: &str) -> &'static Source {
    Source::new("main.tf", text)
}

fn body(text: &str) -> Body {
    let (body, diagnostics) = parse_file(source(text));
    assert!(diagnostics.is_empty(), "{text}\n{diagnostics}");
    body
}

/// The expression as the value of an argument, where line breaks matter.
fn value(text: &str) -> Expr {
    body(&format!("v = {text}\n")).attributes.remove(0).expr
}

/// The summary of each error and the text that it points at.
fn faults(diagnostics: &Diagnostics) -> Vec<(&str, &'static str)> {
    diagnostics.iter().map(|fault| (fault.summary.as_str(), fault.subject.map_or("", |span| span.text()))).collect()
}

#[track_caller]
fn assert_refused(text: &str, summary: &str, at: &str) {
    assert_eq!(faults(&parse_file(source(text)).1), [(summary, at)], "{text}");
}

/// A tree in a form that shows its shape.
fn shape(expr: &Expr) -> String {
    let mut children = Vec::new();
    expr.children(&mut |child| children.push(shape(child)));
    let head = match &expr.kind {
        ExprKind::Null => return "null".to_owned(),
        ExprKind::Bool(value) => return value.to_string(),
        ExprKind::Number(NumberLiteral::Int(value)) => return value.to_string(),
        ExprKind::Number(NumberLiteral::Text(text)) => return format!("#{text}"),
        ExprKind::String(text) => return format!("{text:?}"),
        ExprKind::JsonString(string) => return format!("json{:?}", string.text),
        ExprKind::Traversal(traversal) => return traversal.to_string(),
        ExprKind::SplatItem => return "@".to_owned(),
        ExprKind::Invalid => return "?".to_owned(),
        ExprKind::Template(parts) => return template_shape(parts),
        ExprKind::TemplateWrap(_) => "wrap".to_owned(),
        ExprKind::Tuple(_) => "tuple".to_owned(),
        ExprKind::Object(_) => "object".to_owned(),
        ExprKind::Steps(_, steps) => steps.iter().map(|step| step.kind.to_string()).collect(),
        ExprKind::Index(..) => "index".to_owned(),
        ExprKind::Splat(_) => "splat".to_owned(),
        ExprKind::Call(call) => format!("{}{}", call.name.text, if call.expand_last { "..." } else { "" }),
        ExprKind::Unary(operator, _) => format!("{operator:?}"),
        ExprKind::Binary(operator, ..) => format!("{operator:?}"),
        ExprKind::Conditional(_) => "if".to_owned(),
        ExprKind::For(it) => {
            format!(
                "for {},{}{}",
                it.key_name.as_deref().unwrap_or(""),
                it.value_name,
                if it.group { "..." } else { "" }
            )
        }
        ExprKind::Parens(_) => "parens".to_owned(),
    };
    format!("({head} {})", children.join(" "))
}

fn template_shape(parts: &[TemplatePart]) -> String {
    let part = |part: &TemplatePart| match part {
        TemplatePart::Text(text) => format!("{text:?}"),
        TemplatePart::Interpolation(expr) => shape(expr),
        TemplatePart::If(it) => {
            format!("(if {} {} {})", shape(&it.condition), template_shape(&it.then), template_shape(&it.otherwise))
        }
        TemplatePart::For(it) => {
            format!("(for {} {} {})", it.value_name, shape(&it.collection), template_shape(&it.body))
        }
    };
    format!("<{}>", parts.iter().map(part).collect::<Vec<_>>().join(" "))
}

#[track_caller]
fn assert_shapes(cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        assert_eq!(shape(&value(text)), *expected, "{text}");
    }
}
