//! Gives the configuration loader the modules on disk.

use std::fs;

use terrane_config::{ModuleRequest, Modules, is_config_file};
use terrane_diag::{Diagnostic, Diagnostics, Source};
use terrane_install::{CliConfig, Hosts, ModuleCall, ModuleFolder};

use super::{read_source, unreadable};
use crate::commands::Context;

/// What modules are downloaded with.
pub fn hosts(context: &Context) -> Result<Hosts, Diagnostics> {
    let (config, diagnostics) = CliConfig::load(&context.environment);
    context.ui.check(diagnostics)?;
    Ok(Hosts::new(&context.environment, &config, crate::downloads::progress(&context.ui)))
}

pub struct OnDisk<'a>(pub ModuleFolder<'a>);

impl Modules for OnDisk<'_> {
    fn locate(&self, request: &ModuleRequest) -> Result<String, Diagnostics> {
        self.0.locate(&as_call(request))
    }

    fn locate_all(&self, requests: &[ModuleRequest]) -> Vec<Result<String, Diagnostics>> {
        self.0.locate_all(&requests.iter().map(as_call).collect::<Vec<_>>())
    }

    fn files(&self, dir: &str) -> Result<Vec<Source>, Diagnostics> {
        let mut diagnostics = Diagnostics::new();
        let sources =
            list(dir, is_config_file)?.iter().filter_map(|path| diagnostics.keep(read_source(path))).collect();
        diagnostics.into_result(sources)
    }
}

fn as_call(request: &ModuleRequest) -> ModuleCall<'_> {
    let ModuleRequest { path, parent_dir, source, version, span, source_span } = request;
    ModuleCall { path, parent_dir, source, version: version.as_deref(), span, source_span }
}

/// With the root module in this folder.
pub struct RootedAt<'a>(pub &'a str, pub OnDisk<'a>);

impl Modules for RootedAt<'_> {
    fn root_dir(&self) -> &str {
        self.0
    }

    fn locate(&self, request: &ModuleRequest) -> Result<String, Diagnostics> {
        self.1.locate(request)
    }

    fn files(&self, dir: &str) -> Result<Vec<Source>, Diagnostics> {
        self.1.files(dir)
    }
}

/// The module in this folder, with an empty one for each that it calls. So nothing need be installed.
pub struct Alone<'a>(pub &'a str);

impl Modules for Alone<'_> {
    fn root_dir(&self) -> &str {
        self.0
    }

    fn locate(&self, _: &ModuleRequest) -> Result<String, Diagnostics> {
        Ok(String::new())
    }

    fn files(&self, dir: &str) -> Result<Vec<Source>, Diagnostics> {
        let paths = if dir.is_empty() { Vec::new() } else { list(dir, is_config_file)? };
        paths.iter().map(|path| read_source(path)).collect()
    }
}

/// The paths of the files in a folder whose names are wanted, in order.
pub fn list(dir: &str, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<String>, Diagnostic> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(dir).map_err(|error| unreadable(dir.as_ref(), error))? {
        let entry = entry.map_err(|error| unreadable(dir.as_ref(), error))?;
        // A name that is not UTF-8 is kept, so that reading it fails instead of its resources going missing.
        let name = entry.file_name().to_string_lossy().into_owned();
        if is_wanted(&name) && !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            paths.push(if dir == "." { name } else { format!("{}/{name}", dir.trim_end_matches('/')) });
        }
    }
    paths.sort();
    Ok(paths)
}
