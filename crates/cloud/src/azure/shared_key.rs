//! Signing a request with a storage account's key.

use aws_lc_rs::hmac;
use terrane_formats::base64;
use terrane_net::Request;

use crate::{Error, Result};

/// Those after `Content-Length`, in the order of the signed text.
const SIGNED_HEADERS: [&str; 8] = [
    "content-md5",
    "content-type",
    "date",
    "if-modified-since",
    "if-match",
    "if-none-match",
    "if-unmodified-since",
    "range",
];

#[derive(Clone)]
pub(super) struct SharedKey(Vec<u8>);

impl SharedKey {
    pub fn parse(text: &str) -> Result<SharedKey> {
        let bytes = base64::decode(text.trim());
        bytes.map(SharedKey).map_err(|_| Error::invalid("the storage account's access key is not Base64"))
    }

    /// The names of the request's headers must be in lower case.
    pub fn sign(&self, account: &str, request: Request) -> Request {
        let signature =
            hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &self.0), signed_text(account, &request).as_bytes());
        request.header("authorization", format!("SharedKey {account}:{}", base64::encode(signature)))
    }
}

fn signed_text(account: &str, request: &Request) -> String {
    let length = if request.body.is_empty() { String::new() } else { request.body.len().to_string() };
    // No request has an encoding or a language.
    let mut lines = vec![request.method.to_string(), String::new(), String::new(), length];
    let value = |wanted| request.headers.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.clone());
    lines.extend(SIGNED_HEADERS.map(|name| value(name).unwrap_or_default()));

    // The service sorts as .NET does, with the underscore before the digits. The names of metadata can have both.
    let mut own: Vec<_> = request.headers.iter().filter(|(name, _)| name.starts_with("x-ms-")).collect();
    own.sort_by_cached_key(|(name, _)| name.replace('_', "/"));
    lines.extend(own.iter().map(|(name, value)| format!("{name}:{}", value.trim())));

    lines.push(format!("/{account}{}", request.url.path()));
    let mut parameters: Vec<_> = request.url.query_pairs().collect();
    parameters.sort();
    lines.extend(parameters.iter().map(|(name, value)| format!("{name}:{value}")));
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use terrane_net::Method;

    use super::*;

    #[test]
    fn the_signed_text_has_each_part_in_the_order_of_the_service() {
        let url = "https://team.blob.example.test/states/a%2Fb?restype=c&comp=x%20y".parse().unwrap();
        let headers = [("x-ms-meta-a1", "1"), ("if-match", "\"7\""), ("x-ms-meta-a_", "2"), ("x-ms-date", "today")];
        let request = headers.iter().fold(Request::new(Method::PUT, url), |request, it| request.header(it.0, it.1));
        let end =
            "\"7\"\n\n\n\nx-ms-date:today\nx-ms-meta-a_:2\nx-ms-meta-a1:1\n/team/states/a%2Fb\ncomp:x y\nrestype:c";
        assert_eq!(signed_text("team", &request), format!("PUT\n\n\n\n\n\n\n\n{end}"));
        assert_eq!(signed_text("team", &request.body("abc")), format!("PUT\n\n\n3\n\n\n\n\n{end}"));
    }
}
