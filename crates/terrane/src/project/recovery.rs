//! Tells the user what a crashed run left behind, and saves a state that its own file could not take.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use terrane_diag::Diagnostic;
use terrane_state::{LocalPaths, Notice, Operation, Session, Snapshot, StateError, Unfinished};

use crate::ui::Ui;

pub fn warnings(snapshot: &Snapshot) -> Vec<Diagnostic> {
    snapshot.notices.iter().map(notice).chain(snapshot.unfinished.iter().map(unfinished)).collect()
}

fn notice(notice: &Notice) -> Diagnostic {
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

/// Finds another place for the state after its file could not be written, and says how to go on.
pub fn rescue(ui: &Ui, session: &dyn Session, paths: &LocalPaths, error: &StateError) -> Diagnostic {
    let (state, journal) = (paths.state.display(), paths.journal());
    let way_out = if session.is_durable() {
        format!(
            "Nothing is lost: the journal {} has every change. Mend the fault and run \"terrane plan\", which brings \
             the state file up to date. Do that before you run OpenTofu here.",
            journal.display()
        )
    } else {
        let text = terrane_state::encode(&session.state());
        let place = match [Path::new("."), &std::env::temp_dir()].into_iter().find_map(|dir| save(dir, &text).ok()) {
            Some(path) => format!("was saved to {}", path.display()),
            None => {
                ui.eprint(&format!("\n{}", String::from_utf8_lossy(&text)));
                "could be saved nowhere, and is printed above, secrets included".into()
            }
        };
        format!(
            "The complete state {place}. Before the next run, mend the fault, put that text into {state}, and delete \
             {} if it exists.",
            journal.display()
        )
    };
    Diagnostic::error("Cannot save the state", format!("{error} {way_out}"))
}

/// Under a new name, for the owner only.
fn save(dir: &Path, text: &[u8]) -> io::Result<PathBuf> {
    let mut file = tempfile::Builder::new().prefix("errored-").suffix(".tfstate").tempfile_in(dir)?;
    file.write_all(text)?;
    file.as_file().sync_all()?;
    Ok(file.keep()?.1)
}
