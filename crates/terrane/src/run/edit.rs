//! What the commands that edit a state by hand share.

use std::fmt::Display;
use std::str::FromStr;

use terrane_addr::ResourceInstance;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_os::{MAX_STATE_FILE_BYTES, read_file, read_stream};
use terrane_state::{Encryption, LocalPaths, Rescued, Snapshot, State};

use super::Run;
use crate::commands::Context;
use crate::project::backend::{self, Place};
use crate::project::{Project, encryption};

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

/// The state of the current workspace. If that is local, `-state` names another.
pub fn current_place(context: &Context) -> Result<Place, Diagnostics> {
    Ok(Project::load_root(context)?.backend(context)?.place)
}

/// For the `state` commands that edit. With `-state` they work on that file, whatever the backend.
pub fn place_to_edit(context: &Context) -> Result<Place, Diagnostics> {
    let project = Project::load_root(context)?;
    match backend::given_file(context) {
        Some(paths) => Ok(Place::local(paths, &encryption::of(context, &project)?.state)),
        None => Ok(project.backend(context)?.place),
    }
}

/// A state file that the user names, which is not the one being worked on. `-` is standard input.
pub fn read_given(context: &Context, path: &str) -> Result<State, Diagnostics> {
    Ok(read_to_push(context, path)?.state)
}

/// Like [`read_given`], with what a rescued state says of the states that it may replace.
pub fn read_to_push(context: &Context, path: &str) -> Result<Rescued, Diagnostics> {
    let refuse = |cause: String| Diagnostics::from(Diagnostic::error("Cannot read the given state", cause));
    let (name, text) = match path {
        "-" => ("Standard input", read_stream(std::io::stdin().lock(), MAX_STATE_FILE_BYTES)),
        _ => (path, read_file(path, MAX_STATE_FILE_BYTES)),
    };
    let text: Vec<u8> = text.map_err(|error| refuse(format!("{name} cannot be read: {error}.")))?;
    if text.trim_ascii().is_empty() {
        return Err(refuse(format!("{name} is empty.")));
    }
    let journal = LocalPaths::new(context.os.locate(path)).journal();
    if path != "-" && journal.exists() {
        return Err(refuse(format!(
            "{name} may lack changes that are in its journal {}. \"terrane state pull\" gives the state with them.",
            journal.display()
        )));
    }
    // Plain text is what `state pull` gives, and a rescued state is encrypted.
    let encryption = match Encryption::is_envelope(&text) {
        true => &encryption::here(context, &Default::default())?.state,
        false => &Encryption::default(),
    };
    Rescued::decode(&text, encryption, &"It").map_err(|error| refuse(format!("{name} cannot be used. {error}")))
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
