//! The journal as it is stored: version 1 in plain text, and version 2 under encryption.
//!
//! After the line `terrane journal 2`, each line is `CRC LENGTH JSON` as in version 1, so a torn tail is told from
//! damage without a key. The JSON is an envelope, whose plain text is the version 1 lines of one commit.

use std::path::Path;

use super::format::{self, Entry};
use crate::{Encryption, Opened, Result, StateError};

const HEADING: &[u8] = b"terrane journal 2\n";

/// A new journal with these entries.
pub(crate) fn begin(entries: &[Entry], encryption: &Encryption) -> Result<Vec<u8>> {
    let mut text = if encryption.encrypts() { HEADING } else { format::HEADING }.to_vec();
    append(entries, encryption, &mut text)?;
    Ok(text)
}

pub(crate) fn append(entries: &[Entry], encryption: &Encryption, out: &mut Vec<u8>) -> Result<()> {
    if !encryption.encrypts() {
        format::encode(entries, out);
    } else if !entries.is_empty() {
        let mut lines = Vec::new();
        format::encode(entries, &mut lines);
        format::write_line(&encryption.seal(&lines)?, out);
    }
    Ok(())
}

/// The journal in version 1, with a torn tail if it has one. `path` is for messages.
pub(crate) fn open<'a>(bytes: &'a [u8], path: &Path, encryption: &Encryption) -> Result<Opened<'a>> {
    let what = format!("The journal {}", path.display());
    let Some(body) = bytes.strip_prefix(HEADING) else {
        let as_it_is = |text: &'a [u8]| Ok(Opened { text: text.into(), by_fallback: false });
        return match bytes.strip_prefix(format::HEADING) {
            Some([_, ..]) => encryption.open_plain(bytes, &what),
            _ if HEADING.starts_with(bytes) => as_it_is(format::HEADING),
            _ => as_it_is(bytes),
        };
    };
    let (mut text, mut by_fallback) = (format::HEADING.to_vec(), false);
    let tail = format::read_lines(body, path, |json, line| {
        let opened = encryption.open(json.as_bytes(), &what).map_err(|error| match error {
            StateError::Invalid(cause) => StateError::JournalDamaged { path: path.into(), line, cause },
            error => error,
        })?;
        text.extend_from_slice(&opened.text);
        by_fallback |= opened.by_fallback;
        Ok(())
    })?;
    text.extend_from_slice(tail);
    Ok(Opened { text: text.into(), by_fallback })
}

/// The plain text of an encrypted journal, for a person to read. `None` if the bytes are something else.
pub fn decrypt_journal(bytes: &[u8], path: &Path, encryption: &Encryption) -> Option<Result<Vec<u8>>> {
    bytes.starts_with(HEADING).then(|| Ok(open(bytes, path, encryption)?.text.into_owned()))
}
