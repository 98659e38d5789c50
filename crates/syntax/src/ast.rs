//! The syntax tree, shared by HCL's native and JSON forms.

use std::fmt;
use std::sync::OnceLock;

use ecow::EcoString;
use terrane_diag::{Result, Span};

use crate::json::BlockCache;

#[derive(Clone, Debug)]
pub struct Body {
    /// Only the JSON form can repeat a name: see [`Body::repeated_arguments`].
    pub attributes: Vec<Attribute>,
    pub blocks: Vec<Block>,
    /// Where to report something that is missing: the opening brace (in JSON the closing one), or the start of the file.
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Attribute {
    pub name: Ident,
    pub expr: Expr,
    pub span: Span,
    /// Present in the JSON form, where a schema may say that the property stands for blocks.
    pub(crate) json: Option<Box<BlockCache>>,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub kind: Ident,
    pub labels: Vec<Ident>,
    pub body: Body,
    /// The kind and the labels. In JSON, the first character of the value that holds the content.
    pub header: Span,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Ident {
    pub text: EcoString,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    Null,
    Bool(bool),
    Number(NumberLiteral),
    /// A quoted string or heredoc with no interpolation or directive.
    String(EcoString),
    /// A string of the JSON form: a template where expressions are allowed, and plain text elsewhere.
    JsonString(Box<JsonString>),
    /// Always gives a string.
    Template(Vec<TemplatePart>),
    /// A template that is one interpolation and nothing else. It gives that value unconverted.
    TemplateWrap(Box<Expr>),
    Tuple(Vec<Expr>),
    /// A bare name as a key is a `String`. A key such as `a.b` stays a `Traversal`, which only static uses accept.
    Object(Vec<ObjectItem>),
    /// A name and all the static steps after it.
    Traversal(Traversal),
    /// Static steps after anything else.
    Steps(Box<Expr>, Vec<Step>),
    /// A collection and a key that is not a literal.
    Index(Box<Expr>, Box<Expr>),
    Splat(Box<Splat>),
    /// The current element, within `Splat::each`.
    SplatItem,
    Call(Box<Call>),
    Unary(UnaryOp, Box<Expr>),
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    Conditional(Box<Conditional>),
    For(Box<For>),
    Parens(Box<Expr>),
    /// Stands in for text that did not parse. The parser has reported it.
    Invalid,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NumberLiteral {
    Int(i64),
    /// Any other number, as written.
    Text(EcoString),
}

#[derive(Clone, Debug)]
pub struct JsonString {
    pub text: EcoString,
    /// With the quotes.
    pub(crate) span: Span,
    pub(crate) template: OnceLock<Result<Expr>>,
    pub(crate) expression: OnceLock<Box<Result<Expr>>>,
}

#[derive(Clone, Debug)]
pub enum TemplatePart {
    /// With escapes, strip markers and heredoc indentation already applied.
    Text(EcoString),
    Interpolation(Expr),
    If(Box<TemplateIf>),
    For(Box<TemplateFor>),
}

#[derive(Clone, Debug)]
pub struct TemplateIf {
    pub condition: Expr,
    pub then: Vec<TemplatePart>,
    pub otherwise: Vec<TemplatePart>,
}

#[derive(Clone, Debug)]
pub struct TemplateFor {
    pub key_name: Option<EcoString>,
    pub value_name: EcoString,
    pub collection: Expr,
    pub body: Vec<TemplatePart>,
}

#[derive(Clone, Debug)]
pub struct ObjectItem {
    pub key: Expr,
    pub value: Expr,
}

#[derive(Clone, Debug)]
pub struct Traversal {
    pub root: Ident,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub kind: StepKind,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StepKind {
    /// `.name`
    Attribute(EcoString),
    /// `["key"]`
    Key(EcoString),
    /// `[0]` or `.0`
    Index(i64),
}

#[derive(Clone, Debug)]
pub struct Splat {
    pub source: Expr,
    pub each: Expr,
    /// The `[*]` or `.*`.
    pub marker: Span,
}

#[derive(Clone, Debug)]
pub struct Call {
    /// With any namespace, as in `provider::time::rfc3339_parse`.
    pub name: Ident,
    pub arguments: Vec<Expr>,
    /// The last argument is followed by `...`.
    pub expand_last: bool,
    pub close: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOp {
    Negate,
    Not,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOp {
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
}

#[derive(Clone, Debug)]
pub struct Conditional {
    pub condition: Expr,
    pub then: Expr,
    pub otherwise: Expr,
}

#[derive(Clone, Debug)]
pub struct For {
    pub key_name: Option<EcoString>,
    pub value_name: EcoString,
    pub collection: Expr,
    /// Present when the result is an object.
    pub key: Option<Expr>,
    pub value: Expr,
    pub condition: Option<Expr>,
    /// The value is followed by `...`.
    pub group: bool,
}

impl Attribute {
    /// An attribute of the native form.
    pub fn new(name: Ident, expr: Expr) -> Attribute {
        Attribute { span: name.span.to(&expr.span), name, expr, json: None }
    }
}

impl Expr {
    /// The name and static steps that this is, also when they are written inside a JSON string.
    pub fn as_traversal(&self) -> Option<&Traversal> {
        match &self.kind {
            ExprKind::Traversal(traversal) => Some(traversal),
            ExprKind::JsonString(string) => string.expression().ok()?.as_traversal(),
            _ => None,
        }
    }

    /// The single bare word that this is: a name, `null`, `true`, `false` or an unquoted object key.
    pub fn as_keyword(&self) -> Option<&str> {
        match &self.kind {
            ExprKind::Null | ExprKind::Bool(_) => Some(self.span.text()).filter(|word| crate::is_identifier(word)),
            ExprKind::String(text) if text == self.span.text() && crate::is_identifier(text) => Some(text),
            ExprKind::Traversal(traversal) if traversal.steps.is_empty() => Some(&traversal.root.text),
            ExprKind::JsonString(string) => Some(string.text.trim()).filter(|word| crate::is_identifier(word)),
            _ => None,
        }
    }

    /// Visits the expressions directly inside this one. That of a JSON string is its template, if it parses.
    pub fn children<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        match &self.kind {
            ExprKind::JsonString(string) if let Ok(template) = string.template() => visit(template),
            ExprKind::Template(parts) => template_children(parts, visit),
            ExprKind::TemplateWrap(inner)
            | ExprKind::Steps(inner, _)
            | ExprKind::Unary(_, inner)
            | ExprKind::Parens(inner) => visit(inner),
            ExprKind::Tuple(elements) => elements.iter().for_each(visit),
            ExprKind::Object(items) => items.iter().flat_map(|item| [&item.key, &item.value]).for_each(visit),
            ExprKind::Index(left, right) | ExprKind::Binary(_, left, right) => {
                visit(left);
                visit(right);
            }
            ExprKind::Splat(splat) => [&splat.source, &splat.each].into_iter().for_each(visit),
            ExprKind::Call(call) => call.arguments.iter().for_each(visit),
            ExprKind::Conditional(it) => [&it.condition, &it.then, &it.otherwise].into_iter().for_each(visit),
            ExprKind::For(it) => [Some(&it.collection), it.key.as_ref(), Some(&it.value), it.condition.as_ref()]
                .into_iter()
                .flatten()
                .for_each(visit),
            ExprKind::Null
            | ExprKind::Bool(_)
            | ExprKind::Number(_)
            | ExprKind::String(_)
            | ExprKind::JsonString(_)
            | ExprKind::Traversal(_)
            | ExprKind::SplatItem
            | ExprKind::Invalid => {}
        }
    }
}

fn template_children<'a>(parts: &'a [TemplatePart], visit: &mut impl FnMut(&'a Expr)) {
    for part in parts {
        match part {
            TemplatePart::Text(_) => {}
            TemplatePart::Interpolation(expr) => visit(expr),
            TemplatePart::If(directive) => {
                visit(&directive.condition);
                template_children(&directive.then, visit);
                template_children(&directive.otherwise, visit);
            }
            TemplatePart::For(directive) => {
                visit(&directive.collection);
                template_children(&directive.body, visit);
            }
        }
    }
}

impl Traversal {
    pub fn span(&self) -> Span {
        self.steps.last().map_or(self.root.span.clone(), |last| self.root.span.to(&last.span))
    }
}

impl fmt::Display for Traversal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.root.text)?;
        self.steps.iter().try_for_each(|step| step.kind.fmt(f))
    }
}

impl fmt::Display for StepKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            StepKind::Attribute(name) => write!(f, ".{name}"),
            StepKind::Key(key) => write!(f, "[{}]", crate::quote(key)),
            StepKind::Index(index) => write!(f, "[{index}]"),
        }
    }
}
