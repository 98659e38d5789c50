//! The command line.

use std::ops::Range;

use crate::Result;
use crate::engine::Engine;
use crate::recording::Recording;

pub const USAGE: &str = "\
Usage: differ expressions|graphs [OPTIONS] ENGINE PEER

  --seed N    Chooses the inputs (default 1).
  --count N   How many inputs to try (default 100).
  --first N   The number of the first input (default 0).
  --jobs N    How many engine processes may run at once (default 2).
  --shrink N  The most steps taken to make a find smaller (default 12).
  --keep DIR  Keeps the peer's answers on graphs there, so that the same command then runs only ENGINE.";

pub enum Subject {
    Expressions,
    Graphs,
}

pub struct Options {
    pub subject: Subject,
    pub seed: u64,
    /// The numbers of the inputs. An input depends on nothing but its number and the seed.
    pub inputs: Range<u64>,
    pub shrink_steps: u64,
    pub jobs: u64,
    pub recording: Recording,
    /// The engine under test, then its peer.
    pub engines: [Engine; 2],
}

impl Options {
    pub fn parse(arguments: &[String]) -> Result<Options> {
        let (mut seed, mut count, mut first, mut shrink_steps, mut jobs) = (1, 100, 0u64, 12, 2);
        let (mut words, mut recording) = (Vec::new(), Recording(None));
        let mut arguments = arguments.iter();
        while let Some(argument) = arguments.next() {
            let setting = match argument.as_str() {
                "--seed" => &mut seed,
                "--count" => &mut count,
                "--first" => &mut first,
                "--jobs" => &mut jobs,
                "--shrink" => &mut shrink_steps,
                "--keep" => {
                    recording.0 = Some(arguments.next().ok_or("--keep needs a folder")?.into());
                    continue;
                }
                option if option.starts_with('-') => return Err(format!("there is no option {option}").into()),
                word => {
                    words.push(word);
                    continue;
                }
            };
            let number = arguments.next().and_then(|text| text.parse().ok());
            *setting = number.ok_or_else(|| format!("{argument} needs a whole number"))?;
        }
        let [subject, engine, peer] = words[..] else {
            return Err("expected a subject and two executables".into());
        };
        let subject = match subject {
            "expressions" => Subject::Expressions,
            "graphs" => Subject::Graphs,
            other => return Err(format!("there is no subject {other:?}").into()),
        };
        if jobs == 0 {
            return Err("--jobs must be at least 1".into());
        }
        let end = first.checked_add(count).ok_or("--first plus --count is too large")?;
        Ok(Options {
            subject,
            seed,
            inputs: first..end,
            shrink_steps,
            jobs,
            recording,
            engines: [Engine::at(engine)?, Engine::at(peer)?],
        })
    }

    /// The command that tries one input again.
    pub fn command_for(&self, input: u64) -> String {
        let subject = match self.subject {
            Subject::Expressions => "expressions",
            Subject::Graphs => "graphs",
        };
        let ([engine, peer], seed) = (&self.engines, self.seed);
        format!(
            "cargo run -p terrane-differ --example differ -- {subject} --seed {seed} --first {input} --count 1 {engine} {peer}"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Options> {
        Options::parse(&line.split(' ').map(String::from).collect::<Vec<_>>())
    }

    #[test]
    fn the_command_for_a_find_selects_that_input() {
        let command = parse("graphs --seed 7 --count 50 a b").unwrap().command_for(31);
        let again = parse(command.split_once(" -- ").unwrap().1).unwrap();
        assert_eq!((again.seed, again.inputs), (7, 31..32));
    }

    #[test]
    fn bad_arguments_are_named() {
        let error = |line| parse(line).err().unwrap().to_string();
        assert_eq!(error("graphs --seed x a b"), "--seed needs a whole number");
        assert_eq!(error("graphs --fast a b"), "there is no option --fast");
        assert_eq!(error("plans a b"), "there is no subject \"plans\"");
    }
}
