//! Decoding a body to an object of the type that its schema implies.

use std::collections::BTreeMap;

use terrane_diag::{Diagnostic, Result, Span, did_you_mean};
use terrane_schema::{self as schema, NestedBlock, Nesting};
use terrane_syntax::{Attribute, Block, Body, Ident};
use terrane_value::{Marks, Name, Type, Value, convert, normalize};

use super::block_syntax::{allows_block_syntax, as_nested_block};
use super::{DYNAMIC, label_count};
use crate::Evaluator;
use crate::notes::{counted, quoted};

/// The circumstances in which a body is decoded.
#[derive(Clone, Copy)]
pub(super) struct Setting<'s> {
    /// The outermost schema, which decides whether attributes may be written as blocks.
    pub root: &'s schema::Block,
    /// The body stands for an unknown number of blocks. Its form is checked, but its arguments are unknown.
    pub placeholder: bool,
    /// Those of the `for_each` that generated this very block. Each of its arguments gets them.
    pub marks: Marks,
}

/// The decoded blocks of one type.
#[derive(Default)]
pub(super) struct Decoded {
    pub items: Vec<Item>,
    /// A `dynamic` block has an unknown `for_each`, so one item stands for any number.
    pub open_ended: bool,
}

pub(super) struct Item {
    pub label: Option<Name>,
    pub value: Value,
    pub header: Span,
}

/// What a body holds, by the name in the schema. `dynamic` blocks are among those of the type that they generate.
#[derive(Default)]
struct Content<'b> {
    arguments: BTreeMap<&'b str, &'b Attribute>,
    blocks: BTreeMap<&'b str, Vec<Written<'b>>>,
}

#[derive(Clone, Copy)]
enum Written<'b> {
    Static(&'b Block),
    Dynamic(&'b Block),
}

impl Evaluator<'_> {
    /// The object that `body` describes, with marks.
    pub fn decode(&mut self, body: &Body, schema: &schema::Block) -> Result<Value> {
        let value = self.decode_body(body, schema, Setting { root: schema, placeholder: false, marks: Marks::NONE });
        let value = self.bounded(value, &body.span);
        self.finish(value)
    }

    pub(super) fn decode_body(&mut self, body: &Body, schema: &schema::Block, setting: Setting) -> Value {
        self.depth += 1;
        let content = self.sort_content(body, schema, setting.root);
        let mut entries = Vec::with_capacity(schema.attributes.len() + schema.blocks.len());
        for (name, attribute) in &schema.attributes {
            let value = if let Some(written) = content.arguments.get(name.as_str()) {
                self.decode_argument(written, attribute, setting)
            } else if let Some(written) = content.blocks.get(name.as_str()) {
                self.decode_blocks_as_attribute(name, written, &attribute.ty, setting)
            } else {
                if attribute.required && !allows_block_syntax(attribute, setting.root) {
                    self.refuse(&body.span, "Argument missing", format!("This block must set {name:?}."));
                }
                Value::null(attribute.ty.clone())
            };
            entries.push((name.clone(), value));
        }
        for (name, nested) in &schema.blocks {
            let written = content.blocks.get(name.as_str()).map_or(&[][..], Vec::as_slice);
            let before = self.failures.count;
            let decoded = self.decode_blocks(written, nested, setting);
            if self.failures.count == before && !decoded.open_ended {
                self.check_count(name, &decoded.items, nested, body);
            }
            entries.push((name.clone(), self.assemble(name, decoded, nested)));
        }
        self.depth -= 1;
        Value::object(entries)
    }

    pub(super) fn refuse(&mut self, place: &Span, summary: &str, detail: String) {
        self.fail(|_| Diagnostic::error(summary, detail).at(place));
    }

    fn sort_content<'b>(&mut self, body: &'b Body, schema: &schema::Block, root: &schema::Block) -> Content<'b> {
        let mut content = Content::default();
        self.fail_with(body.repeated_arguments(|name| schema.attributes.contains_key(name)));
        for attribute in &body.attributes {
            let name = attribute.name.text.as_str();
            if schema.attributes.contains_key(name) {
                content.arguments.insert(name, attribute);
            } else if let Some(nested) = schema.blocks.get(name).filter(|_| attribute.is_json()) {
                match attribute.as_blocks(label_count(nested.nesting)) {
                    Ok(blocks) => content.blocks.entry(name).or_default().extend(blocks.iter().map(Written::Static)),
                    Err(errors) => _ = self.fail_with(errors),
                }
            } else {
                self.refuse_argument(attribute, schema);
            }
        }
        let has_json_blocks = !content.blocks.is_empty();
        for block in &body.blocks {
            let (name, written) = match block.labels.as_slice() {
                _ if block.kind.text != DYNAMIC => (&block.kind, Written::Static(block)),
                [name] => (name, Written::Dynamic(block)),
                _ => {
                    let detail = "A dynamic block takes one label: the type of the blocks that it generates.";
                    self.refuse(&block.header, "Wrong number of labels", detail.into());
                    continue;
                }
            };
            let text = name.text.as_str();
            let fits = schema.blocks.contains_key(text)
                || !content.arguments.contains_key(text)
                    && (content.blocks.contains_key(text)
                        || schema.attributes.get(text).is_some_and(|attribute| allows_block_syntax(attribute, root)));
            if fits {
                content.blocks.entry(text).or_default().push(written);
            } else {
                self.refuse_block(name, schema, &content);
            }
        }
        if has_json_blocks {
            for written in content.blocks.values_mut() {
                written.sort_by_key(|(Written::Static(block) | Written::Dynamic(block))| block.span.start);
            }
        }
        content
    }

    fn refuse_argument(&mut self, attribute: &Attribute, schema: &schema::Block) {
        let Ident { text: name, span } = &attribute.name;
        let detail = if schema.blocks.contains_key(name) {
            format!("{name:?} is a block here. Write {name} {{ ... }}, without the equals sign.")
        } else {
            let blocks = schema.blocks.keys().filter(|_| attribute.is_json());
            format!(
                "This block has no argument {name:?}.{}",
                did_you_mean(name, schema.attributes.keys().chain(blocks))
            )
        };
        self.refuse(span, "Unexpected argument", detail);
    }

    fn refuse_block(&mut self, kind: &Ident, schema: &schema::Block, content: &Content) {
        let name = &kind.text;
        let detail = if let Some(argument) = content.arguments.get(name.as_str()) {
            format!("{name:?} is already set as an argument at {}.", argument.name.span)
        } else if schema.attributes.contains_key(name) {
            format!("{name:?} is an argument here. Write {name} = ..., with an equals sign.")
        } else {
            format!("No block {name:?} belongs here.{}", did_you_mean(name, schema.blocks.keys()))
        };
        self.refuse(&kind.span, "Unexpected block", detail);
    }

    fn decode_argument(&mut self, written: &Attribute, attribute: &schema::Attribute, setting: Setting) -> Value {
        let unknown = || Value::unknown(attribute.ty.clone());
        let value = if setting.placeholder { None } else { self.eval_checked(&written.expr) };
        let converted = value.and_then(|value| {
            let ty = attribute.constraint();
            let report = |error| {
                self.fail_at(&written.expr, "Unsuitable value for argument", |this| {
                    let problem = this.conversion_problem(&value, &ty, &error);
                    format!("{:?} cannot take this value: {problem}.", written.name.text)
                });
            };
            convert(&value, &ty).map_err(report).ok()
        });
        converted.unwrap_or_else(unknown).with_marks(setting.marks | self.iterator_marks(&written.expr))
    }

    fn decode_blocks(&mut self, written: &[Written], nested: &NestedBlock, setting: Setting) -> Decoded {
        let mut decoded = Decoded::default();
        let labels = label_count(nested.nesting);
        for written in written {
            match written {
                Written::Dynamic(block) => self.expand_dynamic(block, nested, setting, &mut decoded),
                Written::Static(block) => match block.expect_labels(labels) {
                    Ok(()) => decoded.items.push(Item {
                        label: block.labels.first().map(|label| normalize(label.text.clone())),
                        value: self.decode_body(&block.body, &nested.block, Setting { marks: Marks::NONE, ..setting }),
                        header: block.header.clone(),
                    }),
                    Err(error) => _ = self.fail(|_| error),
                },
            }
        }
        decoded
    }

    fn decode_blocks_as_attribute(&mut self, name: &str, written: &[Written], ty: &Type, setting: Setting) -> Value {
        let nested = as_nested_block(ty);
        let mut decoded = self.decode_blocks(written, &nested, Setting { root: &nested.block, ..setting });
        if decoded.items.is_empty() {
            // Unlike `name = []`, no blocks leave the attribute unset.
            return Value::null(ty.clone());
        }
        // OpenTofu keeps the placeholder as an element. That is sound only in a set, where it may stand for any number.
        decoded.open_ended &= nested.nesting == Nesting::List;
        self.assemble(name, decoded, &nested)
    }

    fn check_count(&mut self, name: &str, items: &[Item], nested: &NestedBlock, parent: &Body) {
        let (min, max) = match nested.nesting {
            Nesting::Single | Nesting::Group => (usize::from(nested.min_items == 1), 1),
            Nesting::List | Nesting::Set => (nested.min_items, nested.max_items),
            Nesting::Map => return,
        };
        let blocks = |count| counted(count, &format!("{name:?} block"));
        if items.len() < min {
            self.refuse(&parent.span, "Too few blocks", format!("This block needs at least {}.", blocks(min)));
        } else if let Some(extra) = items.get(max).filter(|_| max > 0) {
            self.refuse(&extra.header, "Too many blocks", format!("There is room for only {} here.", blocks(max)));
        }
    }

    /// Blocks that may differ in type make a tuple or an object, and not a list or a map.
    fn assemble(&mut self, name: &str, decoded: Decoded, nested: &NestedBlock) -> Value {
        let Decoded { items, open_ended } = decoded;
        if open_ended && nested.nesting.is_collection() {
            return Value::unknown(nested.ty());
        }
        let ty = nested.block.ty();
        let values = |items: Vec<Item>| items.into_iter().map(|item| item.value).collect::<Vec<_>>();
        match nested.nesting {
            Nesting::Single | Nesting::Group => {
                items.into_iter().next().map_or_else(|| nested.empty_value(), |item| item.value)
            }
            Nesting::List if ty.has_dynamic() => Value::tuple(values(items)),
            Nesting::List => Value::list(ty, values(items)),
            Nesting::Set if ty.has_dynamic() && !items.is_empty() => {
                let (place, ty) = (items[0].header.clone(), Type::set(ty));
                convert(&Value::tuple(values(items)), &ty).unwrap_or_else(|_| {
                    let detail = format!("The {name:?} blocks form a set, so their arguments must agree in type.");
                    self.refuse(&place, "Blocks differ in type", detail);
                    Value::unknown(ty)
                })
            }
            Nesting::Set => Value::set(ty, values(items)),
            Nesting::Map => {
                let entries = self.by_label(name, items);
                if ty.has_dynamic() { Value::object(entries) } else { Value::map(ty, entries) }
            }
        }
    }

    fn by_label(&mut self, name: &str, items: Vec<Item>) -> BTreeMap<Name, Value> {
        let mut entries = BTreeMap::new();
        for Item { label, value, header } in items {
            let label = label.unwrap_or_default();
            if entries.insert(label.clone(), value).is_some() {
                let label = if self.among_secrets() { "this label".into() } else { quoted(&label) };
                self.refuse(&header, "Repeated label", format!("Another {name:?} block is already labelled {label}."));
            }
        }
        entries
    }
}
