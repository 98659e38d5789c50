//! One attempt at a request to AWS: signing it, and making sense of a refusal.

use std::sync::atomic::Ordering;
use std::time::{Instant, SystemTime};

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{
    PayloadChecksumKind, PercentEncodingMode, SignableBody, SignableRequest, SigningSettings, UriPathNormalizationMode,
};
use aws_sigv4::sign::v4::SigningParams;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use terrane_net::Request;

use super::{Aws, Service};
use crate::error::Again;
use crate::http::{Answer, send};
use crate::{Error, ErrorKind, Result};

const THROTTLING: [&str; 14] = [
    "BandwidthLimitExceeded",
    "EC2ThrottledException",
    "LimitExceededException",
    "PriorRequestNotComplete",
    "ProvisionedThroughputExceededException",
    "RequestLimitExceeded",
    "RequestThrottled",
    "RequestThrottledException",
    "SlowDown",
    "ThrottledException",
    "Throttling",
    "ThrottlingException",
    "TooManyRequestsException",
    "TransactionInProgressException",
];

const TRANSIENT: [&str; 11] = [
    "BadDigest",
    "ConditionalRequestConflict",
    "IDPCommunicationError",
    // STS says this too when it could not fetch the issuer's keys.
    "InvalidIdentityToken",
    "KMSInternalException",
    "KeyUnavailableException",
    "OperationAborted",
    "ReplicatedWriteConflictException",
    "RequestTimeout",
    "RequestTimeoutException",
    "TransactionConflictException",
];

/// AWS refuses a signature that is five minutes off, or fifteen for S3.
const TOLERATED_SKEW: SignedDuration = SignedDuration::from_mins(4);

#[derive(Clone, Copy)]
pub(super) enum Signer<'a> {
    Own,
    With(&'a Credentials),
    Nobody,
}

/// S3's error document, STS's with the same inside `Error`, and that of the JSON services.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Refusal {
    #[serde(alias = "__type")]
    code: String,
    #[serde(alias = "message")]
    message: String,
    region: Option<String>,
}

#[derive(Deserialize)]
struct Wrapped {
    #[serde(rename = "Error")]
    refusal: Refusal,
}

impl Aws {
    /// Any answer but a success is an error.
    pub(super) fn attempt(&self, service: Service, region: &str, call: Request, by: Signer<'_>) -> Result<Answer> {
        let pace = self.0.pace.as_ref();
        pace.inspect(|pace| std::thread::sleep(pace.book(Instant::now())));
        let signed = match by {
            Signer::Own => self.sign(service, region, call, self.credentials()?)?,
            Signer::With(credentials) => self.sign(service, region, call, credentials.clone())?,
            Signer::Nobody => call,
        };
        let mut answer = send(&self.0.client, signed)?;
        if answer.is_success() {
            pace.inspect(|pace| pace.speed_up());
            return Ok(answer);
        }
        let refusal = read_refusal(&answer.error_text()?);
        let mut error = sort(&answer, &refusal);
        pace.filter(|_| error.retry == Again::Throttled).inspect(|pace| pace.slow_down());
        if matches!(&*error.code, "ExpiredToken" | "ExpiredTokenException") && matches!(by, Signer::Own) {
            self.0.credentials.forget();
            error.retry = Again::AtOnce;
        } else if matches!(answer.status, 400 | 403) && self.correct_clock(&answer) {
            error.retry = Again::AtOnce;
        }
        error.region = answer.header("x-amz-bucket-region").map(str::to_owned).or(refusal.region);
        Err(error)
    }

    fn now(&self) -> Timestamp {
        let (now, skew) = (Timestamp::now(), self.0.clock_skew.load(Ordering::Relaxed));
        now.checked_add(SignedDuration::from_secs(skew)).unwrap_or(now)
    }

    /// Takes the server's time if ours is too far from it.
    fn correct_clock(&self, answer: &Answer) -> bool {
        let theirs = answer.header("date").and_then(|date| jiff::fmt::rfc2822::parse(date).ok());
        let theirs = theirs.map(|date| date.timestamp()).filter(|time| *time > Timestamp::UNIX_EPOCH);
        let Some(theirs) = theirs.filter(|time| time.duration_since(self.now()).abs() > TOLERATED_SKEW) else {
            return false;
        };
        self.0.clock_skew.store(theirs.duration_since(Timestamp::now()).as_secs(), Ordering::Relaxed);
        true
    }

    fn sign(&self, service: Service, region: &str, call: Request, credentials: Credentials) -> Result<Request> {
        let mut settings = SigningSettings::default();
        if service == Service::S3 {
            settings.percent_encoding_mode = PercentEncodingMode::Single;
            settings.uri_path_normalization_mode = UriPathNormalizationMode::Disabled;
            settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
        }
        let time = SystemTime::try_from(self.now()).unwrap_or_else(|_| SystemTime::now());
        sign(call, credentials, (service.name, region), time, settings)
    }
}

pub(crate) fn sign(
    mut call: Request,
    credentials: Credentials,
    (service, region): (&str, &str),
    time: SystemTime,
    settings: SigningSettings,
) -> Result<Request> {
    let failed = |error: &dyn std::fmt::Display| Error::invalid(format!("the request cannot be signed: {error}"));
    // The signer panics on what no header can hold.
    let secrets = [credentials.access_key_id(), credentials.session_token().unwrap_or_default(), region];
    if secrets
        .into_iter()
        .chain(call.headers.iter().map(|(_, value)| &**value))
        .any(|it| !it.is_ascii() || it.contains(char::is_control))
    {
        return Err(failed(&"the credentials, the region or a header hold a control character or one outside ASCII"));
    }
    let identity = credentials.into();
    let parameters = SigningParams::builder().identity(&identity).region(region).name(service).time(time);
    let parameters = parameters.settings(settings).build().map_err(|error| failed(&error))?.into();
    let headers = call.headers.iter().map(|(name, value)| (&**name, &**value));
    // S3 checks the signature against the key that it has decoded, whose slashes are plain.
    let (place, query) = call.url.as_str().split_at(call.url.as_str().find('?').unwrap_or(call.url.as_str().len()));
    let url = if service == Service::S3.name { place.replace("%2F", "/") + query } else { call.url.to_string() };
    let request = SignableRequest::new(call.method.as_str(), url, headers, SignableBody::Bytes(&call.body));
    let signed = request.and_then(|request| aws_sigv4::http_request::sign(request, &parameters));
    for (name, value) in signed.map_err(|error| failed(&error))?.output().headers() {
        call = call.header(name, value);
    }
    Ok(call)
}

pub(super) fn from_xml<T: DeserializeOwned>(answer: &mut Answer, expected: &str) -> Result<T> {
    quick_xml::de::from_reader(&success_body(answer)?[..]).map_err(|_| Error::garbled(&answer.host, expected))
}

/// An error document under a status of success counts as the server's own failure, which may pass.
pub(super) fn success_body(answer: &mut Answer) -> Result<Vec<u8>> {
    let body = answer.bytes()?;
    let refusal = read_refusal(&String::from_utf8_lossy(&body));
    if refusal.code.is_empty() {
        return Ok(body);
    }
    let mut error = sort(answer, &refusal);
    error.may_have_happened = true;
    Err(if error.is_transient() { error } else { error.with_retry(Again::Soon) })
}

fn read_refusal(body: &str) -> Refusal {
    if body.trim_start().starts_with('{') {
        return serde_json::from_str(body).unwrap_or_default();
    }
    let wrapped = quick_xml::de::from_str(body).map(|wrapped: Wrapped| wrapped.refusal);
    wrapped.or_else(|_| quick_xml::de::from_str(body)).unwrap_or_default()
}

fn sort(answer: &Answer, refusal: &Refusal) -> Error {
    // The JSON services write `namespace#Code`, or `Code:uri` in the header.
    let code = answer.header("x-amzn-errortype").unwrap_or(&refusal.code);
    let code = code.split(':').next().and_then(|code| code.rsplit('#').next()).unwrap_or_default();
    let mut error = answer.refusal(code, &refusal.message);
    match code {
        "NoSuchKey" | "NoSuchVersion" => error.kind = ErrorKind::NoSuchObject,
        "NoSuchBucket" => error.kind = ErrorKind::NoSuchBucket,
        "AccessDeniedException" | "UnrecognizedClientException" => error.kind = ErrorKind::Denied,
        "ConditionalCheckFailedException" => error.kind = ErrorKind::ConditionFailed,
        _ if THROTTLING.contains(&code) => error.retry = Again::Throttled,
        _ if TRANSIENT.contains(&code) => error.retry = Again::Soon,
        _ => {}
    }
    error
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_encoded_slash_is_signed_as_a_plain_one_only_in_a_key() {
        let signature = |service, target: &str| {
            let call = Request::get(format!("https://host/{target}").parse().unwrap());
            let keys = Credentials::new("a", "s", None, None, "test");
            sign(call, keys, (service, "eu-west-1"), SystemTime::UNIX_EPOCH, Default::default()).unwrap().headers
        };
        assert_eq!(signature("s3", "a%2Fb?c=%2F"), signature("s3", "a/b?c=%2F"));
        assert_ne!(signature("s3", "a%252Fb"), signature("s3", "a/b"));
        assert_ne!(signature("sts", "a%2Fb"), signature("sts", "a/b"));
    }
}
