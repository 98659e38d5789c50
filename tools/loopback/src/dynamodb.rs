//! One DynamoDB table in memory, with the key `LockID` and the conditions that locks need.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde_json::{Value as Json, json};

use crate::{Reply, Request};

pub const NAME: &str = "locks";

/// Clones share their rows.
#[derive(Clone, Default)]
pub struct Table(Arc<Mutex<BTreeMap<String, Json>>>);

pub fn refusal(code: &str) -> Reply {
    Reply::json(json!({ "__type": format!("com.amazonaws.dynamodb.v20120810#{code}"), "message": "Refused." }))
        .with_status(400)
}

impl Table {
    pub fn keys(&self) -> Vec<String> {
        self.0.lock().unwrap().keys().cloned().collect()
    }

    pub fn get(&self, key: &str, attribute: &str) -> Option<String> {
        self.0.lock().unwrap().get(key)?[attribute]["S"].as_str().map(Into::into)
    }

    pub fn put(&self, key: &str, attribute: &str, text: &str) {
        self.0.lock().unwrap().insert(key.into(), json!({ "LockID": { "S": key }, attribute: { "S": text } }));
    }

    /// `None` if the request is for another service.
    pub fn answer(&self, request: &Request) -> Option<Reply> {
        let operation = request.header("x-amz-target")?.strip_prefix("DynamoDB_20120810.")?;
        let input: Json = serde_json::from_slice(&request.body).unwrap();
        if input["TableName"] != NAME {
            return Some(refusal("ResourceNotFoundException"));
        }
        let key = input.get("Key").unwrap_or(&input["Item"])["LockID"]["S"].as_str().unwrap();
        let mut rows = self.0.lock().unwrap();
        let holds = input["ConditionExpression"].as_str().is_none_or(|condition| match condition.split_once(" = ") {
            Some((name, value)) => {
                rows.get(key).is_some_and(|it| it[name] == input["ExpressionAttributeValues"][value])
            }
            None => condition == "attribute_not_exists(LockID)" && !rows.contains_key(key),
        });
        match operation {
            _ if !holds => return Some(refusal("ConditionalCheckFailedException")),
            "GetItem" => return Some(Reply::json(rows.get(key).map_or(json!({}), |row| json!({ "Item": row })))),
            "PutItem" => rows.insert(key.into(), input["Item"].clone()),
            "DeleteItem" => rows.remove(key),
            _ => return Some(refusal("AccessDeniedException")),
        };
        Some(Reply::json(json!({})))
    }
}
