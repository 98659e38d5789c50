//! What may be shown of text that OpenTofu would leave encoded, or that a provider has made from a secret.

use std::ops::Range;

use rustc_hash::FxHashSet;
use terrane_value::{Name, json};

use super::{Object, Secrets};
use crate::encoding::{MAX_WORK_BYTES, decode, each_layer};
use crate::index::{self, CONSTANTS, Index, MIN_EMBEDDED_LENGTH};
use crate::members;
use crate::object::{Field, Role};
use crate::spelling::{skeleton, words};

/// A shorter word that only a secret can have brought into a text is too common to tell that text by.
const MIN_TELLTALE_LENGTH: usize = 4;
/// A word of a secret is itself one if it is this long.
const MIN_PIECE_LENGTH: usize = 6;

#[derive(Default)]
pub(super) struct Marked {
    index: Index,
    /// The skeletons of lines, and of the strings in documents. Most are too common to be sought inside other text.
    parts: FxHashSet<String>,
}

#[derive(Default)]
pub(super) struct Words {
    /// Those that went into providers in the open.
    open: FxHashSet<String>,
    /// Those of renderings that did not.
    telltale: FxHashSet<String>,
}

impl Secrets<'_> {
    fn marked(&self) -> &Marked {
        self.marked.get_or_init(|| {
            let mut marked = Marked::default();
            let mut add = |text: Name| {
                if !marked.index.contains(&text) {
                    each_layer(&text, |layer| marked.add(layer));
                }
            };
            for side in self.objects().iter().flat_map(|object| &object.sides).chain(&self.lost_marks()) {
                members::each_marked(side, &mut |part| members::all(part, &mut add));
            }
            let others = self.variables(true).chain(self.sensitive_outputs()).chain(&self.noted.unmarked);
            others.for_each(|value| members::all(value, &mut add));
            let flow = self.flow();
            flow.declared.texts().chain(flow.escaped.texts()).cloned().for_each(add);
            // Nothing keeps the configuration from cutting up what has no mark.
            let phrases = flow.escaped.texts().filter(|text| !text.trim().contains(char::is_whitespace));
            let pieces = phrases.flat_map(|text| words(text)).filter(|word| word.len() >= MIN_PIECE_LENGTH);
            pieces.for_each(|word| marked.index.insert(&word.into()));
            marked
        })
    }

    /// In decoded text: the ranges that hold a secret or a private key, sorted and apart.
    pub fn find_in(&self, text: &str) -> Vec<Range<usize>> {
        self.marked().index.find_in(text)
    }

    /// Whether `text` is a string of a sensitive document, as a file is of the Butane config that it came from, or a
    /// line of a secret, as most lines are of the template that they came from.
    pub fn has_part(&self, text: &str) -> bool {
        let parts = &self.marked().parts;
        text.trim().len() >= MIN_EMBEDDED_LENGTH && !parts.is_empty() && parts.contains(&skeleton(text))
    }

    fn words(&self) -> &Words {
        self.words.get_or_init(|| {
            let (flow, mut found) = (self.flow(), Words::default());
            if !flow.has_escapes() {
                return found;
            }
            let mut seen = FxHashSet::default();
            let mut add = |text: Name| {
                if seen.insert(text.clone()) && !flow.renderings.is_in(&text) {
                    // A weak secret may be a word of the template too, which leaves its other words open.
                    let secrets = index::find_all(&[&flow.escaped, &flow.declared], &text);
                    let open = index::replaced(&text, &secrets, |_| " ".into());
                    each_layer(&open, |layer| found.open.extend(words(layer)));
                }
            };
            self.variables(false).for_each(|value| members::open(value, &mut add));
            for fields in self.objects().iter().flat_map(Object::fields) {
                let renders = fields.iter().any(Field::has_rendering);
                for field in fields.iter().filter(|field| renders && field.role != Role::Result) {
                    members::open_with_keys(field.value, &mut add);
                }
            }
            found.open.extend(CONSTANTS.map(String::from));
            for text in &flow.rendered {
                each_layer(text, |layer| {
                    if !self.marked().index.contains(layer) {
                        found.add_telltales(layer);
                    }
                });
            }
            found
        })
    }

    /// Whether decoded text has a word that a provider made from a secret. Such text is touched: the secret may be in
    /// it in a form that no search finds.
    pub fn has_telltale(&self, text: &str) -> bool {
        let telltale = &self.words().telltale;
        !telltale.is_empty() && words(text).iter().any(|word| telltale.contains(word))
    }

    /// Whether a piece of touched text is free of the secret: each of its words went in in the open.
    pub fn is_proven_open(&self, text: &str) -> bool {
        let words_known = self.words();
        words(text).iter().all(|word| words_known.is_open(word))
    }
}

impl Marked {
    fn add(&mut self, text: &str) {
        self.index.insert(&text.into());
        if text.trim_end().contains('\n') {
            self.parts.extend(text.lines().map(skeleton));
        }
        for document in members::documents(text) {
            members::all(&document, &mut |part| {
                self.parts.insert(skeleton(&part));
                self.parts.extend(part.lines().map(skeleton));
            });
        }
        self.parts.remove("");
    }
}

impl Words {
    /// A template may join two, as in `v${release}`.
    fn is_open(&self, word: &str) -> bool {
        let is_joined_at =
            |at| word.split_at_checked(at).is_some_and(|(a, b)| self.open.contains(a) && self.open.contains(b));
        self.open.contains(word) || (word.len() < 4 * MIN_EMBEDDED_LENGTH && (1..word.len()).any(is_joined_at))
    }

    /// Leaves out the frame that a provider puts around its input: an encoding, the keys of JSON, the headers of MIME.
    fn add_telltales(&mut self, text: &str) {
        let mut add = |text: &str| {
            if decode(text, &mut { MAX_WORK_BYTES }).is_none() {
                let is_header = |line: &&str| ["Content-", "MIME-", "Mime-"].iter().any(|it| line.starts_with(it));
                let mut found: Vec<_> = text.lines().filter(|line| !is_header(line)).flat_map(words).collect();
                found.retain(|word| word.len() >= MIN_TELLTALE_LENGTH && !self.is_open(word));
                self.telltale.extend(found);
            }
        };
        match text.starts_with(['{', '[']).then(|| json::decode_implied(text).ok()).flatten() {
            Some(document) => members::all(&document, &mut |text| add(&text)),
            None => add(text),
        }
    }
}
