//! `modules.json`: the folder that each module call was installed in, in OpenTofu's format.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use terrane_diag::Diagnostic;
use terrane_os::{Durability, RunPath};

use crate::files::{read_if_present, write_file};

/// By the names of the calls that lead to the module, joined with dots. The root's key is empty.
pub(super) type Manifest = BTreeMap<String, Record>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub(super) struct Record {
    pub key: String,
    pub source: String,
    /// Only a module from a registry has one.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub version: String,
    pub dir: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct File {
    modules: Option<Vec<Record>>,
}

pub(super) fn read(path: &RunPath) -> Result<Manifest, Diagnostic> {
    let Some(bytes) = read_if_present(path)?.filter(|bytes| !bytes.is_empty()) else { return Ok(Manifest::new()) };
    let file: File = serde_json::from_slice(&bytes).map_err(|error| {
        let detail = format!("{} is damaged: {error}. Delete it and run \"terrane init\".", path.display());
        Diagnostic::error("Invalid list of installed modules", detail)
    })?;
    Ok(file.modules.into_iter().flatten().map(|record| (record.key.clone(), record)).collect())
}

/// Removes the record of a module, and of all that it calls.
pub(super) fn forget(manifest: &mut Manifest, key: &str) {
    manifest.remove(key);
    manifest.extract_if(format!("{key}.")..format!("{key}/"), |_, _| true).for_each(drop);
}

pub(super) fn write(path: &RunPath, manifest: &Manifest) -> Result<(), Diagnostic> {
    let root = Record { dir: ".".to_owned(), ..Record::default() };
    let calls = manifest.values().filter(|record| !record.key.is_empty()).cloned();
    let file = File { modules: Some(std::iter::once(root).chain(calls).collect()) };
    write_file(path, &serde_json::to_vec(&file).expect("records hold only strings"), Durability::Eventual)
}
