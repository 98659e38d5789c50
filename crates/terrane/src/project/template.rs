//! `init -from-module`: starts a configuration as a copy of a module.

use std::path::{Path, PathBuf};
use std::{fs, io};

use terrane_diag::Diagnostic;

/// Copies the folder `source` into the working directory, without its hidden files.
pub fn copy(source: &str) -> Result<(), Diagnostic> {
    let failed = |error: io::Error| {
        Diagnostic::error("Cannot copy the module", format!("{source} cannot be copied here: {error}."))
    };
    let path = source.strip_prefix("file://").unwrap_or(source);
    if !["./", "../", "/"].iter().any(|prefix| path.starts_with(prefix)) && path != ".." {
        // The source is not shown, since it may hold a password.
        let detail = "-from-module takes only a folder, whose path starts with \"./\", \"../\" or \"/\".";
        return Err(Diagnostic::error("Downloading modules is not supported", detail));
    }
    for entry in fs::read_dir(".").map_err(failed)? {
        let name = entry.map_err(failed)?.file_name();
        if name != ".terraform" {
            let detail = format!("-from-module needs an empty folder, and this one holds {}.", name.display());
            return Err(Diagnostic::error("The folder is not empty", detail));
        }
    }
    let (from, here) = (fs::canonicalize(path).map_err(failed)?, fs::canonicalize(".").map_err(failed)?);
    copy_folder(&from, &here).map_err(failed)
}

fn copy_folder(from: &Path, to: &Path) -> io::Result<()> {
    let mut folders = vec![PathBuf::new()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(from.join(&folder))? {
            let entry = entry?;
            // The working directory may be inside the module.
            if entry.file_name().as_encoded_bytes().starts_with(b".") || entry.path() == to {
                continue;
            }
            let (kind, path) = (entry.file_type()?, folder.join(entry.file_name()));
            if kind.is_dir() {
                fs::create_dir(to.join(&path))?;
                folders.push(path);
            } else if kind.is_symlink() {
                std::os::unix::fs::symlink(fs::read_link(entry.path())?, to.join(path))?;
            } else {
                fs::copy(entry.path(), to.join(path))?;
            }
        }
    }
    Ok(())
}
