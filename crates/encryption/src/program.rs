//! Runs an external key provider or method: it prints a header line, reads JSON, and prints JSON.

use std::io::ErrorKind;
use std::process::Output;
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use terrane_os::{Capture, Context, Errors};

/// As in tofu.
const TIMEOUT: Duration = Duration::from_secs(60);

/// Of the program's standard error, in characters.
const MAX_QUOTE: usize = 2000;

/// What is cut short here fails as JSON.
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

pub(crate) struct Program {
    /// Its name, then its arguments.
    pub words: Vec<String>,
    pub context: Context,
}

impl Program {
    /// No error shows the program's arguments or its standard output, which may hold keys.
    pub fn call<T: DeserializeOwned>(&self, magic: &str, input: &[u8], terminal: Terminal) -> Result<T, String> {
        let failed = |what: String| self.failure(&what);
        let output = self.run(input, terminal).map_err(failed)?;
        let (first, rest) = output.split_at(output.iter().position(|&byte| byte == b'\n').unwrap_or(output.len()));
        match serde_json::from_slice::<Header>(first).ok().filter(|header| header.magic == magic) {
            Some(Header { version: 1, .. }) => {}
            Some(Header { version, .. }) => {
                return Err(failed(format!("speaks version {version}, and terrane only 1")));
            }
            None => return Err(failed(format!("did not begin with the line {{\"magic\":\"{magic}\",\"version\":1}}"))),
        }
        T::deserialize(&mut serde_json::Deserializer::from_slice(rest)).map_err(|error| {
            let (line, column) = (error.line(), error.column());
            failed(format!("gave an answer that breaks the protocol at line {line}, column {column}"))
        })
    }

    pub fn failure(&self, what: &str) -> String {
        format!("the program {:?} {what}", self.words[0])
    }

    fn run(&self, input: &[u8], terminal: Terminal) -> Result<Vec<u8>, String> {
        let mut command = self.context.command(&self.words[0]);
        command.args(&self.words[1..]);
        if terminal == Terminal::Detached {
            terrane_os::in_own_group(&mut command);
        }
        let (input, errors) = (Some(input), Errors::KeptOnFailure);
        let capture = Capture { input, errors, max_bytes: MAX_OUTPUT_BYTES, patience: TIMEOUT, ..Capture::default() };
        let Output { status, stdout, stderr } = capture.run(command).map_err(|error| match error.kind() {
            ErrorKind::TimedOut => format!("did not end within {} seconds", TIMEOUT.as_secs()),
            _ => format!("cannot be started: {error}"),
        })?;
        if status.success() {
            return Ok(stdout);
        }
        let said: String = String::from_utf8_lossy(&stderr).trim().chars().take(MAX_QUOTE).collect();
        Err(if said.is_empty() { format!("failed ({status})") } else { format!("failed ({status}) and said {said:?}") })
    }
}
