//! The order in which the files of a local state are written, so that a crash at any point leaves it recoverable.

use std::borrow::Cow;

use terrane_os::{Durability, RunPath};

use super::disk::{self, DISK};
use super::lock::StateFile;
use super::{Backup, LocalBackend, load};
use crate::journal::format::{self, Entry};
use crate::journal::sealed;
use crate::{Notice, Result, Snapshot, State, StateError, StateVersion, Ticket, Unfinished};

impl LocalBackend {
    /// Folds what a crashed run left into the state file, so that a session starts with at most intents in its journal.
    pub(super) fn recover(
        &self,
        file: &StateFile,
        load::Loaded { mut snapshot, pending, is_tidy, .. }: load::Loaded,
    ) -> Result<Snapshot> {
        let mut is_damaged = false;
        for notice in &mut snapshot.notices {
            match notice {
                Notice::ReadCopy { .. } => is_damaged = true,
                Notice::Conflict { journal, .. } => {
                    let mut text = disk::read(&self.paths.journal())?.unwrap_or_default();
                    let opened = sealed::open(&text, journal, &self.encryption)?;
                    if opened.by_fallback {
                        text = sealed::begin(&format::decode(&opened.text, journal)?, &self.encryption)?;
                    }
                    let kept = self.paths.conflict(snapshot.state.serial);
                    disk::install(&kept, &text, Durability::Synced)?;
                    *journal = kept.written().into();
                }
                _ => {}
            }
        }
        if let Some(text) = &pending {
            if is_damaged {
                self.renew_backup()?
            } else {
                self.back_up()?
            }
            self.write_state(file, text, &snapshot.version)?;
            self.leave_backup(&snapshot.state);
        } else if self.paths.copy().exists() {
            // The crash may have come before the state file was synced.
            DISK.sync(&file.file).map_err(StateError::io("sync", &self.paths.state))?;
            disk::remove(&self.paths.copy())?;
        }
        if !is_tidy {
            self.reset_journal(&snapshot.version, &snapshot.unfinished)?;
        }
        Ok(snapshot)
    }

    pub(super) fn back_up(&self) -> Result<()> {
        let Some(mut old) = disk::read(&self.paths.state)?.filter(|old| !old.trim_ascii().is_empty()) else {
            return Ok(());
        };
        if let Some(renewed) = self.renewed(&old, &self.paths.state)? {
            old = renewed;
            // The state is about to take the new form, and then no later run would see a reason to touch that backup.
            if self.paths.keep != Backup::Latest {
                self.renew_backup()?;
            }
        }
        match &self.paths.keep {
            Backup::Latest => disk::install(&self.paths.backup(), &old, Durability::Eventual).map(drop),
            Backup::Dated => disk::install(&self.paths.dated_backup(), &old, Durability::Synced).map(drop),
            // A device, such as /dev/null, must not be replaced by a file.
            Backup::At(path) if path.exists() && !path.is_file() => {
                std::fs::write(path, &old).map_err(StateError::io("write", path))
            }
            Backup::At(path) => disk::install(path, &old, Durability::Synced).map(drop),
            Backup::Nowhere => Ok(()),
        }
    }

    /// The bytes of a state as they would be written now, if they need a fallback. A backup must not keep the plain text,
    /// or need the key, that the state is about to be rid of.
    fn renewed(&self, bytes: &[u8], path: &RunPath) -> Result<Option<Vec<u8>>> {
        if !self.encryption.is_configured() {
            return Ok(None);
        }
        let (state, opened) = self.decode(bytes, path)?;
        let seal = || self.encryption.seal_state(&opened.text, &state.lineage, state.serial).map(Cow::into_owned);
        opened.by_fallback.then(seal).transpose()
    }

    /// Keeps its content. One that is damaged, or that no method opens, stays as it is.
    fn renew_backup(&self) -> Result<()> {
        let path = self.paths.backup();
        match disk::read(&path)?.map(|old| self.renewed(&old, &path)) {
            Some(Ok(Some(new))) => disk::install(&path, &new, Durability::Synced).map(drop),
            Some(Err(error @ StateError::NotEncrypted(_))) => Err(error),
            _ => Ok(()),
        }
    }

    /// A first state is its own backup. With none, nothing would tell an emptied state file from one that was just made
    /// for a lock. `state` is what the file holds, and is safe there, so a failure here is no failure of the run.
    pub(super) fn leave_backup(&self, state: &State) {
        if self.paths.keep == Backup::Latest && !state.is_empty() && !self.paths.backup().exists() {
            let _ = self.back_up();
        }
    }

    /// Overwrites in place: after a rename, a tofu that waits for the lock would write its result to the old inode.
    pub(super) fn write_state(&self, file: &StateFile, text: &[u8], version: &StateVersion) -> Result<()> {
        let text = &self.encryption.seal_state(text, &version.lineage, version.serial)?;
        disk::install(&self.paths.copy(), text, Durability::Synced)?;
        disk::overwrite(&file.file, text).map_err(StateError::io("write", &self.paths.state))?;
        disk::remove(&self.paths.copy())
    }

    /// Leaves a journal that has only the intents, or none at all. The state file must be durable at `version`.
    pub(super) fn reset_journal(&self, version: &StateVersion, intents: &[Unfinished]) -> Result<()> {
        if intents.is_empty() {
            return disk::remove(&self.paths.journal());
        }
        disk::install(&self.paths.journal(), &self.journal_start(version.clone(), intents)?, Durability::Synced)
            .map(drop)
    }

    pub(super) fn journal_start(&self, version: StateVersion, intents: &[Unfinished]) -> Result<Vec<u8>> {
        let mut entries = vec![Entry::Snapshot { version, covers: Ticket::default() }];
        entries.extend(intents.iter().cloned().map(Entry::from));
        sealed::begin(&entries, &self.encryption)
    }
}
