//! Checking the OpenPGP signature of a release's checksum list against the keys that its registry gives.

use pgp::composed::{Deserializable, DetachedSignature, SignedPublicKey, SignedPublicSubKey};
use pgp::crypto::hash::HashAlgorithm;
use pgp::packet::{Signature, SignatureType};
use pgp::types::{ExpirationDuration, KeyDetails, Tag, Timestamp, VerifyingKey};

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Signer {
    /// Of the primary key, also if a subkey signed.
    pub key_id: String,
    /// The key or the signature. Whether that matters is up to the caller.
    pub expired: bool,
}

/// Finds the key that signed `document`, an unexpired one if possible. The error is the end of a sentence.
pub(super) fn signer(document: &[u8], signature: &[u8], armored_keys: &[&str], now: u64) -> Result<Signer, String> {
    let signatures = DetachedSignature::from_reader_many(signature).and_then(|(all, _)| all.collect());
    let signatures: Vec<DetachedSignature> =
        signatures.ok().filter(|all: &Vec<_>| !all.is_empty()).ok_or("the signature is not an OpenPGP signature")?;
    let mut fault = None;
    let mut expired = None;
    for armored in armored_keys {
        let armored = tidied(armored);
        let keys = SignedPublicKey::from_string_many(&armored).and_then(|(all, _)| all.collect::<Result<Vec<_>, _>>());
        let Ok(keys) = keys else {
            fault.get_or_insert("a signing key that the registry gives cannot be read".to_owned());
            continue;
        };
        for key in &keys {
            let key_id = key.legacy_key_id().to_string().to_uppercase();
            for DetachedSignature { signature } in &signatures {
                match judge(key, signature, document, now) {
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

/// Keys reach private registries through forms and heredocs, which indent them and lose the blank line.
fn tidied(armored: &str) -> String {
    let mut text = String::new();
    let mut in_headers = false;
    for line in armored.lines().map(str::trim) {
        if in_headers && !line.is_empty() && !line.contains(':') {
            text.push('\n');
        }
        in_headers = line.starts_with("-----BEGIN ") || (in_headers && line.contains(':'));
        text.extend([line, "\n"]);
    }
    text
}

enum Verdict {
    Good { expired: bool },
    Bad(&'static str),
    OtherKey,
}

fn judge(key: &SignedPublicKey, signature: &Signature, document: &[u8], now: u64) -> Verdict {
    let primary = &key.primary_key;
    let subkey = key.public_subkeys.iter().find(|subkey| names(signature, &subkey.key));
    let verified = match subkey {
        Some(subkey) => signature.verify(&subkey.key, document),
        None if names(signature, primary) => signature.verify(primary, document),
        None => return Verdict::OtherKey,
    };
    if verified.is_err() {
        return Verdict::Bad("does not match the list");
    }
    if signature.hash_alg() == Some(HashAlgorithm::Md5) {
        return Verdict::Bad("uses MD5, which can be forged");
    }
    let revokes_subkey = |subkey: &SignedPublicSubKey| {
        let revocations = subkey.signatures.iter().filter(|it| it.typ() == Some(SignatureType::SubkeyRevocation));
        revocations.into_iter().any(|it| it.verify_subkey_binding(primary, &subkey.key).is_ok())
    };
    if key.details.revocation_signatures.iter().any(|it| it.verify_key(primary).is_ok())
        || subkey.is_some_and(revokes_subkey)
    {
        return Verdict::Bad("does not count, because the key has been revoked");
    }
    let own = self_signature(key);
    let grant = subkey.map_or(own, |subkey| binding(primary, subkey));
    let (Some(own), Some(grant)) = (own, grant.filter(|grant| allows_signing(grant))) else {
        return Verdict::Bad("was made with a key that is not certified for signing");
    };
    let has_ended = |start: Option<Timestamp>, lifetime: Option<ExpirationDuration>| {
        let span = start.zip(lifetime.and_then(ExpirationDuration::as_secs));
        span.is_some_and(|(start, lifetime)| u64::from(start.as_secs()) + u64::from(lifetime) < now)
    };
    let expired = has_ended(Some(primary.created_at()), own.key_expiration_time())
        || has_ended(subkey.map(|subkey| subkey.key.created_at()), grant.key_expiration_time())
        || has_ended(signature.created(), signature.signature_expiration_time());
    Verdict::Good { expired }
}

fn names(signature: &Signature, key: &impl VerifyingKey) -> bool {
    signature.issuer_key_id().contains(&&key.legacy_key_id())
        || signature.issuer_fingerprint().contains(&&key.fingerprint())
}

/// The owner's latest statement about the primary key, which holds its uses and its lifetime.
fn self_signature(key: &SignedPublicKey) -> Option<&Signature> {
    let primary = &key.primary_key;
    let of_users = key.details.users.iter().flat_map(|user| {
        let certifies = |it: &&Signature| it.typ() != Some(SignatureType::CertRevocation);
        let is_own = |it: &&Signature| it.verify_certification(primary, Tag::UserId, &user.id).is_ok();
        user.signatures.iter().filter(certifies).filter(is_own)
    });
    let direct = key.details.direct_signatures.iter().filter(|it| it.verify_key(primary).is_ok());
    latest(of_users).or_else(|| latest(direct))
}

/// A signing subkey must sign back, or anybody could claim another's subkey as their own.
fn binding<'a>(primary: &pgp::packet::PublicKey, subkey: &'a SignedPublicSubKey) -> Option<&'a Signature> {
    let bindings = subkey.signatures.iter().filter(|it| it.typ() == Some(SignatureType::SubkeyBinding));
    let binding = latest(bindings.filter(|it| it.verify_subkey_binding(primary, &subkey.key).is_ok()))?;
    binding.embedded_signature()?.verify_primary_key_binding(&subkey.key, primary).ok().map(|()| binding)
}

fn latest<'a>(signatures: impl Iterator<Item = &'a Signature>) -> Option<&'a Signature> {
    signatures.max_by_key(|signature| signature.created().map(Timestamp::as_secs))
}

/// Old keys state no uses, and then have all.
fn allows_signing(grant: &Signature) -> bool {
    let uses = grant.key_flags();
    uses.sign() || !(uses.certify() || uses.encrypt_comms() || uses.encrypt_storage() || uses.authentication())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The keys and signatures in `tests/keys` were made by GnuPG, as its README says.
    fn read(name: &str) -> Vec<u8> {
        std::fs::read(format!("{}/tests/keys/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
    }

    const JUNE_2020: u64 = 1_591_000_000;
    const JUNE_2022: u64 = 1_654_000_000;
    const LIST: &[u8] = b"checksums\n";

    fn expired(document: &[u8], signed_by: &str, keys: &[&str], now: u64) -> Result<bool, String> {
        let keys = Vec::from_iter(keys.iter().map(|name| String::from_utf8(read(&format!("{name}.asc"))).unwrap()));
        let keys = Vec::from_iter(keys.iter().map(String::as_str));
        signer(document, &read(&format!("{signed_by}.sig")), &keys, now).map(|signer| signer.expired)
    }

    #[test]
    fn keys_of_every_kind_verify_only_what_they_signed() {
        let all = ["rsa", "rsa-subkey", "dsa", "eddsa", "ecdsa"];
        for name in all {
            assert_eq!(expired(LIST, name, &all, JUNE_2022), Ok(false), "{name}");
            assert!(expired(b"other\n", name, &all, JUNE_2022).unwrap_err().ends_with("does not match the list"));
            let others = Vec::from_iter(all.into_iter().filter(|other| *other != name));
            assert!(expired(LIST, name, &others, JUNE_2022).unwrap_err().contains("none of the keys"));
        }
    }

    #[test]
    fn a_key_a_subkey_and_a_signature_each_expire() {
        for name in ["expiring", "expiring-subkey", "expiring-signature"] {
            assert_eq!(expired(LIST, name, &[name], JUNE_2020), Ok(false), "{name}");
            assert_eq!(expired(LIST, name, &[name], JUNE_2022), Ok(true), "{name}");
        }
        assert_eq!(expired(LIST, "expiring", &["expiring", "renewed"], JUNE_2022), Ok(false));
    }

    #[test]
    fn a_revoked_key_is_refused() {
        for name in ["revoked", "revoked-subkey"] {
            assert!(expired(LIST, name, &[name], JUNE_2022).unwrap_err().ends_with("has been revoked"), "{name}");
        }
    }

    #[test]
    fn stray_white_space_in_a_key_is_forgiven() {
        let key = String::from_utf8(read("eddsa.asc")).unwrap();
        for (from, to) in
            [("\n", "\n  "), ("\n", " \r\n"), ("\n\n", "\n"), ("\n\n", "\nComment: a\n"), ("\n\n", "\nComment: \n\n")]
        {
            assert!(signer(LIST, &read("eddsa.sig"), &[&key.replace(from, to)], JUNE_2022).is_ok(), "{to:?}");
        }
    }

    #[test]
    fn damaged_input_is_an_error() {
        let (key, signature) = (String::from_utf8(read("eddsa.asc")).unwrap(), read("eddsa.sig"));
        for length in 0..signature.len() {
            assert!(signer(LIST, &signature[..length], &[&key], JUNE_2022).is_err());
        }
        assert!(signer(LIST, &signature, &[&key[..100]], JUNE_2022).unwrap_err().ends_with("cannot be read"));
        assert!(signer(LIST, &signature, &["junk", &key], JUNE_2022).is_ok());
    }
}
