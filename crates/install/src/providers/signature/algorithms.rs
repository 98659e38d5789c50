//! Whether a key made a signature: OpenPGP's numbers for hashes and kinds of key, each led to the crate that does it.

use rsa::signature::hazmat::PrehashVerifier;
use rsa::{BoxedUint, Pkcs1v15Sign};
use sha2::Digest;
use sha2::digest::const_oid::AssociatedOid;

use super::packets::{Key, Reader, Signature};

pub(super) const MD5: u8 = 1;

// The object identifiers of curves.
const P256: &[u8] = b"\x2a\x86\x48\xce\x3d\x03\x01\x07";
const P384: &[u8] = b"\x2b\x81\x04\x00\x22";
const P521: &[u8] = b"\x2b\x81\x04\x00\x23";
const SECP256K1: &[u8] = b"\x2b\x81\x04\x00\x0a";
const ED25519: &[u8] = b"\x2b\x06\x01\x04\x01\xda\x47\x0f\x01";

/// What the signature is about, and whether its kind suits that, is for the caller to say.
pub(super) fn is_valid(signature: &Signature, signer: &Key, subject: &[u8]) -> bool {
    signature.version == signer.version && signature.is_understood() && verify(signature, signer, subject).is_some()
}

fn verify(signature: &Signature, signer: &Key, subject: &[u8]) -> Option<()> {
    let Signature { version, head, start_of_digest, salt, .. } = *signature;
    let message = [salt, subject, head, &[version, 0xff], &(head.len() as u32).to_be_bytes()].concat();
    let (digest, padding) = hash(signature.hash, &message).filter(|(digest, _)| digest.starts_with(start_of_digest))?;
    // With a salt of any length, the start of a document could be passed off as a part of it.
    if version == 6 && (digest.len() < 28 || salt.len() != 16.max(digest.len() / 2)) {
        return None;
    }
    let (mut key, mut values) = (Reader(signer.material), Reader(signature.values));
    match signer.algorithm {
        1 | 3 => {
            let key = rsa::PublicKey::new(number(key.integer()?), number(key.integer()?)).ok()?;
            let size = rsa::traits::PublicKeyParts::size(&key);
            key.verify(padding, &digest, &padded(values.integer()?, size)?).ok()
        }
        17 => dsa(key, values, &digest),
        19 => ecdsa(key, values, &digest),
        22 if key.counted(1)? == ED25519 => ed25519(key.integer()?.strip_prefix(&[0x40])?, &pair(values, 32)?, &digest),
        27 => ed25519(key.0, values.0, &digest),
        28 if digest.len() >= 64 => {
            let key = ed448_goldilocks::VerifyingKey::from_bytes(key.0.try_into().ok()?).ok()?;
            key.verify_raw(&values.0.try_into().ok()?, &digest).ok()
        }
        _ => None,
    }
}

/// The digest, and how RSA pads one of its kind.
fn hash(algorithm: u8, message: &[u8]) -> Option<(Vec<u8>, Pkcs1v15Sign)> {
    fn with<D: Digest + AssociatedOid>(message: &[u8]) -> (Vec<u8>, Pkcs1v15Sign) {
        (D::digest(message).to_vec(), Pkcs1v15Sign::new::<D>())
    }
    Some(match algorithm {
        MD5 => with::<md5::Md5>(message),
        2 if !sha1_checked::Sha1::try_digest(message).has_collision() => with::<sha1::Sha1>(message),
        3 => with::<ripemd::Ripemd160>(message),
        8 => with::<sha2::Sha256>(message),
        9 => with::<sha2::Sha384>(message),
        10 => with::<sha2::Sha512>(message),
        11 => with::<sha2::Sha224>(message),
        12 => with::<sha3::Sha3_256>(message),
        14 => with::<sha3::Sha3_512>(message),
        _ => return None,
    })
}

fn dsa(mut key: Reader, mut values: Reader, digest: &[u8]) -> Option<()> {
    let [p, q, g, y] = [key.integer()?, key.integer()?, key.integer()?, key.integer()?];
    // Anybody can sign for a short `q`. The crate takes the numbers of a group as being of one width.
    if number(q).bit_width() < 160 || q.len() > p.len() || p.len() > 1024 {
        return None;
    }
    let (g, y) = (number(&padded(g, p.len())?), number(&padded(y, p.len())?));
    let group = dsa::Components::from_components_unchecked(number(p), number(q), g.clone()).ok()?;
    // So can they if `g` is not of the order `q`, which is just what is checked of a public key.
    let _ = dsa::VerifyingKey::from_components(group.clone(), g).ok()?;
    let signature = dsa::Signature::from_components(number(values.integer()?), number(values.integer()?))?;
    dsa::VerifyingKey::from_components(group, y).ok()?.verify_prehash(digest, &signature).ok()
}

fn ecdsa(mut key: Reader, values: Reader, digest: &[u8]) -> Option<()> {
    let (curve, point) = (key.counted(1)?, key.integer()?);
    macro_rules! on {
        ($curve:ident, $bytes:literal) => {{
            let key = $curve::ecdsa::VerifyingKey::from_sec1_bytes(point).ok()?;
            let signature = $curve::ecdsa::Signature::from_slice(&pair(values, $bytes)?).ok()?;
            key.verify_prehash(digest, &signature.normalize_s()).ok().filter(|()| digest.len() >= $bytes / 2)
        }};
    }
    match curve {
        P256 => on!(p256, 32),
        P384 => on!(p384, 48),
        P521 => on!(p521, 66),
        SECP256K1 => on!(k256, 32),
        _ => None,
    }
}

fn ed25519(key: &[u8], signature: &[u8], digest: &[u8]) -> Option<()> {
    let key = ed25519_dalek::VerifyingKey::try_from(key).ok()?;
    key.verify_strict(digest, &signature.try_into().ok()?).ok().filter(|()| digest.len() >= 32)
}

fn number(bytes: &[u8]) -> BoxedUint {
    BoxedUint::from_be_slice_vartime(bytes)
}

/// The two integers of a signature on a curve, each of this many bytes.
fn pair(mut values: Reader, size: usize) -> Option<Vec<u8>> {
    Some([padded(values.integer()?, size)?, padded(values.integer()?, size)?].concat())
}

/// OpenPGP leaves out the zeros at the start of an integer.
fn padded(integer: &[u8], size: usize) -> Option<Vec<u8>> {
    Some([&vec![0; size.checked_sub(integer.len())?], integer].concat())
}
