//! The private folder of a plugin's socket.
//!
//! It lasts as long as the plugin, since the programs that a provider runs inherit its name and put their own sockets
//! there. One that a killed run has left is removed by the next run.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::sync::Once;

use tempfile::TempDir;

use super::user_id;

const PREFIX: &str = "terrane-sock-";
/// Made once the folder is locked. Without it, a folder may be so new that its owner has yet to lock it.
const MARK: &str = "locked";

pub struct Folder {
    dir: TempDir,
    _in_use: File,
}

impl Folder {
    pub fn new(parent: &Path) -> io::Result<Folder> {
        static SWEPT: Once = Once::new();
        SWEPT.call_once(|| remove_abandoned(parent));
        let dir =
            tempfile::Builder::new().prefix(PREFIX).permissions(Permissions::from_mode(0o700)).tempdir_in(parent)?;
        let in_use = File::open(dir.path())?;
        if in_use.try_lock().is_ok() {
            File::create(dir.path().join(MARK))?;
        }
        Ok(Folder { dir, _in_use: in_use })
    }

    pub fn path(&self) -> &Path {
        self.dir.path()
    }
}

fn remove_abandoned(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let path = entry.path();
        if entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())
            && entry.metadata().is_ok_and(|folder| folder.is_dir() && folder.uid() == user_id())
            && path.join(MARK).exists()
            && File::open(&path).is_ok_and(|folder| folder.try_lock().is_ok())
        {
            let _ = fs::remove_dir_all(path);
        }
    }
}
