//! The functions that turn values into source text and back.

use std::fmt::Write;

use terrane_diag::{Diagnostics, Source};
use terrane_syntax::{is_identifier, parse_file};
use terrane_value::{Value, View, is_printable};
use unicode_segmentation::UnicodeSegmentation;

pub(super) fn decode_tfvars(content: &Value) -> Result<Value, String> {
    let (body, diagnostics) = parse_file(&Source::new("<tfvars>", content.as_str().unwrap_or_default()));
    diagnostics.into_result(()).map_err(first_error)?;
    if let Some(block) = body.blocks.first() {
        return Err(format!(
            "line {} starts a block, but only arguments are allowed",
            block.header.start_position().line
        ));
    }
    let entries = body.attributes.iter().map(|a| Ok((a.name.text.clone(), terrane_eval::constant(&a.expr)?)));
    entries.collect::<Result<Vec<_>, _>>().map(Value::object).map_err(first_error)
}

/// Only the summary, since the detail may quote the text, which may be sensitive.
fn first_error(diagnostics: Diagnostics) -> String {
    let error = diagnostics.into_iter().find(|diagnostic| diagnostic.is_error());
    let line = error.as_ref().and_then(|error| error.subject.as_ref()).map_or(1, |span| span.start_position().line);
    format!("line {line} is not valid in a variables file: {}", error.map(|error| error.summary).unwrap_or_default())
}

pub(super) fn encode_expr(value: &Value) -> Result<Value, String> {
    let mut lines = Lines::default();
    lines.value(value)?;
    Ok(Value::string(lines.laid_out()))
}

pub(super) fn encode_tfvars(value: &Value) -> Result<Value, String> {
    let View::Object(entries) = value.view() else {
        return Err(format!("an object is required, but this is a {}", value.ty().friendly_name()));
    };
    let mut lines = Lines::default();
    for (name, value) in entries {
        if !is_identifier(name) {
            return Err("each attribute name must be an identifier, to name a variable".into());
        }
        lines.entry(name, value)?;
    }
    Ok(Value::string(lines.laid_out()))
}

fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for (offset, c) in text.char_indices() {
        match c {
            '\n' | '\r' | '\t' | '"' | '\\' => quoted.extend(c.escape_default()),
            '$' | '%' if text[offset + 1..].starts_with('{') => quoted.extend([c, c]),
            _ if is_printable(c) => quoted.push(c),
            '\0'..='\u{ffff}' => _ = write!(quoted, "\\u{:04x}", c as u32),
            _ => _ = write!(quoted, "\\U{:08x}", c as u32),
        }
    }
    quoted + "\""
}

/// Source text on its way to the canonical layout. The formatter cannot do this: an object whose first key is `for`
/// is written as tofu writes it, which does not parse.
#[derive(Default)]
struct Lines {
    done: Vec<Line>,
    current: Line,
}

#[derive(Default)]
struct Line {
    key: Option<String>,
    text: String,
    /// Brackets opened less brackets closed.
    opens: isize,
}

impl Lines {
    fn end_line(&mut self) {
        self.done.push(std::mem::take(&mut self.current));
    }

    fn bracket(&mut self, bracket: char) {
        self.current.text.push(bracket);
        self.current.opens += if matches!(bracket, '[' | '{') { 1 } else { -1 };
    }

    fn entry(&mut self, name: &str, value: &Value) -> Result<(), String> {
        self.current.key = Some(if is_identifier(name) { name.into() } else { quote(name) });
        self.value(value).map(|()| self.end_line())
    }

    fn value(&mut self, value: &Value) -> Result<(), String> {
        match value.view() {
            View::Unknown => return Err("the value is not wholly known".into()),
            View::Null => self.current.text.push_str("null"),
            View::Bool(value) => _ = write!(self.current.text, "{value}"),
            View::Number(value) => _ = write!(self.current.text, "{value}"),
            View::String(text) => self.current.text.push_str(&quote(text)),
            View::List(items) | View::Set(items) | View::Tuple(items) => {
                self.bracket('[');
                for (index, item) in items.iter().enumerate() {
                    self.current.text.push_str(if index == 0 { "" } else { ", " });
                    self.value(item)?;
                }
                self.bracket(']');
            }
            View::Map(entries) | View::Object(entries) => {
                self.bracket('{');
                if !entries.is_empty() {
                    self.end_line();
                }
                entries.iter().try_for_each(|(name, item)| self.entry(name, item))?;
                self.bracket('}');
            }
        }
        Ok(())
    }

    fn laid_out(mut self) -> String {
        self.end_line();
        let width = |line: &Line| line.key.as_ref().map_or(0, |key| key.graphemes(true).count());
        let aligns = |line: &Line| line.key.is_some() && line.opens == 0;
        // Each level of indentation lasts until all the brackets of the line that began it are closed.
        let mut levels: Vec<isize> = Vec::new();
        let mut texts = Vec::new();
        for group in self.done.chunk_by(|a, b| aligns(a) && aligns(b)) {
            let widest = group.iter().map(width).max().unwrap_or(0);
            for line in group {
                let mut closing = -line.opens;
                while let Some(level) = levels.pop_if(|_| closing > 0) {
                    levels.extend((level > closing).then_some(level - closing));
                    closing -= level;
                }
                let key = line.key.as_ref().map(|key| format!("{key}{} = ", " ".repeat(widest - width(line))));
                texts.push(format!("{}{}{}", "  ".repeat(levels.len()), key.unwrap_or_default(), line.text));
                levels.extend((line.opens > 0).then_some(line.opens));
            }
        }
        texts.join("\n")
    }
}
