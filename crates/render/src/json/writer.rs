//! Writes JSON text token by token.

use std::fmt::{Display, Write};

use terrane_value::{Type, json};

#[derive(Default)]
pub(crate) struct Writer {
    out: String,
}

impl Writer {
    /// The text, on one line.
    pub fn finish(mut self) -> String {
        self.out.push('\n');
        self.out
    }

    /// The text, with a line for each member and two spaces for each level.
    pub fn finish_indented(self) -> String {
        let mut out = String::with_capacity(self.out.len() * 2);
        let new_line =
            |out: &mut String, depth| out.extend(std::iter::once("\n").chain(std::iter::repeat_n("  ", depth)));
        let (mut depth, mut in_string) = (0, false);
        let mut chars = self.out.chars().peekable();
        while let Some(c) = chars.next() {
            if !in_string && matches!(c, '}' | ']') {
                depth -= 1;
                new_line(&mut out, depth);
            }
            out.push(c);
            match c {
                '"' => in_string = !in_string,
                '\\' => out.extend(chars.next()),
                _ if in_string => {}
                ':' => out.push(' '),
                ',' => new_line(&mut out, depth),
                '{' | '[' if matches!(chars.peek(), Some('}' | ']')) => out.extend(chars.next()),
                '{' | '[' => {
                    depth += 1;
                    new_line(&mut out, depth);
                }
                _ => {}
            }
        }
        out.push('\n');
        out
    }

    /// The place for the next key or value, after a comma if one is due.
    fn next(&mut self) -> &mut String {
        if !matches!(self.out.as_bytes().last(), None | Some(b'{' | b'[' | b':')) {
            self.out.push(',');
        }
        &mut self.out
    }

    pub fn key(&mut self, key: &str) -> &mut Writer {
        self.string(key);
        self.out.push(':');
        self
    }

    pub fn object<T>(&mut self, members: impl FnOnce(&mut Writer) -> T) -> T {
        self.next().push('{');
        let result = members(self);
        self.out.push('}');
        result
    }

    pub fn array<T>(&mut self, items: impl FnOnce(&mut Writer) -> T) -> T {
        self.next().push('[');
        let result = items(self);
        self.out.push(']');
        result
    }

    /// A member that is left out if it turns out to be `[]` or `{}`.
    pub fn unless_empty<T>(&mut self, key: &str, value: impl FnOnce(&mut Writer) -> T) -> T {
        let before = self.out.len();
        let start = self.key(key).out.len();
        let result = value(self);
        if matches!(&self.out[start..], "[]" | "{}") {
            self.out.truncate(before);
        }
        result
    }

    /// A member that is an object of these entries, and is left out if there are none.
    pub fn members<T>(
        &mut self,
        key: &str,
        entries: impl IntoIterator<Item = (impl AsRef<str>, T)>,
        write: impl Fn(&mut Writer, T),
    ) {
        self.unless_empty(key, |json| {
            json.object(|json| entries.into_iter().for_each(|(name, it)| write(json.key(name.as_ref()), it)));
        });
    }

    /// A member that is an array with an object for each item, and is left out if there are none.
    pub fn objects<T>(&mut self, key: &str, items: impl IntoIterator<Item = T>, members: impl Fn(&mut Writer, T)) {
        self.unless_empty(key, |json| {
            json.array(|json| items.into_iter().for_each(|item| json.object(|json| members(json, item))));
        });
    }

    /// A member that is left out if false.
    pub fn flag(&mut self, key: &str, set: bool) {
        if set {
            self.key(key).literal(true);
        }
    }

    /// A member that is left out if empty.
    pub fn text(&mut self, key: &str, text: &str) {
        if !text.is_empty() {
            self.key(key).string(text);
        }
    }

    /// A member that is left out if there are no items.
    pub fn strings(&mut self, key: &str, items: impl IntoIterator<Item = impl Display>) {
        self.unless_empty(key, |json| json.array(|json| items.into_iter().for_each(|item| json.display(item))));
    }

    pub fn string(&mut self, text: &str) {
        json::quote(text, self.next());
    }

    pub fn display(&mut self, text: impl Display) {
        self.string(&text.to_string());
    }

    /// A number, a bool or other text that is JSON already.
    pub fn literal(&mut self, literal: impl Display) {
        let _ = write!(self.next(), "{literal}");
    }

    pub fn null(&mut self) {
        self.next().push_str("null");
    }

    pub fn ty(&mut self, ty: &Type) {
        json::encode_type(ty, self.next());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> Writer {
        let mut json = Writer::default();
        json.object(|json| {
            json.strings("none", [""; 0]);
            json.strings("some", ["{\",", ":["]);
            json.unless_empty("nothing", |json| json.object(|json| json.flag("off", false)));
            json.key("empty").array(|_| {});
        });
        json
    }

    #[test]
    fn empty_members_and_their_commas_are_left_out() {
        assert_eq!(sample().finish(), "{\"some\":[\"{\\\",\",\":[\"],\"empty\":[]}\n");
    }

    #[test]
    fn indenting_leaves_strings_alone() {
        assert_eq!(
            sample().finish_indented(),
            "{\n  \"some\": [\n    \"{\\\",\",\n    \":[\"\n  ],\n  \"empty\": []\n}\n"
        );
    }
}
