//! What the commands that edit a state by hand share.

use std::fmt::Display;
use std::str::FromStr;

use terrane_addr::ResourceInstance;
use terrane_diag::{Diagnostic, Diagnostics, MAX_STATE_FILE_BYTES, read_file, read_stream};
use terrane_state::{LocalPaths, Snapshot, State};

use super::{Held, Run};
use crate::commands::Context;
use crate::project::{Project, state_error};

/// Exactly the operands that the usage line names.
pub fn operands<'a, const N: usize>(context: &'a Context, names: [&str; N]) -> Result<&'a [String; N], Diagnostic> {
    let given = &context.args.operands;
    given[..].try_into().map_err(|_| {
        let missing = names[given.len().min(N)..].join(" and ");
        Diagnostic::error("Missing argument", format!("This command needs {missing}. See its -help."))
    })
}

pub fn address<T: FromStr<Err: Display>>(text: &str) -> Result<T, Diagnostic> {
    text.parse().map_err(|error| {
        let is_unquoted = text.contains('[') && !text.contains('"');
        let hint =
            if is_unquoted { " A shell may have removed its quotation marks: write 'a.b[\"key\"]'." } else { "" };
        Diagnostic::error("Invalid address", format!("The address {text:?} cannot be used here: {error}.{hint}"))
    })
}

/// The state of the current workspace, or the one that `-state` names.
pub fn state_paths(context: &Context) -> Result<LocalPaths, Diagnostics> {
    Ok(Project::load_root(context)?.backend(context)?.paths)
}

/// A state file that the user names, which is not the one being worked on. `-` is standard input.
pub fn read_given(path: &str) -> Result<State, Diagnostic> {
    let refuse = |cause: String| Diagnostic::error("Cannot read the given state", cause);
    let (name, text) = match path {
        "-" => ("Standard input", read_stream(std::io::stdin().lock(), MAX_STATE_FILE_BYTES)),
        _ => (path, read_file(path, MAX_STATE_FILE_BYTES)),
    };
    let text: Vec<u8> = text.map_err(|error| refuse(format!("{name} cannot be read: {error}.")))?;
    if text.trim_ascii().is_empty() {
        return Err(refuse(format!("{name} is empty.")));
    }
    let journal = LocalPaths::new(path).journal();
    if path != "-" && journal.exists() {
        return Err(refuse(format!(
            "{name} may lack changes that are in its journal {}. \"terrane state pull\" gives the state with them.",
            journal.display()
        )));
    }
    terrane_state::decode(&text).map_err(|error| refuse(format!("{name} cannot be used. {error}")))
}

pub fn require_state(snapshot: &Snapshot) -> Result<(), Diagnostic> {
    let detail = "This workspace has no state yet. An apply creates it, and -state names another file.";
    if snapshot.exists() { Ok(()) } else { Err(Diagnostic::error("No state", detail)) }
}

/// Names what the user may have meant by an instance that is not in the state.
pub fn hint(state: &State, address: &ResourceInstance) -> String {
    let mut known = state.instances.keys();
    match known.find(|known| known.resource == address.resource && known.module.path() == address.module.path()) {
        Some(sibling) => format!(" It has {sibling}."),
        None => terrane_diag::did_you_mean(&address.to_string(), state.instances.keys().map(ToString::to_string)),
    }
}

impl Run {
    /// A copy of the state, which must exist.
    pub fn state_to_edit(&self) -> Result<State, Diagnostic> {
        require_state(self.snapshot).map(|()| self.snapshot.state.clone())
    }
}

impl Held<'_> {
    /// Makes `new` the state and unlocks. Only then may a command report success. `is_settled` picks the instances
    /// that a crashed run left unfinished and the user has now dealt with.
    pub fn commit(
        &self,
        context: &Context,
        new: &State,
        is_settled: impl Fn(&ResourceInstance) -> bool,
    ) -> Result<(), Diagnostic> {
        if context.interrupt.is_raised() {
            return Err(Diagnostic::error("Interrupted", "The state was not changed."));
        }
        self.replace(new)?;
        let intents = self.session.snapshot().unfinished.iter();
        intents.filter(|intent| is_settled(&intent.address)).for_each(|intent| self.session.settle(intent));
        self.finish(context)
    }

    /// Makes `new` the state, with its own lineage and serial.
    pub fn overwrite(&self, new: &State) -> Result<(), Diagnostic> {
        self.session.start_from(new).map_err(state_error)
    }
}
