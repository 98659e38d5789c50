//! A safe stream of events from libyaml's parser.
//!
//! OpenTofu's parser descends from libyaml, and documents in the wild rely on its habits. Parsers of strict YAML 1.2
//! refuse a quoted string or a flow collection that continues without indent, and `saphyr-parser` adds a line feed to
//! a block scalar that ends the text without one. `libyaml-safer` panics there.

#![allow(unsafe_code, reason = "the crate keeps libyaml's C interface")]

use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::ops::Range;

use unsafe_libyaml_norway as unsafe_yaml;

use super::YamlError;

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Plain,
    Quoted,
    Block,
}

#[derive(PartialEq)]
pub enum Kind {
    StreamStart,
    StreamEnd,
    DocumentStart,
    DocumentEnd,
    Alias(String),
    Scalar(String, Style),
    SequenceStart,
    SequenceEnd,
    MappingStart,
    MappingEnd,
}

pub struct Event {
    pub kind: Kind,
    pub anchor: Option<String>,
    /// In full, such as `tag:yaml.org,2002:int`.
    pub tag: Option<String>,
    pub line: usize,
    /// In bytes. That of a node begins with its anchor or tag.
    pub span: Range<usize>,
}

pub struct Events<'a> {
    /// From `Box::into_raw`, because the parser points to itself.
    parser: *mut unsafe_yaml::yaml_parser_t,
    text: &'a str,
}

impl<'a> Events<'a> {
    pub fn new(text: &'a str) -> Self {
        let parser = Box::into_raw(Box::<unsafe_yaml::yaml_parser_t>::new_uninit()).cast();
        // SAFETY: the memory fits a parser and stays in place until `drop`, and `text` outlives it.
        unsafe {
            assert!(unsafe_yaml::yaml_parser_initialize(parser).ok, "only allocation can fail, and that aborts");
            unsafe_yaml::yaml_parser_set_encoding(parser, unsafe_yaml::YAML_UTF8_ENCODING);
            unsafe_yaml::yaml_parser_set_input_string(parser, text.as_ptr(), text.len() as u64);
        }
        Events { parser, text }
    }

    /// After the end or an error, gives `StreamEnd`.
    #[allow(clippy::should_implement_trait, reason = "the stream ends with an event, not with `None`")]
    pub fn next(&mut self) -> Result<Event, YamlError> {
        let mut raw = MaybeUninit::uninit();
        // SAFETY: the parser is initialised. On success it has filled the event, which is copied before it is freed.
        unsafe {
            if !unsafe_yaml::yaml_parser_parse(self.parser, raw.as_mut_ptr()).ok {
                return Err(self.error());
            }
            let event = copy_event(raw.assume_init_ref());
            unsafe_yaml::yaml_event_delete(raw.as_mut_ptr());
            Ok(event)
        }
    }

    fn error(&self) -> YamlError {
        // SAFETY: the parser is initialised, and no call into it is running.
        let parser = unsafe { &*self.parser };
        // SAFETY: both are null or static C strings.
        let parts = unsafe { [copy_string(parser.problem.cast()), copy_string(parser.context.cast())] };
        let lines_before = match parser.error {
            // A bad character is reported by its offset alone.
            unsafe_yaml::YAML_READER_ERROR => {
                self.text.bytes().take(parser.problem_offset as usize).filter(|&byte| byte == b'\n').count()
            }
            _ => parser.problem_mark.line as usize,
        };
        YamlError { line: lines_before + 1, message: parts.into_iter().flatten().collect::<Vec<_>>().join(" ") }
    }
}

impl Drop for Events<'_> {
    fn drop(&mut self) {
        // SAFETY: `new` made the box and initialised the parser, and nothing uses either after this.
        unsafe {
            unsafe_yaml::yaml_parser_delete(self.parser);
            drop(Box::from_raw(self.parser.cast::<MaybeUninit<unsafe_yaml::yaml_parser_t>>()));
        }
    }
}

/// # Safety
/// The pointer is null or points to a C string.
unsafe fn copy_string(pointer: *const u8) -> Option<String> {
    // SAFETY: the caller's promise.
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer.cast()) }.to_string_lossy().into_owned())
}

/// # Safety
/// The event comes from the parser and has not been freed.
unsafe fn copy_event(raw: &unsafe_yaml::yaml_event_t) -> Event {
    let line = raw.start_mark.line as usize + 1;
    let (start, end) = (raw.start_mark.index as usize, raw.end_mark.index as usize);
    let bare = |kind| Event { kind, anchor: None, tag: None, line, span: start..end };
    // SAFETY: the event's type says which member of the union is set. Its strings live as long as the event.
    unsafe {
        let node = |kind, anchor, tag| Event { anchor: copy_string(anchor), tag: copy_string(tag), ..bare(kind) };
        match raw.type_ {
            unsafe_yaml::YAML_STREAM_START_EVENT => bare(Kind::StreamStart),
            unsafe_yaml::YAML_DOCUMENT_START_EVENT => bare(Kind::DocumentStart),
            unsafe_yaml::YAML_DOCUMENT_END_EVENT => bare(Kind::DocumentEnd),
            unsafe_yaml::YAML_ALIAS_EVENT => bare(Kind::Alias(copy_string(raw.data.alias.anchor).unwrap_or_default())),
            unsafe_yaml::YAML_SCALAR_EVENT => {
                let scalar = raw.data.scalar;
                let text = String::from_utf8_lossy(std::slice::from_raw_parts(scalar.value, scalar.length as usize));
                let style = match scalar.style {
                    unsafe_yaml::YAML_SINGLE_QUOTED_SCALAR_STYLE | unsafe_yaml::YAML_DOUBLE_QUOTED_SCALAR_STYLE => {
                        Style::Quoted
                    }
                    unsafe_yaml::YAML_LITERAL_SCALAR_STYLE | unsafe_yaml::YAML_FOLDED_SCALAR_STYLE => Style::Block,
                    _ => Style::Plain,
                };
                node(Kind::Scalar(text.into_owned(), style), scalar.anchor, scalar.tag)
            }
            unsafe_yaml::YAML_SEQUENCE_START_EVENT => {
                node(Kind::SequenceStart, raw.data.sequence_start.anchor, raw.data.sequence_start.tag)
            }
            unsafe_yaml::YAML_SEQUENCE_END_EVENT => bare(Kind::SequenceEnd),
            unsafe_yaml::YAML_MAPPING_START_EVENT => {
                node(Kind::MappingStart, raw.data.mapping_start.anchor, raw.data.mapping_start.tag)
            }
            unsafe_yaml::YAML_MAPPING_END_EVENT => bare(Kind::MappingEnd),
            _ => bare(Kind::StreamEnd),
        }
    }
}
