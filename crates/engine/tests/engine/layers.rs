//! The engine's files form layers: no chain of imports leads from a file back to itself.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// The file of the innermost module that `steps` name, starting at the module whose children are in `dir`.
fn resolve(mut dir: PathBuf, steps: &[&str]) -> PathBuf {
    for step in steps {
        match (*step, dir.join(format!("{step}.rs"))) {
            ("super", _) => assert!(dir.pop()),
            (_, file) if file.is_file() => return file,
            _ if dir.join(step).is_dir() => dir.push(step),
            _ => break,
        }
    }
    [dir.join("mod.rs"), dir.join("lib.rs")].into_iter().find(|file| file.is_file()).unwrap()
}

fn imports(root: &Path, file: &Path) -> BTreeSet<PathBuf> {
    let text = std::fs::read_to_string(file).unwrap();
    let is_parent = file.ends_with("mod.rs") || file.ends_with("lib.rs");
    let own = if is_parent { file.parent().unwrap().to_owned() } else { file.with_extension("") };
    let mut found = BTreeSet::new();
    // Those of a test module are indented.
    for line in text.lines().filter_map(|line| line.trim_start_matches("pub ").strip_prefix("use ")) {
        let (path, group) = line.split_once('{').unwrap_or((line, ""));
        for last in group.trim_end_matches(['}', ';']).split(", ") {
            let steps = path.trim_end_matches(';').split("::").chain([last]);
            let steps = Vec::from_iter(steps.filter(|step| !step.is_empty()));
            match steps[0] {
                "crate" => found.insert(resolve(root.to_owned(), &steps[1..])),
                "self" => found.insert(resolve(own.clone(), &steps[1..])),
                "super" => found.insert(resolve(own.clone(), &steps)),
                _ => false,
            };
        }
    }
    found
}

#[test]
fn no_files_import_each_other() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (mut left, mut paths) = (BTreeMap::new(), vec![root.clone()]);
    while let Some(path) = paths.pop() {
        match path.read_dir() {
            Ok(entries) => paths.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) => drop(left.insert(path.clone(), imports(&root, &path))),
        }
    }
    assert!(left[&root.join("walk/scope.rs")].contains(&root.join("walk/tables.rs")));
    while let Some(lowest) = left.keys().find(|&file| left[file].iter().all(|it| !left.contains_key(it))).cloned() {
        left.remove(&lowest);
    }
    assert!(left.is_empty(), "these are in a cycle, or above one: {:#?}", left.keys());
}
