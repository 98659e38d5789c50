//! `template_dir`, which renders a tree of templates into a directory that it owns.

use std::fs::{self, Metadata};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use sha1::{Digest, Sha1};
use terrane_os::{RunPath, Status, write_options};
use terrane_provider::Problem;
use terrane_schema::Attribute;
use terrane_value::{Type, Value};

use super::archive::Archive;
use super::plan_without_update;
use super::render::Renderer;
use crate::host::{Call, Draft, Fields, Outcome, ResourceType, invalid, legacy, string_map};

pub(super) const DIRECTORY: ResourceType<Renderer> = ResourceType {
    block: || {
        let paths = ["destination_dir", "source_dir"].map(|name| (name, Attribute::required(Type::String)));
        legacy::block(paths.into_iter().chain([("vars", Attribute::optional(string_map()))]), [])
    },
    is_instant: false,
    has_side_effects: true,
    // Any change to either tree, even of a time, makes the object count as gone.
    refresh: |prior, call| {
        let trees @ [_, destination] = &trees(prior, call);
        let exists = destination.try_exists().map_err(failure(destination))?;
        Ok((exists && id(trees)? == prior.text("id")).then(|| prior.clone()))
    },
    plan: |plan| plan_without_update(plan, &[]),
    create,
    delete,
    ..ResourceType::LEGACY
};

/// The source and the destination.
fn trees(object: &Value, call: &Call<'_, Renderer>) -> [RunPath; 2] {
    ["source_dir", "destination_dir"].map(|name| call.shared.run_context().locate(object.text(name)))
}

fn failure(path: &RunPath) -> impl Fn(io::Error) -> Problem {
    move |error| Problem::error("Template directory cannot be used", format!("{}: {error}.", path.display()))
}

fn create(planned: &Value, call: &Call<'_, Renderer>) -> Outcome {
    let trees @ [source, destination] = &trees(planned, call);
    // Render first, so that a faulty template leaves the destination as it was.
    let mut files = Vec::new();
    for (name, metadata) in tree(source)?.into_iter().filter(|(_, metadata)| !metadata.is_dir()) {
        let path = source.join(&name);
        let text = fs::read_to_string(&path).map_err(failure(&path))?;
        let rendered = call.shared.render(&path.written().to_string_lossy(), &text, planned.field("vars"))?;
        files.push((destination.join(name), Status::of(&metadata).mode, rendered));
    }
    delete(planned, call)?;
    fs::create_dir_all(destination).map_err(failure(destination))?;
    for (path, mode, rendered) in files {
        write(&path, mode, rendered.as_str().unwrap_or_default()).map_err(failure(&path))?;
    }
    Ok(Draft::of(planned).with_text("id", id(trees)?).finish())
}

fn delete(prior: &Value, call: &Call<'_, Renderer>) -> Outcome<()> {
    let [source, destination] = &trees(prior, call);
    let doomed = match destination.canonicalize() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        other => other.map_err(failure(destination))?,
    };
    let is_doomed = |kept: &Path| kept.canonicalize().is_ok_and(|kept| kept.starts_with(&doomed));
    if is_doomed(source) || is_doomed(call.shared.run_context().dir()) {
        return Err(invalid("destination_dir", "not hold source_dir or the working directory, since it is emptied"));
    }
    if doomed.is_dir() { fs::remove_dir_all(destination) } else { fs::remove_file(destination) }
        .map_err(failure(destination))
}

fn write(path: &Path, mode: u32, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    write_options(mode & 0o7777).create(true).truncate(true).open(path)?.write_all(text.as_bytes())
}

/// The root, with an empty name, and then everything below it: each directory before its content, in order of name.
fn tree(root: &RunPath) -> Outcome<Vec<(PathBuf, Metadata)>> {
    let (mut found, mut pending) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(name) = pending.pop() {
        let path = root.join(&name);
        let metadata = fs::symlink_metadata(&path).map_err(failure(&path))?;
        if metadata.is_dir() {
            let children =
                fs::read_dir(&path).and_then(|all| all.map(|entry| Ok(name.join(entry?.file_name()))).collect());
            let mut children: Vec<PathBuf> = children.map_err(failure(&path))?;
            children.sort();
            pending.extend(children.into_iter().rev());
        } else if !metadata.is_file() {
            return Err(failure(&path)(io::Error::other("only plain files and directories are supported")));
        }
        found.push((name, metadata));
    }
    Ok(found)
}

/// A hash of the hashes of both trees, each as a tar archive.
fn id(trees: &[RunPath; 2]) -> Outcome<String> {
    let mut hashes = String::new();
    for root in trees {
        let mut archive = Archive::new();
        for (name, metadata) in tree(root)? {
            let path = root.join(&name);
            let content = if metadata.is_dir() { Vec::new() } else { fs::read(&path).map_err(failure(&path))? };
            let name = name.to_string_lossy();
            archive.add(if name.is_empty() { "." } else { &name }, &metadata, &content);
        }
        hashes += &hex::encode(Sha1::digest(archive.bytes));
    }
    Ok(hex::encode(Sha1::digest(hashes)))
}
