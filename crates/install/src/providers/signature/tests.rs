//! Against what GnuPG made, and against the `pgp` crate for what GnuPG cannot or will not make.

use pgp::composed::{DetachedSignature, KeyType, SecretKeyParamsBuilder, SignedSecretKey, SubkeyParamsBuilder};
use pgp::crypto::hash::HashAlgorithm::{self, Sha3_256, Sha3_512, Sha256, Sha512};
use pgp::packet::{SignatureConfig, SignatureType, Subpacket, SubpacketData};
use pgp::ser::Serialize;
use pgp::types::{KeyVersion, Password};
use rand::SeedableRng;
use rand::rngs::StdRng;
use terrane_formats::base64;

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
    let all = ["rsa", "rsa-subkey", "dsa", "eddsa", "ecdsa", "p384", "p521", "secp256k1", "old-dsa", "old-rsa"];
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

#[test]
fn every_hash_serves_but_md5() {
    for hash in ["ripemd160", "sha1", "sha224", "sha384"] {
        assert_eq!(expired(LIST, hash, &["old-rsa"], JUNE_2022), Ok(false), "{hash}");
    }
    assert!(expired(LIST, "md5", &["old-rsa"], JUNE_2022).unwrap_err().contains("MD5"));
}

#[test]
fn only_a_signature_of_text_holds_for_either_line_end() {
    for list in [LIST, b"checksums\r\n"] {
        assert_eq!(expired(list, "text", &["p384"], JUNE_2022), Ok(false));
    }
    assert!(expired(b"checksums\r\n", "p384", &["p384"], JUNE_2022).is_err());
}

fn armored(key: &[u8]) -> String {
    format!("-----BEGIN PGP PUBLIC KEY BLOCK-----\n\n{}\n-----END PGP PUBLIC KEY BLOCK-----", base64::encode(key))
}

fn packets_of(name: &str) -> Vec<u8> {
    packets::dearmor(str::from_utf8(&read(&format!("{name}.asc"))).unwrap()).unwrap()
}

/// Each with one bit changed. Every time and lifetime has four bytes, so none is passed over.
fn tampered(bytes: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    (0..bytes.len()).step_by(3).map(|at| {
        let mut changed = bytes.to_vec();
        changed[at] ^= 1 << (at % 8);
        changed
    })
}

#[test]
fn no_change_to_a_key_or_a_signature_renews_it() {
    for name in ["expiring-subkey", "expiring-signature"] {
        let (key, signature) = (packets_of(name), read(&format!("{name}.sig")));
        let expired =
            |key: &[u8], signature: &[u8]| signer(LIST, signature, &[&armored(key)], JUNE_2022).map(|it| it.expired);
        assert_eq!(expired(&key, &signature), Ok(true));
        assert!(tampered(&key).all(|key| expired(&key, &signature) != Ok(false)), "{name}");
        assert!(tampered(&signature).all(|signature| expired(&key, &signature) != Ok(false)), "{name}");
    }
}

#[test]
fn changed_values_do_not_verify() {
    for name in ["old-rsa", "old-dsa", "eddsa", "ecdsa", "secp256k1"] {
        let (key, mut signature) = (armored(&packets_of(name)), read(&format!("{name}.sig")));
        *signature.last_mut().unwrap() ^= 1;
        assert!(signer(LIST, &signature, &[&key], JUNE_2022).unwrap_err().ends_with("does not match the list"));
    }
}

/// With a subkey, both of which may sign.
fn generate(version: KeyVersion, kind: KeyType, seed: u64) -> SignedSecretKey {
    let subkey = SubkeyParamsBuilder::default().version(version).key_type(kind.clone()).can_sign(true).build().unwrap();
    let mut parameters = SecretKeyParamsBuilder::default();
    parameters.version(version).key_type(kind).can_sign(true).can_certify(true).subkey(subkey);
    if version == KeyVersion::V4 {
        parameters.primary_user_id("Publisher".into());
    }
    parameters.build().unwrap().generate(StdRng::seed_from_u64(seed)).unwrap()
}

fn sign(key: &impl pgp::types::SigningKey, hash: HashAlgorithm) -> pgp::packet::Signature {
    DetachedSignature::sign_binary_data(StdRng::seed_from_u64(1), key, &Password::empty(), hash, LIST)
        .unwrap()
        .signature
}

fn check(key: &SignedSecretKey, signature: pgp::packet::Signature, document: &[u8]) -> Result<Signer, String> {
    let (key, signature) =
        (key.to_public_key().to_bytes().unwrap(), DetachedSignature { signature }.to_bytes().unwrap());
    signer(document, &signature, &[&armored(&key)], JUNE_2022)
}

#[test]
fn keys_of_rfc_9580_verify() {
    for (version, kind, hash) in [
        (KeyVersion::V4, KeyType::Ed25519, Sha3_256),
        (KeyVersion::V6, KeyType::Ed25519, Sha256),
        (KeyVersion::V6, KeyType::Ed25519, Sha3_512),
        (KeyVersion::V6, KeyType::Ed448, Sha512),
    ] {
        let key = generate(version, kind, 1);
        let key_id = pgp::types::KeyDetails::legacy_key_id(&key.primary_key).to_string().to_uppercase();
        for signature in [sign(&key.primary_key, hash), sign(&key.secret_subkeys[0].key, hash)] {
            assert_eq!(check(&key, signature.clone(), LIST), Ok(Signer { key_id: key_id.clone(), expired: false }));
            assert!(check(&key, signature, b"other\n").is_err());
        }
    }
}

#[test]
fn the_start_of_a_list_cannot_pass_for_salt() {
    let key = generate(KeyVersion::V6, KeyType::Ed25519, 1);
    let mut bytes = DetachedSignature { signature: sign(&key.primary_key, Sha256) }.to_bytes().unwrap();
    let end_of_salt = bytes.len() - 64;
    bytes.insert(end_of_salt, LIST[0]);
    // The lengths of the packet and of the salt.
    bytes[1] += 1;
    bytes[end_of_salt - 17] += 1;
    let key = armored(&key.to_public_key().to_bytes().unwrap());
    assert!(signer(&LIST[1..], &bytes, &[&key], JUNE_2022).unwrap_err().ends_with("does not match the list"));
}

#[test]
fn a_subkey_counts_only_if_both_keys_have_bound_it_for_signing() {
    let [owner, thief] = [1, 2].map(|seed| generate(KeyVersion::V4, KeyType::Ed25519Legacy, seed));
    let subkey = &owner.secret_subkeys[0];
    let bound = |mut key: SignedSecretKey, binder: &SignedSecretKey, change: fn(&mut Vec<Subpacket>)| {
        let mut binding = subkey.signatures[0].config().unwrap().clone();
        change(&mut binding.hashed_subpackets);
        let (primary, public) = (key.primary_key.public_key(), subkey.key.public_key());
        let binding = binding.sign_subkey_binding(&binder.primary_key, primary, &Password::empty(), public).unwrap();
        key.secret_subkeys = vec![subkey.clone()];
        key.secret_subkeys[0].signatures = vec![binding];
        check(&key, sign(&subkey.key, Sha256), LIST)
    };
    assert!(bound(owner.clone(), &owner, |_| {}).is_ok());
    for refused in [
        bound(owner.clone(), &thief, |_| {}),
        bound(thief.clone(), &thief, |_| {}),
        bound(owner.clone(), &owner, |all| all.retain(|it| !matches!(it.data, SubpacketData::EmbeddedSignature(_)))),
        bound(owner.clone(), &owner, |all| {
            let mut uses = pgp::packet::KeyFlags::default();
            uses.set_authentication(true);
            all.insert(0, Subpacket::regular(SubpacketData::KeyFlags(uses)).unwrap());
        }),
    ] {
        assert!(refused.unwrap_err().ends_with("not certified for signing"));
    }
}

#[test]
fn a_signature_of_another_kind_or_with_an_unknown_demand_is_refused() {
    let key = generate(KeyVersion::V4, KeyType::Ed25519Legacy, 1);
    let plain = sign(&key.primary_key, Sha256).config().unwrap().clone();
    let is_accepted = |kind: SignatureType, subpacket: u8| {
        // The crate makes neither, so the signed bytes are put together here.
        let head = [4, kind.into(), 22, 8, 0, 2, 1, subpacket];
        let digest = <sha2::Sha256 as sha2::Digest>::digest([LIST, &head, &[4, 0xff, 0, 0, 0, 8]].concat());
        let values = pgp::types::SigningKey::sign(&key.primary_key, &Password::empty(), Sha256, &digest).unwrap();
        let data = SubpacketData::Other(subpacket & 0x7f, Default::default());
        let config = SignatureConfig {
            typ: kind,
            hashed_subpackets: vec![Subpacket { is_critical: subpacket > 0x7f, ..Subpacket::regular(data).unwrap() }],
            unhashed_subpackets: plain.hashed_subpackets.clone(),
            ..plain.clone()
        };
        check(&key, pgp::packet::Signature::from_config(config, [digest[0], digest[1]], values).unwrap(), LIST).is_ok()
    };
    assert!(is_accepted(SignatureType::Binary, 60));
    assert!(!is_accepted(SignatureType::Binary, 60 | 0x80));
    assert!(!is_accepted(SignatureType::CertPositive, 60));
}

#[test]
fn a_dsa_key_that_anybody_could_sign_for_is_refused() {
    let (key, signature) = (packets_of("old-dsa"), read("old-dsa.sig"));
    let key = packets::certificates(&key).unwrap().remove(0).primary.subject;
    let mut reader = packets::Reader(key.material);
    let [p, q, _, y] = [(); 4].map(|()| reader.integer().unwrap());
    let integer = |bytes: &[u8]| [&(bytes.len() as u16 * 8).to_be_bytes(), bytes].concat();
    // With a generator of 1, this pair fits every document.
    let material = [p, q, &[1], y].map(integer).concat();
    let [y, q] = [y, q].map(rsa::BoxedUint::from_be_slice_vartime);
    let values = integer(&(y % q.to_nz().unwrap()).to_be_bytes()).repeat(2);
    let mut forged = packets::signatures(&signature).unwrap().remove(0);
    forged.values = &values;
    let mut weak = key;
    weak.material = &material;
    assert!(!is_valid(&forged, &weak, LIST));
}
