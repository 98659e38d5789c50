//! Hashes of strings and files, identifiers, and decryption.

use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};
use terrane_value::Value;
use uuid::Uuid;

use super::files::read;
use super::{STRING, number, string};
use crate::function::{Call, Failure, Function, Outcome, Parameter};
use crate::private_key;
use crate::text::base64;

const STR: &[Parameter] = &[string("str")];
const PATH: &[Parameter] = &[string("path")];

pub static FUNCTIONS: &[Function] = &[
    Function::new("base64sha256", STR, STRING, |call| in_base64::<Sha256>(call.string(0).as_bytes())),
    Function::new("base64sha512", STR, STRING, |call| in_base64::<Sha512>(call.string(0).as_bytes())),
    Function::new("bcrypt", STR, STRING, bcrypt).rest(number("cost")).impure(),
    Function::new("filebase64sha256", PATH, STRING, |call| read(call, "base64sha256", in_base64::<Sha256>)),
    Function::new("filebase64sha512", PATH, STRING, |call| read(call, "base64sha512", in_base64::<Sha512>)),
    Function::new("filemd5", PATH, STRING, |call| read(call, "md5", in_hex::<Md5>)),
    Function::new("filesha1", PATH, STRING, |call| read(call, "sha1", in_hex::<Sha1>)),
    Function::new("filesha256", PATH, STRING, |call| read(call, "sha256", in_hex::<Sha256>)),
    Function::new("filesha512", PATH, STRING, |call| read(call, "sha512", in_hex::<Sha512>)),
    Function::new("md5", STR, STRING, |call| in_hex::<Md5>(call.string(0).as_bytes())),
    Function::new("rsadecrypt", &[string("ciphertext"), string("privatekey")], STRING, rsadecrypt),
    Function::new("sha1", STR, STRING, |call| in_hex::<Sha1>(call.string(0).as_bytes())),
    Function::new("sha256", STR, STRING, |call| in_hex::<Sha256>(call.string(0).as_bytes())),
    Function::new("sha512", STR, STRING, |call| in_hex::<Sha512>(call.string(0).as_bytes())),
    Function::new("uuid", &[], STRING, |_| Ok(Value::string(Uuid::new_v4().to_string()))).impure(),
    Function::new("uuidv5", &[string("namespace"), string("name")], STRING, uuidv5),
];

fn in_hex<D: Digest>(bytes: &[u8]) -> Outcome {
    let digit = |nibble: u8| char::from(b"0123456789abcdef"[usize::from(nibble)]);
    Ok(Value::string(D::digest(bytes).iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]).collect::<String>()))
}

fn in_base64<D: Digest>(bytes: &[u8]) -> Outcome {
    Ok(Value::string(base64::encode(D::digest(bytes))))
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
