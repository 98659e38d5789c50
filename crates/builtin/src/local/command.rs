//! `local_command`, which runs a program and gives its output.

use std::io::ErrorKind;
use std::process::{Command, Stdio};

use terrane_os::{Capture, Context};
use terrane_provider::Problem;
use terrane_schema::{Attribute, Block};
use terrane_value::{Path, Type, Value};

use super::lossy_text;
use crate::host::{Call, Draft, Fields, Outcome, ResourceType, Stop, string_list};

pub(super) const COMMAND: ResourceType<Context> = ResourceType {
    block: || {
        Block::of_attributes([
            ("allow_non_zero_exit_code", Attribute::optional(Type::Bool)),
            ("arguments", Attribute::optional(string_list())),
            ("command", Attribute::required(Type::String)),
            ("exit_code", Attribute::computed(Type::Number)),
            ("stderr", Attribute::computed(Type::String)),
            ("stdin", Attribute::optional(Type::String)),
            ("stdout", Attribute::computed(Type::String)),
            ("working_directory", Attribute::optional(Type::String)),
        ])
    },
    is_instant: false,
    create: run,
    ..ResourceType::PLAIN
};

fn run(config: &Value, call: &Call<'_, Context>) -> Outcome {
    // Messages leave out the arguments, which may be sensitive.
    let failure = |what: String| {
        Problem::error("Command failed", format!("{} {what}", config.text("command"))).at(Path::attribute("command"))
    };
    let input = config.field("stdin").as_str().map(str::as_bytes);
    let capture = Capture { input, is_interrupted: &|| call.stop.is_raised(), ..Capture::default() };
    let output = capture.run(described_by(config, call.shared)).map_err(|error| match error.kind() {
        ErrorKind::Interrupted => Stop::problem(),
        _ => failure(format!("cannot be run: {error}.")),
    })?;
    let (status, stdout, stderr) = (output.status, lossy_text(&output.stdout), lossy_text(&output.stderr));
    if !status.success() && !config.flag("allow_non_zero_exit_code") {
        return Err(failure(format!("ended with {status}.\n\n{stderr}").trim_end().into()));
    }
    let mut object = Draft::of(config).with("exit_code", Value::int(status.code().unwrap_or(-1).into()));
    for (name, text) in [("stdout", stdout), ("stderr", stderr)].into_iter().filter(|(_, text)| !text.is_empty()) {
        object.set(name, Value::string(text));
    }
    Ok(object.finish())
}

fn described_by(config: &Value, context: &Context) -> Command {
    let (mut command, directory) = (context.command(config.text("command")), config.text("working_directory"));
    command.args(config.items("arguments").iter().filter_map(Value::as_str)).stdin(Stdio::null());
    if !directory.is_empty() {
        command.current_dir(context.path(directory)).env("PWD", context.absolute(directory));
    }
    command
}
