//! The ciphers of a command, from the root module's `encryption` block and `TF_ENCRYPTION`. They are set up once.

use std::collections::BTreeMap;

use terrane_addr::Name;
use terrane_config::Modules;
use terrane_diag::{Diagnostics, Source};
use terrane_encryption::Ciphers;
use terrane_install::ModuleFolder;
use terrane_value::Value;

use super::Project;
use super::modules::OnDisk;
use crate::args;
use crate::commands::Context;

const VARIABLE: &str = "TF_ENCRYPTION";

pub fn of<'a>(context: &'a Context, project: &Project) -> Result<&'a Ciphers, Diagnostics> {
    if let Some(ciphers) = context.ciphers.get() {
        return Ok(ciphers);
    }
    let Project { config, inputs, workspace } = project;
    let (ciphers, diagnostics) =
        terrane_encryption::configure(config, context.outside(inputs, workspace), args::variable(VARIABLE)?.as_deref());
    let Some(ciphers) = ciphers else { return Err(diagnostics) };
    context.ui.report(diagnostics);
    Ok(context.ciphers.get_or_init(|| ciphers))
}

/// For a command that is given a file, and needs the working directory for nothing else. `planned` has the variables
/// of a saved plan.
pub fn here<'a>(context: &'a Context, planned: &BTreeMap<Name, Value>) -> Result<&'a Ciphers, Diagnostics> {
    if let Some(ciphers) = context.ciphers.get() {
        return Ok(ciphers);
    }
    // So the files are parsed, and must be valid, only if they may have the block. JSON can escape its name.
    let may_have_block = |source: &Source| {
        has_word(source.text(), "encryption") || source.name().ends_with(".json") && source.text().contains("\\u00")
    };
    let sources = OnDisk(ModuleFolder::installed(&context.environment)).files(".")?;
    if !sources.iter().any(may_have_block) && args::variable(VARIABLE)?.is_none() {
        return Ok(context.ciphers.get_or_init(Ciphers::default));
    }
    let mut project = Project::load_root(context)?;
    planned.iter().for_each(|(name, value)| project.inputs.add_value(name.clone(), value.clone()));
    of(context, &project)
}

/// Not as part of a longer name, such as `server_side_encryption`.
fn has_word(text: &str, word: &str) -> bool {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    text.match_indices(word)
        .any(|(at, _)| !text[..at].ends_with(is_in_name) && !text[at + word.len()..].starts_with(is_in_name))
}
