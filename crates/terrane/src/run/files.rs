//! The options that send a state or its backup to another file: `-state-out` and `-backup`.

use std::path::{Path, PathBuf};

use terrane_diag::Diagnostic;
use terrane_state::{Backup, LocalPaths};

use crate::args::{self, Args, Flag, flags};

/// The file that `-state-out` names, unless that is the state's own.
pub fn other_output(args: &Args, state: &LocalPaths) -> Option<LocalPaths> {
    args.value(&flags::STATE_OUT).map(LocalPaths::new).filter(|out| resolved(&out.state) != resolved(&state.state))
}

/// For the commands that run providers, and `taint`. They keep only the latest backup, and `-` turns it off.
pub fn with_backup(args: &Args, paths: &LocalPaths, others: &[&LocalPaths]) -> Result<LocalPaths, Diagnostic> {
    let keep = match args.value(&flags::BACKUP) {
        None => Backup::Latest,
        Some("-") => Backup::Nowhere,
        Some(path) => backup_at(&flags::BACKUP, path, paths, others)?,
    };
    Ok(LocalPaths { keep, ..paths.clone() })
}

/// For the `state` commands. They always leave a backup, and never over an earlier one unless `flag` says so.
pub fn with_dated_backup(
    args: &Args,
    flag: &Flag,
    paths: &LocalPaths,
    others: &[&LocalPaths],
) -> Result<LocalPaths, Diagnostic> {
    let keep = match args.value(flag) {
        None | Some("-") => Backup::Dated,
        Some(path) => backup_at(flag, path, paths, others)?,
    };
    Ok(LocalPaths { keep, ..paths.clone() })
}

/// Refuses at once what would destroy a state, or would fail only after objects were changed.
fn backup_at(flag: &Flag, path: &str, own: &LocalPaths, others: &[&LocalPaths]) -> Result<Backup, Diagnostic> {
    let backup = resolved(path.as_ref());
    let is_backup = |paths: &&LocalPaths| [&paths.state, &paths.journal()].iter().any(|file| resolved(file) == backup);
    if others.iter().chain([&own]).any(is_backup) {
        return Err(args::invalid(flag, &format!("names {path}, which holds a state that this command uses")));
    }
    // The state's own folder is made with the state.
    let is_beside = backup.parent() == resolved(&own.state).parent();
    if backup.is_dir() || !(is_beside || backup.parent().is_some_and(Path::is_dir)) {
        return Err(args::invalid(flag, &format!("names {path}, which is not a file in a folder that exists")));
    }
    Ok(Backup::At(path.into()))
}

/// One spelling for each file, whether or not it exists.
pub fn resolved(path: &Path) -> PathBuf {
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let resolve = |known: &Path| {
        Some(known.canonicalize().ok()?.components().chain(absolute.strip_prefix(known).ok()?.components()).collect())
    };
    absolute.ancestors().find_map(resolve).unwrap_or_else(|| absolute.clone())
}
