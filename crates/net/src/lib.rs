//! A blocking HTTP client. Knows nothing of Terraform.
//!
//! Make a [`Client`] of [`Options`], which costs nothing until the first request. [`Client::send`] follows redirects
//! and repeats what failed for a passing reason. It returns a [`Response`] of any status: call [`Response::success`] to
//! make an error of a bad one, then [`Response::json`], [`Response::bytes`] or [`Response::save`], each of which starts
//! again or resumes if the connection drops. [`Client::download`] does all three steps.
//!
//! Credentials stay with the scheme, host and port that they were given for. An [`Error`] names the host and holds no
//! password, header or query. Do not call any of this from an asynchronous task.

mod client;
mod error;
mod names;
mod progress;
mod proxy;
mod request;
mod response;
mod retry;
mod tls;
mod upload;

pub use client::{Client, Options};
pub use error::{Error, ErrorKind, redacted};
pub use names::{look_up, no_thread};
pub use progress::{Progress, Silent, Transfer};
pub use proxy::{Proxies, is_loopback};
pub use request::Request;
pub use reqwest::Method;
pub use response::{MAX_DOWNLOAD_BYTES, MAX_JSON_BYTES, Response};
pub use retry::{Retry, asked_wait};
pub use tls::{Identity, Tls};
pub use url::{Url, form_urlencoded};
