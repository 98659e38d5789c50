//! `template_dir`, which renders a tree of templates into a directory that it owns.

use std::fs::{self, Metadata, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sha1::{Digest, Sha1};
use terrane_os::Context;
use terrane_provider::Problem;
use terrane_schema::{Attribute, Block};
use terrane_value::{Type, Value};

use super::archive::Archive;
use super::render::Renderer;
use super::replace_on_any_change;
use crate::host::{Checks, Draft, Fields, Outcome, Plan, Resource, Stop, invalid, legacy, string_map};

pub(super) struct Directory {
    pub context: Context,
    pub renderer: Arc<Renderer>,
}

fn directories(object: &Value) -> [&Path; 2] {
    ["source_dir", "destination_dir"].map(|name| Path::new(object.text(name)))
}

fn failure(path: &Path) -> impl Fn(io::Error) -> Problem {
    move |error| Problem::error("Template directory cannot be used", format!("{}: {error}.", path.display()))
}

impl Resource for Directory {
    fn block(&self) -> Block {
        let paths = ["destination_dir", "source_dir"].map(|name| (name, Attribute::required(Type::String)));
        legacy::block(paths.into_iter().chain([("vars", Attribute::optional(string_map()))]), [])
    }

    fn is_legacy(&self) -> bool {
        true
    }

    fn is_instant(&self) -> bool {
        false
    }

    fn has_side_effects(&self) -> bool {
        true
    }

    fn validate(&self, checks: &mut Checks<'_>) {
        legacy::validate(checks);
    }

    /// Any change to either tree, even of a time, makes the object count as gone.
    fn refresh(&self, prior: &Value) -> Outcome<Option<Value>> {
        let [_, destination] = directories(prior);
        let exists = self.context.path(destination).try_exists().map_err(failure(destination))?;
        Ok((exists && id(&self.context, prior)? == prior.text("id")).then(|| prior.clone()))
    }

    fn plan(&self, plan: &mut Plan<'_>) -> Outcome<()> {
        plan.compute_once(&[]);
        replace_on_any_change(plan);
        Ok(())
    }

    fn create(&self, planned: &Value, stop: &Stop) -> Outcome {
        let [source, destination] = directories(planned);
        // Render first, so that a faulty template leaves the destination as it was.
        let mut files = Vec::new();
        for (name, metadata) in tree(&self.context, source)?.into_iter().filter(|(_, metadata)| !metadata.is_dir()) {
            let path = source.join(&name);
            let text = fs::read_to_string(self.context.path(&path)).map_err(failure(&path))?;
            let rendered = self.renderer.render(&path.to_string_lossy(), &text, planned.field("vars"))?;
            files.push((destination.join(name), metadata.mode(), rendered));
        }
        self.delete(planned, stop)?;
        fs::create_dir_all(self.context.path(destination)).map_err(failure(destination))?;
        for (path, mode, rendered) in files {
            write(&self.context.path(&path), mode, rendered.as_str().unwrap_or_default()).map_err(failure(&path))?;
        }
        Ok(Draft::of(planned).with_text("id", id(&self.context, planned)?).finish())
    }

    fn delete(&self, prior: &Value, _: &Stop) -> Outcome<()> {
        let [source, destination] = directories(prior);
        let place = self.context.path(destination);
        let doomed = match place.canonicalize() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            other => other.map_err(failure(destination))?,
        };
        let is_doomed = |kept: &Path| kept.canonicalize().is_ok_and(|kept| kept.starts_with(&doomed));
        if is_doomed(&self.context.path(source)) || is_doomed(self.context.dir()) {
            return Err(invalid(
                "destination_dir",
                "not hold source_dir or the working directory, since it is emptied",
            ));
        }
        if doomed.is_dir() { fs::remove_dir_all(place) } else { fs::remove_file(place) }.map_err(failure(destination))
    }
}

fn write(path: &Path, mode: u32, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    OpenOptions::new()
        .write(true)
        .create(true)
        .truncate(true)
        .mode(mode & 0o7777)
        .open(path)?
        .write_all(text.as_bytes())
}

/// The root, with an empty name, and then everything below it: each directory before its content, in order of name.
fn tree(context: &Context, root: &Path) -> Outcome<Vec<(PathBuf, Metadata)>> {
    let (mut found, mut pending) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(name) = pending.pop() {
        let path = root.join(&name);
        let place = context.path(&path);
        let metadata = fs::symlink_metadata(&place).map_err(failure(&path))?;
        if metadata.is_dir() {
            let children =
                fs::read_dir(place).and_then(|all| all.map(|entry| Ok(name.join(entry?.file_name()))).collect());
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
fn id(context: &Context, object: &Value) -> Outcome<String> {
    let mut hashes = String::new();
    for root in directories(object) {
        let mut archive = Archive::new();
        for (name, metadata) in tree(context, root)? {
            let path = root.join(&name);
            let content =
                if metadata.is_dir() { Vec::new() } else { fs::read(context.path(&path)).map_err(failure(&path))? };
            let name = name.to_string_lossy();
            archive.add(if name.is_empty() { "." } else { &name }, &metadata, &content);
        }
        hashes += &hex::encode(Sha1::digest(archive.bytes));
    }
    Ok(hex::encode(Sha1::digest(hashes)))
}
