//! Takes generated configurations through their life, and reports what each command costs.

mod growth;
mod options;
mod speed;
mod trial;
mod workloads;

use std::process::ExitCode;

use options::{Options, Subject};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    let outcome = Options::parse(std::env::args().skip(1)).and_then(|options| match options.subject {
        Subject::Speed => speed::report(&options),
        Subject::Growth => growth::check(&options),
    });
    outcome.map_or_else(
        |error| {
            eprintln!("Error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
