//! Standard Base64. Decoding needs the padding, but skips line breaks and ignores spare bits.

use base64::engine::{Engine, GeneralPurpose, GeneralPurposeConfig};

const ENGINE: GeneralPurpose =
    GeneralPurpose::new(&base64::alphabet::STANDARD, GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true));

pub fn encode(bytes: impl AsRef<[u8]>) -> String {
    ENGINE.encode(bytes)
}

pub fn decode(text: &str) -> Result<Vec<u8>, base64::DecodeError> {
    if text.contains(['\r', '\n']) { ENGINE.decode(text.replace(['\r', '\n'], "")) } else { ENGINE.decode(text) }
}
