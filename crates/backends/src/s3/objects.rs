//! Objects with the backend's encryption, ACL and tags, and replacing one safely in stores that differ from S3.

use std::sync::atomic::{AtomicUsize, Ordering};

use md5::{Digest, Md5};
use terrane_cloud::aws::s3::{Bucket, Condition, Get, Object, Put};
use terrane_cloud::{Error, ErrorKind};
use terrane_state::{StoreError, Stored, Tag};

use crate::buckets::{failure, if_present};

/// Starts the tag of an object that the store gave no ETag for.
const BY_CONTENT: &str = "md5:";

/// The ways to put a condition on a write, best first.
const FORMS: [Form; 3] = [Form::Quoted, Form::Bare, Form::Unconditional];

#[derive(Clone, Copy)]
enum Form {
    Quoted,
    /// DigitalOcean Spaces takes an ETag only without its quotes.
    Bare,
    Unconditional,
}

pub(super) struct Objects {
    pub bucket: Bucket,
    name: String,
    pub writing: Put,
    /// The index of the first form that the store has not been seen to refuse.
    form: AtomicUsize,
}

pub(super) fn md5(text: &[u8]) -> String {
    format!("{:032x}", u128::from_be_bytes(Md5::digest(text).into()))
}

/// The store does not know the condition, as opposed to finding it false.
pub(super) fn is_unsupported(error: &Error) -> bool {
    error.status == Some(501)
        || error.status == Some(400) && matches!(&*error.code, "NotImplemented" | "InvalidArgument" | "InvalidRequest")
}

fn bare(etag: &str) -> &str {
    etag.trim_start_matches("W/").trim_matches('"')
}

fn tag(object: &Object, text: &[u8]) -> Tag {
    Tag(Some(match bare(&object.etag) {
        "" => format!("{BY_CONTENT}{}", md5(text)),
        etag => etag.to_owned(),
    }))
}

impl Objects {
    pub fn new(bucket: Bucket, name: String, writing: Put) -> Objects {
        Objects { bucket, name, writing, form: AtomicUsize::new(0) }
    }

    pub fn path(&self, key: &str) -> String {
        format!("{}/{key}", self.name)
    }

    pub fn url(&self, key: &str) -> String {
        format!("s3://{}", self.path(key))
    }

    pub fn read(&self, key: &str) -> Result<Option<(Object, Vec<u8>)>, StoreError> {
        if_present(self.bucket.read(key, self.reading()))
    }

    pub fn stored(&self, key: &str) -> Result<Stored, StoreError> {
        let stored = |(object, text): (Object, Vec<u8>)| Stored { tag: tag(&object, &text), text: Some(text) };
        Ok(self.read(key)?.map(stored).unwrap_or_default())
    }

    /// Writes unless the object has changed, and calls `prepare` just before.
    ///
    /// A store may ignore the condition, or refuse it. So the tag is compared before each attempt too, and a refusal
    /// leads to a weaker form only while the object is seen to be the expected one.
    pub fn replace(
        &self,
        key: &str,
        text: &[u8],
        expected: &Tag,
        prepare: impl Fn() -> Result<(), StoreError>,
    ) -> Result<Tag, StoreError> {
        for (index, form) in FORMS.into_iter().enumerate().skip(self.form.load(Ordering::Relaxed)) {
            let condition = match (form, expected.0.as_deref()) {
                (Form::Unconditional, _) => Condition::None,
                (_, Some(tag)) if tag.starts_with(BY_CONTENT) => continue,
                (Form::Quoted, Some(etag)) => Condition::Etag(format!("\"{etag}\"")),
                (Form::Bare, Some(etag)) => Condition::Etag(etag.to_owned()),
                (Form::Quoted, None) => Condition::Absent,
                (Form::Bare, None) => continue,
            };
            if !self.has_tag(key, expected)? {
                break;
            }
            prepare()?;
            let is_conditional = condition != Condition::None;
            match self.bucket.put(key, text, &Put { condition, ..self.writing.clone() }) {
                Ok(object) => {
                    // What a store says to `If-None-Match` tells nothing about `If-Match`.
                    if expected.0.is_some() {
                        self.form.store(index, Ordering::Relaxed);
                    }
                    return Ok(tag(&object, text));
                }
                Err(error) if error.kind == ErrorKind::ConditionFailed && expected.0.is_none() => break,
                Err(error)
                    if is_conditional && (error.kind == ErrorKind::ConditionFailed || is_unsupported(&error)) => {}
                Err(error) => return Err(failure(error)),
            }
        }
        // The change may be this very write, if its answer was lost.
        let stored = self.stored(key)?;
        if stored.text.as_deref() == Some(text) { Ok(stored.tag) } else { Err(StoreError::Changed) }
    }

    fn has_tag(&self, key: &str, expected: &Tag) -> Result<bool, StoreError> {
        match self.bucket.head(key, self.reading()) {
            Ok(object) if expected.0.as_deref() == Some(bare(&object.etag)) => Ok(true),
            Err(error) if error.kind == ErrorKind::NoSuchObject => Ok(expected.0.is_none()),
            Err(error) if error.is_transient() => Err(failure(error)),
            // The answer to a HEAD has no body, so it names no cause, and it may lack the ETag.
            _ => Ok(self.stored(key)?.tag == *expected),
        }
    }

    fn reading(&self) -> Get<'_> {
        Get { customer_key: self.writing.encryption.customer_key(), version: None }
    }
}
