//! From the bytes of a file to source text, and from a string back to its quoted form.

use terrane_diag::{Diagnostic, Result, Source};
use terrane_escapes::for_hcl;

use crate::lexer::{self, Kind, Start};

/// Spans hold 32-bit offsets, and a file may double in size when it is decoded.
const MAX_FILE_BYTES: usize = 1 << 30;

/// Reads a file's bytes as UTF-8, without any byte order mark.
pub fn decode_text(name: impl Into<String>, mut bytes: Vec<u8>) -> Result<Source> {
    let name = name.into();
    if bytes.len() > MAX_FILE_BYTES {
        let detail = format!("{name} is larger than the limit of 1 GiB for a source file.");
        return Err(Diagnostic::error("File too large", detail).into());
    }
    if matches!(
        bytes[..],
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [0, 1..=255, 0, 1..=255, ..] | [1..=255, 0, 1..=255, 0, ..]
    ) {
        let detail = format!("{name} is encoded as UTF-16. Save it as UTF-8.");
        return Err(Diagnostic::error("Unsupported text encoding", detail).into());
    }
    // A first line that is a comment would swallow the whole file, and the plan would delete what it declares.
    if !name.ends_with(".json") && !bytes.contains(&b'\n') && bytes.trim_ascii().contains(&b'\r') {
        let detail = format!("The lines of {name} end in a carriage return alone. Save it with LF or CRLF line ends.");
        return Err(Diagnostic::error("Unsupported line ends", detail).into());
    }
    if bytes.starts_with(lexer::BYTE_ORDER_MARK.as_bytes()) {
        bytes.drain(..lexer::BYTE_ORDER_MARK.len());
    }
    match String::from_utf8(bytes) {
        Ok(text) => Ok(Source::new(name, text)),
        Err(error) => decode_stray_bytes(name, error.as_bytes()),
    }
}

/// OpenTofu accepts any bytes inside comments, and old files do hold Latin-1 there.
fn decode_stray_bytes(name: String, bytes: &[u8]) -> Result<Source> {
    let mut text = String::with_capacity(bytes.len());
    let mut strays = Vec::new();
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        for &byte in chunk.invalid() {
            strays.push((text.len(), byte));
            text.push(char::from(byte));
        }
    }
    let source = Source::new(name, text);
    let tokens = if is_native_file(source.name()) { lexer::tokens(source.text(), Start::Code) } else { Vec::new() };
    let in_comment = |at: usize| {
        let token = tokens.get(tokens.partition_point(|token| token.end as usize <= at));
        token.is_some_and(|token| matches!(token.kind, Kind::Comment | Kind::LineComment))
    };
    match strays.into_iter().find(|&(at, _)| !in_comment(at)) {
        None => Ok(source),
        Some((at, byte)) => {
            let detail = format!("The byte 0x{byte:02x} is not valid UTF-8. Save {} as UTF-8.", source.name());
            Err(Diagnostic::error("Unsupported text encoding", detail).at(&source.span(at, at + 2)).into())
        }
    }
}

/// Whether the name is that of a file of attributes and blocks, rather than JSON or a template.
pub(crate) fn is_native_file(name: &str) -> bool {
    matches!(name.rsplit('.').next(), Some("tf" | "tofu" | "tfvars" | "hcl" | "tfrc" | "tofurc" | "terraformrc"))
}

/// The quoted string that HCL reads as exactly `text`.
pub fn quote(text: &str) -> String {
    format!("\"{}\"", for_hcl(text, |c| c == ' ' || !(c.is_control() || c.is_whitespace())))
}
