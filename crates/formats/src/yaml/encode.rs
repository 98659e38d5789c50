//! Writes YAML byte for byte as OpenTofu does, since a changed byte of user data replaces a server.
//!
//! Collections are in block style. Text with line feeds is a literal block where that is exact, and all other text is
//! double-quoted and folded at a space once a line is too long.

use terrane_value::{MAX_STRING_BYTES, Value, View};

const FOLD_AFTER_COLUMN: usize = 80;
/// A longer key is introduced by `?`.
const LONGEST_SIMPLE_KEY: usize = 128;

/// `None` if any part of the value is unknown. Marks are ignored.
///
/// Text that is longer than a string may be is not complete.
pub fn encode(value: &Value) -> Option<String> {
    if !value.is_wholly_known() {
        return None;
    }
    let mut writer = Writer { out: String::new(), column: 0 };
    writer.node(value, Place::Root);
    writer.start_line(0);
    if matches!(value.view(), View::Null | View::Bool(_) | View::Number(_)) {
        writer.out += "...\n";
    }
    Some(writer.out)
}

/// What precedes a node on its line, with the indent of the collection that holds it.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Root,
    /// After `key:`.
    Value(usize),
    /// After a `-`, `?` or `:` that opens the line, so that a collection can start right there.
    Item(usize),
}

struct Writer {
    out: String,
    column: usize,
}

fn is_line_break(c: char) -> bool {
    matches!(c, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

/// Tabs and characters beyond the Basic Multilingual Plane do not count.
fn is_printable(c: char) -> bool {
    matches!(c, '\n' | ' '..='~' | '\u{a0}'..='\u{fefe}' | '\u{ff00}'..='\u{fffd}')
}

fn fits_literal_block(text: &str) -> bool {
    text.contains('\n') && text.chars().all(is_printable) && !text.split(is_line_break).any(|line| line.ends_with(' '))
}

impl Writer {
    fn write(&mut self, text: &str) {
        self.out += text;
        self.column += text.chars().count();
    }

    fn is_full(&self) -> bool {
        self.out.len() > MAX_STRING_BYTES
    }

    fn start_line(&mut self, indent: usize) {
        if self.is_full() {
            return;
        }
        if self.column > 0 {
            self.out.push('\n');
        }
        self.out.extend(std::iter::repeat_n(' ', indent));
        self.column = indent;
    }

    fn separate(&mut self, place: Place) {
        if place != Place::Root {
            self.write(" ");
        }
    }

    fn word(&mut self, word: &str, place: Place) {
        self.separate(place);
        self.write(word);
    }

    fn start_item(&mut self, index: usize, place: Place, indent: usize) {
        match place {
            Place::Item(_) if index == 0 => self.write(" "),
            _ => self.start_line(indent),
        }
    }

    fn node(&mut self, value: &Value, place: Place) {
        let deeper = match place {
            Place::Root => 0,
            Place::Value(indent) | Place::Item(indent) => indent + 2,
        };
        match value.view() {
            _ if self.is_full() => {}
            View::Null | View::Unknown => self.word("null", place),
            View::Bool(truth) => self.word(if truth { "true" } else { "false" }, place),
            View::Number(number) => self.word(&number.to_string(), place),
            View::String(text) => self.string(text, place, deeper.max(2)),
            View::List([]) | View::Set([]) | View::Tuple([]) => self.word("[]", place),
            View::Map([]) | View::Object([]) => self.word("{}", place),
            View::List(elements) | View::Set(elements) | View::Tuple(elements) => {
                // The dashes under a key line up with the key.
                let indent = if let Place::Value(indent) = place { indent } else { deeper };
                for (index, element) in elements.iter().enumerate() {
                    self.start_item(index, place, indent);
                    self.write("-");
                    self.node(element, Place::Item(indent));
                }
            }
            View::Map(entries) | View::Object(entries) => {
                for (index, (key, value)) in entries.iter().enumerate() {
                    self.start_item(index, place, deeper);
                    self.entry(key, value, deeper);
                }
            }
        }
    }

    fn entry(&mut self, key: &str, value: &Value, indent: usize) {
        if key.len() <= LONGEST_SIMPLE_KEY && !key.contains(is_line_break) {
            self.quoted(key, None);
            self.write(":");
            self.node(value, Place::Value(indent));
        } else {
            self.write("?");
            self.string(key, Place::Item(indent), indent + 2);
            self.start_line(indent);
            self.write(":");
            self.node(value, Place::Item(indent));
        }
    }

    fn string(&mut self, text: &str, place: Place, indent: usize) {
        self.separate(place);
        if fits_literal_block(text) { self.literal_block(text, indent) } else { self.quoted(text, Some(indent)) }
    }

    fn literal_block(&mut self, text: &str, indent: usize) {
        self.write(if text.starts_with(|c| c == ' ' || is_line_break(c)) { "|2" } else { "|" });
        self.write(match text.strip_suffix(is_line_break) {
            None => "-",
            Some(rest) if rest.is_empty() || rest.ends_with(is_line_break) => "+",
            Some(_) => "",
        });
        self.start_line(0);
        for line in text.split_inclusive(is_line_break) {
            if !line.starts_with(is_line_break) {
                self.start_line(indent);
            }
            self.write(line);
            if line.ends_with(is_line_break) {
                self.column = 0;
            }
        }
    }

    /// Without an indent for further lines, the text stays on one.
    fn quoted(&mut self, text: &str, fold_indent: Option<usize>) {
        // OpenTofu escapes every character of a string that starts with a byte order mark.
        let escape_all = text.starts_with('\u{feff}');
        self.write("\"");
        for (offset, c) in text.char_indices() {
            let may_fold = || offset > 0 && offset + 1 < text.len() && !text[..offset].ends_with(' ');
            match fold_indent {
                _ if escape_all || !is_printable(c) || is_line_break(c) || c == '"' || c == '\\' => self.escape(c),
                Some(indent) if c == ' ' && self.column > FOLD_AFTER_COLUMN && may_fold() => {
                    self.start_line(indent);
                    // A reader would take a second space for more indentation.
                    self.write(if text[offset + 1..].starts_with(' ') { "\\" } else { "" });
                }
                _ => {
                    self.out.push(c);
                    self.column += 1;
                }
            }
        }
        self.write("\"");
    }

    fn escape(&mut self, c: char) {
        const NAMED: &str = "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{a0}\u{2028}\u{2029}";
        const NAMES: &str = "0abtnvfre\"\\N_LP";
        self.write(&match (NAMED.chars().position(|named| named == c), c as u32) {
            (Some(index), _) => format!("\\{}", &NAMES[index..=index]),
            (None, code @ ..=0xff) => format!("\\x{code:02X}"),
            (None, code @ ..=0xffff) => format!("\\u{code:04X}"),
            (None, code) => format!("\\U{code:08X}"),
        });
    }
}
