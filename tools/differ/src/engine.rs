//! Runs an engine's executable in a scratch folder and reads what it prints.

use std::path::PathBuf;
use std::process::{Command, Output, Stdio};
use std::{fmt, fs};

use serde_json::Value;
use tempfile::TempDir;

use crate::Result;

pub struct Engine {
    program: PathBuf,
}

/// An error that an engine reported.
#[derive(Clone, Debug, Default)]
pub struct Fault {
    pub file: String,
    pub line: usize,
    pub message: String,
}

impl From<&Value> for Fault {
    /// From `[file, line, message]`.
    fn from(list: &Value) -> Fault {
        let text = |at: usize| list[at].as_str().unwrap_or_default().to_owned();
        Fault { file: text(0), line: list[1].as_u64().unwrap_or(0) as usize, message: text(2) }
    }
}

/// A folder in which one engine works. It is deleted when dropped.
pub struct Folder<'a> {
    engine: &'a Engine,
    root: TempDir,
}

impl Engine {
    /// A bare name is left for `PATH` to resolve; a path must hold in any folder.
    pub fn at(program: &str) -> Result<Engine> {
        Ok(Engine { program: if program.contains('/') { std::path::absolute(program)? } else { program.into() } })
    }

    pub fn folder(&self) -> Result<Folder<'_>> {
        Ok(Folder { engine: self, root: TempDir::with_prefix("differ-")? })
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.program.display().fmt(f)
    }
}

impl Folder<'_> {
    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        let path = self.root.path().join(name);
        fs::create_dir_all(path.parent().unwrap_or(self.root.path()))?;
        Ok(fs::write(path, text)?)
    }

    pub fn read_json(&self, name: &str) -> Result<Value> {
        Ok(serde_json::from_slice(&fs::read(self.root.path().join(name))?)?)
    }

    /// Runs a command with `-json`. The list is empty exactly if the command succeeded.
    pub fn run(&self, command: &str, arguments: &[&str]) -> Result<Vec<Fault>> {
        let output = self.execute(command, arguments)?;
        if output.status.success() {
            return Ok(Vec::new());
        }
        let mut faults: Vec<Fault> = String::from_utf8_lossy(&output.stdout).lines().filter_map(fault_in).collect();
        // Any other exit code than 1 is a crash, whatever was reported before it.
        if faults.is_empty() || output.status.code() != Some(1) {
            faults = vec![crash(&output)];
        }
        Ok(faults)
    }

    /// Plans into the file `plan` and gives that plan as JSON, or else the errors.
    pub fn plan(&self, flags: &[&str]) -> Result<std::result::Result<Value, Vec<Fault>>> {
        let faults = self.run("plan", &[&["-input=false", "-out=plan"], flags].concat())?;
        if !faults.is_empty() {
            return Ok(Err(faults));
        }
        let output = self.execute("show", &["plan"])?;
        Ok(serde_json::from_slice(&output.stdout).map_err(|_| vec![crash(&output)]))
    }

    fn execute(&self, command: &str, arguments: &[&str]) -> Result<Output> {
        let mut process = Command::new(&self.engine.program);
        process.args([command, "-json"]).args(arguments).current_dir(self.root.path()).stdin(Stdio::null());
        Ok(process.output().map_err(|error| format!("cannot run {}: {error}", self.engine))?)
    }
}

fn fault_in(line: &str) -> Option<Fault> {
    if !line.contains("\"error\"") {
        return None;
    }
    let event: Value = serde_json::from_str(line).ok()?;
    let diagnostic = &event["diagnostic"];
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    (diagnostic["severity"] == "error").then(|| Fault {
        file: text(&diagnostic["range"]["filename"]),
        line: diagnostic["range"]["start"]["line"].as_u64().unwrap_or(0) as usize,
        message: format!("{}: {}", text(&diagnostic["summary"]), text(&diagnostic["detail"])),
    })
}

fn crash(output: &Output) -> Fault {
    let said: String = String::from_utf8_lossy(&output.stderr).chars().take(1500).collect();
    Fault { message: format!("{CRASH} ({}): {said}", output.status), ..Fault::default() }
}

/// Opens the message of a run that ended without an answer.
pub const CRASH: &str = "no answer";
