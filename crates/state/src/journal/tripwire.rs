//! A check result in the stored state, which shows whether another program has applied since a crash.
//!
//! If tofu makes deleted objects again with the same attributes, it ends with the very state that it read. It then
//! writes the same bytes, or nothing, and the journal's deletes would seem to hold still. But every apply replaces the
//! check results. So a run that removes objects stores this one before it starts on that, and takes it out at its end.

use crate::{CheckKind, CheckResult, CheckStatus, State};

const ADDRESS: &str = "check.terrane_journal";

pub(crate) fn is_set(state: &State) -> bool {
    state.checks.iter().any(|check| check.address == ADDRESS)
}

pub(crate) fn set(state: &mut State) {
    clear(state);
    let (kind, status) = (CheckKind::Check, CheckStatus::Unknown);
    state.checks.push(CheckResult { kind, address: ADDRESS.into(), status, objects: Vec::new() });
}

pub(crate) fn clear(state: &mut State) {
    state.checks.retain(|check| check.address != ADDRESS);
}
