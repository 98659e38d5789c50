//! Keeps answers in a folder, so that a second run of the same inputs need not ask the peer again.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;

use serde_json::Value;

use crate::Result;

/// Without a folder, nothing is kept.
pub struct Recording(pub Option<PathBuf>);

impl Recording {
    /// The first answer that was ever given to this question.
    pub fn recall(&self, question: impl Hash, answer: impl FnOnce() -> Result<Value>) -> Result<Value> {
        let Some(folder) = &self.0 else { return answer() };
        let mut hasher = DefaultHasher::new();
        question.hash(&mut hasher);
        let path = folder.join(format!("{:016x}.json", hasher.finish()));
        if let Some(kept) = fs::read(&path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()) {
            return Ok(kept);
        }
        let answer = answer()?;
        fs::create_dir_all(folder)?;
        fs::write(path, answer.to_string())?;
        Ok(answer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_keeps_its_first_answer() {
        let folder = tempfile::tempdir().unwrap();
        let recording = Recording(Some(folder.path().join("new")));
        let ask = |question: &str, answer: u8| recording.recall(question, || Ok(answer.into())).unwrap();
        assert_eq!([ask("a", 1), ask("b", 2), ask("a", 3)], [1, 2, 1]);
    }
}
