//! The methods `aes_gcm`, `external` and `unencrypted`.

use aws_lc_rs::aead::{self, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use serde::{Deserialize, Serialize};
use terrane_state::Sealed;

use crate::arguments::{Arguments, bytes};
use crate::keys::{self, Base64, Keys, random};
use crate::program::{Program, Terminal};

pub(crate) const UNENCRYPTED: &str = "unencrypted";
pub(crate) const KINDS: &[&str] = &["aes_gcm", "external", UNENCRYPTED];

const MAGIC: &str = "OpenTofu-External-Encryption-Method";

pub(crate) struct Method {
    pub algorithm: Algorithm,
    pub keys: Option<Keys>,
}

pub(crate) enum Algorithm {
    AesGcm { aad: Vec<u8> },
    External { encrypt: Program, decrypt: Program },
    Unencrypted,
}

/// `kind` is one of [`KINDS`].
pub(crate) fn read(kind: &str, arguments: &mut Arguments<'_>) -> (Algorithm, Option<keys::Source>) {
    if kind == UNENCRYPTED {
        return (Algorithm::Unencrypted, None);
    }
    let keys = keys::source(arguments, "keys");
    if kind == "external" {
        let (encrypt, decrypt) = (arguments.program("encrypt_command"), arguments.program("decrypt_command"));
        return (Algorithm::External { encrypt, decrypt }, keys);
    }
    arguments.require("keys", keys.as_ref().map(drop));
    let aad = arguments.read("aad", "be a list of numbers from 0 to 255", bytes).unwrap_or_default();
    (Algorithm::AesGcm { aad }, keys)
}

impl Method {
    pub fn encrypts(&self) -> bool {
        !matches!(self.algorithm, Algorithm::Unencrypted)
    }

    pub fn seal(&self, text: &[u8]) -> Result<Sealed, String> {
        let (key, metadata) = self.keys.as_ref().map(Keys::for_writing).transpose()?.unwrap_or_default();
        let data = match &self.algorithm {
            Algorithm::AesGcm { aad } => seal_gcm(&key, aad, text)?,
            Algorithm::External { encrypt, .. } => transform(encrypt, key, text)?,
            Algorithm::Unencrypted => return Err("nothing is encrypted".into()),
        };
        Ok(Sealed { metadata, data })
    }

    pub fn open(&self, sealed: &Sealed) -> Result<Vec<u8>, String> {
        let key = self.keys.as_ref().map(|keys| keys.for_reading(&sealed.metadata)).transpose()?.unwrap_or_default();
        match &self.algorithm {
            Algorithm::AesGcm { aad } => open_gcm(&key, aad, &sealed.data),
            Algorithm::External { decrypt, .. } => transform(decrypt, key, &sealed.data),
            Algorithm::Unencrypted => Err("only plain text is read".into()),
        }
    }
}

/// The nonce, the cipher text, the tag. A random nonce of 96 bits is safe for 2^32 uses of a key.
pub(crate) fn seal_gcm(key: &[u8], aad: &[u8], text: &[u8]) -> Result<Vec<u8>, String> {
    let mut data = random(NONCE_LEN)?;
    let nonce = nonce(&data)?;
    data.extend_from_slice(text);
    let tag = aes(key)?.seal_in_place_separate_tag(nonce, Aad::from(aad), &mut data[NONCE_LEN..]);
    data.extend_from_slice(tag.map_err(|_| "AES-GCM cannot take this text")?.as_ref());
    Ok(data)
}

pub(crate) fn open_gcm(key: &[u8], aad: &[u8], data: &[u8]) -> Result<Vec<u8>, String> {
    let nonce = nonce(data)?;
    let mut text = data[NONCE_LEN..].to_vec();
    let opened = aes(key)?.open_in_place(nonce, Aad::from(aad), &mut text);
    let length = opened.map_err(|_| "the key or the aad is wrong, or the data was altered")?.len();
    text.truncate(length);
    Ok(text)
}

fn nonce(data: &[u8]) -> Result<Nonce, &'static str> {
    data.first_chunk().map(|nonce| Nonce::assume_unique_for_key(*nonce)).ok_or("the data is too short")
}

fn aes(key: &[u8]) -> Result<LessSafeKey, String> {
    let algorithms = [&aead::AES_128_GCM, &aead::AES_192_GCM, &aead::AES_256_GCM];
    let algorithm = algorithms.into_iter().find(|algorithm| algorithm.key_len() == key.len());
    let unbound = algorithm.and_then(|algorithm| UnboundKey::new(algorithm, key).ok());
    unbound.map(LessSafeKey::new).ok_or_else(|| format!("the key has {} bytes, and AES needs 16, 24 or 32", key.len()))
}

fn transform(program: &Program, key: Vec<u8>, payload: &[u8]) -> Result<Vec<u8>, String> {
    #[derive(Serialize)]
    struct Input {
        #[serde(skip_serializing_if = "Option::is_none")]
        key: Option<Base64>,
        payload: Base64,
    }
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Output {
        payload: Base64,
    }
    let input = Input { key: (!key.is_empty()).then_some(Base64(key)), payload: Base64(payload.to_vec()) };
    let Output { payload } = program.call(MAGIC, &keys::to_json(&input), Terminal::Detached)?;
    if payload.0.is_empty() { Err(program.failure("gave an empty payload")) } else { Ok(payload.0) }
}
