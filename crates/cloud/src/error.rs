//! What can go wrong, in the terms that callers act on.

use std::time::Duration;

/// Of a service's own words, in characters.
const MAX_QUOTE: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The settings or arguments cannot work. Nothing was sent.
    Invalid,
    /// There are no credentials, or signing in failed.
    Credentials,
    NoSuchObject,
    NoSuchBucket,
    Denied,
    /// The condition of a write or a delete does not hold.
    ConditionFailed,
    /// No whole answer came.
    Connection,
    /// The caller's own code failed to take a download.
    Local,
    /// Any other answer. See the code.
    Service,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Its text is a clause without a full stop. It names the host, and holds no secret.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub status: Option<u16>,
    /// The service's name for the error, or empty.
    pub code: String,
    /// Some attempt may have taken effect although its answer was lost. A condition that failed may then have failed
    /// on the caller's own write, so read the object before believing it.
    pub may_have_happened: bool,
    message: String,
    pub(crate) retry: Again,
    pub(crate) retry_after: Option<Duration>,
    /// The one that AWS says to ask instead.
    pub(crate) region: Option<String>,
}

/// When another attempt may succeed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Again {
    Never,
    /// The cause has been put right, as with a wrong region.
    AtOnce,
    Soon,
    Throttled,
}

impl Error {
    /// Whether the same request may succeed later.
    pub fn is_transient(&self) -> bool {
        matches!(self.retry, Again::Soon | Again::Throttled)
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Error {
        Error {
            kind,
            status: None,
            code: String::new(),
            may_have_happened: false,
            message: message.into(),
            retry: Again::Never,
            retry_after: None,
            region: None,
        }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Error {
        Error::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn credentials(message: impl Into<String>) -> Error {
        Error::new(ErrorKind::Credentials, message)
    }

    /// An answer that is no success, sorted by its status alone.
    pub(crate) fn answered(host: &str, status: u16, code: &str, words: &str) -> Error {
        let kind = match status {
            401 | 403 => ErrorKind::Denied,
            412 => ErrorKind::ConditionFailed,
            _ => ErrorKind::Service,
        };
        let retry = match status {
            429 | 503 => Again::Throttled,
            408 | 500 | 502 | 504 => Again::Soon,
            _ => Again::Never,
        };
        let (code, words) = (quote(code), quote(words));
        let mut message = format!("{host} answered {status} {code}").trim_end().to_owned();
        if !words.is_empty() {
            message = format!("{message}: {words}");
        }
        Error { status: Some(status), code, retry, may_have_happened: status >= 500, ..Error::new(kind, message) }
    }

    /// A success that cannot be understood.
    pub(crate) fn garbled(host: &str, expected: &str) -> Error {
        let message = format!("the answer of {host} is not {expected}");
        Error { may_have_happened: true, ..Error::new(ErrorKind::Service, message) }
    }

    pub(crate) fn with_retry(self, retry: Again) -> Error {
        Error { retry, ..self }
    }

    /// As the failure to sign in. Its retries are spent, and the request that needed it was never sent.
    pub(crate) fn signing_in(self, doing: &str) -> Error {
        Error { code: self.code, ..Error::credentials(format!("{doing} failed: {}", self.message)) }
    }

    /// For a conditional request: an object that has been deleted is not the one that the condition names.
    pub(crate) fn gone_is_changed(self) -> Error {
        let kind = if self.kind == ErrorKind::NoSuchObject { ErrorKind::ConditionFailed } else { self.kind };
        Error { kind, ..self }
    }

    pub(crate) fn after_attempts(self, count: u32) -> Error {
        Error { message: format!("{} (tried {count} times)", self.message), ..self }
    }
}

/// A server's words on one short line, with nothing that a terminal would obey.
fn quote(words: &str) -> String {
    let line = words.trim().trim_end_matches('.').chars().take(MAX_QUOTE);
    line.map(|letter| if letter.is_control() { ' ' } else { letter }).collect()
}
