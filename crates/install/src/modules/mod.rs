//! Modules: installing the ones that a configuration calls, and finding them again.

mod manifest;
mod source;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use terrane_addr::{Constraints, ModulePath};
use terrane_diag::{Diagnostic, Diagnostics, Span};

use crate::Environment;
use crate::files::{StagedDir, same_place};
use manifest::{Manifest, Record};
use source::{ModuleSource, clean};

/// As many as Linux follows in one path.
const MAX_LINKS: usize = 40;

/// A `module` block whose source and version have been evaluated.
#[derive(Clone, Copy, Debug)]
pub struct ModuleCall<'a> {
    /// Of the called module.
    pub path: &'a ModulePath,
    /// What [`ModuleFolder::locate`] gave for the caller, or `.` for the root.
    pub parent_dir: &'a str,
    pub source: &'a str,
    pub version: Option<&'a str>,
    /// The header of the block.
    pub span: Span,
    pub source_span: Span,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InstalledModule {
    pub path: ModulePath,
    pub dir: String,
    /// Of a module from a registry.
    pub version: Option<String>,
}

/// The `modules` folder in the data folder. It is not read until a module is called.
pub struct ModuleFolder<'a> {
    environment: &'a Environment,
    mode: Mode,
    progress: Mutex<Option<Progress>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Use,
    Install,
    Upgrade,
}

#[derive(Default)]
struct Progress {
    manifest: Manifest,
    changed: bool,
    located: Vec<InstalledModule>,
}

impl<'a> ModuleFolder<'a> {
    /// Accepts only modules that `init` has installed.
    pub fn installed(environment: &'a Environment) -> ModuleFolder<'a> {
        ModuleFolder { environment, mode: Mode::Use, progress: Mutex::new(None) }
    }

    pub fn for_init(environment: &'a Environment, upgrade: bool) -> ModuleFolder<'a> {
        ModuleFolder {
            environment,
            mode: if upgrade { Mode::Upgrade } else { Mode::Install },
            progress: Mutex::new(None),
        }
    }

    /// The called module's folder, as `path.module` gives it. A caller must be located before the modules it calls.
    pub fn locate(&self, call: &ModuleCall<'_>) -> Result<String, Diagnostics> {
        let mut progress = self.progress.lock().unwrap_or_else(PoisonError::into_inner);
        let progress = match &mut *progress {
            Some(progress) => progress,
            unread => {
                unread.insert(Progress { manifest: manifest::read(&self.manifest_path())?, ..Progress::default() })
            }
        };
        let wanted = read_call(call).map_err(|error| error.at(call.source_span))?;
        let record = self.resolve(call, wanted, progress).map_err(|error| error.at(call.span))?;
        let version = Some(record.version).filter(|version| !version.is_empty());
        progress.located.push(InstalledModule { path: call.path.clone(), dir: record.dir.clone(), version });
        Ok(record.dir)
    }

    /// Records what was installed, unless nothing has changed, and lists the modules that were located.
    pub fn finish(self) -> Result<Vec<InstalledModule>, Diagnostics> {
        let path = self.manifest_path();
        let progress = self.progress.into_inner().unwrap_or_else(PoisonError::into_inner).unwrap_or_default();
        if progress.changed {
            manifest::write(&path, &progress.manifest)?;
        }
        Ok(progress.located)
    }

    fn manifest_path(&self) -> PathBuf {
        self.environment.data_dir().join("modules/modules.json")
    }

    /// Where the package of a module that is not local goes.
    fn package_dir(&self, key: &str) -> String {
        clean(&format!("{}/modules/{key}", self.environment.data_dir_as_given().display()))
    }

    fn on_disk(&self, dir: &str) -> PathBuf {
        self.environment.working_dir.join(dir)
    }

    fn resolve(
        &self,
        call: &ModuleCall<'_>,
        (source, constraints): (ModuleSource, Option<Constraints>),
        progress: &mut Progress,
    ) -> Result<Record, Diagnostic> {
        let key = call.path.0.join(".");
        let current = self.current_record(progress.manifest.get(&key), &source, constraints.as_ref());
        if self.mode == Mode::Use {
            return current.cloned().map_err(|why| {
                Diagnostic::error("Module not installed", format!("{} {why}. Run \"terrane init\".", call.path))
            });
        }
        let dir = match (&source, source.absolute_path(), current) {
            (ModuleSource::Local(path), ..) => self.local_dir(call, path, &progress.manifest)?,
            (_, Some((package, subdir)), _) if Path::new(package).is_dir() || !Path::new(package).exists() => {
                self.link_package(call, &key, package, subdir)?
            }
            (.., Ok(record)) if self.mode == Mode::Install => return Ok(record.clone()),
            (.., current) => {
                let why = current.err().unwrap_or("would be downloaded again for -upgrade".to_owned());
                let detail = format!(
                    "{} {why}. It comes from {}, and terrane cannot download modules yet. Run \"tofu get\" here \
                     first, whose result terrane uses, or copy the module into a folder and give its path as source.",
                    call.path,
                    source.origin()
                );
                return Err(Diagnostic::error("Downloading modules is not supported", detail));
            }
        };
        let record = Record { key, source: source.to_string(), version: String::new(), dir };
        progress.replace(&record);
        Ok(record)
    }

    /// The record if it still answers the call, or else what is wrong with the module, as the end of a sentence.
    fn current_record<'r>(
        &self,
        record: Option<&'r Record>,
        source: &ModuleSource,
        constraints: Option<&Constraints>,
    ) -> Result<&'r Record, String> {
        let record = record.ok_or("has not been installed")?;
        if ModuleSource::parse(&record.source).as_ref() != Some(source) {
            return Err("was installed from another source".to_owned());
        }
        if constraints.is_some_and(|wanted| !record.version.parse().is_ok_and(|version| wanted.allows(&version))) {
            return Err(format!("was installed in version {:?}, which its call does not allow", record.version));
        }
        if !self.on_disk(&record.dir).is_dir() {
            return Err(format!("was installed in {}, which is gone", record.dir));
        }
        Ok(record)
    }

    fn local_dir(&self, call: &ModuleCall<'_>, path: &str, manifest: &Manifest) -> Result<String, Diagnostic> {
        let dir = clean(&format!("{}/{path}", call.parent_dir));
        let callers = (1..call.path.0.len()).rev().filter_map(|depth| manifest.get(&call.path.0[..depth].join(".")));
        // A caller that is a link has resolved to a folder outside its package, and nothing can be said from there.
        if let Some(package) = callers.filter(|caller| !is_local(caller)).map(|it| self.package_dir(&it.key)).next()
            && Path::new(call.parent_dir).starts_with(&package)
            && !Path::new(&dir).starts_with(&package)
        {
            let detail = format!(
                "The source {path:?} of {} leads out of the package that its caller was installed from. \
                 Give the whole package as the caller's source, and the caller's folder in it after \"//\".",
                call.path
            );
            return Err(Diagnostic::error("Module outside its package", detail));
        }
        self.require_dir(call, &dir)?;
        Ok(self.follow_links(&dir).unwrap_or(dir))
    }

    /// OpenTofu treats an absolute path as a package, and installs it as a link.
    fn link_package(
        &self,
        call: &ModuleCall<'_>,
        key: &str,
        package: &str,
        subdir: &str,
    ) -> Result<String, Diagnostic> {
        self.require_dir(call, &clean(&format!("{package}/{subdir}")))?;
        let link = self.package_dir(key);
        if !same_place(Path::new(package), &self.on_disk(&link)) {
            // Should `init` fail later, the old record must not vouch for the new content.
            let mut saved = manifest::read(&self.manifest_path())?;
            if saved.remove(key).is_some() {
                manifest::write(&self.manifest_path(), &saved)?;
            }
            StagedDir::link(&self.on_disk(&link), Path::new(package))?.commit()?;
        }
        Ok(clean(&format!("{link}/{subdir}")))
    }

    fn require_dir(&self, call: &ModuleCall<'_>, dir: &str) -> Result<(), Diagnostic> {
        fs::read_dir(self.on_disk(dir)).map(drop).map_err(|error| {
            let detail = format!("The source of {} is the folder {dir}, which cannot be read: {error}.", call.path);
            Diagnostic::error("Module folder not found", detail)
        })
    }

    /// Replaces each link in `dir` by its target, as OpenTofu does for `path.module`. Relative paths stay relative.
    fn follow_links(&self, dir: &str) -> Option<String> {
        let mut done = if dir.starts_with('/') { "/" } else { "." }.to_owned();
        let mut pending: Vec<String> = dir.rsplit('/').map(str::to_owned).collect();
        let mut links_left = MAX_LINKS;
        while let Some(part) = pending.pop() {
            let next = clean(&format!("{done}/{part}"));
            let Ok(target) = fs::read_link(self.on_disk(&next)) else {
                done = next;
                continue;
            };
            links_left = links_left.checked_sub(1)?;
            if target.is_absolute() {
                done = "/".to_owned();
            }
            pending.extend(target.to_str()?.rsplit('/').map(str::to_owned));
        }
        Some(done)
    }
}

impl Progress {
    fn replace(&mut self, record: &Record) {
        let old = self.manifest.insert(record.key.clone(), record.clone());
        if old.as_ref() == Some(record) {
            return;
        }
        self.changed = true;
        // The folders of the local modules below it were relative to the old one.
        let below = self.manifest.range(format!("{}.", record.key)..format!("{}/", record.key));
        let stale: Vec<String> = below.filter(|(_, record)| is_local(record)).map(|(key, _)| key.clone()).collect();
        for key in stale {
            self.manifest.remove(&key);
        }
    }
}

fn is_local(record: &Record) -> bool {
    matches!(ModuleSource::parse(&record.source), Some(ModuleSource::Local(_)))
}

fn read_call(call: &ModuleCall<'_>) -> Result<(ModuleSource, Option<Constraints>), Diagnostic> {
    let source = ModuleSource::parse(call.source).ok_or_else(|| {
        let detail = format!(
            "The source of {} is not a path, a registry address or a URL, or its subdirectory leads out of the \
             package. A relative path must start with \"./\" or \"../\".",
            call.path
        );
        Diagnostic::error("Invalid module source", detail)
    })?;
    let Some(version) = call.version else { return Ok((source, None)) };
    let invalid = |why: String| Diagnostic::error("Invalid module version", format!("In {}, {why}.", call.path));
    if !matches!(source, ModuleSource::Registry { .. }) {
        return Err(invalid("remove the version: only a module from a registry has versions".to_owned()));
    }
    Ok((source, Some(Constraints::for_module(version).map_err(|error| invalid(error.to_string()))?)))
}
