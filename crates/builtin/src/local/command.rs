//! `local_command`, which runs a program and gives its output.

use std::io::ErrorKind;
use std::process::{self, Stdio};

use terrane_os::{Capture, Context};
use terrane_provider::Problem;
use terrane_schema::{Attribute, Block};
use terrane_value::{Path, Type, Value};

use super::lossy_text;
use crate::host::{Draft, Fields, Outcome, Source, Stop, string_list};

pub(super) struct Command(pub Context);

impl Source for Command {
    fn block(&self) -> Block {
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
    }

    fn is_instant(&self) -> bool {
        false
    }

    fn read(&self, config: &Value, stop: &Stop) -> Outcome {
        // Messages leave out the arguments, which may be sensitive.
        let failure = |what: String| {
            Problem::error("Command failed", format!("{} {what}", config.text("command")))
                .at(Path::attribute("command"))
        };
        let input = config.field("stdin").as_str().map(str::as_bytes);
        let capture = Capture { input, is_interrupted: &|| stop.is_raised(), ..Capture::default() };
        let output = capture.run(self.described_by(config)).map_err(|error| match error.kind() {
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
}

impl Command {
    fn described_by(&self, config: &Value) -> process::Command {
        let (mut command, directory) = (self.0.command(config.text("command")), config.text("working_directory"));
        command.args(config.items("arguments").iter().filter_map(Value::as_str)).stdin(Stdio::null());
        if !directory.is_empty() {
            command.current_dir(self.0.path(directory)).env("PWD", self.0.absolute(directory));
        }
        command
    }
}
