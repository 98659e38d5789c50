//! The command line.

use std::path::PathBuf;
use std::process::Command;

use crate::Result;
use crate::workloads::{WORKLOADS, Workload};

const USAGE: &str = "\
Usage: cargo benchmark [speed|growth] [OPTIONS]

  speed            Times each command. This is the default.
  growth           Counts instructions at two sizes with valgrind, and fails unless they grow linearly.
  --vs PEER        Also times this engine, such as tofu, and checks that its results are the same.
  --engine PATH    The engine to measure (default: a release build, which is made first).
  --workload NAME  Only this workload. May be repeated.
  --size N         About how many instances or records a workload has (default 1000).
  --runs N         Reports the median of so many runs (default 3).";

pub enum Subject {
    Speed,
    Growth,
}

pub struct Options {
    pub subject: Subject,
    pub engine: PathBuf,
    pub peer: Option<PathBuf>,
    pub workloads: Vec<&'static Workload>,
    pub size: usize,
    pub runs: usize,
}

impl Options {
    pub fn parse(mut arguments: impl Iterator<Item = String>) -> Result<Options> {
        let (mut subject, mut engine, mut peer, mut workloads) = (Subject::Speed, None, None, Vec::new());
        let (mut size, mut runs) = (1000, 3);
        while let Some(argument) = arguments.next() {
            let mut value = || arguments.next().ok_or_else(|| format!("{argument} needs a value"));
            match argument.as_str() {
                "speed" => subject = Subject::Speed,
                "growth" => subject = Subject::Growth,
                "--engine" => engine = Some(program(&value()?)?),
                "--vs" => peer = Some(program(&value()?)?),
                "--workload" => workloads.push(workload(&value()?)?),
                "--size" => size = positive(&value()?)?,
                "--runs" => runs = positive(&value()?)?,
                other => return Err(format!("there is no option {other}\n\n{USAGE}").into()),
            }
        }
        if workloads.is_empty() {
            workloads.extend(WORKLOADS);
        }
        Ok(Options { subject, engine: engine.map_or_else(release_build, Ok)?, peer, workloads, size, runs })
    }
}

/// A bare name is left for `PATH` to resolve; a path must hold in any folder.
fn program(name: &str) -> Result<PathBuf> {
    Ok(if name.contains('/') { std::path::absolute(name)? } else { name.into() })
}

fn positive(text: &str) -> Result<usize> {
    Ok(text.parse().ok().filter(|&number| number > 0).ok_or_else(|| format!("{text} is not a whole number above 0"))?)
}

fn workload(name: &str) -> Result<&'static Workload> {
    let names = || WORKLOADS.iter().map(|it| it.name).collect::<Vec<_>>().join(", ");
    Ok(WORKLOADS.iter().find(|it| it.name == name).ok_or_else(|| format!("the workloads are {}", names()))?)
}

fn release_build() -> Result<PathBuf> {
    if !Command::new(env!("CARGO")).args(["build", "--release", "--package", "terrane"]).status()?.success() {
        return Err("the release build failed".into());
    }
    // This program is `PROFILE/examples/bench` in cargo's target folder.
    let this = std::env::current_exe()?;
    Ok(this.ancestors().nth(3).ok_or("this program is outside cargo's target folder")?.join("release/terrane"))
}
