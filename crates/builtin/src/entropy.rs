//! Randomness from the operating system, fit for passwords.

use terrane_provider::Problem;
use uuid::Uuid;

use crate::host::Outcome;

pub(crate) fn fill(bytes: &mut [u8]) -> Outcome<()> {
    getrandom::fill(bytes)
        .map_err(|error| Problem::error("No random numbers", format!("The system gave none: {error}.")))
}

pub(crate) fn array<const N: usize>() -> Outcome<[u8; N]> {
    let mut bytes = [0; N];
    fill(&mut bytes).map(|()| bytes)
}

/// Sixteen random bytes in the form of a UUID, without the bits that would give it a version.
pub(crate) fn unversioned_uuid() -> Outcome<Uuid> {
    array().map(Uuid::from_bytes)
}

/// Draws many numbers for each call to the system.
#[derive(Default)]
pub(crate) struct Dice {
    unused: Vec<u64>,
}

impl Dice {
    /// Each number below the limit, which must not be zero, is equally likely.
    pub fn below(&mut self, limit: u64) -> Outcome<u64> {
        loop {
            match self.unused.pop() {
                Some(number) if number >= limit.wrapping_neg() % limit => return Ok(number % limit),
                Some(_) => {}
                None => {
                    self.unused.extend(array::<256>()?.as_chunks().0.iter().map(|bytes| u64::from_ne_bytes(*bytes)))
                }
            }
        }
    }

    pub fn choose<T: Copy>(&mut self, choices: &[T]) -> Outcome<T> {
        Ok(choices[self.below(choices.len() as u64)? as usize])
    }
}
