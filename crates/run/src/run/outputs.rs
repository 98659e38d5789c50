//! The outputs of a state as a list may show them: one that holds a copy of a secret counts as sensitive.

use std::collections::BTreeMap;

use terrane_addr::Name;
use terrane_config::Config;
use terrane_diag::Result;
use terrane_secrets::{Secrets, borrowed_by, may_have_copies};
use terrane_state::{Output, State};

use crate::project::providers::adopt_registry;
use crate::{Plugins, Project, Root};

pub type Outputs = BTreeMap<Name, Output>;

/// For a state that no run has open.
pub fn listed(root: &Root, state: &State) -> Result<Outputs> {
    let mut outputs = state.outputs.clone();
    if outputs.values().any(|output| !output.sensitive) && may_have_copies(state) {
        let config = Project::load_most(root)?.config;
        let state = &*adopt_registry(root, state, &config);
        // It must work where no plugin is installed. Without schemas, more is taken for a copy.
        let plugins = Plugins::locate(root, &config, &[state])
            .or_else(|_| Plugins::locate(root, &Config::of_root(Default::default()), &[]))?;
        let borrowed = borrowed_by(state, Some(&plugins.handles));
        mark_copies(&mut outputs, &Secrets::of_state(state, &borrowed, &plugins.handles));
    }
    Ok(outputs)
}

pub(super) fn mark_copies(outputs: &mut Outputs, secrets: &Secrets<'_>) {
    outputs.values_mut().for_each(|output| output.sensitive |= secrets.in_outputs().is_in(&output.value));
}
