//! HCL's JSON form: what a JSON value means as a body, as blocks, as a template or as an expression.

mod reader;

use std::sync::OnceLock;

use terrane_diag::{Diagnostic, Diagnostics, Result, Source, Span};

use crate::parser::Input;
use crate::{Attribute, Block, Body, Expr, ExprKind, Ident, JsonString, ObjectItem};

/// No kind of block has more labels than `resource`.
const MAX_LABELS: usize = 2;

/// What a property gives as blocks, by the number of labels asked for.
#[derive(Clone, Debug, Default)]
pub(crate) struct BlockCache([OnceLock<Result<Vec<Block>>>; MAX_LABELS + 1]);

/// Parses a file in the JSON form. Every property becomes an attribute: see [`Attribute::as_blocks`].
pub fn parse_json_file(source: &Source) -> (Body, Diagnostics) {
    let mut diagnostics = Diagnostics::new();
    let mut body = Body::empty(&source.span(0, 0));
    if let Some(root) = diagnostics.keep(reader::read(source)) {
        let objects = match root.kind {
            ExprKind::Tuple(objects) => objects,
            _ => vec![root],
        };
        for object in objects {
            match object.kind {
                ExprKind::Object(items) => body.attributes.extend(items.into_iter().filter_map(attribute)),
                _ => diagnostics.push(not_an_object("the content of the file", &object.span)),
            }
        }
    }
    (body, diagnostics)
}

impl Attribute {
    pub fn is_json(&self) -> bool {
        self.json.is_some()
    }

    /// Reads a JSON property as blocks: one level of object for each label, then a body or an array of bodies.
    pub fn as_blocks(&self, labels: usize) -> Result<&[Block]> {
        let Some(cache) = self.json.as_ref().and_then(|cache| cache.0.get(labels)) else {
            let detail = format!("{:?} is a kind of block. Write it without `=`.", self.name.text);
            return Err(Diagnostic::error("Argument in place of a block", detail).at(&self.name.span).into());
        };
        let blocks = cache.get_or_init(|| {
            let mut blocks = Vec::new();
            collect_blocks(&self.name, &mut Vec::new(), labels, &self.expr, &mut blocks)?;
            Ok(blocks)
        });
        blocks.as_deref().map_err(Clone::clone)
    }
}

impl JsonString {
    /// The string as a template, which is what it means wherever an expression is allowed.
    pub fn template(&self) -> Result<&Expr> {
        let parsed = self.template.get_or_init(|| match self.text.contains('{') {
            true => self.parse(|input| input.template()),
            false => Ok(Expr { kind: ExprKind::String(self.text.clone()), span: self.span.clone() }),
        });
        parsed.as_ref().map_err(Clone::clone)
    }

    /// The string as native syntax, which is what it means for references and types.
    pub fn expression(&self) -> Result<&Expr> {
        let parsed = self.expression.get_or_init(|| Box::new(self.parse(|input| input.expression())));
        parsed.as_ref().as_ref().map_err(Clone::clone)
    }

    fn parse(&self, parse: impl FnOnce(Input<'_>) -> Result<Expr>) -> Result<Expr> {
        parse(Input { source: &self.span.source, text: &self.text, anchors: &reader::anchors(&self.span) })
    }
}

fn key_name(key: &Expr) -> Ident {
    let ExprKind::JsonString(string) = &key.kind else { unreachable!("the reader gives only strings as keys") };
    Ident { text: string.text.clone(), span: key.span.clone() }
}

/// Nothing for the property `//`, which is a comment in a body (but not in a value).
fn attribute(ObjectItem { key, value }: ObjectItem) -> Option<Attribute> {
    let name = key_name(&key);
    (name.text != "//").then(|| Attribute { json: Some(Box::default()), ..Attribute::new(name, value) })
}

/// The properties of an object, or of all the objects in an array.
fn properties<'a>(value: &'a Expr, role: &dyn Fn() -> String) -> Result<Vec<&'a ObjectItem>, Diagnostic> {
    let objects = match &value.kind {
        ExprKind::Null => &[],
        ExprKind::Tuple(objects) => &objects[..],
        _ => std::slice::from_ref(value),
    };
    let mut found = Vec::new();
    for object in objects {
        let ExprKind::Object(items) = &object.kind else { return Err(not_an_object(&role(), &object.span)) };
        found.extend(items);
    }
    Ok(found)
}

fn collect_blocks(
    kind: &Ident,
    labels: &mut Vec<Ident>,
    wanted: usize,
    value: &Expr,
    blocks: &mut Vec<Block>,
) -> Result<(), Diagnostic> {
    if labels.len() < wanted {
        let labelled = properties(value, &|| format!("the labels of {:?} blocks", kind.text))?;
        if labelled.is_empty() {
            let detail = format!("A {:?} block needs a label here: a property whose name is the label.", kind.text);
            return Err(Diagnostic::error("Too few block labels", detail).at(&value.span));
        }
        for item in labelled {
            labels.push(key_name(&item.key));
            collect_blocks(kind, labels, wanted, &item.value, blocks)?;
            labels.pop();
        }
        return Ok(());
    }
    let (contents, in_array) = match &value.kind {
        ExprKind::Null => return Ok(()),
        ExprKind::Tuple(contents) => (&contents[..], true),
        _ => (std::slice::from_ref(value), false),
    };
    // As in tofu: the opening brace, or the bracket that all the blocks of an array share.
    let header = value.span.with_range(value.span.start, value.span.start + 1);
    for content in contents {
        let body = block_body(kind, content)?;
        let span = if in_array { content.span.clone() } else { labels.last().unwrap_or(kind).span.to(&content.span) };
        blocks.push(Block { kind: kind.clone(), labels: labels.clone(), body, header: header.clone(), span });
    }
    Ok(())
}

fn block_body(kind: &Ident, content: &Expr) -> Result<Body, Diagnostic> {
    let mut body = Body::empty(&content.span.with_range(content.span.end - 1, content.span.end));
    for item in properties(content, &|| format!("the content of a {:?} block", kind.text))? {
        let Some(attribute) = attribute(item.clone()) else { continue };
        match dynamic_blocks(kind, &attribute) {
            Some(blocks) => body.blocks.extend(blocks),
            None => body.attributes.push(attribute),
        }
    }
    Ok(body)
}

/// `dynamic` is not reserved: a local value or a module's variable may have that name, so its shape decides.
fn dynamic_blocks(parent: &Ident, attribute: &Attribute) -> Option<Vec<Block>> {
    if attribute.name.text != "dynamic" || matches!(parent.text.as_str(), "locals" | "module" | "variables") {
        return None;
    }
    let mut blocks = Vec::new();
    collect_blocks(&attribute.name, &mut Vec::new(), 1, &attribute.expr, &mut blocks).ok()?;
    let is_generator = |block: &Block| ["for_each", "content"].iter().any(|name| block.body.attribute(name).is_some());
    blocks.iter().all(is_generator).then_some(blocks)
}

fn not_an_object(role: &str, span: &Span) -> Diagnostic {
    Diagnostic::error("JSON object expected", format!("Write {role} as an object or an array of objects.")).at(span)
}
