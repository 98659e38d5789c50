//! The packets of OpenPGP (RFC 9580) that public keys and detached signatures consist of, in versions 4 and 6.
//!
//! Nothing here is verified yet. `None` means that the input is damaged.

use sha1::Sha1;
use sha2::{Digest, Sha256};

const SIGNATURE: u8 = 2;
const PRIMARY_KEY: u8 = 6;
const USER_ID: u8 = 13;
const SUBKEY: u8 = 14;
const USER_PICTURE: u8 = 17;

/// The subpackets of a signature that matter here.
#[derive(Clone, Copy)]
pub(super) enum Field {
    Created = 2,
    Lifetime = 3,
    KeyLifetime = 9,
    IssuerId = 16,
    KeyUses = 27,
    Embedded = 32,
    IssuerFingerprint = 33,
}

/// A primary key with its names and subkeys.
pub(super) struct Certificate<'a> {
    pub primary: Signed<'a, Key<'a>>,
    pub users: Vec<Signed<'a, &'a [u8]>>,
    pub subkeys: Vec<Signed<'a, Key<'a>>>,
}

/// A part of a certificate, and the signatures that follow it.
pub(super) struct Signed<'a, T> {
    pub subject: T,
    pub signatures: Vec<Signature<'a>>,
}

pub(super) struct Key<'a> {
    pub version: u8,
    pub created: u32,
    pub algorithm: u8,
    pub material: &'a [u8],
    /// The packet as a signature about the key covers it.
    pub framed: Vec<u8>,
    fingerprint: Vec<u8>,
}

pub(super) struct Signature<'a> {
    pub version: u8,
    pub kind: u8,
    pub hash: u8,
    /// The start of the packet, which is signed along with the subject.
    pub head: &'a [u8],
    pub start_of_digest: &'a [u8],
    pub salt: &'a [u8],
    pub values: &'a [u8],
    signed: Vec<Subpacket<'a>>,
    /// Anybody may have added these.
    unsigned: Vec<Subpacket<'a>>,
}

struct Subpacket<'a> {
    kind: u8,
    is_critical: bool,
    data: &'a [u8],
}

/// What is left to read.
pub(super) struct Reader<'a>(pub &'a [u8]);

/// The bytes in the first block of ASCII armor. Keys reach private registries through forms and heredocs, which indent
/// them and lose the blank line.
pub(super) fn dearmor(text: &str) -> Option<Vec<u8>> {
    let lines = text.split_once("-----BEGIN PGP ")?.1.split_once("-----END PGP ")?.0.lines().skip(1).map(str::trim);
    let is_checksum = |line: &str| line.len() == 5 && line.starts_with('=');
    let digits: String = lines.filter(|line| !line.contains(':') && !is_checksum(line)).collect();
    terrane_formats::base64::decode(digits).ok()
}

pub(super) fn signatures(bytes: &[u8]) -> Option<Vec<Signature<'_>>> {
    packets(bytes)?.into_iter().filter(|(tag, _)| *tag == SIGNATURE).map(|(_, body)| Signature::read(body)).collect()
}

pub(super) fn certificates(bytes: &[u8]) -> Option<Vec<Certificate<'_>>> {
    let mut certificates = Vec::new();
    // Each group is one packet and the signatures after it.
    for group in packets(bytes)?.chunk_by(|_, (tag, _)| *tag == SIGNATURE) {
        let (tag, body) = group[0];
        let signatures = group[1..].iter().map(|(_, body)| Signature::read(body)).collect::<Option<_>>()?;
        match (tag, certificates.last_mut()) {
            (PRIMARY_KEY, _) => {
                let primary = Signed { subject: Key::read(body)?, signatures };
                certificates.push(Certificate { primary, users: Vec::new(), subkeys: Vec::new() });
            }
            (USER_ID, Some(last)) => last.users.push(Signed { subject: body, signatures }),
            (SUBKEY, Some(last)) => last.subkeys.push(Signed { subject: Key::read(body)?, signatures }),
            (USER_PICTURE, Some(_)) => {}
            _ => return None,
        }
    }
    Some(certificates)
}

/// The tag and the body of each, but for those that a reader is to pass over.
fn packets(bytes: &[u8]) -> Option<Vec<(u8, &[u8])>> {
    let (mut reader, mut packets) = (Reader(bytes), Vec::new());
    while let Some(first) = reader.byte() {
        let (tag, length) = match (first >> 6, first & 3) {
            // The forms that do not state the whole length are for streamed data.
            (0b10, size @ 0..=2) => (first >> 2 & 0xf, reader.number(1 << size)?),
            (0b11, _) if !matches!(reader.0.first()?, 224..=254) => (first & 0x3f, reader.length()?),
            _ => return None,
        };
        match (tag, reader.take(length)?) {
            // Marker, trust, padding, and the tags that are not critical.
            (10 | 12 | 21 | 40.., _) => {}
            (SIGNATURE, [version, ..]) if !matches!(version, 4 | 6) => {}
            packet => packets.push(packet),
        }
    }
    Some(packets)
}

impl<'a> Key<'a> {
    fn read(body: &'a [u8]) -> Option<Key<'a>> {
        let mut reader = Reader(body);
        let (version, created, algorithm) = (reader.byte()?, reader.number(4)?, reader.byte()?);
        let (framed, material) = match version {
            4 => ([&[0x99][..], &u16::try_from(body.len()).ok()?.to_be_bytes(), body].concat(), reader.0),
            6 => (framed(0x9b, body), reader.counted(4)?),
            _ => return None,
        };
        let fingerprint = if version == 4 { Sha1::digest(&framed).to_vec() } else { Sha256::digest(&framed).to_vec() };
        Some(Key { version, created, algorithm, material, framed, fingerprint })
    }

    pub fn id(&self) -> &[u8] {
        if self.version == 4 { &self.fingerprint[12..] } else { &self.fingerprint[..8] }
    }
}

/// A packet as a signature covers it: behind a mark of its kind, and its length.
pub(super) fn framed(mark: u8, body: &[u8]) -> Vec<u8> {
    [&[mark][..], &(body.len() as u32).to_be_bytes(), body].concat()
}

impl<'a> Signature<'a> {
    fn read(body: &'a [u8]) -> Option<Signature<'a>> {
        let mut reader = Reader(body);
        let &[version @ (4 | 6), kind, _algorithm, hash] = reader.take(4)? else { return None };
        let width = if version == 4 { 2 } else { 4 };
        let signed = subpackets(reader.counted(width)?)?;
        let head = &body[..body.len() - reader.0.len()];
        let unsigned = subpackets(reader.counted(width)?)?;
        let start_of_digest = reader.take(2)?;
        let salt = if version == 4 { &[] } else { reader.counted(1)? };
        Some(Signature { version, kind, hash, head, start_of_digest, salt, values: reader.0, signed, unsigned })
    }

    /// What the signer has stated.
    pub fn field(&self, field: Field) -> Option<&'a [u8]> {
        self.signed.iter().find(|it| it.kind == field as u8).map(|it| it.data)
    }

    pub fn seconds(&self, field: Field) -> Option<u32> {
        Reader(self.field(field)?).number(4)
    }

    pub fn names(&self, key: &Key) -> bool {
        self.hints(Field::IssuerId).any(|id| id == key.id())
            || self.hints(Field::IssuerFingerprint).any(|data| data.get(1..) == Some(&key.fingerprint))
    }

    pub fn embedded(&self) -> Option<Signature<'a>> {
        Signature::read(self.hints(Field::Embedded).next()?)
    }

    /// The signer wants the signature refused by whoever does not know a subpacket that is marked as critical.
    pub fn is_understood(&self) -> bool {
        self.signed.iter().all(|it| !it.is_critical || matches!(it.kind, 2..=7 | 9 | 11 | 12 | 16 | 20..=35 | 39))
    }

    /// Signed or not, so only for what is then verified.
    fn hints(&self, field: Field) -> impl Iterator<Item = &'a [u8]> {
        self.signed.iter().chain(&self.unsigned).filter(move |it| it.kind == field as u8).map(|it| it.data)
    }
}

fn subpackets(bytes: &[u8]) -> Option<Vec<Subpacket<'_>>> {
    let (mut reader, mut subpackets) = (Reader(bytes), Vec::new());
    while !reader.0.is_empty() {
        let length = reader.length()?;
        let (first, data) = reader.take(length)?.split_first()?;
        subpackets.push(Subpacket { kind: first & 0x7f, is_critical: first & 0x80 != 0, data });
    }
    Some(subpackets)
}

impl<'a> Reader<'a> {
    /// The bytes after a count of them, which is `width` bytes wide.
    pub fn counted(&mut self, width: u32) -> Option<&'a [u8]> {
        let count = self.number(width)?;
        self.take(count)
    }

    /// A large integer, with its highest byte first.
    pub fn integer(&mut self) -> Option<&'a [u8]> {
        let bits = self.number(2)?;
        self.take(bits.div_ceil(8))
    }

    fn take(&mut self, count: u32) -> Option<&'a [u8]> {
        self.0.split_off(..count as usize)
    }

    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    fn number(&mut self, width: u32) -> Option<u32> {
        Some(self.take(width)?.iter().fold(0, |number, &byte| number << 8 | u32::from(byte)))
    }

    /// In one, two or five bytes.
    fn length(&mut self) -> Option<u32> {
        match self.number(1)? {
            short @ ..192 => Some(short),
            255 => self.number(4),
            high => Some(((high - 192) << 8) + self.number(1)? + 192),
        }
    }
}
