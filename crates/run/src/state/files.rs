//! The options that send a state or its backup to another file: `-state-out` and `-backup`.

use std::path::{Path, PathBuf};

use terrane_diag::Diagnostic;
use terrane_os::RunPath;
use terrane_state::{Backup, LocalPaths};

use crate::Root;
use crate::backend::Place;
use crate::options::invalid_option;

/// The file that `-state-out` names, unless that is the state's own.
pub fn other_output(root: &Root, state: &Place) -> Option<Place> {
    let is_other = |out: &LocalPaths| state.paths().is_none_or(|own| resolved(&out.state) != resolved(&own.state));
    let out = LocalPaths::new(root.context().locate(root.options.state_out.as_ref()?));
    is_other(&out).then(|| state.with_paths(out))
}

/// For the commands that run providers, and `taint`. They keep only the latest backup, and `-` turns it off.
pub fn with_backup(root: &Root, place: &Place, others: &[&Place]) -> Result<Place, Diagnostic> {
    Ok(place.with_backup(match root.options.backup.as_deref() {
        None => Backup::Latest,
        Some("-") => Backup::Nowhere,
        Some(path) => backup_at(root, "backup", path, place, others)?,
    }))
}

/// For the `state` commands. They always leave a backup, and never over an earlier one unless the option says so.
pub fn with_dated_backup(
    root: &Root,
    (option, path): (&str, Option<&str>),
    place: &Place,
    others: &[&Place],
) -> Result<Place, Diagnostic> {
    Ok(place.with_backup(match path {
        None | Some("-") => Backup::Dated,
        Some(path) => backup_at(root, option, path, place, others)?,
    }))
}

/// Refuses at once what would destroy a state, or would fail only after objects were changed.
fn backup_at(root: &Root, option: &str, path: &str, own: &Place, others: &[&Place]) -> Result<Backup, Diagnostic> {
    let file = root.context().locate(path);
    let backup = resolved(&file);
    let is_backup = |paths: &LocalPaths| [&paths.state, &paths.journal()].iter().any(|file| resolved(file) == backup);
    if others.iter().chain([&own]).filter_map(|place| place.paths()).any(is_backup) {
        return Err(invalid_option(option, &format!("names {path}, which holds a state that this command uses")));
    }
    // The state's own folder is made with the state.
    let is_beside = own.paths().is_some_and(|own| backup.parent() == resolved(&own.state).parent());
    if backup.is_dir() || !(is_beside || backup.parent().is_some_and(Path::is_dir)) {
        return Err(invalid_option(option, &format!("names {path}, which is not a file in a folder that exists")));
    }
    Ok(Backup::At(file))
}

/// One spelling for each file, whether or not it exists.
pub fn resolved(path: &RunPath) -> PathBuf {
    let resolve = |known: &Path| {
        Some(known.canonicalize().ok()?.components().chain(path.strip_prefix(known).ok()?.components()).collect())
    };
    path.ancestors().find_map(resolve).unwrap_or_else(|| path.to_path_buf())
}
