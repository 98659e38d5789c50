//! Hashes of strings and files, identifiers, and decryption.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};
use terrane_formats::base64;
use terrane_os::{MAX_TEXT_FILE_BYTES, read_stream};
use terrane_value::Value;
use uuid::Uuid;

use super::{STRING, number, string};
use crate::function::{Call, Failure, Function, Outcome, Parameter};
use crate::private_key;

const STR: &[Parameter] = &[string("str")];
const PATH: &[Parameter] = &[string("path")];

pub static FUNCTIONS: &[Function] = &[
    Function::new("base64sha256", STR, STRING, |call| base64_text(&Sha256::digest(call.string(0)))),
    Function::new("base64sha512", STR, STRING, |call| base64_text(&Sha512::digest(call.string(0)))),
    Function::new("bcrypt", STR, STRING, bcrypt).rest(number("cost")).impure(),
    Function::new("filebase64sha256", PATH, STRING, |call| of_file::<Sha256>(call, "base64sha256", base64_text)),
    Function::new("filebase64sha512", PATH, STRING, |call| of_file::<Sha512>(call, "base64sha512", base64_text)),
    Function::new("filemd5", PATH, STRING, |call| of_file::<Md5>(call, "md5", hex_text)),
    Function::new("filesha1", PATH, STRING, |call| of_file::<Sha1>(call, "sha1", hex_text)),
    Function::new("filesha256", PATH, STRING, |call| of_file::<Sha256>(call, "sha256", hex_text)),
    Function::new("filesha512", PATH, STRING, |call| of_file::<Sha512>(call, "sha512", hex_text)),
    Function::new("md5", STR, STRING, |call| hex_text(&Md5::digest(call.string(0)))),
    Function::new("rsadecrypt", &[string("ciphertext"), string("privatekey")], STRING, rsadecrypt),
    Function::new("sha1", STR, STRING, |call| hex_text(&Sha1::digest(call.string(0)))),
    Function::new("sha256", STR, STRING, |call| hex_text(&Sha256::digest(call.string(0)))),
    Function::new("sha512", STR, STRING, |call| hex_text(&Sha512::digest(call.string(0)))),
    Function::new("uuid", &[], STRING, |_| Ok(Value::string(Uuid::new_v4().to_string()))).impure(),
    Function::new("uuidv5", &[string("namespace"), string("name")], STRING, uuidv5),
];

/// A regular file is read piece by piece, so a disk image of any size can be hashed.
fn of_file<D: Digest>(call: &Call, purpose: &'static str, text: fn(&[u8]) -> Outcome) -> Outcome {
    let hash = |path: &Path| {
        let file = File::open(path)?;
        if !file.metadata()?.is_file() {
            return Ok(text(&D::digest(read_stream(file, MAX_TEXT_FILE_BYTES)?)));
        }
        let (mut reader, mut hasher) = (BufReader::with_capacity(1 << 16, file), D::new());
        while let length @ 1.. = reader.fill_buf()?.len() {
            hasher.update(reader.buffer());
            reader.consume(length);
        }
        Ok(text(&hasher.finalize()))
    };
    Ok(call.environment.derive_from_file(purpose, call.name(0), hash)?.with_marks(call[0].marks()))
}

fn hex_text(digest: &[u8]) -> Outcome {
    Ok(Value::string(hex::encode(digest)))
}

fn base64_text(digest: &[u8]) -> Outcome {
    Ok(Value::string(base64::encode(digest)))
}

fn bcrypt(call: &Call) -> Outcome {
    const DEFAULT_COST: u32 = 10;
    const MAX_PASSWORD_BYTES: usize = 72;
    let cost = match call.arguments.len() {
        1 => DEFAULT_COST,
        2 => match call.integer(1)? {
            ..4 => DEFAULT_COST,
            cost @ 4..=31 => cost as u32,
            _ => return Err(Failure::at(1, "the cost must be at most 31")),
        },
        _ => return Err(Failure::at(2, "bcrypt takes a string and at most one cost")),
    };
    if call.string(0).len() > MAX_PASSWORD_BYTES {
        return Err(Failure::at(0, format!("the string exceeds bcrypt's limit of {MAX_PASSWORD_BYTES} bytes")));
    }
    let hash = bcrypt::hash_with_result(call.string(0), cost);
    let hash = hash.map_err(|error| Failure::new("the string could not be hashed").because(error))?;
    Ok(Value::string(hash.format_for_version(bcrypt::Version::TwoA)))
}

fn rsadecrypt(call: &Call) -> Outcome {
    let ciphertext = base64::decode(call.string(0))
        .map_err(|error| Failure::at(0, "the ciphertext is not Base64").because(error))?;
    let key = private_key::parse(call.string(1)).map_err(|fault| Failure::at(1, fault))?;
    let plaintext = key.decrypt(rsa::Pkcs1v15Encrypt, &ciphertext);
    let plaintext = plaintext.map_err(|_| Failure::new("this key does not decrypt the ciphertext"))?;
    String::from_utf8(plaintext).map(Value::string).map_err(|_| Failure::new("the decrypted bytes are not UTF-8 text"))
}

fn uuidv5(call: &Call) -> Outcome {
    let namespace = match call.string(0) {
        "dns" => Uuid::NAMESPACE_DNS,
        "url" => Uuid::NAMESPACE_URL,
        "oid" => Uuid::NAMESPACE_OID,
        "x500" => Uuid::NAMESPACE_X500,
        other => Uuid::try_parse(&other.to_ascii_lowercase())
            .map_err(|_| Failure::at(0, "the namespace must be dns, url, oid, x500 or a UUID").quoting(other))?,
    };
    Ok(Value::string(Uuid::new_v5(&namespace, call.string(1).as_bytes()).to_string()))
}
