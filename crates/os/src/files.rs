//! Bounded reads, since a device or a pipe may have no end. And what Unix adds to files: modes, owners and inodes.

use std::fs::{DirBuilder, File, Metadata, OpenOptions, Permissions};
use std::io::{self, ErrorKind, Read};
pub use std::os::unix::fs::symlink;
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

/// For configurations, variables, templates and whatever becomes a string.
pub const MAX_TEXT_FILE_BYTES: u64 = 256 << 20;

/// For states, journals and saved plans.
pub const MAX_STATE_FILE_BYTES: u64 = 2_000 << 20;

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

/// Opens for writing. A file that this creates has `mode`, less the umask.
pub fn write_options(mode: u32) -> OpenOptions {
    let mut options = File::options();
    options.write(true).mode(mode);
    options
}

/// Each folder that this creates has `mode`, less the umask.
pub fn create_dirs(path: impl AsRef<Path>, mode: u32) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(mode).create(path)
}

pub fn permissions(mode: u32) -> Permissions {
    Permissions::from_mode(mode)
}

/// Tells a file from every other, whatever its names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inode {
    pub device: u64,
    pub number: u64,
}

/// What [`Metadata`] tells only on Unix.
pub struct Status {
    pub inode: Inode,
    /// The permissions, and the bits for the kind of file.
    pub mode: u32,
    pub user: u32,
    pub group: u32,
    pub links: u64,
    /// In seconds and nanoseconds since 1970.
    pub modified: (i64, i64),
    /// The ctime, which no program can set back.
    pub changed: (i64, i64),
    pub is_socket: bool,
}

impl Status {
    pub fn of(file: &Metadata) -> Status {
        Status {
            inode: Inode { device: file.dev(), number: file.ino() },
            mode: file.mode(),
            user: file.uid(),
            group: file.gid(),
            links: file.nlink(),
            modified: (file.mtime(), file.mtime_nsec()),
            changed: (file.ctime(), file.ctime_nsec()),
            is_socket: file.file_type().is_socket(),
        }
    }

    /// Follows links.
    pub fn at(path: impl AsRef<Path>) -> io::Result<Status> {
        Ok(Status::of(&path.as_ref().metadata()?))
    }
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
