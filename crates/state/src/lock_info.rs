//! Who holds a lock, in the form that tofu reads and writes in every backend.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct LockInfo {
    #[serde(rename = "ID")]
    pub id: String,
    pub operation: String,
    pub info: String,
    pub who: String,
    pub version: String,
    pub created: String,
    pub path: String,
}

impl LockInfo {
    /// For a lock that this process is about to take.
    pub fn new(operation: &str, path: String) -> LockInfo {
        let user = ["USER", "LOGNAME"].into_iter().find_map(|name| std::env::var(name).ok());
        let user = user.unwrap_or_else(|| rustix::process::getuid().as_raw().to_string());
        LockInfo {
            id: uuid::Uuid::new_v4().to_string(),
            operation: operation.into(),
            info: format!("terrane, process {}", std::process::id()),
            who: format!("{user}@{}", rustix::system::uname().nodename().to_string_lossy()),
            version: terrane_addr::COMPATIBILITY_VERSION.into(),
            created: jiff::Timestamp::now().to_string(),
            path,
        }
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("every field is a string")
    }

    pub fn from_json(text: &[u8]) -> Option<LockInfo> {
        serde_json::from_slice(text).ok()
    }
}

impl fmt::Display for LockInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "  ID:        {}\n  Who:       {}\n", self.id, self.who)?;
        write!(f, "  Operation: {}\n  Created:   {}", self.operation, self.created)?;
        if self.info.is_empty() { Ok(()) } else { write!(f, "\n  Info:      {}", self.info) }
    }
}
