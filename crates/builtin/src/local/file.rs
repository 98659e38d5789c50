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
use crate::host::{Call, Checks, Draft, Fields, Outcome, Plan, ResourceType, invalid};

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

/// The arguments that can give the content. Only `local_file` has `sensitive_content`.
const CONTENTS: [&str; 4] = ["content", "content_base64", "sensitive_content", "source"];
const SENSITIVE_CONTENTS: [&str; 3] = ["content", "content_base64", "source"];

pub(super) const FILE: ResourceType<Context> = ResourceType {
    block: || {
        let old = ("sensitive_content", Attribute::optional(Type::String).sensitive().deprecated());
        Block::of_attributes(managed_attributes(Attribute::optional(Type::String)).chain([old]))
    },
    is_instant: false,
    has_side_effects: true,
    validate: |checks, _| validate(checks, &CONTENTS),
    // A file with other content counts as gone, so the plan writes it anew.
    refresh: |prior, call| match fs::read(call.shared.path(prior.text("filename"))) {
        Ok(content) => Ok((hex::encode(Sha1::digest(content)) == prior.text("id")).then(|| prior.clone())),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(failure("File cannot be read", prior, "filename", &error)),
    },
    plan: |plan| plan_with_mode(plan, "0777"),
    create,
    delete: |prior, call| {
        // The plugin forgets the object whether or not the file can be removed, and configurations rely on that.
        _ = fs::remove_file(call.shared.path(prior.text("filename")));
        Ok(())
    },
    ..ResourceType::PLAIN
};

pub(super) const SENSITIVE_FILE: ResourceType<Context> = ResourceType {
    block: || Block::of_attributes(managed_attributes(Attribute::optional(Type::String).sensitive())),
    validate: |checks, _| validate(checks, &SENSITIVE_CONTENTS),
    plan: |plan| plan_with_mode(plan, "0700"),
    ..FILE
};

pub(super) const READ_FILE: ResourceType<Context> = ResourceType {
    block: || Block::of_attributes(attributes(Attribute::computed(Type::String))),
    is_instant: false,
    create: |config, call| {
        let content = read(config, "filename", call.shared)?;
        let object = with_checksums(config, &content).with_text("content", lossy_text(&content));
        Ok(object.with_text("content_base64", base64::encode(&content)).finish())
    },
    ..ResourceType::PLAIN
};

pub(super) const READ_SENSITIVE_FILE: ResourceType<Context> = ResourceType {
    block: || Block::of_attributes(attributes(Attribute::computed(Type::String).sensitive())),
    ..READ_FILE
};

/// The attributes of every form. `content` stands for the two that hold the file's content.
fn attributes(content: Attribute) -> impl Iterator<Item = (&'static str, Attribute)> {
    let own =
        [("content", content.clone()), ("content_base64", content), ("filename", Attribute::required(Type::String))];
    CHECKSUMS.map(|name| (name, Attribute::computed(Type::String))).into_iter().chain(own)
}

fn managed_attributes(content: Attribute) -> impl Iterator<Item = (&'static str, Attribute)> {
    let permissions = PERMISSIONS.map(|name| (name, Attribute::optional_computed(Type::String)));
    attributes(content).chain(permissions).chain([("source", Attribute::optional(Type::String))])
}

/// Reads the file that an argument names.
fn read(object: &Value, name: &str, context: &Context) -> Outcome<Vec<u8>> {
    read_file(context.path(object.text(name)), MAX_TEXT_FILE_BYTES)
        .map_err(|error| failure("File cannot be read", object, name, &error))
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

fn validate(checks: &mut Checks<'_>, contents: &[&str]) {
    checks.exactly_one(contents);
    checks.deprecated_argument("sensitive_content", "Use local_sensitive_file.");
    PERMISSIONS.iter().for_each(|name| checks.text(name, |text| permission(text).is_some(), PERMISSION_RULE));
}

fn plan_with_mode(plan: &mut Plan<'_>, mode: &str) -> Outcome<()> {
    plan.compute_on_change(&PERMISSIONS.map(|name| (name, Value::string(mode))));
    plan.replace_on_change(&[&CONTENTS[..], &PERMISSIONS, &["filename"]].concat());
    Ok(())
}

fn create(planned: &Value, call: &Call<'_, Context>) -> Outcome {
    let content = match *CONTENTS.iter().find(|name| planned.is_set(name)).unwrap_or(&"content") {
        name @ "content_base64" => base64::decode(planned.text(name)).map_err(|_| invalid(name, "be valid Base64"))?,
        name @ "source" => read(planned, name, call.shared)?,
        name => planned.text(name).into(),
    };
    let [directory, file] =
        PERMISSIONS.map(|name| permission(planned.text(name)).ok_or_else(|| invalid(name, PERMISSION_RULE)));
    let path = call.shared.path(planned.text("filename"));
    write(&path, &content, [directory?, file?]).map_err(|error| Problem {
        path: Path::default(),
        ..failure("File cannot be written", planned, "filename", &error)
    })?;
    Ok(with_checksums(planned, &content).finish())
}
