//! Wall time and memory, for the engine and its peer in turns.

use crate::Result;
use crate::options::Options;
use crate::trial::{Cost, PHASES, Trial};
use crate::workloads::Workload;

pub fn report(options: &Options) -> Result<()> {
    let beside = if options.peer.is_some() { "    peer s  peer MiB  speed-up" } else { "" };
    println!("workload  phase        seconds       MiB{beside}");
    let mut speed_ups = Vec::new();
    for workload in &options.workloads {
        let costs = measure(workload, options)?;
        for (phase, (name, _)) in PHASES.iter().enumerate() {
            let medians: Vec<Cost> = costs.iter().map(|engine| median(&engine[phase])).collect();
            print!("{:10}{name:10}", workload.name);
            for cost in &medians {
                print!("{:10.3}{:10}", cost.wall.as_secs_f64(), cost.peak_bytes >> 20);
            }
            if let [ours, theirs] = medians[..] {
                let speed_up = theirs.wall.div_duration_f64(ours.wall);
                speed_ups.push(speed_up);
                print!("{speed_up:9.0}x");
            }
            println!();
        }
    }
    if !speed_ups.is_empty() {
        let mean = speed_ups.iter().map(|ratio| ratio.ln()).sum::<f64>() / speed_ups.len() as f64;
        println!("The geometric mean of the speed-ups is {:.0}.", mean.exp());
    }
    Ok(())
}

/// By engine, then by phase: the cost of each run.
fn measure(workload: &Workload, options: &Options) -> Result<Vec<[Vec<Cost>; PHASES.len()]>> {
    let engines: Vec<_> = [&options.engine].into_iter().chain(&options.peer).collect();
    let mut costs = vec![PHASES.map(|_| Vec::new()); engines.len()];
    let mut expected = None;
    for _ in 0..options.runs {
        for (engine, costs) in engines.iter().zip(&mut costs) {
            let trial = Trial::new(engine, workload, options.size)?;
            let mut results = Vec::new();
            for ((name, arguments), costs) in PHASES.iter().zip(costs) {
                costs.push(trial.run(&[], arguments)?);
                if matches!(*name, "apply" | "change") {
                    results.push(trial.results()?);
                }
            }
            if *expected.get_or_insert_with(|| results.clone()) != results {
                return Err(format!("{} has other results for {}", engine.display(), workload.name).into());
            }
        }
    }
    Ok(costs)
}

fn median(costs: &[Cost]) -> Cost {
    let mut costs = costs.to_vec();
    costs.sort_by_key(|cost| cost.wall);
    costs[costs.len() / 2]
}
