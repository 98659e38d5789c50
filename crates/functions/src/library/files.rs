//! Functions on paths and on the contents of files. The hashes of files are with the other hashes.

use std::path::Path;
use std::{fs, io};

use terrane_formats::base64;
use terrane_formats::path::{clean, join, relative};
use terrane_os::{MAX_TEXT_FILE_BYTES, read_file};
use terrane_value::{Type, Value};

use super::{BOOL, STRING, string};
use crate::function::{Call, Constraint, Failure, Function, Outcome, Parameter};
use crate::path;

const PATH: Parameter = string("path");

pub static FUNCTIONS: &[Function] = &[
    Function::new("abspath", &[PATH], STRING, abspath),
    Function::new("basename", &[PATH], STRING, basename),
    Function::new("dirname", &[PATH], STRING, dirname),
    Function::new("file", &[PATH.marked()], STRING, |call| read(call, "file", as_text)),
    Function::new("filebase64", &[PATH.marked()], STRING, |call| {
        read(call, "filebase64", |bytes| Ok(Value::string(base64::encode(bytes))))
    }),
    Function::new("fileexists", &[PATH.marked()], BOOL, fileexists),
    Function::new("fileset", &[PATH.marked(), string("pattern").marked()], Constraint::Set(&STRING), fileset),
    Function::new("pathexpand", &[PATH], STRING, |call| {
        path::expand_home(&call.environment.context, call.string(0))
            .map(Value::string)
            .map_err(|fault| Failure::at(0, fault))
    }),
];

fn read(call: &Call, purpose: &'static str, derive: fn(&[u8]) -> Outcome) -> Outcome {
    let derive = |path: &Path| read_file(path, MAX_TEXT_FILE_BYTES).map(|bytes| derive(&bytes));
    Ok(call.environment.derive_from_file(purpose, call.name(0), derive)?.with_marks(call[0].marks()))
}

fn as_text(bytes: &[u8]) -> Outcome {
    let fault = |_| Failure::at(0, "the file is not UTF-8 text; filebase64 reads any file");
    str::from_utf8(bytes).map(Value::string).map_err(fault)
}

fn abspath(call: &Call) -> Outcome {
    let given = call.string(0);
    let start = if given.starts_with('/') { "/".into() } else { call.environment.context.dir_as_spelled() };
    Ok(Value::string(join(&start.to_string_lossy(), given)))
}

fn basename(call: &Call) -> Outcome {
    let fallback = if call.string(0).is_empty() { "." } else { "/" };
    Ok(Value::string(call.string(0).rsplit('/').find(|part| !part.is_empty()).unwrap_or(fallback)))
}

fn dirname(call: &Call) -> Outcome {
    Ok(Value::string(clean(call.string(0).trim_end_matches(|c| c != '/'))))
}

fn fileexists(call: &Call) -> Outcome {
    let fault = |message: String| Failure::at(0, message).quoting(call.string(0));
    let exists = match fs::metadata(path::resolve(&call.environment.context, call.string(0)).map_err(fault)?) {
        Ok(metadata) if metadata.is_file() => true,
        Ok(metadata) if metadata.is_dir() => return Err(fault("the path names a directory, not a file".into())),
        Ok(_) => return Err(fault("the path names a device, pipe or socket, not a file".into())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => false,
        Err(error) => return Err(fault(format!("the path cannot be examined ({error})"))),
    };
    Ok(Value::bool(exists).with_marks(call[0].marks()))
}

fn fileset(call: &Call) -> Outcome {
    // As in OpenTofu, wildcards work in the directory too, and `~` does not.
    let directory = clean(call.string(0));
    let files = path::glob(&call.environment.context, &join(&directory, call.string(1)))
        .map_err(|fault| Failure::at(1, "the pattern is not valid").because(fault))?;
    let files = files.iter().map(|file| Value::string(relative(&directory, file)));
    Ok(Value::set(Type::String, files.collect()).with_marks(call[0].marks() | call[1].marks()))
}
