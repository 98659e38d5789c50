//! The lock as an object, `KEY.tflock`, which only one writer can create.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use terrane_cloud::ErrorKind;
use terrane_cloud::aws::s3::{Condition, Put};
use terrane_state::{LockInfo, StoreError};

use super::objects::{Objects, is_unsupported};
use super::workspace::Lock;
use crate::buckets::{failure, settle_lock};

/// Where a store ignores the condition: the time for a rival that also saw no lock to have written its own.
const SETTLING_TIME: Duration = Duration::from_secs(1);

pub(super) struct LockFile {
    objects: Arc<Objects>,
    key: String,
    tags: BTreeMap<String, String>,
}

impl LockFile {
    pub fn new(objects: Arc<Objects>, state: &str, tags: BTreeMap<String, String>) -> LockFile {
        LockFile { objects, key: format!("{state}.tflock"), tags }
    }

    fn describe(&self, text: &[u8]) -> LockInfo {
        LockInfo::from_json(text).unwrap_or_else(|| LockInfo {
            info: format!("{} describes no lock. Delete it if nobody is at work.", self.objects.url(&self.key)),
            ..LockInfo::default()
        })
    }
}

impl Lock for LockFile {
    fn take(&self, id: &str, description: &str) -> Result<(), StoreError> {
        // Looking first keeps a store that ignores the condition from overwriting a lock.
        match self.confirm(id) {
            // S3 denies reading a missing object to those who may not list it.
            Err(StoreError::Locked(None) | StoreError::Denied(_)) => {}
            other => return other,
        }
        let options = Put { condition: Condition::Absent, tags: self.tags.clone(), ..self.objects.writing.clone() };
        let create = || self.objects.bucket.put(&self.key, description.as_bytes(), &options);
        match create() {
            Ok(_) => {}
            Err(error) if error.status == Some(501) || error.code == "NotImplemented" => {
                return Err(StoreError::Failed(format!("\"use_lockfile\" needs conditional writes, and {error}")));
            }
            Err(error) => return settle_lock(error, || self.confirm(id), failure),
        }
        // Only a store that refuses the same write a second time has kept others out.
        if create().is_err_and(|error| error.kind == ErrorKind::ConditionFailed) {
            return Ok(());
        }
        std::thread::sleep(SETTLING_TIME);
        self.confirm(id).map_err(|error| match error {
            StoreError::Failed(cause) => StoreError::Failed(format!("{cause}; the lock {id} needs force-unlock")),
            error => error,
        })
    }

    fn holder(&self) -> Result<Option<LockInfo>, StoreError> {
        Ok(self.objects.read(&self.key)?.map(|(_, text)| self.describe(&text)))
    }

    /// MinIO ignores the condition of a delete. A blind second attempt could remove the next holder's lock, so each
    /// attempt looks first.
    fn release(&self, id: &str) -> Result<bool, StoreError> {
        let (mut was_there, mut is_conditional, mut retried) = (false, true, 0);
        loop {
            let Some((object, text)) = self.objects.read(&self.key)? else { return Ok(was_there) };
            let holder = self.describe(&text);
            if holder.id != id {
                return if was_there { Ok(true) } else { Err(StoreError::Locked(Some(Box::new(holder)))) };
            }
            was_there = true;
            let etag = Some(&*object.etag).filter(|etag| is_conditional && !etag.is_empty());
            match self.objects.bucket.delete_once(&self.key, etag) {
                Ok(()) => return Ok(true),
                Err(error)
                    if etag.is_some() && (error.kind == ErrorKind::ConditionFailed || is_unsupported(&error)) =>
                {
                    is_conditional = false;
                }
                Err(error) if self.objects.bucket.pause_for_retry(&error, &mut retried) => {}
                Err(error) => return Err(failure(error)),
            }
        }
    }
}
