//! One provider package: its place in the data folder, its executable, and how it gets there.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use terrane_addr::{Provider, Version};
use terrane_diag::Diagnostic;

use crate::files::{StagedDir, names_in};
use crate::{Environment, platform};

/// Several times the size of the largest provider there is.
const MAX_UNPACKED_BYTES: u64 = 8 << 30;

pub(super) enum Package {
    Unpacked(PathBuf),
    Packed(PathBuf),
}

impl Package {
    pub fn path(&self) -> &Path {
        let (Package::Unpacked(path) | Package::Packed(path)) = self;
        path
    }
}

pub(super) fn provider_dir(base: &Path, provider: &Provider) -> PathBuf {
    base.join(&*provider.host).join(&*provider.namespace).join(&*provider.name)
}

/// The layout is OpenTofu's, so each engine can use the other's folder.
pub(super) fn installed_dir(environment: &Environment, provider: &Provider, version: &Version) -> PathBuf {
    provider_dir(&environment.data_dir().join("providers"), provider).join(version.to_string()).join(platform())
}

/// The name of the plugin in an unpacked package. `shown` is the package as the user knows it.
pub(super) fn executable_name(dir: &Path, provider: &Provider, shown: &Path) -> Result<String, Diagnostic> {
    let stem = format!("terraform-provider-{}", provider.name);
    let fits =
        |name: &String| name.strip_prefix(&stem).is_some_and(|rest| rest.is_empty() || rest.starts_with(['_', '.']));
    names_in(dir)?.into_iter().filter(fits).find(|name| dir.join(name).is_file()).ok_or_else(|| {
        let detail = format!("{} has no file named {stem} or {stem}_VERSION to run as {provider}.", shown.display());
        Diagnostic::error("Provider executable not found", detail)
    })
}

pub(super) fn unpack(archive: &Path, target: &Path) -> Result<StagedDir, Diagnostic> {
    let staged = StagedDir::new(target)?;
    extract(archive, &staged.path(), MAX_UNPACKED_BYTES).map_err(|error| {
        Diagnostic::error("Cannot unpack a provider package", format!("{}: {error}.", archive.display()))
    })?;
    Ok(staged)
}

/// Makes only plain files and folders, so no entry can lead a later one out of `into`.
fn extract(archive: &Path, into: &Path, limit: u64) -> io::Result<()> {
    let mut archive = zip::ZipArchive::new(BufReader::new(File::open(archive)?))?;
    let mut room = limit;
    fs::create_dir(into)?;
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index)?;
        let name = entry.enclosed_name().ok_or_else(|| io::Error::other("an entry points outside the package"))?;
        let path = into.join(name);
        if entry.is_dir() {
            fs::create_dir_all(&path)?;
            continue;
        }
        fs::create_dir_all(path.parent().unwrap_or(into))?;
        let mode = entry.unix_mode().map_or(0o755, |mode| mode & 0o755 | 0o600);
        let file = OpenOptions::new().write(true).create_new(true).mode(mode).open(&path)?;
        let mut file = BufWriter::with_capacity(256 * 1024, file);
        let written = io::copy(&mut (&mut entry).take(room + 1), &mut file)?;
        file.flush()?;
        let too_large = || io::Error::other(format!("it unpacks to more than the limit of {limit} bytes"));
        room = room.checked_sub(written).ok_or_else(too_large)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_archive_cannot_expand_past_the_limit() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("a.zip");
        let mut archive = zip::ZipWriter::new(File::create(&path).unwrap());
        for name in ["a", "b"] {
            archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
            archive.write_all(&[0; 100]).unwrap();
        }
        archive.finish().unwrap();
        extract(&path, &dir.path().join("fits"), 200).unwrap();
        let error = extract(&path, &dir.path().join("too large"), 199).unwrap_err();
        assert_eq!(error.to_string(), "it unpacks to more than the limit of 199 bytes");
    }
}
