//! YAML or JSON as it is written. Unlike `yamldecode`, this keeps the order of keys, the spelling of numbers, tags and
//! comments, since the program that reads the text may care about any of them.

use std::cell::Cell;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_formats::yaml::{Event, Events, Kind, Style};
use terrane_secrets::encoding::MAX_TEXT_BYTES;
use terrane_secrets::shapes::{is_credential, is_switch};
use terrane_value::json;

/// How deep collections may nest, counting those that aliases bring in.
const MAX_DEPTH: usize = 64;
/// How much aliases may add, at one byte for each node and each byte of its text.
const MAX_ALIASED_BYTES: usize = 1 << 20;
/// A key is repeated in the path of every change below it.
pub(super) const MAX_KEY_BYTES: usize = 512;

pub(super) enum Unreadable {
    RepeatedKey,
    /// Not YAML, past a limit, or with something that a path cannot name.
    Other,
}

#[derive(Default)]
pub(super) struct Document {
    /// One for each document of the text that is not empty. All are collections.
    pub roots: Vec<Rc<Node>>,
    /// Directives count as comments.
    pub comments: Vec<Comment>,
    /// Each `&anchor` and `*alias`, in order.
    pub anchors: Vec<String>,
    pub aliased_bytes: usize,
    pub is_json: bool,
    scalars: Vec<(Range<usize>, Rc<Node>)>,
}

#[derive(PartialEq, Eq)]
pub(super) struct Comment {
    pub text: String,
    pub opens_text: bool,
    scalars_before: usize,
}

pub(super) struct Node {
    pub shape: Shape,
    pub tag: Option<String>,
    /// Whether a scalar has no quotes, or a collection no brackets.
    bare: bool,
    /// Aliases share it with their anchor.
    hidden: Cell<bool>,
    height: usize,
    bytes: usize,
}

#[derive(PartialEq, Eq, Hash)]
pub(super) enum Shape {
    String(String),
    /// A scalar without quotes that some parser takes for something else than a string.
    Literal(String),
    Sequence(Vec<Rc<Node>>),
    Mapping(Vec<(Rc<Node>, Rc<Node>)>),
}

impl PartialEq for Node {
    fn eq(&self, other: &Node) -> bool {
        self.tag == other.tag && self.shape == other.shape
    }
}

impl Eq for Node {}

impl Hash for Node {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.tag, &self.shape).hash(state);
    }
}

impl Node {
    pub fn text(&self) -> Option<&str> {
        match &self.shape {
            Shape::String(text) | Shape::Literal(text) => Some(text),
            _ => None,
        }
    }

    pub fn items(&self) -> &[Rc<Node>] {
        if let Shape::Sequence(items) = &self.shape { items } else { &[] }
    }

    pub fn entries(&self) -> &[(Rc<Node>, Rc<Node>)] {
        if let Shape::Mapping(entries) = &self.shape { entries } else { &[] }
    }

    /// Looks in the mappings that `<<` merges in, too.
    pub fn get(&self, name: &str) -> Option<&Node> {
        let own = |name| self.entries().iter().find(|(key, _)| key.text() == Some(name)).map(|(_, value)| &**value);
        own(name).or_else(|| {
            let merged = own("<<")?;
            merged.get(name).or_else(|| merged.items().iter().find_map(|each| each.get(name)))
        })
    }

    pub fn is_hidden(&self) -> bool {
        self.hidden.get()
    }

    /// Hides its values, but not its keys.
    pub fn hide(&self) {
        self.hidden.set(true);
        self.items().iter().chain(self.entries().iter().map(|(_, value)| value)).for_each(|part| part.hide());
    }

    /// Hides what is under a key such as `password`, in an item with such a name, and after such a flag.
    pub fn hide_credentials(&self) {
        const LABELS: [&str; 3] = ["name", "key", "path"];
        let names_credential = |node: &Node| node.text().is_some_and(is_credential);
        let is_named = LABELS.iter().filter_map(|label| self.get(label)).any(names_credential);
        for (key, value) in self.entries() {
            let is_label = key.text().is_some_and(|key| LABELS.contains(&key));
            let is_hidden = (names_credential(key) || (is_named && !is_label)) && !value.text().is_some_and(is_switch);
            if is_hidden { value.hide() } else { value.hide_credentials() }
        }
        let mut follows_flag = false;
        for item in self.items() {
            if follows_flag {
                item.hide()
            } else {
                item.hide_credentials()
            }
            let flag = item.text().filter(|text| text.starts_with('-') && !text.contains('='));
            follows_flag = flag.is_some_and(|flag| is_credential(flag) || matches!(flag, "-p" | "-u" | "--user"));
        }
    }

    fn hide_secret_data(&self) {
        for (key, value) in self.entries() {
            match key.text() {
                Some("data" | "stringData") => value.hide(),
                Some("<<") => value.hide_secret_data(),
                _ => {}
            }
        }
        self.items().iter().for_each(|item| item.hide_secret_data());
    }
}

impl Document {
    pub fn parse(text: &str) -> Result<Document, Unreadable> {
        // The parser would drop the byte order mark and turn the others into spaces or newlines.
        let has_lost_characters = || text.contains(['\u{feff}', '\u{85}', '\u{2028}', '\u{2029}']);
        if text.len() > MAX_TEXT_BYTES
            || !text.contains([':', '[', '{'])
            || text.starts_with("#!")
            || has_lost_characters()
        {
            return Err(Unreadable::Other);
        }
        let (anchored, document) = Default::default();
        let mut parser = Parser { text, events: Events::new(text), scanned: 0, anchored, document };
        loop {
            match parser.next()?.kind {
                Kind::StreamEnd => break,
                Kind::DocumentStart => parser.root()?,
                _ => {}
            }
        }
        parser.scan_comments(text.len())?;
        let is_json = text.trim_start().starts_with(['{', '[']) && json::decode_implied(text).is_ok();
        Ok(Document { is_json, ..parser.document })
    }

    /// The key or value whose source holds all of `range`.
    pub fn scalar_around(&self, range: &Range<usize>) -> Option<&Node> {
        let (span, node) = self.scalars.get(self.scalars.partition_point(|(span, _)| span.end < range.end))?;
        (span.start <= range.start).then_some(node)
    }

    /// Whether this was meant as data and has keys worth a path. Much prose and many scripts are valid YAML too.
    pub fn is_data(&self, text: &str) -> bool {
        let is_word = |node: &Node| node.bare && node.text().is_some();
        let is_phrase =
            |node: &Node, words| is_word(node) && node.text().is_some_and(|text| text.split(' ').count() >= words);
        let is_sentence = |(key, value): &(Rc<Node>, Rc<Node>)| {
            is_phrase(value, 3) && key.text().is_some_and(|key| key.starts_with(char::is_uppercase))
        };
        let is_data = |root: &Rc<Node>| match &root.shape {
            _ if !root.bare => self.is_json || text.contains(": "),
            Shape::Mapping(entries) if entries.iter().any(|(key, _)| is_phrase(key, 2)) => false,
            Shape::Mapping(entries) if entries.iter().any(|(_, value)| value.text().is_none()) => true,
            Shape::Mapping(entries) => text.contains('\n') && !entries.iter().any(is_sentence),
            _ => !root.items().iter().all(|item| is_word(item)),
        };
        self.roots.iter().any(is_data)
    }
}

struct Parser<'a> {
    text: &'a str,
    events: Events<'a>,
    /// How far the text has been searched for comments.
    scanned: usize,
    anchored: FxHashMap<String, Rc<Node>>,
    document: Document,
}

impl Parser<'_> {
    fn next(&mut self) -> Result<Event, Unreadable> {
        self.events.next().map_err(|_| Unreadable::Other)
    }

    fn root(&mut self) -> Result<(), Unreadable> {
        self.anchored.clear();
        let first = self.next()?;
        let is_empty = first.span.is_empty();
        let root = self.node(first, 0)?;
        match root.text() {
            None => self.document.roots.push(root),
            Some(_) if is_empty => {}
            Some(_) => return Err(Unreadable::Other),
        }
        Ok(())
    }

    fn node(&mut self, first: Event, depth: usize) -> Result<Rc<Node>, Unreadable> {
        if depth > MAX_DEPTH {
            return Err(Unreadable::Other);
        }
        if let Some(anchor) = &first.anchor {
            self.anchored.remove(anchor);
            self.document.anchors.push(format!("&{anchor}"));
        }
        let source = self.text.get(first.span.clone()).ok_or(Unreadable::Other)?;
        let mut bare = !source.ends_with(['[', '{']);
        let shape = match first.kind {
            Kind::Alias(anchor) => return self.alias(&anchor, depth),
            Kind::Scalar(text, style) => {
                self.scan_comments(first.span.start + header_length(source, style))?;
                self.scanned = self.scanned.max(first.span.end);
                bare = style == Style::Plain;
                match text.as_str() {
                    "" | "~" | "Null" | "NULL" if bare && first.tag.is_none() => Shape::Literal("null".to_owned()),
                    _ if bare && is_literal(&text) => Shape::Literal(text),
                    _ => Shape::String(text),
                }
            }
            Kind::SequenceStart => Shape::Sequence(self.parts(depth + 1)?),
            Kind::MappingStart => Shape::Mapping(pair_up(self.parts(depth + 1)?)?),
            _ => return Err(Unreadable::Other),
        };
        let mut node = Node { shape, tag: first.tag, bare, hidden: Cell::new(false), height: 0, bytes: 0 };
        let parts = || node.items().iter().chain(node.entries().iter().flat_map(|(key, value)| [key, value]));
        let own_bytes = 1 + node.text().map_or(0, str::len) + node.tag.as_ref().map_or(0, String::len);
        (node.height, node.bytes) = (
            parts().map(|part| part.height + 1).max().unwrap_or(0),
            own_bytes + parts().map(|part| part.bytes).sum::<usize>(),
        );
        match node.get("kind").and_then(Node::text) {
            Some("Secret") => node.hide_secret_data(),
            Some("SecretList") if let Some(items) = node.get("items") => items.hide_secret_data(),
            _ => {}
        }
        let node = Rc::new(node);
        if node.text().is_some() {
            self.document.scalars.push((first.span, node.clone()));
        }
        self.anchored.extend(first.anchor.map(|anchor| (anchor, node.clone())));
        Ok(node)
    }

    fn alias(&mut self, anchor: &str, depth: usize) -> Result<Rc<Node>, Unreadable> {
        let node = self.anchored.get(anchor).ok_or(Unreadable::Other)?.clone();
        self.document.anchors.push(format!("*{anchor}"));
        self.document.aliased_bytes += node.bytes;
        let fits = self.document.aliased_bytes <= MAX_ALIASED_BYTES && depth + node.height <= MAX_DEPTH;
        if fits { Ok(node) } else { Err(Unreadable::Other) }
    }

    fn parts(&mut self, depth: usize) -> Result<Vec<Rc<Node>>, Unreadable> {
        let mut parts = Vec::new();
        loop {
            match self.next()? {
                Event { kind: Kind::SequenceEnd | Kind::MappingEnd, .. } => return Ok(parts),
                event => parts.push(self.node(event, depth)?),
            }
        }
    }

    /// The parser reports no comments, but between scalars every `#` starts one.
    fn scan_comments(&mut self, end: usize) -> Result<(), Unreadable> {
        let mut offset = self.scanned;
        for line in self.text.get(offset..end.max(offset)).ok_or(Unreadable::Other)?.split(['\n', '\r']) {
            if let Some(at) = if line.starts_with('%') { Some(0) } else { line.find('#') } {
                self.document.comments.push(Comment {
                    text: line[at..].trim_end().to_owned(),
                    opens_text: offset + at == 0,
                    scalars_before: self.document.scalars.len(),
                });
            }
            offset += line.len() + 1;
        }
        self.scanned = self.scanned.max(end);
        Ok(())
    }
}

/// How much of a scalar's source comes before its text: the anchor, the tag, a block's first line, and comments.
fn header_length(source: &str, style: Style) -> usize {
    let mut rest = source;
    while rest.starts_with(['&', '!', '#']) {
        let is_comment = rest.starts_with('#');
        let end = rest.find(|c| matches!(c, '\n' | '\r') || (!is_comment && matches!(c, ' ' | '\t')));
        rest = rest[end.unwrap_or(rest.len())..].trim_start_matches([' ', '\t', '\n', '\r']);
    }
    let first_line = if style == Style::Block { rest.find(['\n', '\r']).unwrap_or(rest.len()) } else { 0 };
    source.len() - rest.len() + first_line
}

type Entries = Vec<(Rc<Node>, Rc<Node>)>;

fn pair_up(parts: Vec<Rc<Node>>) -> Result<Entries, Unreadable> {
    let mut seen = FxHashSet::default();
    for key in parts.iter().step_by(2) {
        let text = key.text().filter(|text| key.tag.is_none() && text.len() <= MAX_KEY_BYTES);
        if !seen.insert(text.ok_or(Unreadable::Other)?) {
            return Err(Unreadable::RepeatedKey);
        }
    }
    let mut parts = parts.into_iter();
    Ok(std::iter::from_fn(|| parts.next().zip(parts.next())).collect())
}

/// Whether quotes around this text would change its meaning, in YAML 1.1 or 1.2.
pub(super) fn is_literal(text: &str) -> bool {
    const WORDS: [&str; 14] =
        ["null", "~", "true", "false", "yes", "no", "y", "n", "on", "off", ".inf", ".nan", "<<", "="];
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let word = if unsigned.starts_with('.') { unsigned } else { text };
    if WORDS.iter().any(|each| each.eq_ignore_ascii_case(word)) {
        return true;
    }
    if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        return false;
    }
    let digits = unsigned.replace(['_', ':'], "").to_ascii_lowercase();
    let in_radix = ["0x", "0o", "0b"].iter().filter_map(|prefix| digits.strip_prefix(prefix)).next();
    let is_date = text.split_once('-').is_some_and(|(year, rest)| {
        year.len() == 4 && year.parse::<u16>().is_ok() && rest.starts_with(|c: char| c.is_ascii_digit())
    });
    digits.parse::<f64>().is_ok() || in_radix.is_some_and(|rest| rest.bytes().all(|b| b.is_ascii_hexdigit())) || is_date
}
