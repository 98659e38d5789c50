//! A state that is saved to a file because its own place could not take it.
//!
//! Its serial is the one after the last that its run is sure to have written, so that no program takes it for the
//! successor of a colleague's apply. The run itself may have left that serial or the next, by a write that got no
//! answer or by a part of its journal. So the file names those states, in a member that OpenTofu passes over.

use std::fmt;

use serde::Deserialize;

use crate::edit::{PushError, check_push};
use crate::{Encryption, Result, Snapshot, State, encode};

#[derive(Clone, Debug)]
pub struct Rescued {
    pub state: State,
    /// The checksum of each state that the run may have left, with its journal replayed. Empty for any other file.
    pub(crate) follows: Vec<u64>,
}

impl From<State> for Rescued {
    fn from(state: State) -> Rescued {
        Rescued { state, follows: Vec::new() }
    }
}

impl Rescued {
    pub fn encode(&self, encryption: &Encryption) -> Result<Vec<u8>> {
        Ok(encryption.seal_state(&self.text(), &self.state.lineage, self.state.serial)?.into_owned())
    }

    /// For when [`Rescued::encode`] fails. See [`crate::Cipher::seal_with_spare_key`].
    pub fn encode_with_spare_key(&self, encryption: &Encryption) -> Result<Vec<u8>> {
        encryption.seal_state_with_spare_key(&self.text(), &self.state.lineage, self.state.serial)
    }

    /// Reads any state. `what` names the bytes at the start of a sentence.
    pub fn decode(bytes: &[u8], encryption: &Encryption, what: &dyn fmt::Display) -> Result<Rescued> {
        #[derive(Deserialize)]
        struct Marked {
            terrane_follows: Vec<String>,
        }
        let (state, opened) = encryption.decode(bytes, what)?;
        // Without them, the file is judged by its serial alone, which lets less through.
        let listed = serde_json::from_slice(&opened.text).map_or(Vec::new(), |it: Marked| it.terrane_follows);
        Ok(Rescued { state, follows: listed.iter().filter_map(|hex| u64::from_str_radix(hex, 16).ok()).collect() })
    }

    /// The state to push over `present`, with no lower serial than that.
    pub fn to_push(&self, present: &Snapshot) -> Result<State, PushError> {
        let (pushed, stored) = (&self.state, &present.state);
        if self.follows.is_empty() || pushed.lineage != stored.lineage {
            check_push(stored, pushed)?;
            return Ok(pushed.clone());
        }
        let is_own = self.follows.contains(&present.version.checksum) || pushed.same_content(stored);
        // Unlike other files, it may not follow just any empty state: that can be the work of a later destroy.
        if !is_own && pushed.serial <= stored.serial {
            return Err(PushError::Overtaken);
        }
        Ok(State { serial: pushed.serial.max(stored.serial), ..pushed.clone() })
    }

    fn text(&self) -> Vec<u8> {
        let text = encode(&self.state);
        if self.follows.is_empty() {
            return text;
        }
        let listed: Vec<_> = self.follows.iter().map(|checksum| format!("\"{checksum:x}\"")).collect();
        let members = text.trim_ascii_end().strip_suffix(b"}").expect("a state is an object");
        [members, format!(",\"terrane_follows\":[{}]}}\n", listed.join(",")).as_bytes()].concat()
    }
}
