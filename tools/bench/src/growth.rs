//! Whether work grows linearly. It counts instructions, which do not depend on what else the machine does.

use std::fs;

use crate::Result;
use crate::options::Options;
use crate::trial::{PHASES, Trial};
use crate::workloads::Workload;

const FACTOR: usize = 4;

/// How much more than `FACTOR` times the work is allowed, since sorting and searching are not quite linear.
const ALLOWANCE: f64 = 1.15;

const COUNTER: [&str; 4] = ["valgrind", "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=counts"];

pub fn check(options: &Options) -> Result<()> {
    let sizes = [options.size, options.size * FACTOR];
    println!("Millions of instructions, by size\nworkload  phase     {:10}{:10}    growth", sizes[0], sizes[1]);
    let mut too_steep = Vec::new();
    for workload in &options.workloads {
        let (small, large) = (count(options, workload, sizes[0])?, count(options, workload, sizes[1])?);
        for ((phase, _), (small, large)) in PHASES.iter().zip(small.into_iter().zip(large)) {
            let growth = large / small;
            println!("{:10}{phase:10}{:10.0}{:10.0}{growth:9.2}x", workload.name, small / 1e6, large / 1e6);
            too_steep.extend((growth > FACTOR as f64 * ALLOWANCE).then(|| format!("{} {phase}", workload.name)));
        }
    }
    if too_steep.is_empty() { Ok(()) } else { Err(format!("not linear: {}", too_steep.join(", ")).into()) }
}

/// The instructions of each phase.
fn count(options: &Options, workload: &Workload, size: usize) -> Result<Vec<f64>> {
    let trial = Trial::new(&options.engine, workload, size)?;
    let instructions = |(_, arguments): &(&str, &[&str])| {
        trial.run(&COUNTER, arguments)?;
        let counts = fs::read_to_string(trial.path("counts"))?;
        let total = counts.lines().find_map(|line| line.strip_prefix("summary: ")?.trim().parse().ok());
        Ok(total.ok_or("valgrind gave no total")?)
    };
    PHASES.iter().map(instructions).collect()
}
