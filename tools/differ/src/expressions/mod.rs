//! Compares what two engines make of random expressions.

mod batch;
mod generate;
mod known;

use serde_json::Value;

use self::generate::{Expression, Grammar};
use crate::engine::CRASH;
use crate::options::Options;
use crate::random::Random;
use crate::tally::Tally;
use crate::{Result, difference, parallel};

const BATCH_SIZE: usize = 500;
const EXPRESSIONS_AT_ONCE: usize = 20_000;
/// How many smaller expressions one step of shrinking tries for each find.
const CANDIDATES: usize = 30;

struct Case {
    number: u64,
    expression: Expression,
    /// The engine's, then the peer's.
    answers: [Value; 2],
}

pub fn run(options: &Options) -> Result<Tally> {
    let (grammar, mut tally) = (Grammar::load(), Tally::default());
    let mut numbers = options.inputs.clone().peekable();
    while numbers.peek().is_some() {
        let generate = |number| (number, grammar.expression(&mut Random::new(options.seed, number)));
        let mut cases = evaluate(options, numbers.by_ref().take(EXPRESSIONS_AT_ONCE).map(generate).collect())?;
        cases.iter().for_each(|case| case.count(&mut tally));
        cases.retain(Case::differs);
        // Only the smallest form shows the kind: `try` hides an error, and a large expression calls much else.
        for case in shrink(options, &grammar, cases)? {
            match known::in_expression(&case.expression.to_string(), &case.answers) {
                Some(kind) => tally.known(kind),
                None => {
                    tally.unlisted();
                    println!("=== Expression {}: {}", case.number, case.expression);
                    let [engine, peer] = &case.answers;
                    difference::between(engine, peer).iter().for_each(|difference| print!("{difference}"));
                    println!("--- Again: {}\n", options.command_for(case.number));
                }
            }
        }
    }
    Ok(tally)
}

fn evaluate(options: &Options, inputs: Vec<(u64, Expression)>) -> Result<Vec<Case>> {
    let texts: Vec<String> = inputs.iter().map(|(_, expression)| expression.to_string()).collect();
    let batches: Vec<&[String]> = texts.chunks(BATCH_SIZE).collect();
    let [engine, peer] = &options.engines;
    let both = |texts: &&[String]| Ok(batch::evaluate(engine, texts)?.into_iter().zip(batch::evaluate(peer, texts)?));
    let answers = parallel::map(options.jobs, &batches, both)?.into_iter().flatten();
    let case = |((number, expression), answers): (_, (_, _))| Case { number, expression, answers: answers.into() };
    Ok(inputs.into_iter().zip(answers).map(case).collect())
}

/// Shrinks all cases in step, so that they share plans.
fn shrink(options: &Options, grammar: &Grammar, mut open: Vec<Case>) -> Result<Vec<Case>> {
    let mut done = Vec::new();
    for _ in 0..options.shrink_steps {
        let candidates = open.iter().flat_map(|case| {
            let smaller = grammar.smaller(&case.expression);
            let stride = smaller.len().div_ceil(CANDIDATES).max(1);
            smaller.into_iter().step_by(stride).map(|expression| (case.number, expression))
        });
        let mut smaller = evaluate(options, candidates.collect())?;
        smaller.retain(Case::differs);
        smaller.dedup_by_key(|case| case.number);
        done.extend(open.into_iter().filter(|case| smaller.iter().all(|other| other.number != case.number)));
        open = smaller;
    }
    done.extend(open);
    done.sort_by_key(|case| case.number);
    Ok(done)
}

impl Case {
    /// Two errors agree whatever they say, unless the engine crashed.
    fn differs(&self) -> bool {
        let [engine, peer] = &self.answers;
        match (engine["error"].as_str(), peer["error"].as_str()) {
            (Some(error), Some(_)) => error.starts_with(CRASH),
            _ => engine != peer,
        }
    }

    fn count(&self, tally: &mut Tally) {
        let peer = &self.answers[1];
        tally.cover("expressions");
        if peer.get("error").is_some() {
            return tally.cover("expressions that the peer refuses");
        }
        for part in ["unknown", "sensitive"].into_iter().filter(|part| peer[part].to_string().contains("true")) {
            tally.cover(format!("results with {part} parts"));
        }
    }
}
