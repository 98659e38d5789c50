//! `local_command`, which runs a program and gives its output.

use std::io::{self, Read, Write};
use std::process::{Child, Stdio};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use terrane_os::Context;
use terrane_provider::Problem;
use terrane_schema::{Attribute, Block};
use terrane_value::{Path, Type, Value};

use super::lossy_text;
use crate::host::{Draft, Fields, Outcome, Source, Stop, string_list};

const LONGEST_PAUSE: Duration = Duration::from_millis(20);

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
        let cannot_run = |error: io::Error| failure(format!("cannot be run: {error}."));
        let mut child = start(&self.0, config).map_err(cannot_run)?;
        let readers = attend(&mut child, config).inspect_err(|_| _ = child.kill().and_then(|()| child.wait()));
        let readers = readers.map_err(cannot_run)?;
        let mut pause = Duration::from_micros(100);
        let status = loop {
            if let Some(status) = child.try_wait().map_err(cannot_run)?
                && readers.iter().all(JoinHandle::is_finished)
            {
                break status;
            }
            stop.sleep(pause).inspect_err(|_| _ = child.kill().and_then(|()| child.wait()))?;
            pause = LONGEST_PAUSE.min(pause * 2);
        };
        let [stdout, stderr] = readers.map(|reader| reader.join().expect("reading a pipe does not panic"));
        let (stdout, stderr) = (stdout.map_err(cannot_run)?, stderr.map_err(cannot_run)?);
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

fn start(context: &Context, config: &Value) -> io::Result<Child> {
    let mut command = context.command(config.text("command"));
    command.args(config.items("arguments").iter().filter_map(Value::as_str));
    let directory = config.text("working_directory");
    if !directory.is_empty() {
        command.current_dir(context.path(directory)).env("PWD", super::absolute(context, directory));
    }
    command.stdin(if config.field("stdin").is_null() { Stdio::null() } else { Stdio::piped() });
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()
}

/// Starts the threads that write its input, and read its output and its errors.
fn attend(child: &mut Child, config: &Value) -> io::Result<[JoinHandle<io::Result<String>>; 2]> {
    let readers = [collect(child.stdout.take())?, collect(child.stderr.take())?];
    if let Some((mut pipe, input)) = child.stdin.take().zip(config.field("stdin").as_name().cloned()) {
        // A program is free to leave its input unread.
        thread::Builder::new().spawn(move || _ = pipe.write_all(input.as_bytes()))?;
    }
    Ok(readers)
}

/// The thread is not scoped, so that an interrupt need not wait for whatever else holds the pipe open.
fn collect(pipe: Option<impl Read + Send + 'static>) -> io::Result<JoinHandle<io::Result<String>>> {
    thread::Builder::new().spawn(move || {
        let mut bytes = Vec::new();
        pipe.map_or(Ok(0), |mut pipe| pipe.read_to_end(&mut bytes)).map(|_| lossy_text(&bytes))
    })
}
