//! Base64. As in Go, decoding skips line breaks and ignores the spare bits of the last character.

use base64::alphabet::{STANDARD, URL_SAFE};
use base64::engine::general_purpose::{GeneralPurpose, NO_PAD, PAD, PAD_INDIFFERENT};
use base64::{DecodeError, Engine};

const PADDED: GeneralPurpose = GeneralPurpose::new(&STANDARD, PAD.with_decode_allow_trailing_bits(true));
const FOR_URLS: GeneralPurpose = GeneralPurpose::new(&URL_SAFE, NO_PAD.with_decode_allow_trailing_bits(true));
const GUESSED: GeneralPurpose = GeneralPurpose::new(&STANDARD, PAD_INDIFFERENT);

pub fn encode(bytes: impl AsRef<[u8]>) -> String {
    PADDED.encode(bytes)
}

pub fn decode(text: impl AsRef<[u8]>) -> Result<Vec<u8>, DecodeError> {
    decode_lines(&PADDED, text.as_ref())
}

/// With the alphabet for URLs, and no padding.
pub fn encode_url(bytes: &[u8]) -> String {
    FOR_URLS.encode(bytes)
}

pub fn decode_url(text: &str) -> Result<Vec<u8>, DecodeError> {
    decode_lines(&FOR_URLS, text.as_bytes())
}

/// For a text that only may be Base64. It may have lost its padding, but no encoder sets spare bits.
pub fn guess(text: &[u8]) -> Option<Vec<u8>> {
    // Most texts give themselves away early, and need not be copied.
    let may_be = text.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+/=\r\n".contains(byte));
    may_be.then(|| decode_lines(&GUESSED, text).ok())?
}

fn decode_lines(engine: &GeneralPurpose, text: &[u8]) -> Result<Vec<u8>, DecodeError> {
    if !text.contains(&b'\n') && !text.contains(&b'\r') {
        return engine.decode(text);
    }
    engine.decode(text.iter().copied().filter(|byte| !matches!(byte, b'\r' | b'\n')).collect::<Vec<u8>>())
}
