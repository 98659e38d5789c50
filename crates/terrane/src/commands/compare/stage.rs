//! A private folder with all that the other engine writes: its data folder, its saved plan and, if need be, its lock file.
//!
//! The peer never runs `init` on the real configuration. Providers that the real data folder has are linked, and it
//! fetches the others for a configuration that names nothing else.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};

use serde_json::{Value as Json, json};
use tempfile::TempDir;
use terrane_addr::{DEFAULT_REGISTRY, Provider, Version};
use terrane_config::Config;
use terrane_diag::{Diagnostic, Result};
use terrane_install::{Lock, LockFile, platform};
use terrane_os::{Context, in_own_group, permissions, symlink};
use terrane_plan::SavedProvider;
use terrane_run::Root;
use terrane_state::State;

use super::peer::Peer;

const LOCK_FILE: &str = ".terraform.lock.hcl";

pub struct Stage {
    folder: TempDir,
    /// Removes the folder if this process ends without doing so.
    sweeper: Option<Child>,
    /// The real folder, unless the peer needs another lock file.
    pub dir_for_plan: PathBuf,
    /// The packages that the peer shares, each with its place below `providers`.
    shared: Vec<(PathBuf, PathBuf)>,
}

fn unable(error: io::Error) -> Diagnostic {
    Diagnostic::error("Cannot compare", format!("A temporary folder for the other engine cannot be set up: {error}."))
}

/// Below the `providers` of a data folder.
fn package_place(provider: &Provider, lock: &Lock) -> PathBuf {
    [provider.to_string(), lock.version.to_string(), platform()].iter().collect()
}

impl Stage {
    /// `stored` is the state as the peer reads it.
    pub fn new(root: &Root, peer: &Peer<'_>, config: &Config, used: &[SavedProvider], stored: &State) -> Result<Stage> {
        let private = permissions(0o700);
        let folder = tempfile::Builder::new()
            .prefix("terrane-compare-")
            .permissions(private)
            .tempdir_in(root.context().temp_dir())
            .map_err(unable)?;
        let here = root.context().dir().to_owned();
        let data_dir = here.join(root.environment.data_dir());
        let sweeper = start_sweeper(root.context(), folder.path());
        let mut stage = Stage { folder, sweeper, dir_for_plan: here.clone(), shared: Vec::new() };

        let real = LockFile::read(&root.environment)?;
        let (mut needed, mut unversioned) = (LockFile::default(), BTreeSet::new());
        let (in_state, mut twins) = (stored.providers(), BTreeMap::new());
        for SavedProvider { address, version, .. } in used {
            // A development build or a running process has no version, and the peer finds it as terrane did.
            let Ok(version) = version.parse::<Version>() else {
                unversioned.insert(address);
                continue;
            };
            let provider = as_peer_names(address, peer, config);
            let bare = Lock { version, constraints: String::new(), hashes: BTreeSet::new() };
            // Terraform also wants the provider under the name that the state has. One package serves for both.
            if provider != *address && in_state.contains(address) {
                twins.insert(address, stage.data_dir().join("providers").join(package_place(&provider, &bare)));
                needed.providers.insert(address.clone(), bare.clone());
            }
            let lock = real.providers.get(&provider).filter(|lock| lock.version == bare.version).cloned();
            needed.providers.insert(provider, lock.unwrap_or(bare));
        }
        let real_will_do = needed.providers.iter().all(|(provider, lock)| real.providers.get(provider) == Some(lock));

        // The peer wants a package for every entry of its lock file, used or not.
        let mut missing = LockFile::default();
        for (provider, lock) in if real_will_do { &real.providers } else { &needed.providers } {
            let place = package_place(provider, lock);
            match data_dir.join("providers").join(&place) {
                _ if let Some(twin) = twins.remove(provider) => stage.shared.push((twin, place)),
                package if package.is_dir() => stage.shared.push((package, place)),
                _ if unversioned.contains(provider) => {}
                _ => drop(missing.providers.insert(provider.clone(), lock.clone())),
            }
        }

        stage.copy_records(&data_dir, peer, config).map_err(unable)?;
        if !missing.providers.is_empty() {
            stage.prepare_init(&here, &missing).map_err(unable)?;
        }
        if !real_will_do {
            stage.dir_for_plan = mirror(&here, stage.path("mirror")).map_err(unable)?;
            fs::write(stage.dir_for_plan.join(LOCK_FILE), needed.to_string()).map_err(unable)?;
        }
        Ok(stage)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn data_dir(&self) -> PathBuf {
        self.path("data")
    }

    /// `None` if no provider is missing.
    pub fn dir_for_init(&self) -> Option<PathBuf> {
        Some(self.path("init")).filter(|dir| dir.exists())
    }

    /// Copies the backend's record, the workspace and the list of modules. That list names the modules' real folders, so
    /// `path.module` stays the same. They wait beside the data folder, since `init` is for a configuration without them.
    fn copy_records(&self, real: &Path, peer: &Peer<'_>, config: &Config) -> io::Result<()> {
        let dir = self.path("records");
        fs::create_dir_all(dir.join("modules"))?;
        for name in ["terraform.tfstate", "environment", "modules/modules.json"] {
            match fs::read(real.join(name)) {
                Ok(bytes) if name.starts_with("modules") => {
                    fs::write(dir.join(name), modules_for(peer, config, bytes))?
                }
                Ok(bytes) => fs::write(dir.join(name), bytes)?,
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => return Err(error),
            }
        }
        fs::create_dir(self.data_dir())
    }

    fn prepare_init(&self, here: &Path, missing: &LockFile) -> io::Result<()> {
        let requirement = |(number, (provider, lock)): (usize, (&Provider, &Lock))| {
            (format!("p{number}"), json!({ "source": provider.to_string(), "version": lock.version.to_string() }))
        };
        let required: serde_json::Map<_, _> = missing.providers.iter().enumerate().map(requirement).collect();
        let dir = self.path("init");
        fs::create_dir(&dir)?;
        fs::write(dir.join("main.tf.json"), json!({ "terraform": { "required_providers": required } }).to_string())?;
        fs::write(dir.join(LOCK_FILE), missing.to_string())?;
        // It may hold a mirror of providers.
        symlink(here.join("terraform.d"), dir.join("terraform.d"))
    }

    /// Comes after `init`, which so has no link to write through.
    pub fn complete_data_dir(&self) -> Result<(), Diagnostic> {
        let complete = || {
            for entry in fs::read_dir(self.path("records"))? {
                let entry = entry?;
                fs::rename(entry.path(), self.data_dir().join(entry.file_name()))?;
            }
            for (package, place) in &self.shared {
                let link = self.data_dir().join("providers").join(place);
                fs::create_dir_all(link.parent().expect("a package is below its provider's folder"))?;
                symlink(package, link)?;
            }
            Ok(())
        };
        complete().map_err(unable)
    }

    pub fn caveat(&self, peer: &Peer<'_>) -> Option<Diagnostic> {
        let detail = format!(
            "The lock file does not name the providers as {} does. So it planned the same versions in a mirror of this \
             folder, with a lock file of its own. A value made with abspath() differs for that reason alone.",
            peer.name()
        );
        self.dir_for_plan.starts_with(self.folder.path()).then(|| Diagnostic::warning("Planned in a mirror", detail))
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        // Waiting closes its input.
        let _ = self.sweeper.as_mut().map(Child::wait);
    }
}

/// Its input ends with this process, however that ends. In a group of its own, it gets no signal from the terminal.
fn start_sweeper(context: &Context, folder: &Path) -> Option<Child> {
    let mut command = context.command("/bin/sh");
    command.args(["-c", "read -r _; PATH=/usr/bin:/bin:$PATH; rm -rf -- \"$0\""]).arg(folder);
    in_own_group(&mut command).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()
}

fn as_peer_names(provider: &Provider, peer: &Peer<'_>, config: &Config) -> Provider {
    let (host, _) = peer.registries();
    let is_spelt_out = || {
        let address = format!("\"{provider}\"");
        let mut sources = config.modules.iter().flat_map(|node| &node.module.sources);
        sources.any(|source| source.text().to_lowercase().contains(&address))
    };
    match provider.host == DEFAULT_REGISTRY && host != DEFAULT_REGISTRY && !is_spelt_out() {
        true => Provider { host: host.into(), ..provider.clone() },
        false => provider.clone(),
    }
}

/// An engine refuses a module that was installed from another registry than the one that it would ask.
fn modules_for(peer: &Peer<'_>, config: &Config, manifest: Vec<u8>) -> Vec<u8> {
    let (own, other) = peer.registries();
    let Ok(mut json) = serde_json::from_slice::<Json>(&manifest) else { return manifest };
    let written: BTreeSet<&str> = config.modules.iter().map(|node| node.source.as_str()).collect();
    let records = json.get_mut("Modules").and_then(Json::as_array_mut).into_iter().flatten();
    for source in records.filter_map(|record| record.get_mut("Source")) {
        let without_host = source.as_str().and_then(|text| text.strip_prefix(other)?.strip_prefix('/'));
        if let Some(rest) = without_host.filter(|rest| written.contains(rest)) {
            *source = format!("{own}/{rest}").into();
        }
    }
    json.to_string().into_bytes()
}

/// Repeats the folders from the root down to `real`, with a link for all else in them, so that `../x` is found too.
fn mirror(real: &Path, mut copy: PathBuf) -> io::Result<PathBuf> {
    let mut dirs: Vec<&Path> = real.ancestors().collect();
    while let Some(dir) = dirs.pop() {
        fs::create_dir(&copy)?;
        let next = dirs.last().and_then(|next| next.file_name());
        let entries = match fs::read_dir(dir) {
            Err(error) if next.is_none() => return Err(error),
            // A folder further up may be closed to us.
            listing => listing.into_iter().flatten().flatten(),
        };
        for entry in entries.filter(|entry| entry.file_name() != next.unwrap_or(LOCK_FILE.as_ref())) {
            symlink(entry.path(), copy.join(entry.file_name()))?;
        }
        copy.extend(next);
    }
    Ok(copy)
}
