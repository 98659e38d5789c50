//! Reading a whole file, up to a limit, since a device or a pipe may have no end. And where relative paths start.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Component, Path, PathBuf};

/// For configurations, variables, templates and whatever becomes a string.
pub const MAX_TEXT_FILE_BYTES: u64 = 256 << 20;

/// For states, journals and saved plans.
pub const MAX_STATE_FILE_BYTES: u64 = 2_000 << 20;

/// As Go programs see it: the shell's spelling in `PWD`, which keeps the names of symbolic links, while that is true.
pub fn working_directory() -> io::Result<PathBuf> {
    let real = std::env::current_dir()?;
    let given = PathBuf::from(std::env::var_os("PWD").unwrap_or_default());
    let mut clean = PathBuf::new();
    for component in given.components() {
        match component {
            Component::ParentDir => _ = clean.pop(),
            other => clean.push(other),
        }
    }
    let is_current = |path: &Path| path.is_absolute() && path.canonicalize().is_ok_and(|path| path == real);
    Ok(if is_current(&given) && is_current(&clean) { clean } else { real })
}

pub fn read_file(path: impl AsRef<Path>, limit: u64) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    match file.metadata().map_or(0, |metadata| metadata.len()) {
        length if length > limit => Err(too_large(limit)),
        length => fill(Vec::with_capacity(length as usize), file, limit),
    }
}

pub fn read_stream(stream: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    fill(Vec::new(), stream, limit)
}

fn fill(mut bytes: Vec<u8>, stream: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    let length = stream.take(limit + 1).read_to_end(&mut bytes)?;
    if length as u64 > limit { Err(too_large(limit)) } else { Ok(bytes) }
}

fn too_large(limit: u64) -> io::Error {
    io::Error::new(ErrorKind::FileTooLarge, format!("it is larger than the limit of {} MiB", limit >> 20))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_may_reach_the_limit_but_not_pass_it() {
        assert_eq!(read_stream(io::repeat(0).take(1 << 20), 1 << 20).unwrap().len(), 1 << 20);
        assert_eq!(
            read_stream(io::repeat(0), 1 << 20).unwrap_err().to_string(),
            "it is larger than the limit of 1 MiB"
        );
    }
}
