//! An application's certificate, and the signed claim that proves that we have its key.

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use aws_lc_rs::signature::{KeyPair, RsaKeyPair};
use p12_keystore::Pkcs12Archive;
use serde_json::json;
use terrane_formats::base64;
use terrane_net::Url;
use terrane_os::Context;

use super::Given;
use crate::{Error, Result, jwt};

/// Entra ID asks for ten minutes at most.
const CLAIM_SECONDS: i64 = 600;

pub(super) struct Certificate {
    key: RsaKeyPair,
    /// Entra ID's name for the certificate.
    thumbprint: String,
}

impl Certificate {
    pub fn read(context: &Context, given: &Given, password: &str) -> Result<Certificate> {
        let inline = given.value.as_ref().map(|text| base64::decode(text.split_whitespace().collect::<String>()));
        let inline = inline.transpose().map_err(|_| Error::credentials("it is not Base64"))?;
        let read = |path| {
            std::fs::read(context.path(path))
                .map_err(|error| Error::credentials(format!("cannot read {path}: {error}")))
        };
        let bytes = match (inline, given.file.as_ref().map(read).transpose()?) {
            (Some(inline), Some(filed)) if inline != filed => {
                return Err(Error::credentials("it is given both itself and in a file, and the two differ"));
            }
            (inline, filed) => inline.or(filed).unwrap_or_default(),
        };
        let archive = Pkcs12Archive::from_pkcs12(&bytes, password).map_err(|error| match error {
            p12_keystore::error::Error::MacError(_) => Error::credentials("its password is wrong"),
            _ if bytes.trim_ascii_start().starts_with(b"-----") => {
                Error::credentials("it is PEM, and must be PKCS #12")
            }
            error => Error::credentials(format!("it cannot be read as PKCS #12: {error}")),
        })?;
        let key = archive.keys.iter().find_map(|bag| RsaKeyPair::from_pkcs8(bag.key.as_der()).ok());
        let key = key.ok_or_else(|| Error::credentials("it has no private RSA key of 2048 bits or more"))?;
        // The others are those of its issuers.
        let public = key.public_key().as_ref();
        let own = archive
            .certs
            .iter()
            .map(|bag| bag.cert.as_der())
            .find(|der| der.windows(public.len()).any(|it| it == public));
        let own = own.ok_or_else(|| Error::credentials("it has no certificate for its private key"))?;
        Ok(Certificate { thumbprint: base64::encode_url(digest(&SHA1_FOR_LEGACY_USE_ONLY, own).as_ref()), key })
    }

    /// A JSON Web Token that is good at this URL only.
    pub fn assertion(&self, client: &str, token_url: &Url) -> Result<String> {
        let now = jiff::Timestamp::now().as_second();
        let claims = json!({
            "aud": token_url.as_str(),
            "iss": client,
            "sub": client,
            "jti": format!("{:032x}", fastrand::u128(..)),
            "nbf": now,
            "exp": now + CLAIM_SECONDS,
        });
        let assertion = jwt::signed(claims, Some(("x5t", &self.thumbprint)), &self.key);
        assertion.ok_or_else(|| Error::credentials("the certificate's key cannot sign"))
    }
}
