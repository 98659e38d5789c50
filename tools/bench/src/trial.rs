//! One workload in a new folder, and the commands that take it through its life.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::Result;
use crate::workloads::Workload;

/// The name and the arguments of each phase, in order.
pub const PHASES: [(&str, &[&str]); 6] = [
    ("validate", &["validate"]),
    ("plan", &["plan", "-out=plan"]),
    ("apply", &["apply", "plan"]),
    ("replan", &["plan", "-detailed-exitcode"]),
    ("change", &["apply", "-auto-approve", "-var=revision=2"]),
    ("destroy", &["destroy", "-auto-approve"]),
];

pub struct Trial<'a> {
    engine: &'a Path,
    folder: TempDir,
}

#[derive(Clone, Copy)]
pub struct Cost {
    pub wall: Duration,
    pub peak_bytes: u64,
}

impl<'a> Trial<'a> {
    pub fn new(engine: &'a Path, workload: &Workload, size: usize) -> Result<Trial<'a>> {
        let trial = Trial { engine, folder: TempDir::with_prefix("bench-")? };
        let variables = format!("variable \"size\" {{ default = {size} }}\nvariable \"revision\" {{ default = 1 }}\n");
        for (name, text) in (workload.files)(size).into_iter().chain([("variables.tf", variables)]) {
            let path = trial.path(name);
            fs::create_dir_all(path.parent().unwrap_or(&path))?;
            fs::write(path, text)?;
        }
        trial.run(&[], &["init"])?;
        Ok(trial)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Runs the engine, under the program `wrapper` if there is one.
    pub fn run(&self, wrapper: &[&str], arguments: &[&str]) -> Result<Cost> {
        let mut words = wrapper.iter().map(Path::new).chain([self.engine]);
        let program = words.next().unwrap_or(self.engine);
        let log = File::create(self.path("log"))?;
        let mut command = Command::new(program);
        command.args(words).args(arguments).current_dir(&self.folder).env("CHECKPOINT_DISABLE", "1");
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);

        let start = Instant::now();
        let child = command.spawn().map_err(|error| format!("cannot run {}: {error}", program.display()))?;
        let (succeeded, peak_bytes) = wait(child.id())?;
        let wall = start.elapsed();
        if !succeeded {
            let log = self.log()?;
            let end = &log[log.floor_char_boundary(log.len().saturating_sub(1500))..];
            return Err(format!("{} {} failed:\n{end}", self.engine.display(), arguments.join(" ")).into());
        }
        Ok(Cost { wall, peak_bytes })
    }

    fn log(&self) -> io::Result<String> {
        fs::read_to_string(self.path("log"))
    }

    /// What shows that two engines did the same work: the digest, and the addresses in the state.
    pub fn results(&self) -> Result<Vec<String>> {
        let mut lines = Vec::new();
        for arguments in [&["output", "-raw", "digest"][..], &["state", "list"]] {
            self.run(&[], arguments)?;
            lines.extend(self.log()?.lines().map(str::to_owned));
        }
        lines.sort();
        Ok(lines)
    }
}

/// Whether a child succeeded, and the most memory that it held. The standard library tells only the first.
#[allow(unsafe_code)]
fn wait(child: u32) -> io::Result<(bool, u64)> {
    // SAFETY: `rusage` holds only numbers, so zeros are valid.
    let (mut status, mut usage) = (0, unsafe { std::mem::zeroed::<libc::rusage>() });
    // SAFETY: Both pointers are valid for the call.
    if unsafe { libc::wait4(child as libc::pid_t, &mut status, 0, &mut usage) } < 0 {
        return Err(io::Error::last_os_error());
    }
    let unit = if cfg!(target_os = "macos") { 1 } else { 1024 };
    Ok((status == 0, usage.ru_maxrss as u64 * unit))
}
