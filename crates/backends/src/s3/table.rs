//! A state's two rows in DynamoDB: the lock, `BUCKET/KEY`, and the digest of the state, `BUCKET/KEY-md5`.
//!
//! tofu refuses a state that differs from the digest, and accepts any if the row has none. The two cannot be written
//! together, so the digest is taken out for the time of a write. No crash then leaves a wrong one.

use serde_json::{Value as Json, json};
use terrane_cloud::aws::{Aws, Service};
use terrane_cloud::{Error, ErrorKind};
use terrane_state::{LockInfo, StoreError};

use super::workspace::Lock;
use crate::buckets::{failure, settle_lock};

pub(super) struct Rows {
    aws: Aws,
    table: String,
    lock: String,
    digest: String,
}

impl Rows {
    pub fn new(aws: Aws, table: String, path: String) -> Rows {
        Rows { aws, table, digest: format!("{path}-md5"), lock: path }
    }

    pub fn digest_place(&self) -> String {
        format!("the row {:?} of the DynamoDB table {:?}", self.digest, self.table)
    }

    pub fn digest(&self) -> Result<Option<String>, StoreError> {
        let is_md5 = |text: &String| text.len() == 32 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        Ok(self.read(&self.digest, "Digest")?.filter(is_md5).map(|digest| digest.to_ascii_lowercase()))
    }

    /// With `PutItem`, which every policy that lets tofu write allows.
    pub fn announce_digest(&self, digest: &str) -> Result<(), StoreError> {
        let item = json!({ "LockID": { "S": self.digest }, "Upcoming": { "S": digest } });
        self.call("PutItem", json!({ "Item": item })).map(drop).map_err(|error| self.failure(error))
    }

    /// Does nothing if another writer has come since the announcement.
    pub fn confirm_digest(&self, digest: &str) {
        let input = json!({
            "Item": { "LockID": { "S": self.digest }, "Digest": { "S": digest } },
            "ConditionExpression": "Upcoming = :digest",
            "ExpressionAttributeValues": { ":digest": { "S": digest } },
        });
        // The state is stored, and a row without a digest keeps nobody from it.
        let _ = self.call("PutItem", input);
    }

    pub fn delete_digest(&self) -> Result<(), StoreError> {
        let input = json!({ "Key": { "LockID": { "S": self.digest } } });
        self.call("DeleteItem", input).map(drop).map_err(|error| self.failure(error))
    }

    /// `None` without the row, and empty without the attribute.
    fn read(&self, row: &str, attribute: &str) -> Result<Option<String>, StoreError> {
        let input = json!({ "Key": { "LockID": { "S": row } }, "ConsistentRead": true });
        let output = self.call("GetItem", input).map_err(|error| self.failure(error))?;
        let item = output.get("Item").filter(|item| item.get("LockID").is_some());
        Ok(item.map(|item| item[attribute]["S"].as_str().unwrap_or_default().to_owned()))
    }

    fn call(&self, operation: &str, mut input: Json) -> Result<Json, Error> {
        input["TableName"] = self.table.as_str().into();
        self.aws.call(Service::DYNAMODB, operation, &input)
    }

    fn failure(&self, error: Error) -> StoreError {
        let fault = match &*error.code {
            "ResourceNotFoundException" => format!("is missing from {}, or not active yet", self.aws.region()),
            "ValidationException" => "must have the string \"LockID\" as its only key".to_owned(),
            _ => return failure(error),
        };
        StoreError::Failed(format!("the DynamoDB table {:?} {fault} ({error})", self.table))
    }

    fn describe(&self, text: &str) -> LockInfo {
        LockInfo::from_json(text.as_bytes()).unwrap_or_else(|| LockInfo {
            info: format!(
                "The row {:?} of {:?} describes no lock. Delete it if nobody is at work.",
                self.lock, self.table
            ),
            ..LockInfo::default()
        })
    }
}

impl Lock for Rows {
    fn take(&self, id: &str, description: &str) -> Result<(), StoreError> {
        let input = json!({
            "Item": { "LockID": { "S": self.lock }, "Info": { "S": description } },
            "ConditionExpression": "attribute_not_exists(LockID)",
        });
        let Err(error) = self.call("PutItem", input) else { return Ok(()) };
        settle_lock(error, || self.confirm(id), |error| self.failure(error))
    }

    fn holder(&self) -> Result<Option<LockInfo>, StoreError> {
        Ok(self.read(&self.lock, "Info")?.map(|text| self.describe(&text)))
    }

    fn release(&self, id: &str) -> Result<bool, StoreError> {
        let Some(text) = self.read(&self.lock, "Info")? else { return Ok(false) };
        let holder = self.describe(&text);
        if holder.id != id {
            return Err(StoreError::Locked(Some(Box::new(holder))));
        }
        let input = json!({
            "Key": { "LockID": { "S": self.lock } },
            "ConditionExpression": "Info = :info",
            "ExpressionAttributeValues": { ":info": { "S": text } },
        });
        match self.call("DeleteItem", input) {
            Err(error) if error.kind != ErrorKind::ConditionFailed => Err(self.failure(error)),
            // If the condition fails, that lock is gone too.
            _ => Ok(true),
        }
    }
}
