//! Changing a file that belongs to the user.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::Path;

/// A crash or a full disk leaves the old file whole. A link stays a link, and the file keeps its mode and owner.
pub fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let target = fs::canonicalize(path)?;
    // A rename would also replace a file that is protected from writing.
    let old = File::options().write(true).open(&target)?.metadata()?;
    let mut new = tempfile::Builder::new().prefix(".terrane").tempfile_in(target.parent().unwrap_or(&target))?;
    new.write_all(content)?;
    // Only root may give a file away. Others can at most keep the group.
    let _ = fchown(&new, Some(old.uid()), Some(old.gid())).or_else(|_| fchown(&new, None, Some(old.gid())));
    new.as_file().set_permissions(old.permissions())?;
    new.as_file().sync_data()?;
    new.persist(&target).map(drop).map_err(io::Error::from)
}
