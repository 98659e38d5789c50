//! What functions need from outside their arguments: the phase of the run, files, and caches.

use std::fs::{self, Metadata};
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::RwLock;
use rustc_hash::FxHashMap;
use terrane_os::{Context, Inode, MAX_TEXT_FILE_BYTES, Status, read_file};
use terrane_value::{Name, Type, Value};

use crate::function::{Failure, Outcome};
use crate::path;
use crate::pattern::Pattern;
use crate::positions::Positions;

/// A cache that reaches this size starts again, so that a pattern or a file per instance cannot fill memory.
const MAX_CACHE_ENTRIES: usize = 2048;

type Cache<K, V> = RwLock<FxHashMap<K, V>>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Impure functions and `plantimestamp` are unknown.
    Validate,
    /// Impure functions are unknown. `timestamp` is the result of `plantimestamp`.
    Plan {
        timestamp: Name,
    },
    Apply {
        timestamp: Name,
    },
}

/// Shared by all calls of one walk.
pub struct Environment {
    pub phase: Phase,
    /// Where relative paths start, and what `~` means.
    pub context: Context,
    /// Unless this is cleared, a file is looked at again each time that it is used.
    pub files_may_change: bool,
    patterns: Cache<Name, Arc<Pattern>>,
    files: Cache<(&'static str, Name), (Option<FileVersion>, Value)>,
    pub(crate) positions: Positions,
}

impl Environment {
    pub fn new(phase: Phase, context: &Context) -> Self {
        Environment {
            phase,
            context: context.clone(),
            files_may_change: true,
            patterns: RwLock::default(),
            files: RwLock::default(),
            positions: Positions::default(),
        }
    }

    pub(crate) fn is_applying(&self) -> bool {
        matches!(self.phase, Phase::Apply { .. })
    }

    /// The present contents of a file, or `None` if they are not UTF-8. `~` is the home directory. The error does not
    /// repeat the path, which may be sensitive.
    pub fn read_text(&self, path: &str) -> Result<Option<Name>, String> {
        let as_text = |bytes: Vec<u8>| Ok(str::from_utf8(&bytes).map_or(Value::null(Type::String), Value::string));
        let read = |path: &Path| read_file(path, MAX_TEXT_FILE_BYTES).map(as_text);
        Ok(self.derived("text", &path.into(), read, |message| message)?.as_name().cloned())
    }

    /// What `derive` makes of a file, remembered under `purpose` for as long as the file stays the same.
    pub(crate) fn derive_from_file(
        &self,
        purpose: &'static str,
        name: &Name,
        derive: impl FnOnce(&Path) -> io::Result<Outcome>,
    ) -> Outcome {
        self.derived(purpose, name, derive, |message| Failure::at(0, message).quoting(name))
    }

    fn derived<E>(
        &self,
        purpose: &'static str,
        name: &Name,
        derive: impl FnOnce(&Path) -> io::Result<Result<Value, E>>,
        unreadable: impl Fn(String) -> E,
    ) -> Result<Value, E> {
        let path = path::resolve(&self.context, name).map_err(&unreadable)?;
        let version = self.files_may_change.then(|| FileVersion::settled(&fs::metadata(&path).ok()?)).flatten();
        let key = (purpose, name.clone());
        if let Some((cached, value)) = self.files.read().get(&key)
            && *cached == version
        {
            return Ok(value.clone());
        }
        let value = derive(&path).map_err(|error| unreadable(describe(&error)))??;
        if version.is_some() || !self.files_may_change {
            remember(&self.files, key, (version, value.clone()));
        }
        Ok(value)
    }

    pub(crate) fn pattern(&self, source: &str) -> Result<Arc<Pattern>, String> {
        if let Some(pattern) = self.patterns.read().get(source) {
            return Ok(pattern.clone());
        }
        let pattern = Arc::new(Pattern::new(source)?);
        remember(&self.patterns, source.into(), pattern.clone());
        Ok(pattern)
    }
}

fn remember<K: Eq + std::hash::Hash, V>(cache: &Cache<K, V>, key: K, value: V) {
    let mut cache = cache.write();
    if cache.len() >= MAX_CACHE_ENTRIES {
        cache.clear();
    }
    cache.insert(key, value);
}

fn describe(error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::NotFound => "the file does not exist".into(),
        io::ErrorKind::IsADirectory => "the path names a directory, not a file".into(),
        _ => format!("the file cannot be read ({error})"),
    }
}

/// Tells one content of a file from the next. Providers and provisioners write files in the middle of a run.
#[derive(Clone, Copy, PartialEq)]
struct FileVersion {
    inode: Inode,
    length: u64,
    /// The status change time, because programs such as `tar` and `cp -p` set the modification time back.
    changed: SystemTime,
}

impl FileVersion {
    /// `None` while another write could still get the same time stamp, since file systems keep a coarse clock.
    fn settled(metadata: &Metadata) -> Option<Self> {
        let Status { inode, changed: (seconds, nanoseconds), .. } = Status::of(metadata);
        let since_epoch = Duration::new(seconds.try_into().ok()?, nanoseconds.try_into().ok()?);
        let changed = SystemTime::UNIX_EPOCH.checked_add(since_epoch)?;
        let tick = if nanoseconds == 0 { Duration::from_secs(3) } else { Duration::from_millis(50) };
        let settled = metadata.is_file() && changed.elapsed().ok()? > tick;
        settled.then_some(FileVersion { inode, length: metadata.len(), changed })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_derived_again_only_for_another_purpose_or_version() {
        let environment = Environment::new(Phase::Validate, &Context::of_process().unwrap());
        let name = "Cargo.toml".into();
        let derive = |purpose, result| {
            environment.derive_from_file(purpose, &name, |_| Ok(Ok(Value::int(result)))).unwrap().as_i64()
        };
        assert_eq!(derive("a", 1), Some(1));
        assert_eq!(derive("a", 2), Some(1));
        assert_eq!(derive("b", 3), Some(3));
        for (version, _) in environment.files.write().values_mut() {
            version.as_mut().unwrap().changed -= Duration::from_nanos(1);
        }
        assert_eq!(derive("a", 4), Some(4));
    }
}
