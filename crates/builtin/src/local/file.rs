//! `local_file` and `local_sensitive_file`, as resources and as data sources.

use std::fs;
use std::io::{self, ErrorKind, Write};

use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};
use terrane_formats::base64;
use terrane_os::{Context, MAX_TEXT_FILE_BYTES, create_dirs, read_file, write_options};
use terrane_provider::Problem;
use terrane_schema::{Attribute, Block};
use terrane_value::{Path, Type, Value};

use super::lossy_text;
use crate::host::{Checks, Draft, Fields, Outcome, Plan, Resource, Source, Stop, invalid};

const CHECKSUMS: [&str; 7] = [
    "content_base64sha256",
    "content_base64sha512",
    "content_md5",
    "content_sha1",
    "content_sha256",
    "content_sha512",
    "id",
];
const PERMISSIONS: [&str; 2] = ["directory_permission", "file_permission"];
const PERMISSION_RULE: &str = "be three or four octal digits, up to 0777";

pub(super) struct File {
    pub is_sensitive: bool,
    pub context: Context,
}

impl File {
    /// The attributes of every form. `content` makes the two that hold the file's content.
    fn attributes(&self, content: fn(Type) -> Attribute) -> Vec<(&'static str, Attribute)> {
        let content = Attribute { sensitive: self.is_sensitive, ..content(Type::String) };
        let mut all = CHECKSUMS.map(|name| (name, Attribute::computed(Type::String))).to_vec();
        all.extend([
            ("content", content.clone()),
            ("content_base64", content),
            ("filename", Attribute::required(Type::String)),
        ]);
        all
    }

    fn content_arguments(&self) -> &'static [&'static str] {
        match self.is_sensitive {
            false => &["content", "content_base64", "sensitive_content", "source"],
            true => &["content", "content_base64", "source"],
        }
    }

    /// Reads the file that an argument names.
    fn content(&self, object: &Value, name: &str) -> Outcome<Vec<u8>> {
        read_file(self.context.path(object.text(name)), MAX_TEXT_FILE_BYTES)
            .map_err(|error| failure("File cannot be read", object, name, &error))
    }
}

fn with_checksums(object: &Value, content: &[u8]) -> Draft {
    let (sha1, sha256, sha512) = (hex::encode(Sha1::digest(content)), Sha256::digest(content), Sha512::digest(content));
    let sums = [
        base64::encode(sha256),
        base64::encode(sha512),
        hex::encode(Md5::digest(content)),
        sha1.clone(),
        hex::encode(sha256),
        hex::encode(sha512),
        sha1,
    ];
    CHECKSUMS.into_iter().zip(sums).fold(Draft::of(object), |object, (name, sum)| object.with_text(name, sum))
}

fn failure(summary: &str, object: &Value, name: &str, error: &io::Error) -> Problem {
    Problem::error(summary, format!("{}: {error}.", object.text(name))).at(Path::attribute(name))
}

fn permission(text: &str) -> Option<u32> {
    u32::from_str_radix(text, 8).ok().filter(|mode| *mode <= 0o777 && matches!(text.len(), 3 | 4))
}

/// The umask applies, and whatever exists already keeps its permissions.
fn write(path: &std::path::Path, content: &[u8], [directory_mode, file_mode]: [u32; 2]) -> io::Result<()> {
    if let Some(parent) = path.parent() {
        create_dirs(parent, directory_mode)?;
    }
    write_options(file_mode).create(true).truncate(true).open(path)?.write_all(content)
}

impl Resource for File {
    fn block(&self) -> Block {
        let mut all = self.attributes(Attribute::optional);
        all.push(("source", Attribute::optional(Type::String)));
        all.extend(PERMISSIONS.map(|name| (name, Attribute::optional_computed(Type::String))));
        if !self.is_sensitive {
            all.push(("sensitive_content", Attribute::optional(Type::String).sensitive().deprecated()));
        }
        Block::of_attributes(all)
    }

    fn is_instant(&self) -> bool {
        false
    }

    fn has_side_effects(&self) -> bool {
        true
    }

    fn validate(&self, checks: &mut Checks<'_>) {
        checks.exactly_one(self.content_arguments());
        checks.deprecated_argument("sensitive_content", "Use local_sensitive_file.");
        PERMISSIONS.iter().for_each(|name| checks.text(name, |text| permission(text).is_some(), PERMISSION_RULE));
    }

    /// A file with other content counts as gone, so the plan writes it anew.
    fn refresh(&self, prior: &Value) -> Outcome<Option<Value>> {
        match fs::read(self.context.path(prior.text("filename"))) {
            Ok(content) => Ok((hex::encode(Sha1::digest(content)) == prior.text("id")).then(|| prior.clone())),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(failure("File cannot be read", prior, "filename", &error)),
        }
    }

    fn plan(&self, plan: &mut Plan<'_>) -> Outcome<()> {
        let mode = if self.is_sensitive { "0700" } else { "0777" };
        plan.compute_on_change(&PERMISSIONS.map(|name| (name, Value::string(mode))));
        plan.replace_on_change(self.content_arguments());
        plan.replace_on_change(&PERMISSIONS);
        plan.replace_on_change(&["filename"]);
        Ok(())
    }

    fn create(&self, planned: &Value, _: &Stop) -> Outcome {
        let content = match *self.content_arguments().iter().find(|name| planned.is_set(name)).unwrap_or(&"content") {
            name @ "content_base64" => {
                base64::decode(planned.text(name)).map_err(|_| invalid(name, "be valid Base64"))?
            }
            name @ "source" => self.content(planned, name)?,
            name => planned.text(name).into(),
        };
        let [directory, file] =
            PERMISSIONS.map(|name| permission(planned.text(name)).ok_or_else(|| invalid(name, PERMISSION_RULE)));
        let path = self.context.path(planned.text("filename"));
        write(&path, &content, [directory?, file?]).map_err(|error| Problem {
            path: Path::default(),
            ..failure("File cannot be written", planned, "filename", &error)
        })?;
        Ok(with_checksums(planned, &content).finish())
    }

    fn delete(&self, prior: &Value, _: &Stop) -> Outcome<()> {
        // The plugin forgets the object whether or not the file can be removed, and configurations rely on that.
        _ = fs::remove_file(self.context.path(prior.text("filename")));
        Ok(())
    }
}

impl Source for File {
    fn block(&self) -> Block {
        Block::of_attributes(self.attributes(Attribute::computed))
    }

    fn is_instant(&self) -> bool {
        false
    }

    fn read(&self, config: &Value, _: &Stop) -> Outcome {
        let content = self.content(config, "filename")?;
        let object = with_checksums(config, &content);
        Ok(object
            .with_text("content", lossy_text(&content))
            .with_text("content_base64", base64::encode(&content))
            .finish())
    }
}
