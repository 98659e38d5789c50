//! Finds the test files, and loads them with the modules that they name.

use std::path::{Component, Path};

use terrane_config::Modules;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_testing::{Purpose, Suite, choose_files, is_test_file};

use super::{Project, modules, read_source};
use crate::args::Flag;
use crate::commands::Context;

pub const DIRECTORY: Flag =
    Flag::with_value("test-directory", "DIR", "Look for test files here, besides this folder (default \"tests\").");

const DEFAULT_DIRECTORY: &str = "tests";

/// The folder of test files besides the working directory, as the paths of its files begin.
pub fn directory(context: &Context) -> String {
    clean(context.args.value(&DIRECTORY).unwrap_or(DEFAULT_DIRECTORY))
}

/// Without `./` and needless slashes.
pub fn clean(path: &str) -> String {
    let parts = Path::new(path).components().filter(|part| *part != Component::CurDir);
    match parts.collect::<std::path::PathBuf>().to_string_lossy().into_owned() {
        empty if empty.is_empty() => ".".to_owned(),
        path => path,
    }
}

pub fn load(
    context: &Context,
    project: &Project,
    modules: &dyn Modules,
    purpose: Purpose,
) -> Result<Suite, Diagnostics> {
    let (dir, mut diagnostics) = (directory(context), Diagnostics::new());
    let mut paths = modules::list(".", is_test_file)?;
    // A file that happens to be named "tests" is not the user's choice of a folder.
    if Path::new(&dir).is_dir() || (dir != DEFAULT_DIRECTORY && Path::new(&dir).exists()) {
        paths.extend(modules::list(&dir, is_test_file)?);
    } else if dir != DEFAULT_DIRECTORY {
        diagnostics.push(Diagnostic::warning("No such test folder", format!("The folder {dir} does not exist.")));
    }
    let sources = choose_files(paths).iter().filter_map(|path| diagnostics.keep(read_source(path))).collect();
    let (suite, found) = Suite::load(sources, modules, context.outside(&project.inputs, &project.workspace), purpose);
    diagnostics.extend(found);
    context.ui.check(diagnostics).map(|()| suite)
}
