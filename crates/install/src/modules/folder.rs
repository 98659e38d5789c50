//! The folder of a package: finding a subdirectory in it, and copying it.

use std::path::{Path, PathBuf};
use std::{fs, io};

/// The one folder in `package` that `pattern` names. It may have `*`, `?` and `[a-z]` in it.
pub(super) fn subdirectory(package: &Path, pattern: &str) -> Result<String, String> {
    if package.join(pattern).is_dir() {
        return match (fs::canonicalize(package), fs::canonicalize(package.join(pattern))) {
            (Ok(package), Ok(dir)) if dir.starts_with(&package) => Ok(pattern.to_owned()),
            _ => Err(format!("{pattern:?} is a link that leads out of the package")),
        };
    }
    let mut found = vec![PathBuf::new()];
    for part in pattern.split('/') {
        let part = glob::Pattern::new(&part.replace("[^", "[!"))
            .map_err(|error| format!("the subdirectory {pattern:?} is not a valid pattern: {}", error.msg))?;
        let mut below = Vec::new();
        for dir in found {
            for entry in fs::read_dir(package.join(&dir)).into_iter().flatten().flatten() {
                let name = entry.file_name();
                // Links are left out, since a few of them can make a pattern match without end.
                let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
                if is_folder && name != ".git" && name.to_str().is_some_and(|name| part.matches(name)) {
                    below.push(dir.join(name));
                }
            }
        }
        found = below;
    }
    found.sort();
    match &found[..] {
        [] => Err(format!("the package has no folder {pattern:?}")),
        [only] => Ok(only.to_string_lossy().into_owned()),
        [first, second, ..] => Err(format!("{pattern:?} must match one folder, and matches {first:?} and {second:?}")),
    }
}

/// Makes the folder `to`. Links stay links.
pub(super) fn copy(from: &Path, to: &Path, is_wanted: impl Fn(&fs::DirEntry) -> bool) -> io::Result<()> {
    let mut folders = vec![(from.to_owned(), to.to_owned())];
    while let Some((from, to)) = folders.pop() {
        fs::create_dir(&to)?;
        for entry in fs::read_dir(from)? {
            let entry = entry?;
            if !is_wanted(&entry) {
                continue;
            }
            let (kind, copy) = (entry.file_type()?, to.join(entry.file_name()));
            if kind.is_dir() {
                folders.push((entry.path(), copy));
            } else if kind.is_symlink() {
                terrane_os::symlink(fs::read_link(entry.path())?, copy)?;
            } else if kind.is_file() {
                fs::copy(entry.path(), copy)?;
            } else {
                return Err(io::Error::other(format!("{} is not a file or a folder", entry.path().display())));
            }
        }
    }
    Ok(())
}
