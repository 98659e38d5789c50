//! The options that send a state or its backup to another file: `-state-out` and `-backup`.

use std::path::{Path, PathBuf};

use terrane_diag::Diagnostic;
use terrane_os::RunPath;
use terrane_state::{Backup, LocalPaths};

use crate::args::{self, Flag, flags};
use crate::commands::Context;
use crate::project::backend::Place;

/// The file that `-state-out` names, unless that is the state's own.
pub fn other_output(Context { args, os, .. }: &Context, state: &Place) -> Option<Place> {
    let is_other = |out: &LocalPaths| state.paths().is_none_or(|own| resolved(&out.state) != resolved(&own.state));
    args.value(&flags::STATE_OUT)
        .map(|path| LocalPaths::new(os.locate(path)))
        .filter(is_other)
        .map(|out| state.with_paths(out))
}

/// For the commands that run providers, and `taint`. They keep only the latest backup, and `-` turns it off.
pub fn with_backup(Context { args, os, .. }: &Context, place: &Place, others: &[&Place]) -> Result<Place, Diagnostic> {
    Ok(place.with_backup(match args.value(&flags::BACKUP) {
        None => Backup::Latest,
        Some("-") => Backup::Nowhere,
        Some(path) => backup_at(&flags::BACKUP, os.locate(path), place, others)?,
    }))
}

/// For the `state` commands. They always leave a backup, and never over an earlier one unless `flag` says so.
pub fn with_dated_backup(
    Context { args, os, .. }: &Context,
    flag: &Flag,
    place: &Place,
    others: &[&Place],
) -> Result<Place, Diagnostic> {
    Ok(place.with_backup(match args.value(flag) {
        None | Some("-") => Backup::Dated,
        Some(path) => backup_at(flag, os.locate(path), place, others)?,
    }))
}

/// Refuses at once what would destroy a state, or would fail only after objects were changed.
fn backup_at(flag: &Flag, file: RunPath, own: &Place, others: &[&Place]) -> Result<Backup, Diagnostic> {
    let (path, backup) = (file.display(), resolved(&file));
    let is_backup = |paths: &LocalPaths| [&paths.state, &paths.journal()].iter().any(|file| resolved(file) == backup);
    if others.iter().chain([&own]).filter_map(|place| place.paths()).any(is_backup) {
        return Err(args::invalid(flag, &format!("names {path}, which holds a state that this command uses")));
    }
    // The state's own folder is made with the state.
    let is_beside = own.paths().is_some_and(|own| backup.parent() == resolved(&own.state).parent());
    if backup.is_dir() || !(is_beside || backup.parent().is_some_and(Path::is_dir)) {
        return Err(args::invalid(flag, &format!("names {path}, which is not a file in a folder that exists")));
    }
    Ok(Backup::At(file))
}

/// One spelling for each file, whether or not it exists.
pub fn resolved(path: &Path) -> PathBuf {
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let resolve = |known: &Path| {
        Some(known.canonicalize().ok()?.components().chain(absolute.strip_prefix(known).ok()?.components()).collect())
    };
    absolute.ancestors().find_map(resolve).unwrap_or_else(|| absolute.clone())
}
