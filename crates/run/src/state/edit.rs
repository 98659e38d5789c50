//! Changing a state by hand. No object is changed.

use std::io::Read;

use terrane_addr::{ResourceInstance, Target};
use terrane_diag::{Diagnostic, Diagnostics, Result};
use terrane_engine::keep_moves;
use terrane_os::{MAX_STATE_FILE_BYTES, read_file, read_stream};
use terrane_state::edit::{Move, MoveError, move_between, move_within};
use terrane_state::{Backup, Encryption, LocalPaths, Rescued};

use super::{Held, files, recovery};
use crate::backend::{self, Place};
use crate::options::invalid_option;
use crate::project::encryption;
use crate::{Project, Root};

/// The state of the current workspace. If that is local, `-state` names another.
pub fn current_place(root: &Root) -> Result<Place> {
    Ok(backend::locate(root, &Project::load_root(root)?)?.place)
}

/// For the `state` commands that edit. With `-state` they work on that file, whatever the backend.
fn place_to_edit(root: &Root) -> Result<Place> {
    let project = Project::load_root(root)?;
    match &root.options.state {
        Some(path) => {
            Ok(Place::local(LocalPaths::new(root.context().locate(path)), &encryption::of(root, &project)?.state))
        }
        None => Ok(backend::locate(root, &project)?.place),
    }
}

/// As the `state` commands do: a dated backup is kept.
pub fn hold(root: &Root, operation: &str) -> Result<Held> {
    let place = files::with_dated_backup(root, ("backup", root.options.backup.as_deref()), &place_to_edit(root)?, &[])?;
    Ok(Held::take(root, &place, operation)?)
}

/// As an apply does.
pub fn hold_redirected(root: &Root, operation: &str) -> Result<Held> {
    Ok(Held::take_redirected(root, &current_place(root)?, operation)?)
}

/// A state file that is not the one being worked on, with what a rescued state says of those that it may replace.
/// The path `-` stands for `input`.
pub fn read_given(root: &Root, path: &str, input: impl Read) -> Result<Rescued> {
    let refuse = |cause: String| Diagnostics::from(Diagnostic::error("Cannot read the given state", cause));
    let (name, text) = match path {
        "-" => ("Standard input", read_stream(input, MAX_STATE_FILE_BYTES)),
        _ => (path, read_file(root.context().path(path), MAX_STATE_FILE_BYTES)),
    };
    let text: Vec<u8> = text.map_err(|error| refuse(format!("{name} cannot be read: {error}.")))?;
    if text.trim_ascii().is_empty() {
        return Err(refuse(format!("{name} is empty.")));
    }
    let journal = LocalPaths::new(root.context().locate(path)).journal();
    if path != "-" && journal.exists() {
        return Err(refuse(format!(
            "{name} may lack changes that are in its journal {}. \"terrane state pull\" gives the state with them.",
            journal.display()
        )));
    }
    // Plain text is what `state pull` gives, and a rescued state is encrypted.
    let encryption = match Encryption::is_envelope(&text) {
        true => &encryption::here(root, &Default::default())?.state,
        false => &Encryption::default(),
    };
    Rescued::decode(&text, encryption, &"It").map_err(|error| refuse(format!("{name} cannot be used. {error}")))
}

/// Without `force`, the given state must be a successor of the present one.
pub fn push(root: &Root, given: Rescued, force: bool) -> Result<()> {
    let place = current_place(root)?;
    let place = if place.remote().is_some() { place.with_backup(Backup::Dated) } else { place };
    let held = Held::take(root, &place, "state-push")?;
    let present = &held.snapshot().state;
    let mut pushed = match given.to_push(held.snapshot()) {
        Err(_) if force => given.state,
        checked => checked.map_err(|error| {
            Diagnostic::error("Cannot push the state", format!("{error} To push it all the same, use -force."))
        })?,
    };
    // Like any other change, so that a second edit of the same file is not taken for its successor.
    pushed.serial = pushed.serial.saturating_add((!pushed.same_content(present)).into());
    held.overwrite(&pushed)?;
    // On a shared store, serials alone may not tell that a colleague has applied in between.
    let dropped = present.instances.keys().filter(|address| !pushed.instances.contains_key(*address));
    let dropped: String = dropped.map(|address| format!("\n  {address}")).collect();
    if place.remote().is_some() && !dropped.is_empty() {
        let detail = format!(
            "The state had these instances, and the pushed one does not. If their objects still exist, take them from \
             the backup with \"terrane state mv\", or import them.\n{dropped}"
        );
        root.report([Diagnostic::warning("Instances left the state", detail)]);
    }
    // A state that was saved after its store failed knows the end of what the journal saw only begin.
    held.settle(|address: &ResourceInstance| pushed.instances.get(address) != present.instances.get(address));
    Ok(held.finish()?)
}

/// A move within the state, or into the file that `-state-out` names.
pub struct MoveRequest<'a> {
    pub from: Target,
    pub to: Target,
    /// Where that file's old state is kept.
    pub backup_out: Option<&'a str>,
    pub dry_run: bool,
}

pub fn move_instances(root: &Root, request: &MoveRequest<'_>) -> Result<Vec<Move>> {
    const OPERATION: &str = "state-mv";
    let MoveRequest { from, to, backup_out, dry_run } = request;
    let refusal = |error: MoveError| Diagnostic::error("Cannot move", format!("{from} cannot move to {to}. {error}"));
    let (source, other) = places_of_move(root, *backup_out)?;
    let held = Held::take(root, &source, OPERATION)?;
    let mut state = held.state_to_edit()?;
    let moves = match &other {
        None => {
            let mut moves = move_within(&mut state, from, to).map_err(refusal)?;
            moves.extend(keep_moves(&Project::load_most(root)?.config, &held.snapshot().state, &mut state)?);
            moves
        }
        Some(place) => {
            let target = Held::take_quietly(root, place, OPERATION)?;
            root.report(recovery::warnings(target.snapshot()));
            let mut destination = target.snapshot().state.clone();
            let moves = move_between(&mut state, &mut destination, from, to).map_err(refusal)?;
            // First, so that a crash leaves the objects in both states and never in neither.
            if !dry_run {
                held.back_up_before(&state)?;
                target.replace(&destination)?;
            }
            target.finish()?;
            moves
        }
    };
    if !dry_run {
        // Once the other state has the objects, an interrupt must not keep them in this one.
        held.replace(&state)?;
        held.finish()?;
    }
    Ok(moves)
}

/// The state to move from, and the one to move into if that is another.
fn places_of_move(root: &Root, backup_out: Option<&str>) -> Result<(Place, Option<Place>)> {
    let source = place_to_edit(root)?;
    let (other, backup) = (files::other_output(root, &source), root.options.backup.as_deref());
    let source = files::with_dated_backup(root, ("backup", backup), &source, other.as_ref().as_slice())?;
    let other = other
        .map(|other| files::with_dated_backup(root, ("backup-out", backup_out), &other, &[&source]))
        .transpose()?;
    if let (Backup::At(one), Some(Backup::At(two))) = (source.backup(), other.as_ref().map(Place::backup))
        && files::resolved(one) == files::resolved(two)
        && (one.is_file() || !one.exists())
    {
        return Err(invalid_option("backup-out", "names the same file as -backup").into());
    }
    Ok((source, other))
}
