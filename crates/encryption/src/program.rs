//! Runs an external key provider or method: it prints a header line, reads JSON, and prints JSON.

use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde::de::DeserializeOwned;

/// As in tofu.
const TIMEOUT: Duration = Duration::from_secs(60);

/// Of the program's standard error, in characters.
const MAX_QUOTE: usize = 2000;

const MAX_OUTPUT_BYTES: u64 = 4 << 30;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Terminal {
    /// It may ask for a PIN, and Ctrl-C ends it.
    Shared,
    /// Ctrl-C must not end a program that is saving the state.
    Detached,
}

#[derive(Deserialize)]
struct Header {
    magic: String,
    version: u32,
}

/// No error shows the program's arguments or its standard output, which may hold keys.
pub(crate) fn call<T: DeserializeOwned>(
    command: &[String],
    magic: &str,
    input: Vec<u8>,
    terminal: Terminal,
) -> Result<T, String> {
    let failed = |what: String| format!("the program {:?} {what}", command[0]);
    let output = run(command, input, terminal).map_err(failed)?;
    let (first, rest) = output.split_at(output.iter().position(|&byte| byte == b'\n').unwrap_or(output.len()));
    match serde_json::from_slice::<Header>(first).ok().filter(|header| header.magic == magic) {
        Some(Header { version: 1, .. }) => {}
        Some(Header { version, .. }) => return Err(failed(format!("speaks version {version}, and terrane only 1"))),
        None => return Err(failed(format!("did not begin with the line {{\"magic\":\"{magic}\",\"version\":1}}"))),
    }
    T::deserialize(&mut serde_json::Deserializer::from_slice(rest)).map_err(|error| {
        failed(format!("gave an answer that breaks the protocol at line {}, column {}", error.line(), error.column()))
    })
}

fn run(command: &[String], input: Vec<u8>, terminal: Terminal) -> Result<Vec<u8>, String> {
    let mut program = Command::new(&command[0]);
    program.args(&command[1..]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    if terminal == Terminal::Detached {
        program.process_group(0);
    }
    let mut child = program.spawn().map_err(|error| format!("cannot be started: {error}"))?;
    let attend = || {
        let readers = (collect(child.stdout.take())?, collect(child.stderr.take())?);
        // A program that needs no input may end without reading it.
        let write = |mut stdin: ChildStdin| thread::Builder::new().spawn(move || stdin.write_all(&input));
        child.stdin.take().map(write).transpose().map(|_| readers)
    };
    let (output, errors) = attend().map_err(|error| {
        let _ = child.kill().and_then(|()| child.wait());
        format!("cannot be read for want of a thread: {error}")
    })?;
    let deadline = Instant::now() + TIMEOUT;
    let left = || deadline.saturating_duration_since(Instant::now());
    let ended = output.recv_timeout(left()).ok().and_then(|output| Some((output, wait(&mut child, deadline)?)));
    let Some((output, status)) = ended else {
        let _ = child.kill().and_then(|()| child.wait());
        return Err(format!("did not end within {} seconds", TIMEOUT.as_secs()));
    };
    if status.success() {
        return Ok(output);
    }
    let errors = errors.recv_timeout(left()).unwrap_or_default();
    let said: String = String::from_utf8_lossy(&errors).trim().chars().take(MAX_QUOTE).collect();
    Err(if said.is_empty() { format!("failed ({status})") } else { format!("failed ({status}) and said {said:?}") })
}

fn collect(pipe: Option<impl Read + Send + 'static>) -> std::io::Result<Receiver<Vec<u8>>> {
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || {
        let mut bytes = Vec::new();
        // What is cut short here fails as JSON.
        let _ = pipe.map(|pipe| pipe.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes));
        sender.send(bytes)
    })?;
    Ok(receiver)
}

fn wait(child: &mut Child, deadline: Instant) -> Option<ExitStatus> {
    while Instant::now() < deadline {
        match child.try_wait().ok()? {
            Some(status) => return Some(status),
            None => thread::sleep(Duration::from_millis(1)),
        }
    }
    None
}
