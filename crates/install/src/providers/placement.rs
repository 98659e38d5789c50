//! How a verified package gets into the data folder.
//!
//! That folder may go to another job or container, where terrane's cache is not. So it holds the files themselves,
//! as hard links where it can. Only to a folder that the user has named does it link, as OpenTofu does.

use std::fs;
use std::path::{Path, PathBuf};

use terrane_diag::Diagnostic;
use terrane_os::{RunPath, Scratch, symlink};

use super::cache::is_own_entry;
use super::checksum::Checksums;
use crate::Environment;
use crate::files::{StagedDir, cannot, same_place, scratch_in, share_files};

pub(super) enum Placement {
    AlreadyThere,
    /// It is carried out once all downloads have ended, so that a run that is killed before then leaves no trace of it.
    From {
        original: PathBuf,
        target: RunPath,
    },
    /// The package itself, in the scratch folder that holds it.
    Folder(StagedDir, Scratch),
}

impl Placement {
    pub fn of(original: &Path, target: &RunPath) -> Placement {
        // The data folder may itself be the mirror, and a link to itself would destroy the package.
        match same_place(original, target) && !is_own_entry(original) {
            true => Placement::AlreadyThere,
            false => Placement::From { original: original.to_owned(), target: target.to_owned() },
        }
    }

    /// For an intact package at `target`. Release 0.1.0 made that a link into the cache.
    pub fn in_place(target: &RunPath) -> Placement {
        match fs::read_link(target) {
            Ok(original) if is_own_entry(&original) => Placement::of(&target.folder().join(original), target),
            _ => Placement::AlreadyThere,
        }
    }

    /// Does all that may fail for want of room or rights. The scratch folder must outlive the other.
    pub fn stage(self, environment: &Environment) -> Result<Option<(StagedDir, Scratch)>, Diagnostic> {
        let (original, target) = match self {
            Placement::AlreadyThere => return Ok(None),
            Placement::Folder(dir, scratch) => return Ok(Some((dir, scratch))),
            Placement::From { original, target } => (original, target),
        };
        let scratch = scratch_near_providers(environment)?;
        let dir = StagedDir::within(scratch.path(), &target)?;
        let link = || symlink(link_text(environment.context.dir(), &original, &target)?, dir.path());
        if is_own_entry(&original) || link().is_err() {
            share_files(&original, &dir.path()).map_err(|error| cannot("write", &target, error))?;
            // This brings the record of each file up to date, while it is known why its ctime has changed.
            Checksums::new(environment).of_dir(&environment.context.locate(dir.path()))?;
        }
        Ok(Some((dir, scratch)))
    }
}

/// In the data folder, so that even a killed run leaves nothing among the user's files.
pub(super) fn scratch_near_providers(environment: &Environment) -> Result<Scratch, Diagnostic> {
    // The folder of providers may be a volume of its own.
    let providers = Some(environment.data_dir().join("providers")).filter(|dir| dir.is_dir());
    scratch_in(&providers.unwrap_or_else(|| environment.data_dir()))
}

/// Relative if both ends are in the root module's folder, so that this can move as a whole.
fn link_text(working_dir: &Path, original: &Path, link: &Path) -> std::io::Result<PathBuf> {
    let relative = || {
        let root = working_dir.canonicalize().ok()?;
        let (known, real) = link.ancestors().skip(1).find_map(|dir| Some((dir, dir.canonicalize().ok()?)))?;
        let link = real.join(link.strip_prefix(known).ok()?);
        let up = link.parent()?.strip_prefix(&root).ok()?.components().map(|_| Path::new(".."));
        Some(up.collect::<PathBuf>().join(original.canonicalize().ok()?.strip_prefix(&root).ok()?))
    };
    relative().map_or_else(|| std::path::absolute(original), Ok)
}
