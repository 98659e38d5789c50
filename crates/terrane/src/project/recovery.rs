//! Tells the user what a crashed run left behind, and saves a state that its own place could not take.

use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use terrane_diag::Diagnostic;
use terrane_state::{Backup, DEFAULT_WORKSPACE, Notice, Operation, Session, Snapshot, StateError, Unfinished};

use super::backend::{Medium, Place, Remote};
use crate::args::flags;
use crate::commands::Context;

pub fn warnings(snapshot: &Snapshot) -> Vec<Diagnostic> {
    snapshot.notices.iter().map(notice).chain(snapshot.unfinished.iter().map(unfinished)).collect()
}

/// Without the lock, a run on a shared store that is under way looks like one that crashed.
pub fn warnings_without_lock(snapshot: &Snapshot, place: &Place) -> Vec<Diagnostic> {
    let mut warnings = warnings(snapshot);
    for warning in warnings.iter_mut().skip(snapshot.notices.len()).filter(|_| place.remote().is_some()) {
        warning.detail += "\n\nThis command takes no lock, so that run may also still be under way.";
    }
    warnings
}

pub fn notice(notice: &Notice) -> Diagnostic {
    match notice {
        Notice::ReadCopy { copy } => Diagnostic::warning(
            "State recovered",
            format!("A write of the state file was cut short, so its complete copy {} was read.", copy.display()),
        ),
        Notice::Empty { path } => Diagnostic::warning(
            "Empty state file",
            format!(
                "{} is empty, has no backup, and was locked by a run that ended before its first change. So it is \
                 taken for a new stack. If it held a state, restore that before you apply.",
                path.display()
            ),
        ),
        Notice::NoJournal { cause } => Diagnostic::warning(
            "No journal",
            format!(
                "The store refused the journal: {cause}. The whole state was written after each change instead. That \
                 loses no finished change, but after a crash the creates that were in flight cannot be named."
            ),
        ),
        Notice::SegmentsKept { cause } => Diagnostic::warning(
            "Old journal segments are kept",
            format!(
                "The store refused to delete them: {cause}. The state has their changes. They hold its secrets too, \
                 and pile up until a run that may delete them changes the state."
            ),
        ),
        Notice::Conflict { addresses, journal } => {
            let list: String = addresses.iter().map(|address| format!("\n  {address}")).collect();
            let detail = format!(
                "A run of terrane changed these instances and crashed. Another program then changed them too, without \
                 reading the journal, and its result is kept. Objects that only terrane knew of may still exist: \
                 their attributes are in {}.\n{list}",
                journal.display()
            );
            Diagnostic::warning("State changed after a crash", detail)
        }
    }
}

fn unfinished(Unfinished { address, operation, deposed, planned }: &Unfinished) -> Diagnostic {
    let object = match deposed {
        Some(key) => format!("the deposed object {} of {address}", key.0),
        None => address.to_string(),
    };
    let advice = match operation {
        Operation::Create => format!(
            "The object may exist although the state does not know it. Look for it before you apply. If it is there, \
             adopt it with the block below; if not, an apply creates it.\n\n  import {{\n    to = {address}\n    \
             id = \"ITS ID\"\n  }}{}",
            planned.as_ref().map(|json| format!("\n\nIts planned values were:\n  {json}")).unwrap_or_default()
        ),
        Operation::Update | Operation::Delete => "A plan that refreshes finds out how far it got.".into(),
    };
    let detail = format!("An earlier run ended while it was trying to {} {object}. {advice}", operation.name());
    // Each has a summary of its own, so that none is folded into another.
    Diagnostic::warning(format!("Unfinished {} of {object}", operation.name()), detail)
}

/// Finds another place for the state after its own could not be written, and says how to go on.
pub fn rescue(context: &Context, session: &dyn Session, place: &Place, error: &StateError) -> Diagnostic {
    if let (StateError::NotUnlocked { cause, .. }, Some(remote)) = (error, place.remote()) {
        let advice = match session.lock_id() {
            Some(id) => {
                format!("If this run's lock is still there, release it:\n\n  {}", unlock_command(context, remote, &id))
            }
            None => "This run's lock was released by someone else, and the present one is not its own.".into(),
        };
        return Diagnostic::error(error.summary(), format!("{cause}\n\nThe state is saved. {advice}"));
    }
    let failure = |way_out: &str| Diagnostic::error("Cannot save the state", format!("{error} {way_out}"));
    if let Some(paths) = place.paths().filter(|_| session.is_durable()) {
        return failure(&format!(
            "Nothing is lost: the journal {} has every change. Mend the fault and run \"terrane plan\", which brings \
             the state file up to date. Do that before you run OpenTofu here.",
            paths.journal().display()
        ));
    }
    let (rescued, encryption) = (session.rescued(), place.encryption());
    let encoded = rescued.encode(encryption).map(|text| (text, "")).or_else(|_| {
        let note = " It is encrypted with a spare key, which only terrane opens, once the method works again.";
        rescued.encode_with_spare_key(encryption).map(|text| (text, note))
    });
    let (path, note) = match encoded {
        Ok((text, note)) => (save_anywhere(context, &text), note),
        Err(error) => return failure(&format!("No copy could be kept. {error}")),
    };
    let way_out = match &place.medium {
        Medium::Remote(remote) => push_advice(context, session, remote, error, path.as_deref()),
        Medium::Local(paths) => format!(
            " Before the next run, mend the fault, put that text into {place}, and delete {} if it exists.",
            paths.journal().display()
        ),
    };
    failure(&format!("{}{note}{way_out}", whereabouts(path.as_deref())))
}

fn push_advice(
    context: &Context,
    session: &dyn Session,
    remote: &Remote,
    error: &StateError,
    path: Option<&Path>,
) -> String {
    let file = path.map_or("FILE".into(), |path| path.to_string_lossy());
    let mut commands = command(context, remote, &["state", "push", &file]);
    if let Some(id) = session.lock_id() {
        commands = format!("{}\n  {commands}", command(context, remote, &["force-unlock", "-force", &id]));
    }
    let when = match error {
        StateError::LockLost { .. } | StateError::Superseded { .. } => {
            "If another run has changed the state, the push below is refused: compare the file with \"terrane state \
             pull\", merge the two, and push the result with -force."
        }
        _ => "Once the fault is mended, and before anyone applies, put the state in its store.",
    };
    format!("\n\n{when} Then delete the file, which holds secrets.\n\n  {commands}")
}

pub fn unlock_command(context: &Context, remote: &Remote, id: &str) -> String {
    command(context, remote, &["force-unlock", id])
}

/// A line for the shell that the user is in, which reaches the same state as this run.
fn command(context: &Context, remote: &Remote, words: &[&str]) -> String {
    let mut line = String::new();
    if remote.workspace != DEFAULT_WORKSPACE || super::workspace(context).is_ok_and(|it| it != remote.workspace) {
        line += &format!("TF_WORKSPACE={} ", shell_words::quote(&remote.workspace));
    }
    line += "terrane";
    if let Some(dir) = terrane_diag::working_directory().ok().filter(|dir| *dir != context.environment.launch_dir) {
        line += &format!(" -chdir={}", shell_words::quote(&dir.to_string_lossy()));
    }
    // The backend block may depend on variables. A value that was given with -var may be a secret.
    let files = context.args.values(&flags::VAR_FILE).map(|file| format!("-var-file={file}"));
    let (operand, words) = words.split_last().expect("each command has an operand");
    let words = words.iter().map(ToString::to_string).chain(files).chain([operand.to_string()]);
    line += &format!(" {}", shell_words::join(words));
    if context.args.value(&flags::VAR).is_some() {
        line += "  # with any -var that the backend needs";
    }
    line
}

fn whereabouts(path: Option<&Path>) -> String {
    match path {
        Some(path) => format!("The complete state was saved to {}.", path.display()),
        None => "The complete state could be saved nowhere, and is printed above, secrets included.".into(),
    }
}

/// Prints the text if no folder takes it.
fn save_anywhere(context: &Context, text: &[u8]) -> Option<PathBuf> {
    let path = [Path::new("."), &std::env::temp_dir()].into_iter().find_map(|dir| save(dir, text).ok());
    if path.is_none() {
        context.ui.eprint(&format!("\n{}", String::from_utf8_lossy(text)));
    }
    path
}

/// Keeps a copy of a remote state on this machine, for the owner only.
pub fn back_up(remote: &Remote, text: &[u8]) -> Result<PathBuf, Diagnostic> {
    let write = |path: PathBuf, is_new: bool| {
        let mut options = std::fs::File::options();
        let mut file = options.write(true).create(true).truncate(true).create_new(is_new).mode(0o600).open(&path)?;
        file.write_all(text)?;
        // Such as /dev/null, which cannot be flushed.
        if file.metadata()?.is_file() { file.sync_all().map(|()| path) } else { Ok(path) }
    };
    let dated = |dir: &Path| {
        let part = if remote.workspace == DEFAULT_WORKSPACE { String::new() } else { format!(".{}", remote.workspace) };
        let name = |time| dir.join(format!("terraform.tfstate{part}.{time}.backup"));
        let free = (jiff::Timestamp::now().as_second()..).map(name).find(|name| !name.exists());
        write(free.expect("a folder holds only so many files"), true)
    };
    let written: io::Result<PathBuf> = match &remote.keep {
        Backup::At(path) => write(path.clone(), false),
        _ => dated(Path::new("")).or_else(|_| dated(&std::env::temp_dir())),
    };
    written.map_err(|error| {
        let detail = format!("Its backup cannot be written: {error}. The state was not changed.");
        Diagnostic::error("Cannot back up the state", detail)
    })
}

/// Under a new name, for the owner only.
fn save(dir: &Path, text: &[u8]) -> io::Result<PathBuf> {
    let mut file = tempfile::Builder::new().prefix("errored-").suffix(".tfstate").tempfile_in(dir)?;
    file.write_all(text)?;
    file.as_file().sync_all()?;
    let (_, path) = file.keep()?;
    // For its name to outlast a power cut. Some file systems cannot do this.
    let _ = std::fs::File::open(dir).and_then(|dir| dir.sync_all());
    Ok(path)
}
