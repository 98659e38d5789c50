//! Checking the OpenPGP signature of a release's checksum list against the keys that its registry gives.

mod algorithms;
mod packets;
#[cfg(test)]
mod tests;

use std::ops::RangeInclusive;

use self::algorithms::{MD5, is_valid};
use self::packets::{Certificate, Field, Key, Signature, Signed};

// The kinds of signature. One that is valid for one purpose must not pass for another.
const OF_BYTES: u8 = 0x00;
const OF_TEXT: u8 = 0x01;
const OF_USER: RangeInclusive<u8> = 0x10..=0x13;
const BINDS_SUBKEY: u8 = 0x18;
const BINDS_PRIMARY_KEY: u8 = 0x19;
const OF_KEY: u8 = 0x1f;
const REVOKES_KEY: u8 = 0x20;
const REVOKES_SUBKEY: u8 = 0x28;

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Signer {
    /// Of the primary key, also if a subkey signed.
    pub key_id: String,
    /// The key or the signature. Whether that matters is up to the caller.
    pub expired: bool,
}

/// Finds the key that signed `document`, an unexpired one if possible. The error is the end of a sentence.
pub(super) fn signer(document: &[u8], signature: &[u8], armored_keys: &[&str], now: u64) -> Result<Signer, String> {
    let dearmored = str::from_utf8(signature).ok().and_then(packets::dearmor);
    let signatures = packets::signatures(dearmored.as_deref().unwrap_or(signature)).filter(|all| !all.is_empty());
    let signatures = signatures.ok_or("the signature is not an OpenPGP signature")?;
    let mut fault = None;
    let mut expired = None;
    for armored in armored_keys {
        let bytes = packets::dearmor(armored);
        let Some(certificates) = bytes.as_deref().and_then(packets::certificates) else {
            fault.get_or_insert("a signing key that the registry gives cannot be read".to_owned());
            continue;
        };
        for certificate in &certificates {
            let key_id = hex::encode_upper(certificate.primary.subject.id());
            for signature in &signatures {
                match judge(certificate, signature, document, now) {
                    Verdict::Good { expired: false } => return Ok(Signer { key_id, expired: false }),
                    Verdict::Good { expired: true } => expired = Some(Signer { key_id: key_id.clone(), expired: true }),
                    Verdict::Bad(why) => fault = Some(format!("the signature by the key {key_id} {why}")),
                    Verdict::OtherKey => {}
                }
            }
        }
    }
    expired.ok_or_else(|| fault.unwrap_or("it was signed by none of the keys that the registry gives".to_owned()))
}

enum Verdict {
    Good { expired: bool },
    Bad(&'static str),
    OtherKey,
}

fn judge(certificate: &Certificate, signature: &Signature, document: &[u8], now: u64) -> Verdict {
    let primary = &certificate.primary.subject;
    let subkey = certificate.subkeys.iter().find(|subkey| signature.names(&subkey.subject));
    let key = subkey.map_or(primary, |subkey| &subkey.subject);
    if !signature.names(key) {
        return Verdict::OtherKey;
    }
    let is_of_document = match signature.kind {
        OF_BYTES => is_valid(signature, key, document),
        OF_TEXT => is_valid(signature, key, &with_crlf(document)),
        _ => false,
    };
    if !is_of_document {
        return Verdict::Bad("does not match the list");
    }
    if signature.hash == MD5 {
        return Verdict::Bad("uses MD5, which can be forged");
    }
    if about_primary(certificate, REVOKES_KEY).is_some()
        || subkey.is_some_and(|subkey| about_subkey(primary, subkey, REVOKES_SUBKEY).is_some())
    {
        return Verdict::Bad("does not count, because the key has been revoked");
    }
    let own = self_signature(certificate);
    let grant = subkey.map_or(own, |subkey| binding(primary, subkey));
    let (Some(own), Some(grant)) = (own, grant.filter(|grant| allows_signing(grant))) else {
        return Verdict::Bad("was made with a key that is not certified for signing");
    };
    let has_ended = |start: Option<u32>, lifetime: Option<u32>| {
        let span = start.zip(lifetime.filter(|&seconds| seconds > 0));
        span.is_some_and(|(start, lifetime)| u64::from(start) + u64::from(lifetime) < now)
    };
    let expired = has_ended(Some(primary.created), own.seconds(Field::KeyLifetime))
        || has_ended(Some(key.created), grant.seconds(Field::KeyLifetime))
        || has_ended(signature.seconds(Field::Created), signature.seconds(Field::Lifetime));
    Verdict::Good { expired }
}

/// The form in which a text is signed.
fn with_crlf(text: &[u8]) -> Vec<u8> {
    let mut changed = Vec::new();
    for &byte in text {
        if byte == b'\n' && changed.last() != Some(&b'\r') {
            changed.push(b'\r');
        }
        changed.push(byte);
    }
    changed
}

/// The owner's latest statement about the primary key, which holds its uses and its lifetime.
fn self_signature<'a>(certificate: &'a Certificate) -> Option<&'a Signature<'a>> {
    let primary = &certificate.primary.subject;
    let of_users = certificate.users.iter().flat_map(|user| {
        let subject = [&primary.framed[..], &packets::framed(0xb4, user.subject)].concat();
        user.signatures.iter().filter(move |it| OF_USER.contains(&it.kind) && is_valid(it, primary, &subject))
    });
    latest(of_users).or_else(|| about_primary(certificate, OF_KEY))
}

/// A signing subkey must sign back, or anybody could claim another's subkey as their own.
fn binding<'a>(primary: &Key, subkey: &'a Signed<Key>) -> Option<&'a Signature<'a>> {
    let binding = about_subkey(primary, subkey, BINDS_SUBKEY)?;
    let back = binding.embedded().filter(|it| it.kind == BINDS_PRIMARY_KEY)?;
    is_valid(&back, &subkey.subject, &both(primary, &subkey.subject)).then_some(binding)
}

/// The latest signature of this kind that the primary key has made about itself.
fn about_primary<'a>(certificate: &'a Certificate, kind: u8) -> Option<&'a Signature<'a>> {
    let Signed { subject: key, signatures } = &certificate.primary;
    latest(signatures.iter().filter(|it| it.kind == kind && is_valid(it, key, &key.framed)))
}

/// The latest signature of this kind that the primary key has made about a subkey.
fn about_subkey<'a>(primary: &Key, subkey: &'a Signed<Key>, kind: u8) -> Option<&'a Signature<'a>> {
    let subject = both(primary, &subkey.subject);
    latest(subkey.signatures.iter().filter(|it| it.kind == kind && is_valid(it, primary, &subject)))
}

fn both(primary: &Key, subkey: &Key) -> Vec<u8> {
    [&primary.framed[..], &subkey.framed].concat()
}

fn latest<'a>(signatures: impl Iterator<Item = &'a Signature<'a>>) -> Option<&'a Signature<'a>> {
    signatures.max_by_key(|signature| signature.seconds(Field::Created))
}

/// Old keys state no uses, and then have all.
fn allows_signing(grant: &Signature) -> bool {
    const SIGNING: u8 = 0x02;
    /// Certifying, two ways of encrypting, and authenticating.
    const OTHERS: u8 = 0x01 | 0x04 | 0x08 | 0x20;
    let uses = grant.field(Field::KeyUses).and_then(<[u8]>::first).unwrap_or(&0);
    uses & SIGNING != 0 || uses & OTHERS == 0
}
