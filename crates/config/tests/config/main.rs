//! Loads small configurations from memory.

mod declarations;
mod diagnostics;
mod inputs;
mod providers;

use std::cell::RefCell;
use std::sync::LazyLock;

use terrane_config::{Config, Inputs, ModuleRequest, Modules, Outside};
use terrane_diag::{Diagnostics, Source};
use terrane_os::Context;

/// Files in one text: a line `--- PATH` starts each, and what comes before the first is `main.tf`.
struct Folders {
    files: Vec<Source>,
    read: RefCell<Vec<String>>,
}

fn outside<'a>(inputs: &'a Inputs, workspace: &'a str) -> Outside<'a> {
    static CONTEXT: LazyLock<Context> = LazyLock::new(|| Context::of_process().unwrap());
    Outside { context: &CONTEXT, inputs, workspace }
}

fn split_files(text: &str) -> Vec<(&str, Vec<&str>)> {
    let mut files = vec![("main.tf", Vec::new())];
    for line in text.lines() {
        match line.trim_start().strip_prefix("--- ") {
            Some(name) => files.push((name, Vec::new())),
            None => files.last_mut().unwrap().1.push(line),
        }
    }
    files
}

impl Folders {
    fn new(text: &str) -> Folders {
        let files = split_files(text).into_iter().map(|(name, lines)| Source::new(name, lines.join("\n") + "\n"));
        Folders { files: files.collect(), read: RefCell::default() }
    }
}

impl Modules for Folders {
    fn locate(&self, request: &ModuleRequest) -> Result<String, Diagnostics> {
        let mut parts = Vec::new();
        for part in request.parent_dir.split('/').chain(request.source.split('/')) {
            match part {
                "" | "." => {}
                ".." => _ = parts.pop(),
                name => parts.push(name),
            }
        }
        Ok(if parts.is_empty() { ".".to_owned() } else { parts.join("/") })
    }

    fn files(&self, dir: &str) -> Result<Vec<Source>, Diagnostics> {
        self.read.borrow_mut().push(dir.to_owned());
        let is_inside = |source: &&Source| source.name().rsplit_once('/').map_or(".", |(parent, _)| parent) == dir;
        Ok(self.files.iter().filter(is_inside).cloned().collect())
    }
}

fn load(text: &str) -> Config {
    let (config, diagnostics) = Config::load(&Folders::new(text), outside(&Inputs::default(), "default"));
    config.unwrap_or_else(|| panic!("{diagnostics}"))
}
