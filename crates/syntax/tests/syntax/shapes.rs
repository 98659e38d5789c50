//! Trees as text without their positions, to compare them. The fuzz targets use this file too.

use terrane_syntax::{Body, Expr, ExprKind, NumberLiteral, TemplatePart};

/// A tree in a form that shows its shape.
pub fn shape(expr: &Expr) -> String {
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

/// What formatting must keep of a file: its whole tree, but for the old spellings that mean the same as the new.
pub fn meaning(file: &Body) -> String {
    body_meaning(file, true, false)
}

fn body_meaning(body: &Body, is_file: bool, is_variable: bool) -> String {
    let mut text = String::new();
    for attribute in &body.attributes {
        let mut expr = &attribute.expr;
        while let ExprKind::TemplateWrap(inner) | ExprKind::Parens(inner) = &expr.kind {
            expr = inner;
        }
        let value = match expr.span.text() {
            _ if !is_variable || attribute.name.text != "type" => shape(expr),
            bare @ ("list" | "map" | "set") => format!("({bare} any)"),
            quoted @ ("\"list\"" | "\"map\"") => format!("({} string)", quoted.trim_matches('"')),
            "\"string\"" => "string".to_owned(),
            _ => shape(expr),
        };
        text += &format!("{} = {value}\n", attribute.name.text);
    }
    for block in &body.blocks {
        let labels: Vec<&str> = block.labels.iter().map(|label| label.text.as_str()).collect();
        let inside = body_meaning(&block.body, false, is_file && block.kind.text == "variable");
        text += &format!("{} {labels:?} {{\n{inside}}}\n", block.kind.text);
    }
    text
}
