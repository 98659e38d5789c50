//! Single requests through terrane-net, and the encodings that both clouds share.
//!
//! terrane-net neither retries nor follows redirects here: each attempt is signed anew, and the service's own error
//! code decides whether there is another.

use std::io::{self, Read};
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use terrane_net::{Client, MAX_JSON_BYTES, Options, Proxies, Request, Response, Url};
use terrane_os::Context;

use crate::error::Again;
use crate::{Error, ErrorKind, Result};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const MAX_ERROR_BYTES: u64 = 64 << 10;
/// A metadata service is on the machine, or it is not there at all.
const METADATA_TIMEOUT: Duration = Duration::from_secs(5);

/// A response whose body is read without retries, with the errors of this crate.
#[derive(derive_more::Deref)]
pub(crate) struct Answer {
    pub host: String,
    #[deref]
    response: Response,
}

/// A proxy would see the credentials, and would answer with its own machine's.
pub(crate) fn metadata_client(context: &Context) -> Client {
    Client::new(Options { proxies: Proxies::default(), timeout: METADATA_TIMEOUT, ..Options::new(context) })
}

pub(crate) fn send(client: &Client, request: Request) -> Result<Answer> {
    let host = request.url.authority().rsplit('@').next().unwrap_or_default().to_owned();
    let response = client.send(request.retries(0).without_redirects()).map_err(|error| {
        use terrane_net::ErrorKind::{Connect, Dropped, Invalid, Timeout};
        match error.kind {
            Timeout | Dropped => broken(error),
            Connect => Error::new(ErrorKind::Connection, error.to_string()).with_retry(Again::Soon),
            Invalid => Error::invalid(error.to_string()),
            _ => Error::new(ErrorKind::Connection, error.to_string()),
        }
    })?;
    Ok(Answer { host, response })
}

fn broken(cause: impl ToString) -> Error {
    let mut error = Error::new(ErrorKind::Connection, cause.to_string()).with_retry(Again::Soon);
    error.may_have_happened = true;
    error
}

impl Answer {
    pub fn bytes(&mut self) -> Result<Vec<u8>> {
        let mut body = Vec::new();
        match (&mut self.response).take(MAX_JSON_BYTES + 1).read_to_end(&mut body).map_err(broken)? as u64 {
            0..=MAX_JSON_BYTES => Ok(body),
            _ => Err(Error::garbled(&self.host, &format!("within the limit of {MAX_JSON_BYTES} bytes"))),
        }
    }

    pub fn text(&mut self) -> Result<String> {
        String::from_utf8(self.bytes()?).map_err(|_| Error::garbled(&self.host, "text"))
    }

    /// The parser's message is left out, since it may quote a token.
    pub fn json<T: DeserializeOwned>(&mut self, expected: &str) -> Result<T> {
        serde_json::from_slice(&self.bytes()?).map_err(|_| Error::garbled(&self.host, expected))
    }

    /// A refusal whose body is lost must not be sorted by its status alone: a 404 may mean object or bucket.
    pub fn error_text(&mut self) -> Result<String> {
        let mut body = Vec::new();
        (&mut self.response).take(MAX_ERROR_BYTES).read_to_end(&mut body).map_err(broken)?;
        Ok(String::from_utf8_lossy(&body).into_owned())
    }

    pub fn refusal(&self, code: &str, words: &str) -> Error {
        let mut error = Error::answered(&self.host, self.status, code, words);
        error.retry_after = self.retry_after();
        error
    }

    /// A failure of the connection is worth another attempt, and one of `take` itself is not.
    pub fn stream<T>(self, take: impl FnOnce(&mut dyn Read) -> io::Result<T>) -> Result<T> {
        let mut watched = Watched { response: self.response, failure: None };
        let taken = take(&mut watched);
        match watched.failure {
            Some(failure) => Err(broken(failure)),
            None => taken.map_err(|error| Error::new(ErrorKind::Local, error.to_string())),
        }
    }
}

struct Watched {
    response: Response,
    failure: Option<String>,
}

impl Read for Watched {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.response.read(buffer).inspect_err(|error| self.failure = Some(error.to_string()))
    }
}

/// A URL, or a host that gets the scheme.
pub(crate) fn parse_endpoint(text: &str, scheme: &str) -> Result<Url> {
    let url = if text.contains("://") { Url::parse(text) } else { Url::parse(&format!("{scheme}://{text}")) };
    match url {
        Ok(url) if text.contains('@') => {
            Err(Error::invalid(format!("the endpoint {} has a user or a password", terrane_net::redacted(&url))))
        }
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        _ => Err(Error::invalid(format!(
            "the endpoint {:?} is no http or https URL",
            text.rsplit('@').next().unwrap_or(text)
        ))),
    }
}

pub(crate) fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

pub(crate) fn encode_query<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let pairs = pairs.into_iter().map(|(name, value)| format!("{}={}", encode(name), encode(value)));
    pairs.collect::<Vec<_>>().join("&")
}
