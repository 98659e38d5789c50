//! `init -from-module`: starts a configuration as a copy of a module.

use std::path::Path;
use std::{fs, io};

use terrane_diag::Diagnostic;

use super::downloads::{Downloads, failure};
use super::folder;
use super::source::ModuleSource;
use crate::Hosts;
use crate::files::cannot;

/// Fills the empty working directory with the module at `source`, without its hidden files.
pub fn copy_module(hosts: &Hosts, source: &str) -> Result<(), Diagnostic> {
    let source = ModuleSource::parse(if source == ".." { "../" } else { source }).ok_or_else(|| {
        let detail =
            "-from-module takes a registry address, a URL, or a path that starts with \"./\", \"../\" or \"/\".";
        Diagnostic::error("Invalid module source", detail)
    })?;
    let context = &hosts.environment.context;
    let here = context.locate(context.dir());
    let failed = |error: io::Error| {
        Diagnostic::error("Cannot copy the module", format!("The module cannot be copied here: {error}."))
    };
    for entry in fs::read_dir(&here).map_err(failed)? {
        let name = entry.map_err(failed)?.file_name();
        if name != ".terraform" {
            let detail = format!("-from-module needs an empty folder, and this one holds {}.", name.display());
            return Err(Diagnostic::error("The folder is not empty", detail));
        }
    }
    // Not in TF_DATA_DIR, which may be on another file system.
    let hidden = here.join(".terraform/modules");
    let copied = Downloads::begin(hosts, &hidden, None).and_then(|downloads| {
        let from = match &source {
            ModuleSource::Local(path) => here.join(path).to_path_buf(),
            _ => downloads.get(&source, None).map_err(|why| failure("The module", &why))?.module_dir(),
        };
        let from = fs::canonicalize(&from).map_err(|error| cannot("read", &context.locate(&from), error))?;
        let copy = downloads.new_folder().map_err(io::Error::other).map_err(failed)?.join("copy");
        // The working directory may be inside the module.
        let is_wanted = |it: &fs::DirEntry| !it.file_name().as_encoded_bytes().starts_with(b".") && it.path() != *here;
        folder::copy(&from, &copy, is_wanted).and_then(|()| move_content(&copy, &here)).map_err(failed)
    });
    // Each goes only if it is empty.
    let _ = fs::remove_dir(&hidden).and_then(|()| fs::remove_dir(here.join(".terraform")));
    copied
}

fn move_content(from: &Path, to: &Path) -> io::Result<()> {
    let entries = fs::read_dir(from)?.collect::<io::Result<Vec<_>>>()?;
    entries.iter().try_for_each(|entry| fs::rename(entry.path(), to.join(entry.file_name())))
}
