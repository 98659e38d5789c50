//! `.terraform/terraform.tfstate`, where `init` records the backend. tofu reads and writes the same file.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::{Value as Json, json};
use terrane_diag::Diagnostic;

use super::{LOCAL, Settings};
use crate::commands::Context;
use crate::project::read_if_present;

pub struct Record {
    /// With `-backend-config` applied.
    pub settings: Settings,
    /// Of the block alone, to tell when it is edited.
    hash: u64,
}

impl Record {
    pub fn new(declared: &Settings, settings: Settings) -> Record {
        Record { settings, hash: hash(declared) }
    }

    pub fn is_of(&self, declared: &Settings) -> bool {
        self.hash == hash(declared)
    }

    pub fn read(context: &Context) -> Result<Option<Record>, Diagnostic> {
        let path = path(context);
        let Some(text) = read_if_present(&path)?.filter(|text| !text.is_empty()) else { return Ok(None) };
        let damaged = |error: serde_json::Error| {
            let detail = format!("{} is damaged: {error}. Run \"terrane init -reconfigure\".", path.display());
            Diagnostic::error("Invalid record of the backend", detail)
        };
        let file: Json = serde_json::from_slice(&text).map_err(damaged)?;
        match file["backend"]["type"].as_str() {
            None | Some("") => Ok(None),
            Some(LOCAL) => {
                let settings = serde_json::from_value(file["backend"]["config"].clone()).map_err(damaged)?;
                Ok(Some(Record { settings, hash: file["backend"]["hash"].as_u64().unwrap_or(0) }))
            }
            Some(kind) => {
                let detail = format!(
                    "This folder keeps its state in the {kind:?} backend, and terrane supports only \"local\". \
                     \"tofu init -migrate-state\" can bring the state here."
                );
                Err(Diagnostic::error("Unsupported backend", detail))
            }
        }
    }

    pub fn write(&self, context: &Context) -> Result<(), Diagnostic> {
        let backend = json!({ "type": LOCAL, "config": self.settings, "hash": self.hash });
        let (dir, path) = (context.environment.data_dir(), path(context));
        let write = || {
            std::fs::create_dir_all(&dir)?;
            let mut file = tempfile::NamedTempFile::new_in(&dir)?;
            file.write_all(format!("{:#}\n", json!({ "version": 3, "backend": backend })).as_bytes())?;
            file.persist(&path).map(drop).map_err(io::Error::from)
        };
        write().map_err(|error| unwritable(&path, error))
    }

    pub fn remove(context: &Context) -> Result<(), Diagnostic> {
        match std::fs::remove_file(path(context)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(unwritable(&path(context), error)),
            _ => Ok(()),
        }
    }
}

fn path(context: &Context) -> PathBuf {
    context.environment.data_dir().join("terraform.tfstate")
}

fn unwritable(path: &Path, error: io::Error) -> Diagnostic {
    Diagnostic::error("Cannot record the backend", format!("{} cannot be written: {error}.", path.display()))
}

/// As tofu computes it: the CRC-32 of the text by which a set would sort the pair of the backend's type and arguments.
fn hash(settings: &Settings) -> u64 {
    let mut text = format!("<\"{LOCAL}\";<");
    for setting in [&settings.path, &settings.workspace_dir] {
        match setting {
            Some(setting) => terrane_value::go_quote(setting, &mut text),
            None => text.push('~'),
        }
        text.push(';');
    }
    crc32fast::hash((text + ">;>").as_bytes()).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_is_the_one_that_tofu_records() {
        assert_eq!(hash(&Settings { path: Some("a.tfstate".into()), workspace_dir: None }), 2985648108);
    }
}
