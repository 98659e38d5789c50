//! The key provider `pbkdf2`: a key from a passphrase, with a new salt for each run.

use std::num::NonZeroU32;

use aws_lc_rs::pbkdf2;
use serde::{Deserialize, Serialize};

use super::{Base64, Key, random, stored, to_json};
use crate::arguments::Arguments;

const MIN_PASSPHRASE_BYTES: usize = 16;
const MIN_ITERATIONS: u32 = 200_000;

/// These also hold for stored metadata, so that damage to it cannot take hours or all memory.
const MAX_ITERATIONS: u32 = 100_000_000;
const MAX_LENGTH: u32 = 4096;

pub(crate) struct Pbkdf2 {
    passphrase: String,
    key_length: u32,
    iterations: u32,
    hash_function: String,
    salt_length: u32,
}

#[derive(Deserialize, Serialize)]
struct Recipe {
    salt: Base64,
    iterations: u32,
    hash_function: String,
    key_length: u32,
}

impl Pbkdf2 {
    pub fn read(arguments: &mut Arguments<'_>, is_chained: bool) -> Pbkdf2 {
        let passphrase = arguments.string("passphrase");
        if let Some(passphrase) = &passphrase {
            arguments.check(!is_chained, "passphrase", "not be set together with \"chain\"");
            let is_long = passphrase.len() >= MIN_PASSPHRASE_BYTES;
            arguments.check(is_long, "passphrase", &format!("have at least {MIN_PASSPHRASE_BYTES} characters"));
        }
        Pbkdf2 {
            passphrase: if is_chained { String::new() } else { arguments.require("passphrase", passphrase) },
            key_length: arguments.number("key_length", 1, MAX_LENGTH).unwrap_or(32),
            iterations: arguments.number("iterations", MIN_ITERATIONS, MAX_ITERATIONS).unwrap_or(600_000),
            hash_function: arguments.one_of("hash_function", &["sha256", "sha512"]).unwrap_or_else(|| "sha512".into()),
            salt_length: arguments.number("salt_length", 1, MAX_LENGTH).unwrap_or(32),
        }
    }

    pub(super) fn make(&self, chained: Option<&[u8]>) -> Result<(Key, Vec<u8>), String> {
        let recipe = Recipe {
            salt: Base64(random(self.salt_length as usize)?),
            iterations: self.iterations,
            hash_function: self.hash_function.clone(),
            key_length: self.key_length,
        };
        Ok((self.derive(&recipe, chained)?, to_json(&recipe)))
    }

    pub(super) fn find(&self, metadata: &[u8], chained: Option<&[u8]>) -> Result<Key, String> {
        self.derive(&stored(metadata)?, chained)
    }

    fn derive(&self, recipe: &Recipe, chained: Option<&[u8]>) -> Result<Key, String> {
        let secret = chained.unwrap_or(self.passphrase.as_bytes());
        if secret.len() < MIN_PASSPHRASE_BYTES {
            return Err(format!("the key that it is chained to has under {MIN_PASSPHRASE_BYTES} bytes"));
        }
        let algorithm = match recipe.hash_function.as_str() {
            "sha256" => pbkdf2::PBKDF2_HMAC_SHA256,
            "sha512" => pbkdf2::PBKDF2_HMAC_SHA512,
            other => return Err(format!("the stored metadata has the unknown hash function {other:?}")),
        };
        let iterations = NonZeroU32::new(recipe.iterations)
            .filter(|count| count.get() <= MAX_ITERATIONS && (1..=MAX_LENGTH).contains(&recipe.key_length))
            .ok_or("the iterations or the key length in the stored metadata are out of range")?;
        let mut key = vec![0; recipe.key_length as usize];
        pbkdf2::derive(algorithm, iterations, &recipe.salt.0, secret, &mut key);
        Ok(key)
    }
}
