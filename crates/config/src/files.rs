//! Which files of a folder make up its module, and parsing them.

use std::thread;

use rustc_hash::FxHashSet;
use terrane_diag::{Diagnostics, Source};
use terrane_syntax::{Body, parse_file, parse_json_file};

use crate::decode::{self, Layer};
use crate::model::Module;

/// Each extension, and the one that replaces it where both files exist.
const EXTENSIONS: [(&str, Option<&str>); 4] =
    [(".tf", Some(".tofu")), (".tf.json", Some(".tofu.json")), (".tofu", None), (".tofu.json", None)];

/// Less text than this is parsed before another thread would have started.
const BYTES_PER_THREAD: usize = 64 << 10;

pub(crate) struct ParsedFile {
    pub source: Source,
    pub layer: Layer,
    pub body: Body,
    pub diagnostics: Diagnostics,
}

/// Whether a file of this name, with or without its folder, is configuration.
pub fn is_config_file(name: &str) -> bool {
    let name = file_name(name);
    !name.starts_with('.') && EXTENSIONS.iter().any(|(extension, _)| name.ends_with(extension))
}

/// Loads the files of one folder as a root module, without the modules that it calls.
pub fn load_module(dir: &str, sources: Vec<Source>) -> (Module, Diagnostics) {
    decode::module(dir, parse(&choose(sources)), true)
}

/// Loads the called modules in several folders, so that the work of parsing them is shared out as one.
pub(crate) fn load_called(folders: Vec<(&str, Vec<Source>)>) -> Vec<(Module, Diagnostics)> {
    let folders: Vec<_> = folders.into_iter().map(|(dir, sources)| (dir, choose(sources))).collect();
    let all: Vec<_> = folders.iter().flat_map(|(_, files)| files).cloned().collect();
    let mut parsed = parse(&all).into_iter();
    folders.iter().map(|(dir, files)| decode::module(dir, parsed.by_ref().take(files.len()).collect(), false)).collect()
}

fn file_name(path: &str) -> &str {
    path.rsplit(std::path::is_separator).next().unwrap_or(path)
}

/// The files that count, in the order in which they apply.
fn choose(sources: Vec<Source>) -> Vec<(Layer, Source)> {
    let names: FxHashSet<&str> = sources.iter().map(|source| source.name()).collect();
    let classify = |source: &Source| {
        let (stem, replacement) = EXTENSIONS
            .iter()
            .find_map(|(extension, replacement)| Some((source.name().strip_suffix(extension)?, replacement)))?;
        if replacement.is_some_and(|extension| names.contains(format!("{stem}{extension}").as_str())) {
            return None;
        }
        let is_override = file_name(stem) == "override" || stem.ends_with("_override");
        Some((if is_override { Layer::Override } else { Layer::Base }, source.clone()))
    };
    let mut chosen: Vec<_> =
        sources.iter().filter(|source| is_config_file(source.name())).filter_map(classify).collect();
    chosen.sort_by(|a, b| (a.0, a.1.name()).cmp(&(b.0, b.1.name())));
    chosen
}

fn parse(files: &[(Layer, Source)]) -> Vec<ParsedFile> {
    let bytes: usize = files.iter().map(|(_, source)| source.text().len()).sum();
    let threads = match files.len().min(bytes / BYTES_PER_THREAD) {
        0 | 1 => 1,
        wanted => wanted.min(thread::available_parallelism().map_or(1, usize::from)),
    };
    terrane_os::side_by_side(files, threads, |(layer, source)| {
        let (body, diagnostics) = parse_source(source);
        ParsedFile { source: source.clone(), layer: *layer, body, diagnostics }
    })
}

/// Parses a file, as JSON if its name ends in `.json`.
pub fn parse_source(source: &Source) -> (Body, Diagnostics) {
    if source.name().ends_with(".json") { parse_json_file(source) } else { parse_file(source) }
}
