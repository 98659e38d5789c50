//! A temporary folder with a configuration, and the binary run in it with a clean environment.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value as Json;
pub use terrane_testprovider::wait_until;

pub struct Stack {
    folder: tempfile::TempDir,
}

/// A command that has ended. Each check returns it, so that checks can be chained.
#[derive(Debug)]
pub struct Ran {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// A command that is still running. It is killed if the test ends first.
pub struct Running {
    child: Child,
    stdout: Option<BufReader<ChildStdout>>,
    seen: String,
}

impl Stack {
    /// With this text as `main.tf`.
    pub fn new(main: &str) -> Stack {
        let stack = Stack::empty();
        stack.write("main.tf", main);
        stack
    }

    pub fn empty() -> Stack {
        Stack { folder: tempfile::tempdir().unwrap() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) -> &Stack {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn exists(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    /// The names in the folder, in order.
    pub fn files(&self) -> Vec<String> {
        let entries = fs::read_dir(self.folder.path()).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Waits for a running command to create a file.
    pub fn wait_for(&self, name: &str) {
        wait_until(name, || self.exists(name));
    }

    /// The line is split as a shell would. Words like `NAME=value` at its start set the environment.
    pub fn start(&self, line: &str) -> Running {
        self.start_writing_to(line, Stdio::piped)
    }

    /// `output` gives standard output, and then standard error.
    pub fn start_writing_to(&self, line: &str, output: impl Fn() -> Stdio) -> Running {
        let words = shell_words::split(line).unwrap();
        let settings = words.iter().take_while(|word| !word.starts_with('-') && word.contains('=')).count();
        let mut child = Command::new(env!("CARGO_BIN_EXE_terrane"))
            .current_dir(self.folder.path())
            .env_clear()
            .env("HOME", self.folder.path())
            .envs(terrane_loopback::OFFLINE)
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .envs(words[..settings].iter().filter_map(|word| word.split_once('=')))
            .args(&words[settings..])
            .stdin(Stdio::piped())
            .stdout(output())
            .stderr(output())
            .spawn()
            .unwrap();
        Running { stdout: child.stdout.take().map(BufReader::new), child, seen: String::new() }
    }

    pub fn run(&self, line: &str) -> Ran {
        self.start(line).finish()
    }

    pub fn run_with_input(&self, line: &str, input: &str) -> Ran {
        let mut running = self.start(line);
        running.type_in(input);
        running.finish()
    }

    /// Runs a command that must succeed.
    #[track_caller]
    pub fn ok(&self, line: &str) -> Ran {
        self.run(line).exits(0)
    }

    /// Runs a command that must exit with 1.
    #[track_caller]
    pub fn fails(&self, line: &str) -> Ran {
        self.run(line).exits(1)
    }

    #[track_caller]
    pub fn apply(&self) -> Ran {
        self.ok("apply -init -auto-approve")
    }

    /// The addresses in the state.
    #[track_caller]
    pub fn instances(&self) -> Vec<String> {
        self.ok("state list").stdout.lines().map(Into::into).collect()
    }

    #[track_caller]
    pub fn output(&self, name: &str) -> Json {
        self.ok(&format!("output -json {name}")).json()
    }
}

impl Running {
    pub fn type_in(&mut self, input: &str) {
        // The command may have ended without reading.
        let _ = self.child.stdin.as_mut().unwrap().write_all(input.as_bytes());
    }

    /// Reads standard output as far as a line that has this text.
    #[track_caller]
    pub fn wait_for_line(&mut self, text: &str) {
        while !self.seen.contains(text) {
            let length = self.stdout.as_mut().unwrap().read_line(&mut self.seen).unwrap();
            assert!(length > 0, "the output ended without {text:?}:\n{}", self.seen);
        }
    }

    pub fn close_stdout(&mut self) {
        self.stdout = None;
    }

    pub fn id(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.id(), signal).unwrap();
    }

    /// Waits for the end and leaves standard input open.
    pub fn wait(&mut self) -> Option<i32> {
        let _open = self.child.stdin.take();
        self.child.wait().unwrap().code()
    }

    pub fn finish(mut self) -> Ran {
        self.child.stdin = None;
        let mut errors = self.child.stderr.take().unwrap();
        let stderr = std::thread::spawn(move || std::io::read_to_string(&mut errors).unwrap());
        if let Some(stdout) = &mut self.stdout {
            stdout.read_to_string(&mut self.seen).unwrap();
        }
        Ran { code: self.wait(), stdout: std::mem::take(&mut self.seen), stderr: stderr.join().unwrap() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Ran {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    /// On standard output or standard error.
    #[track_caller]
    pub fn says(self, text: &str) -> Ran {
        assert!(self.mentions(text), "no {text:?} in:\n{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Ran {
        assert!(!self.mentions(text), "{text:?} in:\n{}\n{}", self.stdout, self.stderr);
        self
    }

    fn mentions(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }

    #[track_caller]
    pub fn json(&self) -> Json {
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// The `-json` stream. Every line must be an event.
    #[track_caller]
    pub fn events(&self) -> Vec<Json> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}
