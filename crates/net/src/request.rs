//! A request as plain data, and what becomes of it at a redirect.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use percent_encoding::percent_decode_str;
use reqwest::Method;
use url::Url;

use crate::{Error, ErrorKind, redacted};

/// All that another host is told after a redirect. Any other header may be a credential.
const HARMLESS_HEADERS: [&str; 4] = ["accept", "if-range", "range", "user-agent"];

/// Not `Debug`, since it holds secrets.
#[derive(Clone)]
pub struct Request {
    pub method: Method,
    /// A user and password in it are sent as basic authentication.
    pub url: Url,
    pub headers: Vec<(String, String)>,
    pub body: Bytes,
    /// In place of the client's number. Without it, a POST or PATCH is repeated only if it cannot have had an effect.
    pub retries: Option<u32>,
    /// In place of the client's.
    pub timeout: Option<Duration>,
    pub follow_redirects: bool,
}

impl Request {
    pub fn new(method: Method, url: Url) -> Request {
        let (headers, body) = Default::default();
        Request { method, url, headers, body, retries: None, timeout: None, follow_redirects: true }
    }

    pub fn get(url: Url) -> Request {
        Request::new(Method::GET, url)
    }

    /// A POST of `application/x-www-form-urlencoded` fields.
    pub fn form(url: Url, fields: &[(&str, &str)]) -> Request {
        let body = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        Request::new(Method::POST, url).header("content-type", "application/x-www-form-urlencoded").body(body)
    }

    /// Replaces any header of that name.
    pub fn header(mut self, name: &str, value: impl Into<String>) -> Request {
        self.headers.retain(|(other, _)| !other.eq_ignore_ascii_case(name));
        self.headers.push((name.to_owned(), value.into()));
        self
    }

    pub fn has_header(&self, name: &str) -> bool {
        self.headers.iter().any(|(other, _)| other.eq_ignore_ascii_case(name))
    }

    pub fn bearer(self, token: &str) -> Request {
        self.header("authorization", format!("Bearer {token}"))
    }

    pub fn basic(self, user: impl AsRef<[u8]>, password: impl AsRef<[u8]>) -> Request {
        let pair = [user.as_ref(), b":", password.as_ref()].concat();
        self.header("authorization", format!("Basic {}", BASE64_STANDARD.encode(pair)))
    }

    pub fn body(self, body: impl Into<Bytes>) -> Request {
        Request { body: body.into(), ..self }
    }

    /// Zero sends the request once, whatever happens.
    pub fn retries(self, retries: u32) -> Request {
        Request { retries: Some(retries), ..self }
    }

    pub fn timeout(self, timeout: Duration) -> Request {
        Request { timeout: Some(timeout), ..self }
    }

    pub fn without_redirects(self) -> Request {
        Request { follow_redirects: false, ..self }
    }

    pub(crate) fn is_repeatable(&self) -> bool {
        self.retries.is_some() || self.method.is_idempotent()
    }

    /// With the URL's user and password as a header, so that one rule guards all credentials.
    pub(crate) fn without_user_in_url(mut self) -> Request {
        let [user, password] = [self.url.username(), self.url.password().unwrap_or_default()]
            .map(|part| percent_decode_str(part).collect::<Vec<u8>>());
        if user.is_empty() && password.is_empty() {
            return self;
        }
        // These fail only for a URL that can have no user.
        let _ = (self.url.set_username(""), self.url.set_password(None));
        if self.has_header("authorization") { self } else { self.basic(user, password) }
    }

    pub(crate) fn redirected(mut self, status: u16, location: &str) -> Result<Request, Error> {
        let target = self.url.join(location).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let Some(target) = target else {
            return Err(Error::new(ErrorKind::Redirect, &self.url, "it redirects to something that is no HTTP URL"));
        };
        // Any other write stays a write: as a GET it would seem to succeed and store nothing.
        if status == 303 && self.method != Method::HEAD {
            (self.method, self.body) = (Method::GET, Bytes::new());
            self.headers.retain(|(name, _)| !name.to_ascii_lowercase().starts_with("content-"));
        }
        if target.origin() != self.url.origin() {
            if !self.body.is_empty() {
                let cause =
                    format!("it redirects to {}, and a request's data goes to no other host", redacted(&target));
                return Err(Error::new(ErrorKind::Redirect, &self.url, cause));
            }
            self.headers.retain(|(name, _)| HARMLESS_HEADERS.iter().any(|other| other.eq_ignore_ascii_case(name)));
        }
        Ok(Request { url: target, ..self }.without_user_in_url())
    }
}
