//! Gives the same random input to two engines and reports where they differ.
//!
//! It drives executables as a user would and depends on no terrane crate, so it cannot share a fault with them.

mod difference;
mod engine;
mod expressions;
mod graphs;
mod known;
mod options;
mod parallel;
mod random;
mod recording;
mod round;
mod tally;

use std::process::ExitCode;

use options::{Options, Subject};

/// A failure of the tool itself, as opposed to a difference between the engines.
type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

fn main() -> ExitCode {
    match run() {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::from(1),
        Err(error) => {
            eprintln!("Error: {error}");
            ExitCode::from(2)
        }
    }
}

fn run() -> Result<bool> {
    let arguments = std::env::args_os().skip(1).map(|argument| argument.into_string());
    let arguments: Vec<String> =
        arguments.collect::<std::result::Result<_, _>>().map_err(|text| format!("{text:?} is not UTF-8"))?;
    let options = Options::parse(&arguments).map_err(|error| format!("{error}\n\n{}", options::USAGE))?;
    let tally = match options.subject {
        Subject::Expressions => expressions::run(&options)?,
        Subject::Graphs => graphs::run(&options)?,
    };
    print!("{tally}");
    Ok(tally.agrees())
}
