//! The ciphers of a root, from its `encryption` block and `TF_ENCRYPTION`. They are set up once.

use std::collections::BTreeMap;

use terrane_addr::Name;
use terrane_config::Modules;
use terrane_diag::{Result, Source};
use terrane_encryption::Ciphers;
use terrane_value::Value;

use super::Project;
use super::modules::OnDisk;
use crate::{Root, variable};

const VARIABLE: &str = "TF_ENCRYPTION";

pub fn of<'a>(root: &'a Root, project: &Project) -> Result<&'a Ciphers> {
    if let Some(ciphers) = root.ciphers.get() {
        return Ok(ciphers);
    }
    let text = variable(root.context(), VARIABLE)?;
    let ciphers = root.accept(terrane_encryption::configure(&project.config, project.outside(root), text))?;
    Ok(root.ciphers.get_or_init(|| ciphers))
}

/// For a command that is given a file, and needs the root's folder for nothing else. `planned` has the variables
/// of a saved plan.
pub fn here<'a>(root: &'a Root, planned: &BTreeMap<Name, Value>) -> Result<&'a Ciphers> {
    if let Some(ciphers) = root.ciphers.get() {
        return Ok(ciphers);
    }
    // So the files are parsed, and must be valid, only if they may have the block. JSON can escape its name.
    let may_have_block = |source: &Source| {
        has_word(source.text(), "encryption") || source.name().ends_with(".json") && source.text().contains("\\u00")
    };
    let sources = OnDisk::installed(root).files(".")?;
    if !sources.iter().any(may_have_block) && variable(root.context(), VARIABLE)?.is_none() {
        return Ok(root.ciphers.get_or_init(Ciphers::default));
    }
    let mut project = Project::load_root(root)?;
    project.inputs.add_values(planned);
    of(root, &project)
}

/// Not as part of a longer name, such as `server_side_encryption`.
fn has_word(text: &str, word: &str) -> bool {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    text.match_indices(word)
        .any(|(at, _)| !text[..at].ends_with(is_in_name) && !text[at + word.len()..].starts_with(is_in_name))
}
