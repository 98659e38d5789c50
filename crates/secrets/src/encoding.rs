//! Finds out which encodings lie around a text, and takes them off, within limits on the work.

use std::borrow::Cow;

use terrane_formats::{DataUrl, base64, gzip};

/// The longest text that is decoded or parsed, and the longest that gzip may expand to.
pub const MAX_TEXT_BYTES: usize = 4 << 20;
/// How many bytes may be decoded and parsed for one string, all levels together.
pub const MAX_WORK_BYTES: usize = 64 << 20;
/// How many encodings may lie directly around each other.
const MAX_LAYERS: usize = 6;
/// Shorter words too often decode to text by chance.
const MIN_BASE64_LENGTH: usize = 8;

pub struct Decoded {
    pub text: String,
    /// From the outside in.
    pub layers: Vec<&'static str>,
    /// What the data URLs among the layers have before their data, such as `data:text/plain;base64,`.
    pub headers: String,
}

impl Decoded {
    /// One word in base64 is more likely a token or a password than something to review.
    pub fn is_worth_showing(&self) -> bool {
        self.layers.iter().any(|layer| *layer != "base64")
            || self.text.starts_with(['{', '['])
            || self.text.trim().contains(char::is_whitespace)
    }
}

/// The innermost text, or `None` if there is no encoding or no text inside it. The work is taken from `bytes_left`.
pub fn decode(text: &str, bytes_left: &mut usize) -> Option<Decoded> {
    let (mut layers, mut headers) = (Vec::new(), String::new());
    let (mut bytes, mut innermost) = (Cow::Borrowed(text.as_bytes()), None);
    while layers.len() < MAX_LAYERS && bytes.len() <= MAX_TEXT_BYTES.min(*bytes_left) {
        let (layer, inner) = if bytes.starts_with(&[0x1f, 0x8b]) {
            ("gzip", gunzip(&bytes, bytes_left))
        } else if bytes.starts_with(b"data:") {
            ("data-url", data_url(&bytes, &mut headers))
        } else {
            ("base64", (bytes.len() >= MIN_BASE64_LENGTH).then(|| base64::guess(&bytes)).flatten())
        };
        let Some(inner) = inner else { break };
        *bytes_left = bytes_left.saturating_sub(inner.len());
        layers.push(layer);
        if let Some(text) = std::str::from_utf8(&inner).ok().filter(|text| is_text(text)) {
            innermost = Some(Decoded { text: text.to_owned(), layers: layers.clone(), headers: headers.clone() });
        }
        bytes = Cow::Owned(inner);
    }
    innermost
}

/// A script may hold a few escape sequences, but bytes that are UTF-8 by chance have many control characters.
fn is_text(text: &str) -> bool {
    let controls = text.chars().filter(|c| c.is_control() && !c.is_whitespace()).count();
    !text.contains('\0') && controls * 8 <= text.len()
}

/// A failure costs as much as had come out.
fn gunzip(bytes: &[u8], bytes_left: &mut usize) -> Option<Vec<u8>> {
    let wasted = match gzip::decompress(bytes, MAX_TEXT_BYTES) {
        Ok(Some(inner)) => return Some(inner),
        Ok(None) => MAX_TEXT_BYTES + 1,
        Err(damaged) => damaged.unpacked,
    };
    *bytes_left = bytes_left.saturating_sub(wasted);
    None
}

fn data_url(bytes: &[u8], headers: &mut String) -> Option<Vec<u8>> {
    // A YAML document may begin with the key `data`.
    let url = DataUrl::parse(bytes).filter(|url| !url.header.contains(char::is_whitespace))?;
    url.guess().inspect(|_| headers.push_str(url.header))
}

/// The stretches of a text that may be base64, each with where it starts.
pub(crate) fn runs(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let pieces = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '+' && c != '/');
    let runs = pieces.filter(|piece| piece.len() >= MIN_BASE64_LENGTH);
    runs.map(move |run| (run.as_ptr().addr() - text.as_ptr().addr(), run))
}

/// Gives `text`, and each text that is encoded anywhere inside it, at any depth. False if a limit left some out.
pub(crate) fn each_layer(text: &str, mut visit: impl FnMut(&str)) -> bool {
    let (mut pending, mut bytes_left) = (vec![Cow::Borrowed(text)], MAX_WORK_BYTES);
    while let Some(text) = pending.pop() {
        visit(&text);
        if let Some(whole) = decode(&text, &mut bytes_left) {
            pending.push(whole.text.into());
            continue;
        }
        let plain = crate::spelling::unescaped(&text);
        let inner = runs(&plain).filter_map(|(_, run)| decode(run, &mut bytes_left));
        pending.extend(inner.map(|inner| inner.text.into()));
    }
    bytes_left > MAX_TEXT_BYTES
}
