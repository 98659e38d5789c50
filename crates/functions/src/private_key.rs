//! RSA private keys in PEM form: PKCS #1, PKCS #8 and OpenSSH's own.

use rsa::pkcs1::DecodeRsaPrivateKey;
use rsa::pkcs8::DecodePrivateKey;
use rsa::{BoxedUint, PrivateKey};
use terrane_formats::base64;

const ENCRYPTED: &str = "the key is protected by a passphrase, which is not supported";
const NOT_RSA: &str = "the key is damaged, or is not an RSA key";

/// Reads the first PEM block, ignoring any text around it. No error shows a part of the key.
pub fn parse(pem: &str) -> Result<PrivateKey, &'static str> {
    let block = || {
        let (label, rest) = pem.split_once("-----BEGIN ")?.1.split_once("-----")?;
        Some((label, rest.split_once("-----END ")?.0))
    };
    let (label, body) = block().ok_or("the key is not in PEM form")?;
    if label.contains("ENCRYPTED") || body.contains(",ENCRYPTED") {
        return Err(ENCRYPTED);
    }
    let body: String = body.lines().filter(|line| !line.contains(':')).flat_map(str::split_whitespace).collect();
    let bytes = base64::decode(&body).map_err(|_| NOT_RSA)?;
    match label {
        "RSA PRIVATE KEY" => PrivateKey::from_pkcs1_der(&bytes).map_err(|_| NOT_RSA),
        "PRIVATE KEY" => PrivateKey::from_pkcs8_der(&bytes).map_err(|_| NOT_RSA),
        "OPENSSH PRIVATE KEY" => {
            let mut rest = bytes.strip_prefix(b"openssh-key-v1\0").ok_or(NOT_RSA)?;
            match field(&mut rest).ok_or(NOT_RSA)? {
                b"none" => openssh_key(rest).ok_or(NOT_RSA),
                _ => Err(ENCRYPTED),
            }
        }
        _ => Err(NOT_RSA),
    }
}

/// Takes a field that starts with its length.
fn field<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (length, after) = rest.split_first_chunk()?;
    let field;
    (field, *rest) = after.split_at_checked(u32::from_be_bytes(*length) as usize)?;
    Some(field)
}

/// After the name of the cipher.
fn openssh_key(mut rest: &[u8]) -> Option<PrivateKey> {
    let (_derivation, _options) = (field(&mut rest)?, field(&mut rest)?);
    rest = rest.strip_prefix(&1u32.to_be_bytes())?;
    let _public_key = field(&mut rest)?;
    // Two check numbers come first.
    rest = field(&mut rest)?.get(8..)?;
    field(&mut rest).filter(|kind| kind == b"ssh-rsa")?;
    let mut number = || {
        let bytes = field(&mut rest)?;
        let bytes = bytes.strip_prefix(&[0]).unwrap_or(bytes);
        (!bytes.is_empty()).then(|| BoxedUint::from_be_slice_vartime(bytes))
    };
    let (n, e, d, _coefficient, p, q) = (number()?, number()?, number()?, number()?, number()?, number()?);
    PrivateKey::from_components(n, e, d, vec![p, q]).ok()
}
