//! Claims that prove that we have a private key, as a JSON Web Token.

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use serde_json::{Value as Json, json};
use terrane_formats::base64;

/// `key_name` is the field of the header that tells the key from the account's others, and its value.
pub(crate) fn signed(claims: Json, key_name: Option<(&str, &str)>, key: &RsaKeyPair) -> Option<String> {
    let mut header = json!({ "alg": "RS256", "typ": "JWT" });
    if let Some((field, name)) = key_name {
        header[field] = name.into();
    }
    let text = [header, claims].map(|part| base64::encode_url(part.to_string().as_bytes())).join(".");
    let mut signature = vec![0; key.public_modulus_len()];
    key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), text.as_bytes(), &mut signature).ok()?;
    Some(format!("{text}.{}", base64::encode_url(&signature)))
}
