//! Changing a file that belongs to the user.

use std::fs::File;
use std::io;
use std::path::Path;

use terrane_os::{Access, Durability, replace_file};

/// A crash or a full disk leaves the old file whole.
pub fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    // A rename would also replace a file that is protected from writing.
    File::options().write(true).open(path)?;
    replace_file(path, content, Access::AsBefore, Durability::Whole)
}
