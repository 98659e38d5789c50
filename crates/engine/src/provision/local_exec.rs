//! The `local-exec` provisioner.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use terrane_os::Context;
use terrane_provider::remote::{Failure, Observer};
use terrane_schema::{Attribute, Block};
use terrane_value::{Type, Value};

use super::argument::text;

/// How many of the last lines an error repeats.
const TAIL_LINES: usize = 20;

pub static SCHEMA: LazyLock<Block> = LazyLock::new(|| {
    Block::of_attributes([
        ("command", Attribute::required(Type::String)),
        ("interpreter", Attribute::optional(Type::list(Type::String))),
        ("working_dir", Attribute::optional(Type::String)),
        ("environment", Attribute::optional(Type::map(Type::String))),
        ("quiet", Attribute::optional(Type::Bool)),
    ])
});

pub fn run(context: &Context, config: &Value, observer: &dyn Observer) -> Result<(), Failure> {
    let Some(script) = text(config, "command").filter(|_| config.is_wholly_known()) else {
        return Err(Failure::new("The command is empty, or an argument is unknown."));
    };
    let interpreter = config.get("interpreter").and_then(Value::elements).unwrap_or_default();
    let mut words: Vec<&str> = interpreter.iter().filter_map(Value::as_str).collect();
    if words.is_empty() {
        words = vec!["/bin/sh", "-c"];
    }
    words.push(script);

    let mut command = context.command(words[0]);
    command
        .args(&words[1..])
        .current_dir(context.path(text(config, "working_dir").unwrap_or(".")))
        .stdin(Stdio::null());
    let environment = config.get("environment").and_then(Value::entries).unwrap_or_default();
    command.envs(environment.iter().filter_map(|(name, value)| Some((name.as_str(), value.as_str()?))));

    let quiet = config.get("quiet").and_then(Value::as_bool) == Some(true);
    let heading = if quiet { "Executing: (hidden by `quiet`)".to_owned() } else { format!("Executing: {words:?}") };
    observer.line(&heading);
    let mut tail = VecDeque::new();
    let status = execute(command, observer, |line| {
        observer.line(&line);
        tail.push_back(line);
        tail.drain(..tail.len().saturating_sub(TAIL_LINES));
    });
    let reason = match status {
        Ok(status) if status.success() => return Ok(()),
        Ok(status) => format!("The command ended with {status}."),
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
            format!("The command could not be run. {}", terrane_diag::no_thread(error).detail)
        }
        Err(error) => format!("The command could not be run: {error}. Check `interpreter` and `working_dir`."),
    };
    tail.push_front(heading);
    Err(Failure::new(reason).with(Vec::from(tail).join("\n")))
}

/// Passes on the lines of both output streams, in the order in which they were written.
fn execute(mut command: Command, observer: &dyn Observer, mut line: impl FnMut(String)) -> io::Result<ExitStatus> {
    let (reader, writer) = io::pipe()?;
    // First, so that no command runs if there is no thread to watch it.
    let (sender, lines) = mpsc::channel();
    std::thread::Builder::new()
        .spawn(move || BufReader::new(reader).split(b'\n').map_while(Result::ok).try_for_each(|it| sender.send(it)))?;

    let mut child = command.stdout(writer.try_clone()?).stderr(writer).spawn()?;
    // It holds our ends of the pipe, which would keep the reader from ever seeing the end.
    drop(command);
    while !observer.is_interrupted() {
        match lines.recv_timeout(Duration::from_millis(50)) {
            Ok(bytes) => line(String::from_utf8_lossy(&bytes).trim_end_matches('\r').to_owned()),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => match child.try_wait()? {
                Some(status) => return Ok(status),
                None => std::thread::sleep(Duration::from_millis(2)),
            },
        }
    }
    child.kill()?;
    child.wait()
}
