//! The syntax tree, shared by HCL's native and JSON forms.

use ecow::EcoString;
use terrane_diag::Span;

#[derive(Clone, Debug)]
pub struct Body {
    pub attributes: Vec<Attribute>,
    pub blocks: Vec<Block>,
    /// Where to report something that is missing: the opening brace, or the start of the file.
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Attribute {
    pub name: Ident,
    pub expr: Expr,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub kind: Ident,
    pub labels: Vec<Ident>,
    pub body: Body,
    /// The kind and the labels.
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
    /// A bare name as a key is a `String`.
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
