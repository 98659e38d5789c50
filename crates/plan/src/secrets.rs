//! What the engine tells of the secrets that pass through it. It hides none itself: that is for whoever prints.

use terrane_addr::ResourceInstance;
use terrane_state::State;
use terrane_value::Value;

use crate::Plan;

/// What the marks in a plan or a state do not tell. It holds nothing ephemeral or write-only.
#[derive(Clone, Debug, Default)]
pub struct NotedSecrets {
    /// What the configuration marked in arguments that their schemas call sensitive anyway.
    pub marked: Vec<Value>,
    /// Secrets that came in without a mark, as the sensitive outputs of another state do.
    pub unmarked: Vec<Value>,
}

impl NotedSecrets {
    pub fn is_empty(&self) -> bool {
        self.marked.is_empty() && self.unmarked.is_empty()
    }
}

/// Hears of each secret before an event or a diagnostic can quote it. Is called from many threads.
pub trait SecretSink: Send + Sync {
    /// The secrets are the marked parts of `value`, which may be the configuration or the object of an instance.
    fn note(&self, owner: Option<&ResourceInstance>, value: &Value);

    /// A secret that may have been in the state for long, without a mark.
    fn note_unmarked(&self, secret: &Value);

    fn note_state(&self, state: &State);

    /// Whether a secret is anywhere in the value, marked or not.
    fn is_in(&self, value: &Value) -> bool;

    /// What a provider has said about an address, fit to be kept in a plan.
    fn scrub_about(&self, owner: &str, text: &str) -> String;

    fn note_plan(&self, plan: &Plan) {
        self.note_state(&plan.previous_state);
        self.note_state(&plan.prior_state);
        for change in plan.changes_with_deferred() {
            self.note(Some(&change.address), &change.after);
        }
        for secret in plan.secrets.marked.iter().chain(&plan.secrets.unmarked) {
            self.note_unmarked(secret);
        }
    }
}
